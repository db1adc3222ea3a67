"""Finds a user's data file, and reads it as text."""

import gzip
import io
import zipfile
import zlib
from pathlib import Path
from typing import IO

from pytest_evalbench.errors import UsageError

_MEGABYTE = 2**20
MAX_FILE_BYTES = 256 * _MEGABYTE
MAX_ROWS = 100_000
JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (".csv", ".tsv")
YAML_SUFFIXES = (".yaml", ".yml")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
PARQUET_SUFFIXES = (".parquet",)
_IGNORED_PREFIXES = (".", "~$")  # hidden files, and Excel's lock files
_MAX_NAMES_SHOWN = 5


def read_bytes(path: Path) -> bytes:
    """Returns a file's content. Raises `UsageError` if it is unreadable, too large or not there."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise too_large(path)
        with _open_unpacked(path) as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, EOFError, zlib.error, zipfile.BadZipFile, RuntimeError) as error:
        raise UsageError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    if len(content) > MAX_FILE_BYTES:
        raise too_large(path, " once it is unpacked")
    if content.startswith(b"version https://git-lfs"):
        raise UsageError(f"{path}: this is a Git LFS pointer, not the data; run git lfs pull")
    return content


def read_text(path: Path) -> str:
    """Returns the text of a UTF-8 file, with each kind of line end as a newline."""
    try:
        return io.TextIOWrapper(io.BytesIO(read_bytes(path)), encoding="utf-8-sig").read()
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}, line {line}: not UTF-8; save the file as UTF-8") from None


def too_large(path: Path, when: str = "") -> UsageError:
    return UsageError(f"{path}: larger than the limit of {MAX_FILE_BYTES // _MEGABYTE} MB{when}")


def too_many_rows(path: Path) -> UsageError:
    return UsageError(f"{path}: more rows than the limit of {MAX_ROWS:,}")


def format_suffix(path: Path) -> str:
    """Returns the suffix that tells a file's format, which for cases.jsonl.gz is ".jsonl"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def only_file(path: Path) -> Path:
    """Returns the path itself or, for a folder, the one data file in it."""
    if not path.is_dir():
        return path
    # A workbook or YAML file beside a CSV file is usually its source, or a configuration.
    files = _files_in(path, JSON_SUFFIXES + TABLE_SUFFIXES)
    files = files or _files_in(path, WORKBOOK_SUFFIXES + YAML_SUFFIXES)
    files = files or _files_in(path, (*PARQUET_SUFFIXES, ".gz"))
    if len(files) != 1:
        names = ", ".join(file.name for file in files[:_MAX_NAMES_SHOWN]) or "none"
        raise UsageError(f"{path}: expected one data file, and found {names}")
    return files[0]


def _files_in(folder: Path, suffixes: tuple[str, ...]) -> list[Path]:
    visible = [path for path in folder.iterdir() if not path.name.startswith(_IGNORED_PREFIXES)]
    return sorted(path for path in visible if path.suffix.lower() in suffixes)


def _open_unpacked(path: Path) -> IO[bytes] | gzip.GzipFile:
    suffix = path.suffix.lower()
    if suffix == ".gz":
        return gzip.open(path)
    if suffix != ".zip":
        return path.open("rb")
    with zipfile.ZipFile(path) as archive:
        # A Mac adds a folder of its own to every archive.
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        if len(names) != 1:
            raise UsageError(f"{path}: expected one file in the archive, and found {len(names)}")
        return archive.open(names[0])
