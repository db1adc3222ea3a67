"""Finds a user's data file, and reads it as text."""

from pathlib import Path

from pytest_evalbench.errors import UsageError

_MEGABYTE = 2**20
MAX_FILE_BYTES = 256 * _MEGABYTE
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv")
_IGNORED_PREFIXES = (".", "~$")  # hidden files, and Excel's lock files
_MAX_NAMES_SHOWN = 5


def read_text(path: Path) -> str:
    """Returns the text of a UTF-8 file. Raises `UsageError` if it is unreadable or too large."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UsageError(f"{path}: larger than the limit of {MAX_FILE_BYTES // _MEGABYTE} MB")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from None


def only_file(path: Path) -> Path:
    """Returns the path itself or, for a folder, the one data file in it."""
    if not path.is_dir():
        return path
    files = sorted(entry for entry in path.iterdir() if _is_data_file(entry))
    if len(files) != 1:
        names = ", ".join(file.name for file in files[:_MAX_NAMES_SHOWN]) or "none"
        raise UsageError(f"{path}: expected one JSON, JSON Lines or CSV file, and found {names}")
    return files[0]


def _is_data_file(path: Path) -> bool:
    if path.name.startswith(_IGNORED_PREFIXES):
        return False
    return path.suffix.lower() in JSON_SUFFIXES + TABLE_SUFFIXES
