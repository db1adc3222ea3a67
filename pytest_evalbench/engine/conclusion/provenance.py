"""Collects what a result records about where it came from."""

import platform
import subprocess
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.settings.access import public_url
from pytest_evalbench.settings.command import short_path
from pytest_evalbench.version import __version__

_URL_OPTIONS = ("api_url", "judge_api_url", "against_api_url")
_OTHER_OPTIONS = ("limit", "order", "seed", "system_prompt", "cache_tag", "max_drop", "rule_out")


@cache
def versions() -> Mapping[str, str]:
    python = platform.python_version()
    return {"pytest-evalbench": __version__, "python": python, "openai": version("openai")}


def commit_of(folder: Path) -> str | None:
    """Returns the git commit that is checked out in a folder, if there is one."""
    command = ["git", "-C", str(folder), "rev-parse", "--verify", "--quiet", "HEAD"]
    try:
        process = subprocess.run(command, capture_output=True, text=True, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return None
    return process.stdout.strip() or None


def setup(task: Task) -> dict[str, Any]:
    """Returns the run's main settings, without secrets. Any of its tasks gives the same."""
    settings, comparison = task.settings, task.comparison
    recorded: dict[str, Any] = {}
    for name in _URL_OPTIONS:
        url = getattr(settings, name)
        recorded[name] = public_url(url) if url else None
    for name in _OTHER_OPTIONS:
        recorded[name] = getattr(settings, name)
    against = comparison.against
    recorded["against"] = comparison.name if settings.against else None
    recorded["against_system_prompt"] = against.system_prompt if against else None
    recorded["stored_answers"] = (
        short_path(task.stored_answers.path) if task.stored_answers else None
    )
    return recorded
