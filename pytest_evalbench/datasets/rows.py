"""Reads JSON, JSON Lines and CSV as rows that know where they came from."""

import ast
import csv
import io
import itertools
import json
import re
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_evalbench.errors import UsageError
from pytest_evalbench.settings.values import MAX_DEPTH, check_depth
from pytest_evalbench.text import one_line, well_formed

MAX_FILE_BYTES = 256 * 2**20
MAX_ROWS = 100_000
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (".csv", ".tsv")
_TITLE_LINES = 30  # how far down a table's header may be
_MAX_PYTHON_LITERAL = 100_000  # characters; its parser is not made for more
_SPACE = re.compile(r"\s*")


@dataclass(frozen=True)
class Row:
    """One record of a data file. Its methods raise `UsageError` with the file and the row."""

    path: Path
    number: int  # from 1, without the header and empty rows
    place: str
    cells: dict[str, Any]  # by normalised column name

    def error(self, cause: str) -> UsageError:
        return UsageError(f"{self.path}, {self.place}: {cause}")

    def get(self, *columns: str) -> Any:
        """The first of these cells that is not blank, or `None`."""
        cells = (self.cells.get(column) for column in columns)
        return next((cell for cell in cells if not _is_blank(cell)), None)

    def text(self, what: str, value: Any) -> str:
        if _is_blank(value):
            raise self.error(f"no {what}")
        if not isinstance(value, str):
            raise self.error(f"the {what} is not text")
        return well_formed(value)

    def id(self, *columns: str) -> str:
        """The row's id, or its number where the file has no such column."""
        if not any(column in self.cells for column in columns):
            return str(self.number)
        value = self.get(*columns)
        name = self.text("id", str(value) if isinstance(value, int | float) else value).strip()
        name = re.sub(r"^(\d+)\.0$", r"\1", name)  # as a spreadsheet or pandas saves a number
        if not name.isprintable() or len(name) > 200:
            raise self.error(f"the id {one_line(name, 40)!r} is not one short line")
        return name


def column_name(typed: str) -> str:
    return re.sub(r"[\s_-]+", "_", typed.strip().lower())


def literal(text: str) -> Any:
    """Parses a cell of JSON, or a Python literal as pandas saves one; `None` for anything else."""
    for parse in (json.loads, ast.literal_eval)[: 1 + (len(text) <= _MAX_PYTHON_LITERAL)]:
        try:
            with warnings.catch_warnings(action="ignore"):
                return parse(text.strip())
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            continue
    return None


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UsageError(f"{path}: larger than the limit of {MAX_FILE_BYTES >> 20} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from None


def only_file(path: Path) -> Path:
    """The path itself or, for a folder, the one data file in it."""
    if not path.is_dir():
        return path
    files = sorted(
        each
        for each in path.iterdir()
        if each.suffix.lower() in _JSON_SUFFIXES + _TABLE_SUFFIXES
        and not each.name.startswith((".", "~$"))
    )
    if len(files) != 1:
        names = ", ".join(each.name for each in files[:5]) or "none"
        raise UsageError(f"{path}: expected one JSON, JSON Lines or CSV file, and found {names}")
    return files[0]


def read_rows(path: Path, *needs: Sequence[str]) -> list[Row]:
    """The file's rows. Each of `needs` lists column names, of which the file must have one."""
    text = read_text(path)
    suffix = path.suffix.lower()
    looks_like_json = suffix not in _TABLE_SUFFIXES and text.lstrip().startswith(("{", "["))
    read = _json_records if suffix in _JSON_SUFFIXES or looks_like_json else _table_records
    rows = []
    for number, (place, record) in enumerate(read(path, text, needs[0]), start=1):
        if number > MAX_ROWS:
            raise UsageError(f"{path}: more rows than the limit of {MAX_ROWS:,}")
        if not isinstance(record, dict):
            raise UsageError(f"{path}, row {number}{place}: expected a JSON object")
        cells = {column_name(name): cell for name, cell in record.items()}
        rows.append(Row(path, number, f"row {number}{place}", cells))
        if len(cells) < len(record):
            raise rows[-1].error("two keys differ only in letter case or spacing")
    if not rows:
        raise UsageError(f"{path}: no rows")
    for names in needs:
        if not any(name in row.cells for row in rows for name in names):
            raise UsageError(f"{path}: no {' or '.join(names)} column")
    return rows


def unique(rows: Iterable[Row], *id_columns: str) -> dict[str, Row]:
    """The rows by id."""
    found: dict[str, Row] = {}
    for row in rows:
        first = found.setdefault(name := row.id(*id_columns), row)
        if first is not row:
            raise row.error(f"duplicate id {name!r}, first used in {first.place}")
    return found


def _json_records(path: Path, text: str, key_columns: Sequence[str]) -> Iterator[tuple[str, Any]]:
    for line, document in _json_documents(path, text):
        if isinstance(document, list):
            yield from (("", record) for record in document)
        elif isinstance(document, dict) and _maps_ids_to_rows(document, key_columns):
            for name, record in document.items():
                keyed = {**record, "id": name} if isinstance(record, dict) else record
                yield f" (id {one_line(name, 40)})", keyed
        else:
            yield f" (line {line})", document


def _maps_ids_to_rows(document: dict[str, Any], key_columns: Sequence[str]) -> bool:
    if any(column_name(name) in key_columns for name in document):
        return False
    records = [value for value in document.values() if isinstance(value, dict)]
    has_key = (column_name(name) in key_columns for record in records for name in record)
    return not document or any(has_key)


def _json_documents(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value with its line: one for a JSON file, many for JSON Lines."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_duplicates)
    start, end, line = 0, 0, 1
    while (following := _SPACE.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line += text.count("\n", start, following)
        start = following
        try:
            document, end = decoder.raw_decode(text, start)
            check_depth(document)
        except json.JSONDecodeError as error:
            raise UsageError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
        except RecursionError:
            cause = f"nested more than {MAX_DEPTH} levels deep"
            raise UsageError(f"{path}, line {line}: {cause}") from None
        except ValueError as error:
            raise UsageError(f"{path}, line {line}: {error}") from None
        yield line, document


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"duplicate id or key {one_line(key, 40)!r}")
        found[key] = value
    return found


def _table_records(path: Path, text: str, key_columns: Sequence[str]) -> Iterator[tuple[str, Any]]:
    if not text.strip():
        return
    csv.field_size_limit(max(csv.field_size_limit(), MAX_FILE_BYTES))
    header_line, delimiter, header = _find_header(path, io.StringIO(text), key_columns)
    lines = itertools.islice(io.StringIO(text), header_line, None)
    named = [name for name in header if name]
    if twice := next((name for name in named if named.count(name) > 1), None):
        raise UsageError(f"{path}, line {header_line}: two columns are named {twice}")
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=True)
    line = header_line + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise csv.Error("it has more cells than the header; is a quote missing?")
            if any(cell.strip() for cell in cells):
                yield f" (line {line})", dict(itertools.zip_longest(header, cells[: len(header)]))
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        raise UsageError(f"{path}, the row at line {line}: not valid CSV: {error}") from None


def _find_header(
    path: Path, lines: Iterator[str], key_columns: Sequence[str]
) -> tuple[int, str, list[str]]:
    """Reads past any title, up to the line that names a key column."""
    lone_key = None
    for number, line in enumerate(itertools.islice(lines, _TITLE_LINES), start=1):
        for delimiter in ",;\t":
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            header = [column_name(cell) for cell in cells]
            if not set(header) & set(key_columns):
                continue
            if sum(map(bool, header)) > 1:
                return number, delimiter, header
            # With one column, nothing separates cells, and a comma is a part of the text.
            lone_key = lone_key or (number, delimiter if len(header) > 1 else "\x1f", header)
    if not lone_key:
        raise UsageError(f"{path}: the header has no {' or '.join(key_columns)} column")
    return lone_key


def _is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())
