"""Reads the records of a CSV or TSV file."""

import csv
import io
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from pytest_evalbench.datasets.cells import column_name
from pytest_evalbench.datasets.files import MAX_FILE_BYTES
from pytest_evalbench.errors import UsageError

_MAX_HEADER_LINE = 30  # how far down a table's header may be
_DELIMITERS = (",", ";", "\t")
_NO_DELIMITER = "\x1f"  # `csv` needs one, so this is a character that text does not contain


class _Header(NamedTuple):
    line: int  # from 1
    delimiter: str
    columns: list[str]  # normalised names, with "" for a column that has none


def table_records(path: Path, text: str, key_columns: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Yields each row that is not empty as a dict, after its location, such as "line 3"."""
    if not text.strip():
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    header = _find_header(path, text, key_columns)
    _check_distinct_names(path, header)
    width = len(header.columns)
    body = itertools.islice(io.StringIO(text), header.line, None)
    reader = csv.reader(body, delimiter=header.delimiter, strict=True, skipinitialspace=True)
    line = header.line + 1  # where the row starts: a quoted cell can span several lines
    try:
        for cells in reader:
            if _any_filled(cells[width:]):
                raise csv.Error("it has more cells than the header; is a quote missing?")
            if _any_filled(cells):
                record = dict(itertools.zip_longest(header.columns, cells[:width]))
                yield f"line {line}", record
            line = header.line + reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"{path}, the row at line {line}: not valid CSV: {error}") from None


def _find_header(path: Path, text: str, key_columns: Sequence[str]) -> _Header:
    """Returns the first line that names a key column, skipping any title above it.

    A line with a single name may itself be a title, so a later line with several is preferred.
    """
    single_name_header = None
    top_lines = itertools.islice(io.StringIO(text), _MAX_HEADER_LINE)
    for number, line in enumerate(top_lines, start=1):
        for delimiter in _DELIMITERS:
            columns = _split_header(line, delimiter)
            if not any(name in key_columns for name in columns):
                continue
            names = [name for name in columns if name]
            if len(names) > 1:
                return _Header(number, delimiter, columns)
            if single_name_header is None:
                # With one column, nothing separates cells, and a comma is a part of the text.
                separator = delimiter if len(columns) > 1 else _NO_DELIMITER
                single_name_header = _Header(number, separator, columns)
    if single_name_header is None:
        raise UsageError(f"{path}: the header has no {' or '.join(key_columns)} column")
    return single_name_header


def _split_header(line: str, delimiter: str) -> list[str]:
    reader = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    cells = next(reader, [])
    return [column_name(cell) for cell in cells]


def _check_distinct_names(path: Path, header: _Header) -> None:
    for name in header.columns:
        if name and header.columns.count(name) > 1:
            raise UsageError(f"{path}, line {header.line}: two columns are named {name}")


def _any_filled(cells: Sequence[str]) -> bool:
    return any(cell.strip() for cell in cells)
