"""From the settings to the tasks, checked as far as they can be without a request."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_evalbench.benchmarks import registry
from pytest_evalbench.engine.planning import checks
from pytest_evalbench.engine.planning.comparison import StoredRun, opposed_by
from pytest_evalbench.engine.planning.sampling import load_task
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.models.setup import against_setup, runs_in_process
from pytest_evalbench.results import Role
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.model_spec import ModelSpec


@dataclass(frozen=True, repr=False)
class Plan:
    settings: Settings
    tasks: Sequence[Task]  # one at least
    compared: StoredRun | None
    replaced: StoredRun | None  # the baseline that this run is to replace
    folder: Path  # where the run was started
    cache_folder: Path | None
    warnings: Sequence[str]

    @property
    def stored(self) -> StoredRun | None:
        return self.compared or self.replaced

    def requires(self, task: Task) -> bool:
        """Whether the user asked for this benchmark, so that skipping it would be a false pass."""
        named = self.settings.datasets or self.settings.suite or self.settings.against
        return bool(named or task.thresholds or (self.stored and task.name in self.stored.scored))


def make_plan(settings: Settings, folder: Path, default_cache: Path | None) -> Plan:
    benchmarks = registry.chosen(settings)
    checks.combinations(settings, {name: each for name, (each, _) in benchmarks.items()})
    compared, replaced = StoredRun.load(settings)
    tasks = [load_task(name, each, path) for name, (each, path) in benchmarks.items()]
    if compared:
        tasks = [compared.pair(task) for task in tasks]
    elif against := against_setup(settings):
        tasks = [opposed_by(against, task) for task in tasks]
    checks.thresholds(settings, tasks)
    if replaced:
        replaced.check_replaceable(tasks)
    warnings = [*(compared.warnings(tasks) if compared else ()), *checks.idle_options(tasks[0])]
    cache = None if settings.cache == "off" else settings.cache or default_cache
    cache_folder = Path(cache) if cache else None
    return Plan(settings, tasks, compared, replaced, folder, cache_folder, warnings)


def in_process(tasks: Sequence[Task]) -> dict[Role, ModelSpec]:
    """The models of these tasks that are not at an endpoint."""
    specs = {setup.role: setup.spec for task in tasks for setup in task.setups}
    if (judge := tasks[0].settings.judge) and any(task.may_judge for task in tasks):
        specs["judge"] = judge
    return {role: spec for role, spec in specs.items() if runs_in_process(spec)}
