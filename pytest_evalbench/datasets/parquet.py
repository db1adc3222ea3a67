"""Reads the records of a Parquet file."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_evalbench.datasets.files import MAX_ROWS, read_bytes
from pytest_evalbench.errors import UsageError


def parquet_records(path: Path) -> Iterator[tuple[str, Any]]:
    """Yields each record as JSON would give it, after an empty location."""
    import pandas

    content = io.BytesIO(read_bytes(path))
    try:
        # With pyarrow's types, lists stay lists, and whole numbers beside a gap stay whole.
        frame = pandas.read_parquet(content, dtype_backend="pyarrow")
    except ImportError:
        raise UsageError(f"{path}: Parquet needs pyarrow; install the extra `parquet`") from None
    except Exception as error:  # a damaged file can raise nearly anything
        raise UsageError(f"{path}: not a readable Parquet file: {error}") from None
    if frame.index.name:  # pandas stores a column such as id as the index
        frame = frame.reset_index(allow_duplicates=True)
    for record in frame.head(MAX_ROWS + 1).to_dict("records"):
        yield "", json.loads(json.dumps(record, default=str))
