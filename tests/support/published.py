"""The official data and the published runs. They are other people's, and stay outside."""

import json
import os
import subprocess
import sys
import urllib.request
from contextlib import contextmanager
from pathlib import Path

import pytest

FOLDER = Path(os.environ.get("EVALBENCH_FIXTURES") or "unset").resolve()
OFFICIAL = FOLDER / "official"
needed = pytest.mark.skipif(
    not os.environ.get("EVALBENCH_FIXTURES"),
    reason="EVALBENCH_FIXTURES does not name the folder of official data and published runs",
)


def runs(kind):
    return [path.stem for path in sorted((FOLDER / "recorded" / kind).glob("*.json"))] or ["none"]


def run(kind, name):
    return json.loads((FOLDER / "recorded" / kind / f"{name}.json").read_text(encoding="utf-8"))


@contextmanager
def replay(*options):
    """The URL of a server that replays the published runs."""
    command = [sys.executable, FOLDER / "tools/replay_server.py", "--port=0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


def counts(url):
    with urllib.request.urlopen(url.replace("/v1", "/stats")) as response:
        return json.load(response)
