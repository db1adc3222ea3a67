"""Reads the records in the first sheet of an Excel workbook."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from pytest_evalbench.datasets.cells import Doubtful
from pytest_evalbench.datasets.files import MAX_FILE_BYTES, MAX_ROWS, read_bytes, too_large
from pytest_evalbench.datasets.headers import MAX_HEADER_LINE, Columns, find_header
from pytest_evalbench.errors import UsageError

_MAX_COLUMNS = 1000
_MERGED_RANGE = re.compile(rb"""mergeCell\s+ref=["']([A-Z]+)(\d+):[A-Z]+(\d+)""")
_FORMATTED = (
    "is a date, a time or a formatted number, which is stored as {}; format the cell as text, and "
    "type it again"
)

Lines = dict[int, dict[int, str]]  # the cells that have a value, by line and column, from 1


def workbook_records(path: Path, columns: Columns) -> Iterator[tuple[str, Any]]:
    """Yields each row that is not empty as a dict of texts, after its location in the sheet."""
    with _sheets(path, formulas=False) as sheets, _sheets(path, formulas=True) as with_formulas:
        lines = _filled_lines(path, sheets[0], with_formulas[0])
        # openpyxl gives merged ranges only of a sheet that it holds whole, empty cells included.
        merged = _MERGED_RANGE.findall(sheets[0]._get_source().read())
    if not lines:
        return

    width = max(max(line) for line in lines.values())
    top = [lines.get(number, {}) for number in range(1, min(max(lines), MAX_HEADER_LINE) + 1)]
    layout = [[line.get(column, "") for column in range(1, width + 1)] for line in top]
    header = find_header(path, [layout], columns)
    names = {column: name for column, name in enumerate(header.names, start=1) if name}
    rows = {number: line for number, line in lines.items() if number > header.line}
    _fill_merged_cells(rows, merged, names)
    for number, line in rows.items():
        record = dict.fromkeys(names.values(), "")
        record |= {names.get(column, f"column_{column}"): text for column, text in line.items()}
        yield f"line {number} of the sheet", record


def other_sheets_with_rows(path: Path) -> list[str]:
    """Returns the names of the sheets after the first that have more than a line of values."""
    names = []
    with _sheets(path, formulas=False) as sheets:
        for sheet in sheets[1:]:
            filled = (row for row in sheet.values if any(value is not None for value in row))
            if len(list(islice(filled, 2))) == 2:
                names.append(sheet.title)
    return names


@contextmanager
def _sheets(path: Path, formulas: bool) -> Iterator[list[Any]]:
    """Opens a workbook to be read row by row, so that empty cells cost no memory."""
    import openpyxl

    content = io.BytesIO(read_bytes(path))
    try:
        if sum(part.file_size for part in zipfile.ZipFile(content).infolist()) > MAX_FILE_BYTES:
            raise too_large(path, " once it is unpacked")
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
            book = openpyxl.load_workbook(content, read_only=True, data_only=not formulas)
            sheets: list[Any] = book.worksheets
            for sheet in sheets:
                sheet.reset_dimensions()  # some programs state a size that is too small
            yield sheets
    except UsageError:
        raise
    except Exception as error:  # a damaged file can raise nearly anything
        problem = f"not a readable .xlsx workbook ({error}); save it again, or save it as CSV"
        raise UsageError(f"{path}: {problem}") from None


def _filled_lines(path: Path, sheet: Any, sheet_with_formulas: Any) -> Lines:
    lines: Lines = {}
    for row, formulas in zip(sheet.iter_rows(), sheet_with_formulas.iter_rows(), strict=True):
        for cell, formula in zip(row, formulas, strict=True):
            text = "" if formula.value is None else _cell_text(path, cell, formula)
            if not text.strip():
                continue
            if cell.row > MAX_ROWS + MAX_HEADER_LINE or cell.column > _MAX_COLUMNS:
                raise UsageError(
                    f"{path}, cell {cell.coordinate}: it lies beyond the limit of {MAX_ROWS:,} "
                    f"rows and {_MAX_COLUMNS:,} columns"
                )
            lines.setdefault(cell.row, {})[cell.column] = text
    return lines


def _fill_merged_cells(rows: Lines, merged: list[tuple[bytes, ...]], names: dict[int, str]) -> None:
    """Gives a cell that spans several rows to each of them. An id stays with the first."""
    from openpyxl.utils import column_index_from_string

    last_row = max(rows, default=0)
    for letters, first, last in merged:
        column = column_index_from_string(letters.decode())
        text = rows.get(int(first), {}).get(column)
        if text is None or names.get(column) == "id":
            continue
        for number in range(int(first) + 1, min(int(last), last_row) + 1):
            if number in rows:
                rows[number].setdefault(column, text)


def _cell_text(path: Path, cell: Any, as_formula: Any) -> str:
    """Returns a cell's content as text. That is `Doubtful` if the spreadsheet shows another."""
    value = cell.value
    if cell.data_type == "e":
        raise UsageError(f"{path}, cell {cell.coordinate}: it holds the error {value}")
    # A formula whose result is the empty text has the type "str". One never computed does not.
    if value is None and as_formula.data_type == "f" and cell.data_type != "str":
        raise UsageError(
            f"{path}, cell {as_formula.coordinate}: its formula has no stored result; "
            "open the workbook in a spreadsheet program, and save it"
        )
    if value is None:
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return value.replace("_x000D_", "")  # how a workbook stores a carriage return

    text = str(value)
    if isinstance(value, int | float):
        text = _number_text(value, cell.number_format)
    elif isinstance(value, datetime.datetime) and value.time() == datetime.time():
        text = value.date().isoformat()
    if _is_shown_as(text, cell.number_format):
        return text
    return Doubtful.of(text, _FORMATTED.format(text))


def _number_text(value: float, number_format: str) -> str:
    number = Decimal(f"{value:.15g}")  # spreadsheets keep 15 digits
    if "%" in number_format:
        return f"{(100 * number).normalize():f}%"
    return f"{number:f}"


def _is_shown_as(text: str, number_format: str) -> bool:
    """Knows only the formats that add nothing: "General", "yyyy-mm-dd", and "0.0" for 1.5."""
    number_format = number_format.lower().replace("\\", "")
    if number_format in ("general", "@"):
        return True
    if number_format == "yyyy-mm-dd":
        return len(text) == len(number_format)
    return number_format == re.sub(r"\d", "0", re.sub(r"^-?\d+", "0", text))
