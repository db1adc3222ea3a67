"""Collects what a result records about where it came from."""

import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from pytest_evalbench.engine.planning.comparisons import Comparison
from pytest_evalbench.engine.planning.plan import Plan
from pytest_evalbench.settings.access import public_url
from pytest_evalbench.settings.command import short_path
from pytest_evalbench.version import __version__

_URL_OPTIONS = ("api_url", "judge_api_url", "against_api_url")
_OTHER_OPTIONS = ("limit", "order", "seed", "system_prompt", "cache_tag")


@cache
def versions() -> Mapping[str, str]:
    python = platform.python_version()
    return {"pytest-evalbench": __version__, "python": python, "openai": version("openai")}


def setup(plan: Plan) -> dict[str, Any]:
    """Returns the run's main settings, without secrets."""
    settings, task = plan.settings, plan.any_task
    comparison = task.comparison if task else Comparison()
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
        short_path(task.stored_answers.path) if task and task.stored_answers else None
    )
    return recorded
