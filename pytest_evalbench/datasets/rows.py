"""Reads a data file of any format as rows that know where they came from."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_evalbench.datasets.cells import MissingColumn, column_name, is_blank, literal
from pytest_evalbench.datasets.files import (
    JSON_SUFFIXES,
    MAX_FILE_BYTES,
    MAX_ROWS,
    PARQUET_SUFFIXES,
    TABLE_SUFFIXES,
    WORKBOOK_SUFFIXES,
    YAML_SUFFIXES,
    format_suffix,
    only_file,
    read_text,
    too_many_rows,
)
from pytest_evalbench.datasets.headers import Columns
from pytest_evalbench.datasets.json_records import json_records
from pytest_evalbench.datasets.parquet import parquet_records
from pytest_evalbench.datasets.tables import table_records
from pytest_evalbench.datasets.workbooks import workbook_records
from pytest_evalbench.errors import UsageError
from pytest_evalbench.text import one_line, well_formed

__all__ = [
    "MAX_FILE_BYTES",
    "MAX_ROWS",
    "Row",
    "column_name",
    "literal",
    "only_file",
    "read_rows",
    "read_text",
    "rows_by_id",
]

_MAX_ID_LENGTH = 200
# A whole number as a spreadsheet or pandas saves it, such as "12.0".
_WHOLE_FLOAT = re.compile(r"^(\d+)\.0$")


@dataclass(frozen=True)
class Row:
    """One record of a data file. Its methods raise `UsageError` with the file and the row."""

    path: Path
    number: int  # from 1, without the header and empty rows
    place: str  # for messages, such as "row 2 (line 3)"
    cells: dict[str, Any]  # by normalised column name

    def error(self, cause: str) -> UsageError:
        """Returns an error that names this row, for the caller to raise."""
        return UsageError(f"{self.path}, {self.place}: {cause}")

    def get(self, *columns: str) -> Any:
        """Returns the first of these cells that is not blank, or `None`."""
        for column in columns:
            cell = self.cells.get(column)
            if not is_blank(cell):
                return cell
        return None

    def take(self, *columns: str) -> Any:
        """Like `get`, but removes the cell, so that whatever is left is known to be unread."""
        for column in columns:
            if not is_blank(self.cells.get(column)):
                return self.cells.pop(column)
        return None

    def text(self, what: str, value: Any) -> str:
        """Returns `value`, or raises if it is blank or not text. `what` names it in the error."""
        if is_blank(value):
            raise self.error(f"no {what}")
        if not isinstance(value, str):
            raise self.error(f"the {what} is not text")
        return well_formed(value)

    def id(self, *columns: str) -> str:
        """Returns the row's id, or its number where the file has none of these columns."""
        if not any(column in self.cells for column in columns):
            return str(self.number)
        value = self.get(*columns)
        if isinstance(value, int | float):
            value = str(value)
        row_id = self.text("id", value).strip()
        row_id = _WHOLE_FLOAT.sub(r"\1", row_id)
        if not row_id.isprintable() or len(row_id) > _MAX_ID_LENGTH:
            raise self.error(f"the id {one_line(row_id, 40)!r} is not one short line")
        return row_id


def read_rows(path: Path, *needs: Sequence[str]) -> list[Row]:
    """Returns the file's rows. Each of `needs` lists column names, of which it must have one."""
    known = {"id"}.union(*needs)
    rows = read_all_rows(path, Columns(needs[0], known))
    validate_columns(path, rows, needs)
    return rows


def read_all_rows(path: Path, columns: Columns) -> list[Row]:
    rows = []
    for number, (location, record) in enumerate(_records(path, columns), start=1):
        if number > MAX_ROWS:
            raise too_many_rows(path)
        rows.append(_make_row(path, number, location, record))
    if not rows:
        raise UsageError(f"{path}: no rows")
    return rows


def validate_columns(path: Path, rows: Sequence[Row], needs: Iterable[Sequence[str]]) -> None:
    """Raises `MissingColumn` unless the rows have a column from each list of `needs`."""
    for names in needs:
        if not any(_has_column(rows, name) for name in names):
            raise MissingColumn(path, names, _column_paths(rows))


def rows_by_id(rows: Iterable[Row], *id_columns: str) -> dict[str, Row]:
    """Returns the rows by id. Raises `UsageError` if two have the same one."""
    rows_by_id: dict[str, Row] = {}
    for row in rows:
        row_id = row.id(*id_columns)
        first = rows_by_id.setdefault(row_id, row)
        if first is not row:
            raise row.error(f"duplicate id {row_id!r}, first used in {first.place}")
    return rows_by_id


def _records(path: Path, columns: Columns) -> Iterable[tuple[str, Any]]:
    suffix = format_suffix(path)
    if suffix in WORKBOOK_SUFFIXES:
        return workbook_records(path, columns)
    if suffix in PARQUET_SUFFIXES:
        return parquet_records(path)
    text = read_text(path)
    if suffix in YAML_SUFFIXES:
        from pytest_evalbench.datasets.yaml_records import yaml_records  # slow to import

        return yaml_records(path, text, columns)
    if _is_json(path, text):
        return json_records(path, text, columns)
    return table_records(path, text, columns)


def _column_paths(rows: Sequence[Row]) -> list[str]:
    """Returns the names of the rows' columns. A nested object gives paths, such as "a.b"."""
    paths: dict[str, None] = {}
    for row in rows:
        for name, cell in row.cells.items():
            if isinstance(cell, dict) and cell:
                paths |= dict.fromkeys(f"{name}.{key}" for key in cell)
            else:
                paths[name] = None
    return list(paths)


def _is_json(path: Path, text: str) -> bool:
    """Tells JSON from a table by the file's suffix or, if that is unknown, by how it starts."""
    suffix = format_suffix(path)
    if suffix in JSON_SUFFIXES:
        return True
    if suffix in TABLE_SUFFIXES:
        return False
    return text.lstrip().startswith(("{", "["))


def _make_row(path: Path, number: int, location: str, record: Any) -> Row:
    place = f"row {number}"
    if location:
        place += f" ({location})"
    if not isinstance(record, dict):
        raise UsageError(f"{path}, {place}: expected a JSON object")
    cells = {column_name(str(name)): cell for name, cell in record.items()}
    row = Row(path, number, place, cells)
    if len(cells) < len(record):
        raise row.error("two keys differ only in letter case or spacing")
    return row


def _has_column(rows: Iterable[Row], name: str) -> bool:
    return any(name in row.cells for row in rows)
