"""A run from its checks to its result: what the plugin and `run()` both drive."""

import threading
import time
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from importlib import import_module

from pytest_evalbench import gates
from pytest_evalbench.engine.execution import judge_check
from pytest_evalbench.engine.execution.evaluator import Evaluator
from pytest_evalbench.engine.execution.reuse import Reuse
from pytest_evalbench.engine.execution.scheduler import Scheduler
from pytest_evalbench.engine.execution.stopping import rule_for
from pytest_evalbench.engine.execution.worklist import Worklist
from pytest_evalbench.engine.forecast import Forecaster
from pytest_evalbench.engine.planning.judges import find_judges, needs_listing
from pytest_evalbench.engine.planning.plan import Plan, in_process
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.engine.summary import provenance
from pytest_evalbench.engine.summary.benchmark import outline, summarize
from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.cache import Cache
from pytest_evalbench.models.loop import BackgroundLoop
from pytest_evalbench.models.participants import Participants, WorkerModels
from pytest_evalbench.results import (
    BenchmarkResult,
    Forecast,
    ItemResult,
    Key,
    Progress,
    Result,
    item_node_id,
)
from pytest_evalbench.settings.command import repeat_command
from pytest_evalbench.settings.model_spec import model_name

_FIRST_ROUND_SECONDS = 0.5  # for the first requests to go out undisturbed


class Run:
    """Call `prepare`, ask for outcomes, and end with `finish` or, for no result, `close`."""

    def __init__(self, plan: Plan, on_workers: bool = False) -> None:
        """With `on_workers`, each item waits for the xdist worker that has its models."""
        self._plan, self._on_workers = plan, on_workers
        self._started_at, self._clock = datetime.now(UTC), time.monotonic()
        self._loop = BackgroundLoop()
        self._cache = Cache(plan.cache_folder)
        self._participants = Participants(plan.settings)
        self._forecaster = Forecaster(plan, self._cache)
        self._schedule(plan.tasks, {})  # so that a run that never gets ready has a result too
        self._warnings = list(plan.warnings)
        self._work_began = threading.Lock()  # taken once, by whichever thread asks first
        self._commit = cache(partial(provenance.commit_of, plan.folder))
        self._warm_up = threading.Timer(_FIRST_ROUND_SECONDS, self._load_for_summary)

    def prepare(self, chosen: Collection[Key] | None = None) -> Forecast:
        """Settles the items and the judges, and raises any `UsageError` before a model request."""
        tasks = [task if chosen is None else task.select(chosen) for task in self._plan.tasks]
        self._schedule(tasks, {})
        if any(task.items for task in tasks):
            self._set_up(tasks)
        forecast = self._forecaster.forecast()
        self._warnings += forecast.warnings
        return replace(forecast, warnings=tuple(self._warnings))

    @property
    def keys(self) -> list[Key]:
        return [(name, item) for name, worklist in self._lists.items() for item in worklist.items]

    def outcome(self, key: Key, workers: WorkerModels | None = None) -> Future[ItemResult]:
        """An item's result. The first call starts the work. Any thread may call it."""
        if first := self._work_began.acquire(blocking=False):
            self._warm_up.start()
        if self._on_workers:
            self._loop.call(self._scheduler.start, key, workers)
        elif first:
            self._loop.call(self._scheduler.work_ahead)
        return self._lists[key[0]].outcomes[key[1]]

    def fail(self, key: Key, reason: str) -> None:
        self._loop.call(self._scheduler.fail, key, reason)

    def stop(self, reason: str) -> None:
        self._loop.call(self._scheduler.stop, reason)

    def progress(self) -> Progress:
        lists = [each for each in self._lists.values() if not each.task.not_run]
        budget, evaluators, whole_cost = self._participants.budget, self._evaluators, 0.0
        for each in lists:
            paid = evaluators[each.task.name].costs if each.task.name in evaluators else []
            left = len(each.items) - len(each.results)
            whole_cost += sum(paid) + self._forecaster.to_come(each.task, paid, left)
        return Progress(
            sum(len(each.results) for each in lists),
            sum(len(each.items) for each in lists),
            self._participants.in_flight,
            sum(account.counts["retries"] for account in budget.accounts),
            time.monotonic() - self._clock,
            spent := budget.spent,
            None if spent is None else max(spent, whole_cost),
            self._participants.waiting_for,
        )

    def close(self) -> None:
        self._wind_down("the run was interrupted")
        self._cache.close()

    def finish(self, reason: str = "the run was interrupted") -> Result:
        """Stops whatever is unfinished for `reason`, and sums up."""
        self._wind_down(reason)
        settings, stopped = self._plan.settings, self._scheduler.stopped
        benchmarks = {name: self._conclude(each) for name, each in self._lists.items()}
        self._cache.end_run(not (stopped or any(each.errors for each in benchmarks.values())))
        self._cache.close()
        verdicts = gates.check(benchmarks, stopped, settings)
        return Result(
            model=model_name(settings.model),
            passed=all(gate.passed for gate in verdicts),
            gates=tuple(verdicts),
            stopped=stopped,
            resumable=self._cache.writable,
            warnings=(*self._warnings, *self._cache.warnings),
            usage=self._participants.budget.usage(),
            command=repeat_command(settings, self._chosen_ids()),
            started=self._started_at.isoformat(timespec="seconds"),
            seconds=time.monotonic() - self._clock,
            versions=dict(provenance.versions()),
            setup=provenance.setup(self._plan.tasks[0]),
            benchmarks=benchmarks,
            label=settings.label or "",
            commit=self._commit(),
        )

    def _schedule(self, tasks: Sequence[Task], evaluators: Mapping[str, Evaluator]) -> None:
        patient, self._evaluators = not self._on_workers, evaluators
        self._lists = {task.name: Worklist(task, rule_for(task), patient) for task in tasks}
        self._scheduler = Scheduler(self._lists, evaluators, self._plan.settings.concurrency)

    def _set_up(self, tasks: Sequence[Task]) -> None:
        participants, wanted = self._participants, [task for task in tasks if task.items]
        specs = {} if self._on_workers else in_process(wanted)
        participants.load(wanted[0].setups, specs, self._plan.folder)
        reuses = {task.name: Reuse(self._cache, task) for task in wanted}
        # The run is entered just before its first request, which can be for the list of models.
        # One that is refused without any must not hide the run before it.
        for reuse in reuses.values() if any(map(needs_listing, tasks)) else ():
            reuse.enter()
        tasks = self._loop.submit(find_judges(tasks, participants)).result()
        evaluators = {}
        for task in tasks:
            if task.not_run and self._plan.requires(task):
                raise UsageError(f"{task.name} has {task.not_run}")
            if task.items and not task.not_run:
                evaluators[task.name] = self._evaluator(task, reuses[task.name])
        self._warnings += participants.check_limits()
        for reuse in reuses.values():
            reuse.enter()
        if anew := ", ".join(name for name in evaluators if reuses[name].starts_anew):
            lack = "--eval-resume found no earlier run of this model to resume"
            self._warnings.append(f"{lack}, for {anew}")
        self._schedule(tasks, evaluators)

    def _evaluator(self, task: Task, reuse: Reuse) -> Evaluator:
        if compared := self._plan.compared:
            compared.check_comparable(task, outline(task, [*map(task.blank, task.items)]))
        if task.judge:
            self._participants.member(task.judge)
        self._forecaster.add(task, reuse)
        return Evaluator(task, self._participants, reuse)

    def _load_for_summary(self) -> None:
        """While requests are in flight, this time is free."""
        self._commit()
        provenance.versions()
        if any(each.task.judge for each in self._lists.values()):
            import_module("numpy")

    def _wind_down(self, reason: str) -> None:
        self._warm_up.cancel()
        self.stop(reason)
        self._loop.close(self._participants.close)

    def _conclude(self, worklist: Worklist) -> BenchmarkResult:
        if not (evaluator := self._evaluators.get(worklist.task.name)):
            return summarize(worklist, [])
        result, reuse = summarize(worklist, evaluator.first_parameters), evaluator.reuse
        reuse.conclude(judge_check.trust(worklist.task, result.items, worklist.judge_check))
        self._forecaster.remember(worklist.task, result)
        return replace(result, resumed=reuse.resumed, warnings=(*result.warnings, *reuse.warnings))

    def _chosen_ids(self) -> list[str]:
        """Node ids that select this run's items, or none where the settings do."""
        if not any(worklist.task.partial for worklist in self._lists.values()):
            return []
        ids = []
        for name, each in self._lists.items():
            whole = [f"evalbench::{name}"]
            ids += [item_node_id(name, item) for item in each.items] if each.task.partial else whole
        return ids
