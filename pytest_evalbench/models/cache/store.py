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
from pytest_evalbench.results import Reply, Resumed
from pytest_evalbench.results.stored import without_blanks

# A reply's scope says who may reuse it: all runs, one by its id, or some by a name after a ~.
ALL_RUNS = ""
_DAY = 86_400
_KEPT_DAYS, _TAGGED_DAYS = 30, 365
_PRUNE = (
    """
    DELETE FROM runs WHERE entered < :old OR rowid NOT IN (
        SELECT max(rowid) FROM runs GROUP BY setup, benchmark
        UNION SELECT rowid FROM runs WHERE NOT finished
            AND rowid IN (SELECT max(rowid) FROM runs GROUP BY setup, benchmark, selection)
    )
    """,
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
    key: str
    scope: str
    target: str  # its new scope, which may be the same
    item: str


class Cache:
    def __init__(self, folder: Path | None) -> None:
        """Without a folder, it holds nothing and takes nothing."""
        self.warnings: list[str] = []
        self.writable = False
        self._folder = folder
        self._database: sqlite3.Connection | None = None
        self._entered = time.time()
        if folder:
            with self._guard():
                self._database = open_database(folder)
                self.writable = True
        query = "SELECT 1 FROM replies WHERE key BETWEEN ? AND ? LIMIT 1"
        self.has_schema_1 = bool(self._read(query, SCHEMA_1_PREFIX, f"{SCHEMA_1_PREFIX}~"))

    def run_to_resume(self, setup: str, benchmark: str, selection: str, old: str) -> Resumed | None:
        """The latest run of this selection if it is unfinished, or else of the benchmark.

        `old` is the set-up as schema 1 knew it, whose runs have no benchmark.
        """
        query = """
            SELECT run, started, finished, selection FROM runs
            WHERE setup = ? AND benchmark = ? OR setup = ? AND benchmark IS NULL
            ORDER BY rowid DESC
        """
        if not (runs := self._read(query, setup, benchmark, old)):
            return None
        same = next((each for each in runs if each[3] == selection), runs[0])
        run, started, finished, _ = runs[0] if same[2] else same
        return Resumed(run, started, bool(finished))

    def enter(self, run: Resumed, setup: str, benchmark: str, selection: str) -> None:
        row = (run.run, run.started, setup, benchmark, selection, self._entered)
        self._write("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?, 0)", [row])

    def get(self, key: str, scopes: Sequence[str]) -> tuple[str, Reply] | None:
        """The reply from the first of these scopes that has it, with that scope."""
        stored = dict(self._read("SELECT scope, reply FROM replies WHERE key = ?", key))
        if (scope := next((each for each in scopes if each in stored), None)) is not None:
            with self._guard():
                return scope, Reply.from_json(dict(json.loads(stored[scope])))
        return None

    def put(self, key: str, scope: str, item: str, reply: Reply) -> None:
        """`item` says whose reply it is, for `held`."""
        content = json.dumps(without_blanks(vars(reply) | {"latency": None}))
        row = (key, scope, item, time.time(), content)
        self._write("REPLACE INTO replies VALUES (?, ?, ?, ?, ?)", [row])

    def move(self, moves: Iterable[Move], copy: bool = False) -> None:
        """A move also renews the reply, so that it is not pruned."""
        query = "UPDATE OR REPLACE replies SET scope = ?3, item = ?4, used = ?5"
        if copy:
            query = "REPLACE INTO replies SELECT key, ?3, ?4, ?5, reply FROM replies"
        rows = [(*move, time.time()) for move in moves]
        self._write(f"{query} WHERE key = ?1 AND scope = ?2", rows)

    def forget(self, keys: Iterable[tuple[str, str]]) -> None:
        """Each key comes with its scope."""
        self._write("DELETE FROM replies WHERE key = ? AND scope = ?", list(keys))

    def held(self, scopes: Sequence[str]) -> Counter[str]:
        """How many replies each item has."""
        query = f"""
            SELECT item, count(DISTINCT key) FROM replies
            WHERE scope IN ({", ".join("?" * len(scopes))}) GROUP BY item
        """
        return Counter(dict(self._read(query, *scopes)))

    def token_counts(self, key: str) -> tuple[int, int] | None:
        found = self._read("SELECT input, output FROM token_counts WHERE key = ?", key)
        return found[0] if found else None

    def note_token_counts(self, key: str, counts: tuple[int, int]) -> None:
        self._write("REPLACE INTO token_counts VALUES (?, ?, ?, ?)", [(key, *counts, time.time())])

    def end_run(self, finished: bool) -> None:
        """Marks what was entered here, and prunes: see docs/cache-and-cost.md for the rule."""
        self._write("UPDATE runs SET finished = ? WHERE entered = ?", [(finished, self._entered)])
        now = time.time()
        ages = {"old": now - _KEPT_DAYS * _DAY, "ancient": now - _TAGGED_DAYS * _DAY}
        for statement in _PRUNE:
            self._write(statement, [ages])

    def close(self) -> None:
        if self._database:
            self._database.close()
            self._database = None

    def _read(self, query: str, *values: Any) -> list[Any]:
        if self._database:
            with self._guard():
                return self._database.execute(query, values).fetchall()
        return []

    def _write(self, statement: str, rows: Sequence[Any]) -> None:
        if self._database and self.writable and rows:
            with self._guard(), self._database as database:
                database.execute("BEGIN IMMEDIATE")
                database.executemany(statement, rows)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError, ValueError, TypeError) as error:
            if not self.warnings:
                remote = self._folder and not is_local(self._folder)
                hint = "; a network file system must have working file locks" if remote else ""
                self.warnings.append(
                    f"the cache in {self._folder} is not usable ({error}{hint}); it was left as it "
                    "is, and this run cannot be resumed"
                )
            self.writable = False
