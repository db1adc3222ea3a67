"""Keeps every reply in SQLite as it arrives.

A reply belongs either to all runs or to one. A run that resumes takes over the latest run of its
candidate, so it never meets an answer from before that one, when the weights may have been others.
"""

import hashlib
import json
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pytest_evalbench.results import Reply

SCHEMA_VERSION = 1
FILE_NAME = "replies.sqlite"
_ALL_RUNS = ""
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS replies (key TEXT, run TEXT, reply TEXT, PRIMARY KEY (key, run));
CREATE TABLE IF NOT EXISTS latest_runs (candidate TEXT PRIMARY KEY, run TEXT);
PRAGMA user_version = {SCHEMA_VERSION};
COMMIT;
"""


class Cache:
    """Trouble with the file becomes a warning, and the run goes on without it."""

    def __init__(self, folder: Path | None, candidate: Any, tag: str | None, resume: bool) -> None:
        self.warnings: list[str] = []
        self.resumable = False
        self._folder, self._tag = folder, tag
        self._reuses = resume or tag is not None
        self._run = _ALL_RUNS if tag is not None else uuid.uuid4().hex
        self._database: sqlite3.Connection | None = None
        found = False
        if folder:
            with self._guard():
                self._database = _open(folder)
                self.resumable = True
                found = tag is not None or self._join(self._database, _digest(candidate), resume)
        if resume and not found:
            self.warnings.append("--eval-resume found no earlier run of this model to resume")

    def key(self, *parts: Any) -> str:
        return _digest([self._tag, *parts])

    def get(self, key: str, for_all_runs: bool) -> Reply | None:
        """`for_all_runs` says that such a reply can have been stored for all runs."""
        if self._database and (self._reuses or for_all_runs):
            with self._guard():
                query = "SELECT reply FROM replies WHERE key = ? AND run IN (?, ?) ORDER BY run"
                runs = (_ALL_RUNS, self._run if self._reuses else _ALL_RUNS)
                if rows := self._database.execute(query, (key, *runs)).fetchall():
                    return Reply.from_json(dict(json.loads(rows[0][0])))
        return None

    def put(self, key: str, reply: Reply, for_all_runs: bool) -> None:
        if self._database and self.resumable:
            with self._guard():
                row = (key, _ALL_RUNS if for_all_runs else self._run, json.dumps(vars(reply)))
                self._database.execute("REPLACE INTO replies VALUES (?, ?, ?)", row)

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _join(self, database: sqlite3.Connection, candidate: str, resume: bool) -> bool:
        """Takes over the candidate's latest run, and says so, or replaces it with this one."""
        query = "SELECT run FROM latest_runs WHERE candidate = ?"
        latest = database.execute(query, (candidate,)).fetchone()
        if latest and resume:
            self._run = latest[0]
            return True
        database.execute("REPLACE INTO latest_runs VALUES (?, ?)", (candidate, self._run))
        if latest:  # nothing can reach its answers any more
            database.execute("DELETE FROM replies WHERE run = ?", latest)
        return False

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, ValueError, TypeError) as error:
            if self.resumable or not self.warnings:
                self.warnings.append(
                    f"the cache in {self._folder} is not usable ({error}); it was left as it is, "
                    "and this run cannot be resumed"
                )
            self.resumable = False


def _open(folder: Path) -> sqlite3.Connection:
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    database = sqlite3.connect(
        folder / FILE_NAME, timeout=10, isolation_level=None, check_same_thread=False
    )
    try:
        version = database.execute("PRAGMA user_version").fetchone()[0]
        if version not in (0, SCHEMA_VERSION):
            raise ValueError(f"its schema is version {version}, not {SCHEMA_VERSION}")
        # Refused on a read-only file, or while another run is setting it: neither needs it from us.
        with suppress(sqlite3.OperationalError):
            database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")
        if version == 0:
            database.executescript(_SCHEMA)
    except (sqlite3.Error, ValueError):
        database.close()
        raise
    return database


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
