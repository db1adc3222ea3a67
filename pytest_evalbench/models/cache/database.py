"""Opens the cache's file, and brings its schema up to date."""

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

SCHEMA_VERSION = 2
FILE_NAME = "replies.sqlite"
SCHEMA_1_PREFIX = "1:"  # its keys are hashes, which can be looked up but not translated
_NETWORK = (
    "nfs",
    "cifs",
    "smb",
    "9p",
    "fuse",
    "virtiofs",
    "lustre",
    "gpfs",
    "ceph",
    "beegfs",
    "afs",
)

# Each step leads from one version to the next, and a new file takes them all.
_STEPS = (
    """
    CREATE TABLE replies (key TEXT, run TEXT, reply TEXT, PRIMARY KEY (key, run));
    CREATE TABLE latest_runs (candidate TEXT PRIMARY KEY, run TEXT)
    """,
    f"""
    CREATE TABLE runs (
        run TEXT, started TEXT, setup TEXT, benchmark TEXT, selection TEXT,
        entered REAL, finished INTEGER
    );
    INSERT INTO runs SELECT run, NULL, candidate, NULL, NULL, :now, 0 FROM latest_runs;
    DROP TABLE latest_runs;
    CREATE TABLE new_replies (
        key TEXT, scope TEXT, item TEXT, used REAL, reply TEXT, PRIMARY KEY (key, scope)
    );
    INSERT INTO new_replies SELECT '{SCHEMA_1_PREFIX}' || key, run, NULL, :now, reply FROM replies;
    DROP TABLE replies;
    ALTER TABLE new_replies RENAME TO replies;
    CREATE TABLE token_counts (key TEXT PRIMARY KEY, input INTEGER, output INTEGER, used REAL)
    """,
)


def open_database(folder: Path) -> sqlite3.Connection:
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    database = _connect(folder / FILE_NAME)
    try:
        version = _version(database)
        # A write-ahead log is much the faster, but needs memory that all its users share. It is
        # refused on a read-only file, or while another run sets it: neither needs it from us.
        with suppress(sqlite3.OperationalError):
            database.execute(f"PRAGMA journal_mode = {'WAL' if is_local(folder) else 'DELETE'}")
        database.execute("PRAGMA synchronous = NORMAL")
        return database if version == SCHEMA_VERSION else _upgraded(database)
    except (sqlite3.Error, ValueError):
        database.close()
        raise


def is_local(folder: Path, mounts: Path = Path("/proc/self/mounts")) -> bool:
    """Whether the folder is known to be on this machine's own disk."""
    try:
        table = [line.split() for line in mounts.read_text(errors="replace").splitlines()]
    except OSError:
        return False
    kinds = {Path(point.replace("\\040", " ")): kind for _, point, kind, *_ in table}
    real = folder.resolve()
    kind = next((kinds[each] for each in (real, *real.parents) if each in kinds), "nfs")
    return not kind.startswith(_NETWORK)


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)


def _version(database: sqlite3.Connection) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if not 0 <= version <= SCHEMA_VERSION:
        raise ValueError(f"its schema is version {version}, not {SCHEMA_VERSION}")
    return version


def _upgraded(database: sqlite3.Connection) -> sqlite3.Connection:
    try:
        _migrate(database)
    except sqlite3.OperationalError as error:
        if "readonly" not in str(error):
            raise
        with closing(database):  # its replies can still be read, from a copy
            database.backup(copy := _connect(":memory:"))
        _migrate(copy)
        copy.execute("PRAGMA query_only = ON")
        return copy
    return database


def _migrate(database: sqlite3.Connection) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")
        for step in _STEPS[_version(database) :]:  # read again: another run may have come first
            for statement in step.split(";"):
                database.execute(statement, {"now": time.time()})
        database.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
