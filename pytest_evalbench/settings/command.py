"""Writes the command that repeats a run, without its secrets."""

import json
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_evalbench.settings import OPTIONS, Settings, flag_of
from pytest_evalbench.settings.access import public_url
from pytest_evalbench.settings.model_spec import model_name

_ONE_RUN_ONLY = ("resume", "update_baseline", "json", "markdown")
_NEED_ALL_TESTS = ("min", "max", "baseline", "max_drop", "rule_out", "early_stop", "limit")
_NEEDED_TO_REJUDGE = (
    *("api_url", "judge_api_url", "judge_config", "datasets", "suite", "cases", "column"),
    *("criteria", "exclude", "data", "order", "seed", "repeats", "revise"),
)


def short_path(path: Path) -> str:
    """Returns the path relative to the working directory if it is in there, or else as it is."""
    working_directory = Path.cwd()
    if path.is_relative_to(working_directory):
        return str(path.relative_to(working_directory))
    return str(path)


def repeat_command(settings: Settings, node_ids: Sequence[str]) -> str:
    """Returns the shell command that runs these tests again with the same settings."""
    words = ["pytest"]
    for name, option in OPTIONS.items():
        value = getattr(settings, name)
        if option.secret or name in _ONE_RUN_ONLY or value == option.default:
            continue
        flag = flag_of(name)
        if option.metavar is None:
            words.append(flag)
        else:
            for argument in _arguments(option.parser, value):
                words.append(f"{flag}={shlex.quote(argument)}")
    words += [shlex.quote(node_id) for node_id in node_ids]
    return " ".join(words)


def command_for_one_test(command: str, node_id: str) -> str:
    """Narrows what `repeat_command` gave to one test. The gates go, since they need all tests."""
    dropped = [flag_of(name) for name in _NEED_ALL_TESTS]
    flags = [word for word in shlex.split(command) if word.startswith("--")]
    kept = [word for word in flags if word.partition("=")[0] not in dropped]
    return shlex.join(["pytest", *kept, node_id])


def _arguments(parser: str, value: Any) -> list[str]:
    """Returns a parsed value as a user would type it, with one text for each use of the flag."""
    if isinstance(value, Path):
        return [short_path(value)]
    match parser:
        case "model" | "source" | "model_or_answers":
            return [model_name(value)]
        case "url":
            return [public_url(value)]
        case "parameters":
            return [json.dumps(value)]
        case "datasets":
            return [_datasets_argument(value)]
        case "suites":
            return [f"{suite}={short_path(path)}" for suite, path in value.items()]
        case "columns":
            return _column_arguments(value)
        case "items":
            return [f"{benchmark}[{item}]" for benchmark, item in value]
        case "minima" | "maxima":
            return [
                f"{threshold.benchmark}.{threshold.field}={threshold.bound:.10g}"
                for threshold in value
            ]
        case "prices":
            return [f"{model}={price.input},{price.output}" for model, price in value.items()]
    return [str(value)]


def _datasets_argument(datasets: Mapping[str, Path | None]) -> str:
    entries = []
    for name, path in datasets.items():
        if path:
            entries.append(f"{name}={short_path(path)}")
        else:
            entries.append(name)
    return ",".join(entries)


def _column_arguments(columns: Mapping[str, Mapping[str, str]]) -> list[str]:
    arguments = []
    for name, renames in columns.items():
        arguments += [f"{name}.{ours}={theirs}" for ours, theirs in renames.items()]
    return arguments


def rejudge_command(settings: Settings, baseline: Path, judge: str) -> str:
    """Returns the shell command that has a baseline's answers judged by another judge."""
    file = shlex.quote(short_path(baseline))
    kept = Settings(**{name: getattr(settings, name) for name in _NEEDED_TO_REJUDGE})
    other_options = repeat_command(kept, []).removeprefix("pytest")
    return (
        f"pytest --model={file} --eval-judge={shlex.quote(judge)} --eval-baseline={file} "
        f"--eval-update-baseline{other_options}"
    )
