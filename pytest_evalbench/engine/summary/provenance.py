"""What a result records of where it came from."""

import platform
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.settings.access import public_url
from pytest_evalbench.version import __version__


@cache
def versions() -> Mapping[str, str]:
    python = platform.python_version()
    return {"pytest-evalbench": __version__, "python": python, "openai": version("openai")}


def commit_of(folder: Path) -> str | None:
    command = ["git", "-C", str(folder), "rev-parse", "--verify", "--quiet", "HEAD"]
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run(command, capture_output=True, text=True, timeout=10)
        return done.stdout.strip() or None
    return None


def setup(task: Task) -> dict[str, Any]:
    """Of the whole run, so any task gives the same."""
    settings = task.settings
    names = ("limit", "order", "seed", "system_prompt", "cache_tag", "max_drop", "rule_out")
    urls = {n: getattr(settings, n) for n in ("api_url", "judge_api_url", "against_api_url")}
    return {
        **{name: url and public_url(url) for name, url in urls.items()},
        **{name: getattr(settings, name) for name in names},
        "against": task.compared_with if settings.against else None,
        "against_system_prompt": task.against.system_prompt if task.against else None,
    }
