"""The folder of official data, published runs and tools that EVALBENCH_FIXTURES names."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FOLDER = Path(os.environ.get("EVALBENCH_FIXTURES", "")).resolve()
if not (FOLDER / "recorded").is_dir():
    sys.exit("Set EVALBENCH_FIXTURES to the folder of official data and published runs.")
OFFICIAL = FOLDER / "official"


@contextmanager
def replay(*options: str) -> Iterator[str]:
    """The URL of a server on loopback that replays the published runs."""
    command = [sys.executable, str(FOLDER / "tools/replay_server.py"), "--port=0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield server.stdout.readline().strip()
        finally:
            server.kill()
