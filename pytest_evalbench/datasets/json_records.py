"""Reads the records of a JSON or JSON Lines file."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pytest_evalbench.datasets.cells import column_name
from pytest_evalbench.errors import UsageError
from pytest_evalbench.settings.values import MAX_DEPTH, check_depth
from pytest_evalbench.text import one_line

_NOT_SPACE = re.compile(r"\S")


def json_records(path: Path, text: str, key_columns: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Yields each record after its location, such as "line 3". A list's records have none.

    A top-level value is a list of records, an object that maps ids to records, or one record.
    A record is recognised by having one of `key_columns`.
    """
    for line, document in _documents(path, text):
        if isinstance(document, list):
            for record in document:
                yield "", record
        elif isinstance(document, dict) and _maps_ids_to_records(document, key_columns):
            for record_id, record in document.items():
                if isinstance(record, dict):
                    record = {**record, "id": record_id}
                yield f"id {one_line(record_id, 40)}", record
        else:
            yield f"line {line}", document


def _maps_ids_to_records(document: dict[str, Any], key_columns: Sequence[str]) -> bool:
    if not document:
        return True
    if _has_key_column(document, key_columns):
        return False
    records = [value for value in document.values() if isinstance(value, dict)]
    return any(_has_key_column(record, key_columns) for record in records)


def _has_key_column(record: dict[str, Any], key_columns: Sequence[str]) -> bool:
    return any(column_name(name) in key_columns for name in record)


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
            check_depth(document)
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
