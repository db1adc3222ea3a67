"""Reads the records of a CSV or TSV file."""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pytest_evalbench.datasets.files import MAX_FILE_BYTES
from pytest_evalbench.datasets.headers import MAX_HEADER_LINE, Columns, column_keys, find_header
from pytest_evalbench.errors import UsageError

_DELIMITERS = (",", ";", "\t")
_NO_DELIMITER = "\x1f"  # `csv` needs one, so this is a character that text does not contain


def table_records(path: Path, text: str, columns: Columns) -> Iterator[tuple[str, Any]]:
    """Yields each row that is not empty as a dict, after its location, such as "line 3".

    A row with fewer cells than the header has `None` for those that it lacks.
    """
    if not text.strip():
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    first_lines = list(itertools.islice(io.StringIO(text), MAX_HEADER_LINE))
    layouts = []
    for delimiter in _DELIMITERS:
        layouts.append([_split(line, delimiter) for line in first_lines])
    header = find_header(path, layouts, columns)
    names = column_keys(header)
    # With one column, nothing separates cells, and a comma is a part of the text.
    delimiter = _DELIMITERS[header.layout] if len(names) > 1 else _NO_DELIMITER

    body = itertools.islice(io.StringIO(text), header.line, None)
    reader = csv.reader(body, delimiter=delimiter, strict=True, skipinitialspace=True)
    line = header.line + 1  # where the row starts: a quoted cell can span several lines
    try:
        for cells in reader:
            if _any_filled(cells[len(names) :]):
                raise csv.Error("it has more cells than the header; is a quote missing?")
            if _any_filled(cells):
                yield f"line {line}", dict(itertools.zip_longest(names, cells[: len(names)]))
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"{path}, the row at line {line}: not valid CSV: {error}") from None


def _split(line: str, delimiter: str) -> list[str]:
    reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    return next(reader, [])


def _any_filled(cells: Sequence[str]) -> bool:
    return any(cell.strip() for cell in cells)
