"""Writes files so that a reader, a full disk or another process never leaves them half done."""

import os
import sys
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


def write_atomically(path: Path, text: str) -> None:
    write_together({path: text})


def write_together(texts: Mapping[Path, str]) -> None:
    """Writes all of these files, or raises `OSError` and leaves them all as they were."""
    drafts: dict[Path, Path] = {}  # by the file that each is to replace
    try:
        for path, text in texts.items():
            if is_stream(path):
                with path.open("a", encoding="utf-8") as stream:
                    stream.write(text)
                continue
            target = Path(os.path.realpath(path))
            target.parent.mkdir(parents=True, exist_ok=True)
            drafts[target] = _spare_name(target)
            drafts[target].write_text(text, encoding="utf-8", newline="\n")
        _put_in_place(list(drafts.items()))
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes other processes wait that lock this folder too. Windows has no such lock."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    folder.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def is_stream(path: Path) -> bool:
    """Says whether a path is like /dev/stdout, which must be written to and not replaced."""
    return path.is_char_device() or path.is_fifo() or str(path.parent) in ("/dev", "/dev/fd")


def describe_os_error(error: OSError) -> str:
    if isinstance(error, FileExistsError):
        return f"{error.filename} is a file, not a folder"
    return error.strerror or str(error)


def _put_in_place(drafts: list[tuple[Path, Path]]) -> None:
    """Each file but the last is set aside, so that it can come back if a later one fails."""
    if not drafts:
        return
    (target, draft), *others = drafts
    old = _spare_name(target)
    if others and target.is_file():
        target.replace(old)
    try:
        draft.replace(target)
        _put_in_place(others)
    except BaseException:
        if old.exists():
            old.replace(target)
        elif others and target.is_file():
            target.unlink()
        raise
    old.unlink(missing_ok=True)


def _spare_name(path: Path) -> Path:
    return path.with_name(f".evalbench-{uuid.uuid4().hex}")
