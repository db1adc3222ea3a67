"""What a run will do, checked as far as it can be without a request."""

import hashlib
import os
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks import registry
from pytest_evalbench.benchmarks.base import Benchmark, Dataset, Item, fingerprint
from pytest_evalbench.datasets.store import STARTER, DataStore, file_hash, manifest
from pytest_evalbench.errors import UsageError, suggest
from pytest_evalbench.models.base import CAP_NAMES, runs_in_process
from pytest_evalbench.results import OWN_NUMBERS, Data, Result, Role, metric_fields
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.values import ModelSpec


@dataclass(frozen=True, repr=False)
class Task:
    """One benchmark's part in a run."""

    name: str
    benchmark: Benchmark[Any]
    dataset: Dataset[Any]
    data: Data
    ordered: Sequence[Item]  # all of the items, in the order of work
    sample: Sequence[Item]  # the first of them, up to the limit
    parameters: Mapping[Role, dict[str, Any]]
    early_stop_at: float | None

    @property
    def judged(self) -> bool:
        return self.benchmark.official_judge is not None


@dataclass(frozen=True, repr=False)
class Plan:
    settings: Settings
    tasks: Sequence[Task]
    baseline: Result | None  # to compare with, or to be replaced
    folder: Path  # where the run was started
    cache_folder: Path | None

    def in_process(self) -> dict[Role, ModelSpec]:
        """The models that are not at an endpoint."""
        judged = any(task.judged for task in self.tasks)
        specs: dict[Role, ModelSpec | None] = {
            "model": self.settings.model,
            "judge": self.settings.judge if judged else None,
        }
        return {role: spec for role, spec in specs.items() if spec and runs_in_process(spec)}


def make_plan(settings: Settings, folder: Path, default_cache: Path | None) -> Plan:
    sources = settings.datasets or dict.fromkeys(registry.DEFAULT_BENCHMARKS)
    kinds = {name: registry.find(name, "--eval-datasets") for name in sources}
    _check_thresholds(settings, kinds)
    early_stops = _early_stops(settings, kinds) if settings.early_stop else {}
    baseline = _baseline(settings)
    if baseline and settings.update_baseline:
        _check_nothing_is_lost(baseline, sources)
    tasks = [
        _task(name, kinds[name](settings), path, early_stops.get(name))
        for name, path in sources.items()
    ]
    cache = None if settings.cache == "off" else settings.cache or default_cache
    return Plan(settings, tasks, baseline, folder, Path(cache) if cache else None)


def shuffled(items: Sequence[Item], seed: int) -> list[Item]:
    """Ordered by a hash of the prompt: the same on every machine, and in every file layout."""
    seen: Counter[str] = Counter()

    def place(item: Item) -> bytes:
        seen[item.prompt] += 1
        return hashlib.sha256(f"{seed} {seen[item.prompt]} {item.prompt}".encode()).digest()

    return sorted(items, key=place)


def _task(name: str, benchmark: Benchmark[Any], path: Path | None, stop_at: float | None) -> Task:
    settings = benchmark.settings
    try:
        dataset = benchmark.load(path, DataStore(settings.data))
    except OSError as error:
        raise UsageError(f"--eval-datasets: {name}: {error}") from None
    items = dataset.items
    if not items or len({item.id for item in items}) < len(items):
        raise UsageError(f"--eval-datasets: {name} has no items, or two with one id")
    ordered = shuffled(items, settings.seed) if settings.order == "shuffled" else items
    parameters: dict[Role, dict[str, Any]] = {
        "model": _overlay(benchmark.parameters("model"), settings.generation_config),
        "judge": _overlay(benchmark.parameters("judge"), settings.judge_config),
    }
    sample = ordered[: settings.limit]
    data = _describe_data(name, dataset)
    return Task(name, benchmark, dataset, data, ordered, sample, parameters, stop_at)


def _describe_data(name: str, dataset: Dataset[Any]) -> Data:
    digest = fingerprint(sorted([item.id, item.prompt, item.reference] for item in dataset.items))
    files = {path.name: file_hash(path) for path in dataset.files}
    if digest == manifest()["fingerprints"].get(name):
        return Data("official", digest, files)
    starter = dataset.files and dataset.files[0].resolve().is_relative_to(STARTER.resolve())
    return Data("starter" if starter else "custom", digest, files)


def _overlay(protocol: Mapping[str, Any], user: Mapping[str, Any]) -> dict[str, Any]:
    # The user's cap replaces ours under either of its names, and null removes a default.
    replaced = CAP_NAMES if any(name in user for name in CAP_NAMES) else ()
    merged = {**{k: v for k, v in protocol.items() if k not in replaced}, **user}
    return {name: value for name, value in merged.items() if value is not None}


def _check_thresholds(settings: Settings, kinds: Mapping[str, type[Benchmark[Any]]]) -> None:
    for name, field, _ in settings.min:
        kind = registry.find(name, "--eval-min")
        if name not in kinds:
            raise UsageError(f"--eval-min: {name} is not among --eval-datasets")
        fields = [*OWN_NUMBERS, *(f for metric in kind.metric_names for f in metric_fields(metric))]
        if field in ("errors", "unreadable"):
            raise UsageError(
                f"--eval-min: a threshold is a minimum, which means nothing for {field}; "
                f"set one on {name}.scored"
            )
        if field not in fields:
            raise UsageError(f"--eval-min: {name} has no field {field!r}; {suggest(field, fields)}")


def _early_stops(settings: Settings, kinds: Mapping[str, type[Benchmark[Any]]]) -> dict[str, float]:
    thresholds = [each for each in settings.min if kinds[each.benchmark].max_weight]
    if settings.baseline:
        problem = "it cannot be used with --eval-baseline, which needs every item"
    elif settings.order != "shuffled":
        problem = "it needs --eval-order=shuffled"
    elif others := [each for each in thresholds if each.field != "score"]:
        problem = f"it decides a score threshold only, not {others[0].benchmark}.{others[0].field}"
    elif not thresholds:
        problem = "it needs a threshold on Arena-Hard's score, such as --eval-min=arena_hard=40"
    elif len({each.benchmark for each in thresholds}) < len(thresholds):
        problem = "it decides one threshold for each benchmark, and there are two"
    else:
        return {each.benchmark: each.minimum for each in thresholds}
    raise UsageError(f"--eval-early-stop: {problem}")


def _baseline(settings: Settings) -> Result | None:
    if not settings.baseline:
        if settings.update_baseline:
            raise UsageError("--eval-update-baseline needs the path in --eval-baseline")
        return None
    path = settings.baseline
    if settings.update_baseline and not (os.access(path, os.F_OK) and path.stat().st_size):
        return None
    try:
        return Result.load(path)
    except UsageError as error:
        hint = "" if os.access(path, os.F_OK) else "; --eval-update-baseline creates it"
        if settings.update_baseline:
            hint = "; delete it if it is to be replaced"
        raise UsageError(f"--eval-baseline: {error}{hint}") from None


def _check_nothing_is_lost(replaced: Result, names: Collection[str]) -> None:
    """A benchmark that left the baseline unnoticed would never be gated again."""
    if lost := [n for n, each in replaced.benchmarks.items() if each.scored and n not in names]:
        raise UsageError(
            f"--eval-update-baseline: the baseline would lose {' and '.join(lost)}; "
            "run that too, or delete the file first"
        )
