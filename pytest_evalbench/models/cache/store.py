"""The cache's runs and replies. Trouble with the file is a warning, and the run goes on."""

import json
import sqlite3
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from pytest_evalbench.models.cache.database import SCHEMA_1_PREFIX, is_local, open_database
from pytest_evalbench.records import Reply, Resumed
from pytest_evalbench.results.formats import without_blanks

# A reply's scope says who may reuse it: all runs, one by its id, or some by a name after a ~.
ALL_RUNS = ""
_SECONDS_PER_DAY = 86_400
_KEPT_DAYS = 30  # what is unused for longer is `:old`
_TAGGED_DAYS = 365  # what is unused for longer is `:ancient`
# A run that ended before it had bought anything does not count as an attempt at the items.
_IS_ATTEMPT = "(finished OR run IN (SELECT scope FROM replies))"
_PRUNE = (
    # Of recent runs, keep each benchmark's latest, its latest attempt, and each selection's latest
    # attempt if that is unfinished.
    f"""
    DELETE FROM runs WHERE entered < :old OR rowid NOT IN (
        SELECT max(rowid) FROM runs GROUP BY setup, benchmark
        UNION SELECT max(rowid) FROM runs WHERE {_IS_ATTEMPT} GROUP BY setup, benchmark
        UNION SELECT rowid FROM runs WHERE NOT finished AND rowid IN (
            SELECT max(rowid) FROM runs WHERE {_IS_ATTEMPT} GROUP BY setup, benchmark, selection
        )
    )
    """,
    # A shared reply goes by its age, and any other goes with its run.
    """
    DELETE FROM replies WHERE CASE
        WHEN scope LIKE '~tag%' OR (scope = '' AND item IS NULL) THEN used < :ancient
        WHEN scope LIKE '~%' OR scope = '' THEN used < :old
        ELSE scope NOT IN (SELECT run FROM runs)
    END
    """,
    "DELETE FROM token_counts WHERE used < :ancient",
)


class Move(NamedTuple):
    """Says that the reply with this key and scope is to get another scope."""

    key: str
    scope: str
    target: str  # its new scope, which may be the same
    item: str


class _StoredRun(NamedTuple):
    run: str
    started: str | None
    finished: int
    selection: str | None
    is_attempt: int


class Cache:
    """Stores replies and runs. Without a folder, it holds nothing and ignores all writes."""

    def __init__(self, folder: Path | None) -> None:
        self.warnings: list[str] = []
        self.writable = False
        self._folder = folder
        self._database: sqlite3.Connection | None = None
        self._opened_at = time.time()  # it also identifies the runs that this object enters
        if folder:
            with self._errors_as_warning():
                self._database = open_database(folder)
                self.writable = True
        self.has_schema_1 = self._has_schema_1_replies()

    def run_to_resume(self, setup: str, benchmark: str, selection: str, old: str) -> Resumed | None:
        """Returns the run to resume.

        That is the latest attempt at this selection, or else at any, if it is unfinished.
        Otherwise it is the benchmark's latest run.

        `old` is the set-up as schema 1 knew it, whose runs have no benchmark.
        """
        query = f"""
            SELECT run, started, finished, selection, {_IS_ATTEMPT} FROM runs
            WHERE setup = ? AND benchmark = ? OR setup = ? AND benchmark IS NULL
            ORDER BY rowid DESC
        """
        runs = [_StoredRun(*row) for row in self._read(query, setup, benchmark, old)]
        if not runs:
            return None
        attempts = [run for run in runs if run.is_attempt]
        same_selection = [run for run in attempts if run.selection == selection]
        unfinished = [run for run in (*same_selection[:1], *attempts[:1]) if not run.finished]
        chosen = unfinished[0] if unfinished else runs[0]
        is_earlier = chosen.run != runs[0].run
        return Resumed(
            chosen.run, chosen.started, bool(chosen.finished), past_later_attempt=is_earlier
        )

    def record_run(self, run: Resumed, setup: str, benchmark: str, selection: str) -> None:
        """Records the run as unfinished, so that a later one can resume it."""
        row = (run.run, run.started, setup, benchmark, selection, self._opened_at)
        self._write("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, 0)", [row])

    def get(self, key: str, scopes: Sequence[str]) -> tuple[str, Reply] | None:
        """Returns the first of these scopes that has a reply for the key, and that reply."""
        stored = dict(self._read("SELECT scope, reply FROM replies WHERE key = ?", key))
        for scope in scopes:
            if scope in stored:
                with self._errors_as_warning():
                    fields = dict(json.loads(stored[scope]))
                    return scope, Reply.from_json(fields)
                return None  # the stored reply is damaged
        return None

    def put(self, key: str, scope: str, item: str, reply: Reply) -> None:
        """Stores a reply. `item` says whose it is, so that each item's replies can be counted."""
        content = json.dumps(without_blanks(reply.to_json()))
        row = (key, scope, item, time.time(), content)
        self._write("REPLACE INTO replies VALUES (?, ?, ?, ?, ?)", [row])

    def move(self, moves: Iterable[Move], copy: bool = False) -> None:
        """Moves or copies replies to other scopes. This also renews them against pruning."""
        # The parameters are the fields of `Move`, and then the time.
        if copy:
            statement = "REPLACE INTO replies SELECT key, ?3, ?4, ?5, reply FROM replies"
        else:
            statement = "UPDATE OR REPLACE replies SET scope = ?3, item = ?4, used = ?5"
        rows = [(*move, time.time()) for move in moves]
        self._write(f"{statement} WHERE key = ?1 AND scope = ?2", rows)

    def forget(self, keys: Iterable[tuple[str, str]]) -> None:
        """Deletes replies, each given by its key and its scope."""
        self._write("DELETE FROM replies WHERE key = ? AND scope = ?", list(keys))

    def cached_counts(self, scopes: Sequence[str]) -> Counter[str]:
        """Returns how many replies each item has in these scopes."""
        placeholders = ", ".join("?" for _ in scopes)
        query = f"""
            SELECT item, count(DISTINCT key) FROM replies
            WHERE scope IN ({placeholders}) GROUP BY item
        """
        counts = dict(self._read(query, *scopes))
        return Counter(counts)

    def token_counts(self, key: str) -> tuple[int, int] | None:
        """Returns the input and output tokens that were noted under this key, if any were."""
        rows = self._read("SELECT input, output FROM token_counts WHERE key = ?", key)
        return rows[0] if rows else None

    def put_token_counts(self, key: str, counts: tuple[int, int]) -> None:
        row = (key, *counts, time.time())
        self._write("REPLACE INTO token_counts VALUES (?, ?, ?, ?)", [row])

    def end_run(self, finished: bool) -> None:
        """Records whether the runs that this object entered have finished, and prunes the cache.

        docs/cache-and-cost.md gives the rule for pruning.
        """
        self._write("UPDATE runs SET finished = ? WHERE entered = ?", [(finished, self._opened_at)])
        now = time.time()
        cutoffs = {
            "old": now - _KEPT_DAYS * _SECONDS_PER_DAY,
            "ancient": now - _TAGGED_DAYS * _SECONDS_PER_DAY,
        }
        for statement in _PRUNE:
            self._write(statement, [cutoffs])

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _has_schema_1_replies(self) -> bool:
        # "~" sorts after every character of a hash, so the range covers all keys with the prefix.
        query = "SELECT 1 FROM replies WHERE key BETWEEN ? AND ? LIMIT 1"
        return bool(self._read(query, SCHEMA_1_PREFIX, f"{SCHEMA_1_PREFIX}~"))

    def _read(self, query: str, *values: Any) -> list[Any]:
        if self._database:
            with self._errors_as_warning():
                return self._database.execute(query, values).fetchall()
        return []

    def _write(self, statement: str, rows: Sequence[Any]) -> None:
        """Runs the statement once for each row of parameters, all in one transaction."""
        if self._database and self.writable and rows:
            with self._errors_as_warning(), self._database as database:
                database.execute("BEGIN IMMEDIATE")
                database.executemany(statement, rows)

    @contextmanager
    def _errors_as_warning(self) -> Iterator[None]:
        """Suppresses trouble with the file. It warns once, and stops all further writes."""
        try:
            yield
        except (sqlite3.Error, OSError, ValueError, TypeError) as error:
            if not self.warnings:
                self.warnings.append(self._unusable_warning(error))
            self.writable = False

    def _unusable_warning(self, error: Exception) -> str:
        cause = str(error)
        if self._folder and not is_local(self._folder):
            cause += "; a network file system must have working file locks"
        return (
            f"the cache in {self._folder} is not usable ({cause}); it was left as it is, "
            "and this run cannot be resumed"
        )
