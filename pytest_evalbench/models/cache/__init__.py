"""Keeps every reply in SQLite as it arrives, with the runs that bought them."""

from pytest_evalbench.models.cache.database import FILE_NAME, SCHEMA_VERSION
from pytest_evalbench.models.cache.store import ALL_RUNS, Cache, Move

__all__ = ["ALL_RUNS", "FILE_NAME", "SCHEMA_VERSION", "Cache", "Move"]
