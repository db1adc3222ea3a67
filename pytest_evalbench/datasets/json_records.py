"""Reads the records of a JSON or JSON Lines file."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_evalbench.datasets.cells import column_name
from pytest_evalbench.datasets.headers import Columns
from pytest_evalbench.errors import UsageError
from pytest_evalbench.json_values import MAX_DEPTH, validate_depth
from pytest_evalbench.text import one_line

_NOT_SPACE = re.compile(r"\S")


def json_records(path: Path, text: str, columns: Columns) -> Iterator[tuple[str, Any]]:
    """Yields each record after its location, such as "line 3". A list's records have none."""
    documents = list(_documents(path, text))
    for line, document in documents:
        if len(documents) > 1 and isinstance(document, dict):  # a line of JSON Lines
            yield f"line {line}", document
        else:
            yield from records_in(document, f"line {line}", columns)


def records_in(document: Any, location: str, columns: Columns) -> Iterator[tuple[str, Any]]:
    """Yields the records of a whole document, each after its location.

    The document is a list of records, an object that holds such a list, an object that maps ids to
    records, or one record. A record is recognised by having one of the key columns.
    """
    if isinstance(document, list):
        for record in document:
            yield "", record
        return
    if not isinstance(document, dict) or _is_record(document, columns):
        yield location, document
        return

    lists = [name for name, value in document.items() if _is_list_of_records(value, columns)]
    record_count = sum(_is_record(value, columns) for value in document.values())
    if len(lists) == 1 and not record_count:
        # What stands beside the list, such as a system message, belongs to each of its records.
        shared = {name: value for name, value in document.items() if name not in (*lists, "id")}
        for record in document[lists[0]]:
            yield "", shared | record
    elif not document or record_count > len(document) / 2:
        for record_id, record in document.items():
            if isinstance(record, dict):
                record = {**record, "id": record_id}
            yield f"id {one_line(str(record_id), 40)}", record
    else:
        yield location, document


def _is_record(value: Any, columns: Columns) -> bool:
    return isinstance(value, dict) and any(column_name(str(key)) in columns.keys for key in value)


def _is_list_of_records(value: Any, columns: Columns) -> bool:
    if not isinstance(value, list) or not all(isinstance(member, dict) for member in value):
        return False
    return any(_is_record(member, columns) for member in value)


def _documents(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Yields each top-level value after its line: one for a JSON file, many for JSON Lines."""
    decoder = json.JSONDecoder(object_pairs_hook=_dict_without_duplicates)
    line = 1
    start = 0  # of the latest document
    end = 0
    while True:
        first_character = _NOT_SPACE.search(text, end)
        if first_character is None:
            return
        line += text.count("\n", start, first_character.start())
        start = first_character.start()
        try:
            document, end = decoder.raw_decode(text, start)
            validate_depth(document)
        except json.JSONDecodeError as error:
            raise UsageError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}") from None
        except RecursionError:
            cause = f"nested more than {MAX_DEPTH} levels deep"
            raise UsageError(f"{path}, line {line}: {cause}") from None
        except ValueError as error:
            raise UsageError(f"{path}, line {line}: {error}") from None
        yield line, document


def _dict_without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Builds a JSON object. Raises `ValueError` for a repeated key, which `json` would accept."""
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if key in entries:
            raise ValueError(f"duplicate id or key {one_line(key, 40)!r}")
        entries[key] = value
    return entries
