"""What a run will do, checked as far as it can be without a request."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_evalbench.benchmarks import registry
from pytest_evalbench.engine import checks
from pytest_evalbench.engine.earlier import Earlier, load_earlier
from pytest_evalbench.engine.task import Task, make_task
from pytest_evalbench.models.setup import Setup, against_setup, model_setup, runs_in_process
from pytest_evalbench.results import Role
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.values import ModelSpec


@dataclass(frozen=True, repr=False)
class Plan:
    settings: Settings
    tasks: Sequence[Task]
    model: Setup
    against: Setup | None  # a model to beat that must be asked
    earlier: Earlier | None  # a stored run to compare with
    replaced: Earlier | None  # the baseline that this run is to replace
    folder: Path  # where the run was started
    cache_folder: Path | None
    warnings: Sequence[str]

    @property
    def counterpart(self) -> str:
        """The name of what the model is compared with."""
        if not self.against:
            return self.earlier.result.label if self.earlier else ""
        aspects = ("system_prompt", "url", "config")
        other = [a for a in aspects if getattr(self.against, a) != getattr(self.model, a)]
        if self.against.name != self.model.name or not other:
            return self.against.name
        return f"{self.against.name} with another {other[0].replace('_', ' ')}"

    def setups(self, judge: Setup | None = None) -> list[Setup]:
        """Those who are asked in a benchmark that has this judge."""
        return [each for each in (self.model, self.against, judge) if each]

    def in_process(self) -> dict[Role, ModelSpec]:
        """The models that are not at an endpoint."""
        specs: dict[Role, ModelSpec | None] = {
            "model": self.model.spec,
            "against": self.against.spec if self.against else None,
            "judge": self.settings.judge if any(task.may_judge for task in self.tasks) else None,
        }
        return {role: spec for role, spec in specs.items() if spec and runs_in_process(spec)}


def make_plan(settings: Settings, folder: Path, default_cache: Path | None) -> Plan:
    benchmarks = registry.chosen(settings)
    checks.combinations(settings, {name: each for name, (each, _) in benchmarks.items()})
    earlier, replaced = load_earlier(settings)
    tasks = [make_task(name, each, path, earlier) for name, (each, path) in benchmarks.items()]
    checks.thresholds(settings, tasks)
    if replaced:
        checks.nothing_is_lost(replaced, tasks)
    model, against = model_setup(settings), against_setup(settings)
    warnings = [*checks.doubts(settings, tasks, earlier), *checks.idle_options(model, against)]
    cache = None if settings.cache == "off" else settings.cache or default_cache
    cache_folder = Path(cache) if cache else None
    return Plan(settings, tasks, model, against, earlier, replaced, folder, cache_folder, warnings)
