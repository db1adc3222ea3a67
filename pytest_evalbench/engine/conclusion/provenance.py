"""Collects what a result records about where it came from."""

import platform
import subprocess
from collections.abc import Mapping
from datetime import date
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pytest_evalbench.engine.planning.plan import Plan
from pytest_evalbench.engine.planning.stored_run import StoredRun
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
    return _git(folder, "rev-parse", "--verify", "--quiet", "HEAD")


def setup(plan: Plan) -> dict[str, Any]:
    """Returns the run's main settings, without secrets."""
    task = plan.tasks[0]  # any of them gives the same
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
    if plan.compared:
        recorded["baseline_file"] = short_path(plan.compared.path)
        recorded["baseline_date"] = _date_of(plan.compared)
        recorded["baseline_only"] = plan.compared.benchmarks_not_in(plan.tasks)
    return recorded


def _date_of(run: StoredRun) -> str | None:
    """Returns the day of a stored run. A baseline records none, so it goes by its file."""
    if run.result.started:
        return run.result.started[:10]
    folder, name = run.path.parent, run.path.name
    if not _git(folder, "status", "--porcelain", "--", name):  # a checkout renews a file's time
        committed = _git(folder, "log", "-1", "--format=%cs", "--", name)
        if committed:
            return committed
    try:
        return date.fromtimestamp(run.path.stat().st_mtime).isoformat()
    except OSError:
        return None


def _git(folder: Path, *arguments: str) -> str | None:
    command = ["git", "--no-optional-locks", "-C", str(folder), *arguments]
    try:
        process = subprocess.run(command, capture_output=True, text=True, timeout=10)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
    return process.stdout.strip() or None
