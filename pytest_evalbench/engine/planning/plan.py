"""Makes a run's plan from its settings, and checks all that can be checked without a request."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pytest_evalbench.benchmarks import registry
from pytest_evalbench.comparisons import HeadToHead, SecondModel
from pytest_evalbench.engine.planning import checks
from pytest_evalbench.engine.planning.sampling import load_task
from pytest_evalbench.engine.planning.stored_run import (
    StoredRun,
    baseline_to_replace,
    run_to_compare_with,
)
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.models.setup import Setup, against_setup, runs_in_process
from pytest_evalbench.results import Role
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.model_spec import ModelSpec


@dataclass(frozen=True, repr=False)
class Plan:
    settings: Settings
    tasks: Sequence[Task]  # one at least
    compared: StoredRun | None  # the stored run that this one is compared with
    replaced: StoredRun | None  # the baseline that this run is to replace
    folder: Path  # where the run was started
    cache_folder: Path | None
    warnings: Sequence[str]

    @property
    def stored_run(self) -> StoredRun | None:
        return self.compared or self.replaced

    def requires(self, task: Task) -> bool:
        """Says whether the user asked for this benchmark, so that skipping it would mislead."""
        settings = self.settings
        if settings.datasets or settings.own_names or settings.against or task.thresholds:
            return True
        return self.stored_run is not None and task.name in self.stored_run.scored_benchmarks


def make_plan(settings: Settings, folder: Path, default_cache: Path | None) -> Plan:
    """Loads the data and any stored run. Raises `UsageError` for whatever cannot work."""
    chosen = registry.choose(settings)
    checks.check_options(settings, {name: entry.benchmark for name, entry in chosen.items()})
    compared = run_to_compare_with(settings)
    replaced = baseline_to_replace(settings)
    tasks = [load_task(name, entry.benchmark, entry.path) for name, entry in chosen.items()]

    warnings: list[str] = []
    against = against_setup(settings)
    if compared:
        tasks = [compared.pair(task) for task in tasks]
        warnings += compared.warnings(tasks)
    elif against:
        tasks = [_with_model_to_beat(task, against) for task in tasks]
    for task in tasks:
        checks.check_thresholds(task)
    if replaced:
        replaced.check_replaceable(tasks)
    warnings += checks.warnings_of_idle_options(tasks[0])
    cache_folder = _cache_folder(settings, default_cache)
    return Plan(settings, tasks, compared, replaced, folder, cache_folder, warnings)


def in_process_models(tasks: Sequence[Task]) -> dict[Role, ModelSpec]:
    """Returns those of the tasks' models that run in this process, and not at an endpoint."""
    specs: dict[Role, ModelSpec] = {}
    for task in tasks:
        for setup in task.setups:
            specs[setup.role] = setup.spec
        if task.may_use_judge and task.settings.judge:
            specs["judge"] = task.settings.judge
    return {role: spec for role, spec in specs.items() if runs_in_process(spec)}


def _with_model_to_beat(task: Task, against: Setup) -> Task:
    name = _distinct_name(against, task.model)
    if HeadToHead.suits(task.benchmark):
        return replace(task, comparison=HeadToHead(name, against))
    return replace(task, comparison=SecondModel(name, against))


def _distinct_name(against: Setup, model: Setup) -> str:
    """Names the model to beat. If both models have one name, it adds what else differs."""
    if against.name != model.name:
        return against.name
    if against.system_prompt != model.system_prompt:
        return f"{against.name} with another system prompt"
    if against.url != model.url:
        return f"{against.name} with another url"
    if against.config != model.config:
        return f"{against.name} with another config"
    return against.name


def _cache_folder(settings: Settings, default: Path | None) -> Path | None:
    if settings.cache == "off":
        return None
    return Path(settings.cache) if settings.cache else default
