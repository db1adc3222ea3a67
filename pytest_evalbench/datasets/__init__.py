"""Finding, fetching and reading data files."""

from pytest_evalbench.datasets.rows import Row, only_file, read_rows, read_text, unique
from pytest_evalbench.datasets.store import DataStore

__all__ = ["DataStore", "Row", "only_file", "read_rows", "read_text", "unique"]
