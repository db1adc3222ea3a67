"""Finding, fetching and reading data files."""

from pytest_evalbench.datasets.files import only_file, read_text
from pytest_evalbench.datasets.rows import Row, read_rows, rows_by_id
from pytest_evalbench.datasets.store import DataStore

__all__ = ["DataStore", "Row", "only_file", "read_rows", "read_text", "rows_by_id"]
