"""Reads the records in the first sheet of an Excel workbook."""

import datetime
import io
import warnings
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

from pytest_evalbench.datasets.files import read_bytes
from pytest_evalbench.datasets.headers import MAX_HEADER_LINE, Columns, column_keys, find_header
from pytest_evalbench.errors import UsageError


def workbook_records(path: Path, columns: Columns) -> Iterator[tuple[str, Any]]:
    """Yields each row that is not empty as a dict of texts, after its location in the sheet."""
    content = read_bytes(path)
    values = _first_sheet(path, content, formulas=False)
    formulas = _first_sheet(path, content, formulas=True)
    lines = []
    for value_row, formula_row in zip(values, formulas, strict=True):
        cells = zip(value_row, formula_row, strict=True)
        lines.append([_cell_text(path, value, formula) for value, formula in cells])
    if not any(any(line) for line in lines):
        return
    width = max(len(line) for line in lines)
    lines = [line + [""] * (width - len(line)) for line in lines]

    header = find_header(path, [lines[:MAX_HEADER_LINE]], columns)
    names = column_keys(header)
    for number, line in enumerate(lines[header.line :], start=header.line + 1):
        if any(cell.strip() for cell in line):
            yield f"line {number} of the sheet", dict(zip(names, line, strict=True))


def _first_sheet(path: Path, content: bytes, formulas: bool) -> list[Any]:
    import openpyxl

    try:
        with warnings.catch_warnings(action="ignore"):  # of styles and extensions that it skips
            book = openpyxl.load_workbook(
                io.BytesIO(content), read_only=True, data_only=not formulas
            )
            sheet: Any = book.worksheets[0]
            sheet.reset_dimensions()  # some programs state a size that is too small
            return list(sheet.iter_rows())
    except Exception as error:  # a damaged file can raise nearly anything
        problem = f"not a readable .xlsx workbook ({error}); save it again, or save it as CSV"
        raise UsageError(f"{path}: {problem}") from None


def _cell_text(path: Path, cell: Any, as_formula: Any) -> str:
    """Returns a cell's content as text, close to how the spreadsheet shows it."""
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
    if isinstance(value, int | float):
        return _number_text(value, cell.number_format)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return str(value).replace("_x000D_", "")  # how a workbook stores a carriage return


def _number_text(value: float, number_format: str) -> str:
    number = Decimal(f"{value:.15g}")  # spreadsheets keep 15 digits
    if "%" in number_format:
        return f"{(100 * number).normalize():f}%"
    return f"{number:f}"
