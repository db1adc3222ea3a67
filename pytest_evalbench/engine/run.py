"""A run from its checks to its result: what the plugin and `run()` both drive."""

import threading
import time
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from importlib import import_module

from pytest_evalbench import gates
from pytest_evalbench.engine import checks, judge_check, provenance
from pytest_evalbench.engine.ask import Resources
from pytest_evalbench.engine.evaluation import Evaluator
from pytest_evalbench.engine.forecast import Forecaster, projected
from pytest_evalbench.engine.participants import Participants, WorkerModels
from pytest_evalbench.engine.plan import Plan
from pytest_evalbench.engine.reuse import Reuse
from pytest_evalbench.engine.scheduler import Scheduler
from pytest_evalbench.engine.stopping import AllItems, rule_for
from pytest_evalbench.engine.summary import outline, summarize
from pytest_evalbench.engine.task import Task
from pytest_evalbench.engine.worklist import Worklist
from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.cache import Cache
from pytest_evalbench.models.loop import BackgroundLoop
from pytest_evalbench.models.setup import Setup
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

_FIRST_ROUND_SECONDS = 0.5  # for the first requests to go out undisturbed


class Run:
    """Call `prepare`, ask for outcomes, and end with `finish` or, for no result, `close`."""

    def __init__(self, plan: Plan, on_workers: bool = False) -> None:
        """With `on_workers`, each item waits for the xdist worker that has its models."""
        self._plan, self._on_workers = plan, on_workers
        self._started_at, self._clock = datetime.now(UTC), time.monotonic()
        self._loop = BackgroundLoop()
        self._cache = Cache(plan.cache_folder)
        self._participants = Participants(plan, on_workers)
        self._forecaster = Forecaster(plan, self._cache)
        # Each by benchmark. `prepare` settles them.
        self._lists = {task.name: self._worklist(task, None) for task in plan.tasks}
        self._resources: dict[str, Resources] = {}
        self._unjudged: dict[str, str] = {}
        self._evaluator = Evaluator(plan, self._resources)
        self._scheduler = Scheduler(self._lists, self._evaluator, plan.settings.concurrency)
        self._warnings = list(plan.warnings)
        self._work_began = threading.Lock()  # taken once, by whichever thread asks first
        self._commit = cache(partial(provenance.commit_of, plan.folder))
        self._warm_up = threading.Timer(_FIRST_ROUND_SECONDS, self._load_for_summary)

    def prepare(self, chosen: Collection[Key] | None = None) -> Forecast:
        """Settles the items and the judges, and raises any `UsageError` before a model request."""
        if chosen is not None:
            self._lists |= {task.name: self._worklist(task, chosen) for task in self._plan.tasks}
        if lists := [each for each in self._lists.values() if each.items]:
            self._set_up(lists)
        forecast = self._forecaster.forecast()
        self._warnings += [*self._of_resuming(), *forecast.warnings]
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
        lists = {name: each for name, each in self._lists.items() if name not in self._unjudged}
        left = {name: len(each.items) - len(each.results) for name, each in lists.items()}
        budget, costs = self._participants.budget, self._evaluator.costs
        to_come = projected(costs, left, self._forecaster.costs)
        return Progress(
            sum(len(each.results) for each in lists.values()),
            sum(len(each.items) for each in lists.values()),
            self._participants.in_flight,
            sum(account.counts["retries"] for account in budget.accounts),
            time.monotonic() - self._clock,
            spent := budget.spent,
            None if spent is None else max(spent, sum(map(sum, list(costs.values()))) + to_come),
            self._participants.waiting_for,
        )

    def close(self) -> None:
        self._wind_down("the run was interrupted")
        self._cache.close()

    def finish(self, reason: str = "the run was interrupted") -> Result:
        """Stops whatever is unfinished for `reason`, and sums up."""
        self._wind_down(reason)
        settings, stopped = self._plan.settings, self._scheduler.stopped
        benchmarks = {name: self._conclude(name) for name in self._lists}
        self._cache.end_run(not (stopped or any(each.errors for each in benchmarks.values())))
        self._cache.close()
        verdicts = gates.check(benchmarks, stopped, settings)
        return Result(
            model=self._plan.model.name,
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
            setup=provenance.setup(self._plan),
            benchmarks=benchmarks,
            label=settings.label or "",
            commit=self._commit(),
        )

    def _worklist(self, task: Task, chosen: Collection[Key] | None) -> Worklist:
        items = task.sample
        if chosen is not None:
            items = [item for item in task.ordered if (task.name, item.id) in chosen]
        rule = rule_for(task) if items == task.sample else AllItems()
        return Worklist(task, items, rule, patient=not self._on_workers)

    def _set_up(self, lists: Sequence[Worklist]) -> None:
        plan, participants, tasks = self._plan, self._participants, [each.task for each in lists]
        participants.load(judged=any(task.may_judge for task in tasks))
        reuses = [Reuse(self._cache, plan, each.task, [*each.items.values()]) for each in lists]
        # The run is entered just before its first request, which can be for the list of models.
        # One that is refused without any must not hide the run before it.
        if not plan.settings.judge and any(task.benchmark.official_judge for task in tasks):
            for reuse in reuses:
                reuse.enter()
        judges, self._unjudged = self._loop.submit(participants.find_judges(tasks)).result()
        for worklist, reuse in zip(lists, reuses, strict=True):
            self._equip(worklist, judges.get(worklist.task.name), reuse)
        self._warnings += participants.check_files()
        if plan.settings.max_cost is not None:
            self._warnings += participants.check_prices()
        for reuse in reuses:
            reuse.enter()

    def _equip(self, worklist: Worklist, judge: Setup | None, reuse: Reuse) -> None:
        plan, task = self._plan, worklist.task
        if reason := self._unjudged.get(task.name):
            if self._is_required(task):
                raise UsageError(f"{task.name} has {reason}")
            worklist.close(reason)
            return
        if plan.earlier and not task.head_to_head:
            checks.comparable(plan.earlier, task, outline(plan, worklist, judge))
        if judge:
            self._participants.member(judge)
        self._resources[task.name] = Resources(task.benchmark, self._participants, reuse, judge)
        self._forecaster.add(task, [*worklist.items.values()], judge, reuse)

    def _is_required(self, task: Task) -> bool:
        """Whether the user asked for this benchmark, so that skipping it would be a false pass."""
        settings, stored = self._plan.settings, self._plan.earlier or self._plan.replaced
        in_baseline = stored and stored.result.benchmarks.get(task.name, BenchmarkResult()).scored
        named = settings.datasets or settings.suite or settings.against
        return bool(named or task.thresholds or in_baseline)

    def _of_resuming(self) -> list[str]:
        settings = self._plan.settings
        fresh = [name for name, resources in self._resources.items() if not resources.reuse.resumed]
        if not (fresh and settings.resume) or settings.cache_tag:
            return []
        return [
            f"--eval-resume found no earlier run of this model to resume, for {', '.join(fresh)}"
        ]

    def _load_for_summary(self) -> None:
        """While requests are in flight, this time is free."""
        self._commit()
        provenance.versions()
        if any(resources.judge for resources in self._resources.values()):
            import_module("numpy")

    def _wind_down(self, reason: str) -> None:
        self._warm_up.cancel()
        self.stop(reason)
        self._loop.close(self._participants.close)

    def _conclude(self, name: str) -> BenchmarkResult:
        worklist, resources = self._lists[name], self._resources.get(name)
        judge, sent = resources.judge if resources else None, self._evaluator.parameters.get(name)
        result = summarize(self._plan, worklist, judge, sent)
        if not resources:
            return replace(result, not_run=self._unjudged.get(name))
        resources.reuse.conclude(
            judge_check.trust(worklist.task, result.items, worklist.judge_check)
        )
        self._forecaster.remember(worklist.task, judge, result)
        warnings = (*result.warnings, *resources.reuse.warnings)
        return replace(result, resumed=resources.reuse.resumed, warnings=warnings)

    def _chosen_ids(self) -> list[str]:
        """Node ids that select this run's items, or none where the settings do."""
        if not any(worklist.partial for worklist in self._lists.values()):
            return []
        ids = []
        for name, each in self._lists.items():
            whole = [f"evalbench::{name}"]
            ids += [item_node_id(name, item) for item in each.items] if each.partial else whole
        return ids
