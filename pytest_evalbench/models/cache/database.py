"""Opens the cache's file, and brings its schema up to date."""

import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

SCHEMA_VERSION = 2
FILE_NAME = "replies.sqlite"
_LOCK_TIMEOUT_SECONDS = 10
# Marks the keys of schema 1. They are hashes, which can be looked up but not translated.
SCHEMA_1_PREFIX = "1:"
# How the names of file systems start that may be shared between machines.
_NETWORK_FILE_SYSTEMS = (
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

# Each migration leads from one version to the next, and a new file takes them all.
_MIGRATIONS = (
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
    """Opens the cache in this folder, and creates or upgrades it where necessary."""
    if not folder.is_dir():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    database = _connect(folder / FILE_NAME)
    try:
        version = _schema_version(database)
        _set_journal_mode(database, folder)
        database.execute("PRAGMA synchronous = NORMAL")
        if version == SCHEMA_VERSION:
            return database
        return _upgrade(database)
    except (sqlite3.Error, ValueError):
        database.close()
        raise


def is_local(folder: Path, mounts: Path = Path("/proc/self/mounts")) -> bool:
    """Returns whether the folder is known to be on this machine's own disk."""
    try:
        mount_table = mounts.read_text(errors="replace")
    except OSError:
        return False
    file_systems = {}
    for line in mount_table.splitlines():
        _device, mount_point, file_system, *_ = line.split()
        mount_point = mount_point.replace("\\040", " ")  # the table escapes spaces
        file_systems[Path(mount_point)] = file_system
    real_folder = folder.resolve()
    for ancestor in (real_folder, *real_folder.parents):
        if ancestor in file_systems:
            return not file_systems[ancestor].startswith(_NETWORK_FILE_SYSTEMS)
    return False


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(
        path, timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None, check_same_thread=False
    )


def _schema_version(database: sqlite3.Connection) -> int:
    """Returns the file's version, which is 0 if it is new. Raises if the version is unknown."""
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if not 0 <= version <= SCHEMA_VERSION:
        raise ValueError(f"its schema is version {version}, not {SCHEMA_VERSION}")
    return version


def _set_journal_mode(database: sqlite3.Connection, folder: Path) -> None:
    # A write-ahead log is much faster, but needs memory that all its users share.
    mode = "WAL" if is_local(folder) else "DELETE"
    # This fails on a read-only file, or while another run sets the mode. Neither case needs it.
    with suppress(sqlite3.OperationalError):
        database.execute(f"PRAGMA journal_mode = {mode}")


def _upgrade(database: sqlite3.Connection) -> sqlite3.Connection:
    """Returns the database at the current schema or, if its file is read-only, such a copy."""
    try:
        _migrate(database)
    except sqlite3.OperationalError as error:
        if "readonly" not in str(error):
            raise
        return _upgraded_copy(database)
    return database


def _upgraded_copy(database: sqlite3.Connection) -> sqlite3.Connection:
    """Closes the database, and returns a read-only copy in memory that still gives its replies."""
    with closing(database):
        copy = _connect(":memory:")
        database.backup(copy)
    _migrate(copy)
    copy.execute("PRAGMA query_only = ON")
    return copy


def _migrate(database: sqlite3.Connection) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")
        version = _schema_version(database)  # read again: another run may have come first
        for migration in _MIGRATIONS[version:]:
            for statement in migration.split(";"):
                database.execute(statement, {"now": time.time()})
        database.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
