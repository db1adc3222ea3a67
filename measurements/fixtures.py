"""The folder of official data, published runs and tools that EVALBENCH_FIXTURES names."""

import os
import sys
from contextlib import AbstractContextManager
from pathlib import Path

from measurements.endpoint import serving

FOLDER = Path(os.environ.get("EVALBENCH_FIXTURES", "")).resolve()
if not (FOLDER / "recorded").is_dir():
    sys.exit("Set EVALBENCH_FIXTURES to the folder of official data and published runs.")
OFFICIAL = FOLDER / "official"


def replay(*options: str) -> AbstractContextManager[str]:
    """The URL of a server on loopback that replays the published runs."""
    return serving(str(FOLDER / "tools/replay_server.py"), "--port=0", *options)
