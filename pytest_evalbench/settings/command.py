"""Spells settings as the command that repeats a run, without its secrets."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pytest_evalbench.settings import OPTIONS, Settings, flag_of
from pytest_evalbench.settings.access import public_url
from pytest_evalbench.settings.model_spec import model_name

_ONE_RUN_ONLY = ("resume", "update_baseline", "json", "markdown")


def short_path(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def repeat_command(settings: Settings, node_ids: Sequence[str]) -> str:
    defaults = Settings()
    words = ["pytest"]
    for name, option in OPTIONS.items():
        value = getattr(settings, name)
        if option.secret or name in _ONE_RUN_ONLY or value == getattr(defaults, name):
            continue
        if option.metavar is None:
            words.append(flag_of(name))
        else:
            words += [f"{flag_of(name)}={shlex.quote(each)}" for each in _spell(name, value)]
    return " ".join([*words, *map(shlex.quote, node_ids)])


def _spell(name: str, value: Any) -> list[str]:
    match OPTIONS[name].parser:
        case "model" | "source" if not isinstance(value, Path):
            return [model_name(value)]
        case "url":
            return [public_url(value)]
        case "parameters":
            return [json.dumps(value)]
        case "datasets":
            return [",".join(f"{n}={short_path(p)}" if p else n for n, p in value.items())]
        case "suites":
            return [f"{suite}={short_path(path)}" for suite, path in value.items()]
        case "items":
            return [f"{benchmark}[{item}]" for benchmark, item in value]
        case "minima" | "maxima":
            return [f"{each.benchmark}.{each.field}={each.bound:.10g}" for each in value]
        case "prices":
            return [f"{model}={price.input},{price.output}" for model, price in value.items()]
    return [short_path(value) if isinstance(value, Path) else str(value)]
