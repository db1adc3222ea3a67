"""Reads the records of a Parquet file."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pytest_evalbench.datasets.files import (
    MAX_FILE_BYTES,
    MAX_ROWS,
    read_bytes,
    too_large,
    too_many_rows,
)
from pytest_evalbench.errors import UsageError

_ROWS_AT_ONCE = 16
_BYTES_PER_VALUE = 8


def parquet_records(path: Path) -> Iterator[tuple[str, Any]]:
    """Yields each record as JSON would give it, after an empty location."""
    import pandas

    content = read_bytes(path)
    try:
        _validate_size(path, content)
        # With pyarrow's types, lists stay lists, and whole numbers beside a gap stay whole.
        frame = pandas.read_parquet(io.BytesIO(content), dtype_backend="pyarrow")
    except UsageError:
        raise
    except ImportError:
        raise UsageError(f"{path}: Parquet needs pyarrow; install the extra `parquet`") from None
    except Exception as error:  # a damaged file can raise nearly anything
        raise UsageError(f"{path}: not a readable Parquet file: {error}") from None
    if frame.index.name:  # pandas stores a column such as id as the index
        frame = frame.reset_index(allow_duplicates=True)
    for record in frame.to_dict("records"):
        yield "", json.loads(json.dumps(record, default=str))


def _validate_size(path: Path, content: bytes) -> None:
    import pyarrow.parquet

    file = pyarrow.parquet.ParquetFile(io.BytesIO(content))
    if file.metadata.num_rows > MAX_ROWS:
        raise too_many_rows(path)
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    columns = [group.column(number) for group in groups for number in range(group.num_columns)]
    stated = sum(
        max(each.total_uncompressed_size, _BYTES_PER_VALUE * each.num_values) for each in columns
    )
    if stated > MAX_FILE_BYTES:
        raise too_large(path, " once it is unpacked")

    # A text that many rows repeat is stored once, so only reading them shows their size.
    unpacked = 0
    for batch in file.iter_batches(_ROWS_AT_ONCE, use_threads=False):
        unpacked += batch.nbytes
        if unpacked > MAX_FILE_BYTES:
            raise too_large(path, " once it is unpacked")
