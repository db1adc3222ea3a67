"""Drives a run from its plan to its observations. The plugin and `run()` both use it."""

import threading
import time
from collections.abc import Collection, Sequence
from concurrent.futures import Future
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from importlib import import_module
from typing import Any

from pytest_evalbench import git
from pytest_evalbench.decision.rules import BenchmarkRules
from pytest_evalbench.engine.execution.evaluator import Evaluator
from pytest_evalbench.engine.execution.judge_trust import JudgeTrust
from pytest_evalbench.engine.execution.marked_service import MarkedService
from pytest_evalbench.engine.execution.scheduler import Scheduler
from pytest_evalbench.engine.execution.stopping import rule_for
from pytest_evalbench.engine.execution.worklist import Worklist
from pytest_evalbench.engine.forecast import Forecaster
from pytest_evalbench.engine.observation import provenance
from pytest_evalbench.engine.observation.benchmark import observed_benchmark
from pytest_evalbench.engine.planning.judges import find_judges, needs_listing
from pytest_evalbench.engine.planning.plan import Plan, in_process_models
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.engine.reuse import TaskCache
from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.cache import Cache
from pytest_evalbench.models.loop import BackgroundLoop
from pytest_evalbench.models.participants import Participants, WorkerModels
from pytest_evalbench.records import (
    NO_MODEL,
    Forecast,
    ItemResult,
    Key,
    ObservedBenchmark,
    ObservedRun,
    Progress,
    item_node_id,
)
from pytest_evalbench.records.marked_runs import MarkedRun
from pytest_evalbench.settings.command import repeat_command

_FIRST_ROUND_SECONDS = 0.5  # the first requests get this long to go out undisturbed
_INTERRUPTED = "the run was interrupted"


class Run:
    """One run of a plan.

    Call `prepare`, then `request_result` for each item, and end with `finish` to get what was
    observed or with `close` to get nothing. The requests are made on another thread's event loop.
    """

    def __init__(self, plan: Plan, on_workers: bool = False) -> None:
        """With `on_workers`, each item waits for the xdist worker that has loaded its models."""
        self._plan = plan
        self._on_workers = on_workers
        self._tasks = list(plan.tasks)
        self._started_at = datetime.now(UTC)
        self._start_time = time.monotonic()
        self._loop = BackgroundLoop()
        self._cache = Cache(plan.cache_folder)
        self._participants = Participants(plan.settings)
        self._forecaster = Forecaster(plan, self._cache)
        self._evaluators: dict[str, Evaluator] = {}  # for the tasks that have items to run
        self._scheduler: Scheduler | None = None  # until the run is prepared
        self._worklists: dict[str, Worklist] = {}
        self._marked_services: dict[str, MarkedService] = {}
        self._stopped_by_test: str | None = None  # a marked test met a fault that all would meet
        self._warnings = list(plan.warnings)
        self._first_request = threading.Lock()  # taken once, by whichever thread asks first
        self._warm_up = threading.Timer(_FIRST_ROUND_SECONDS, self._load_for_result)

    def prepare(self, chosen: Collection[Key] | None = None) -> Forecast:
        """Selects the items, loads the models and finds the judges, and returns the forecast.

        Any `UsageError` is raised here, before a model is asked.
        """
        if chosen is not None:
            self._tasks = [task.select(chosen) for task in self._tasks]
        if any(task.items for task in self._tasks):
            self._set_up_models()
        self._scheduler = self._new_scheduler()
        forecast = self._forecaster.forecast()
        self._warnings += forecast.warnings
        too_few_items = self._forecaster.too_few_items.values()
        return replace(forecast, warnings=(*self._warnings, *too_few_items))

    @property
    def keys(self) -> list[Key]:
        """The benchmark's name and the id of each item that the run takes."""
        keys = []
        for task in self._tasks:
            keys += [(task.name, item.id) for item in task.items]
        return keys

    def request_result(self, key: Key, workers: WorkerModels | None = None) -> Future[ItemResult]:
        """Returns an item's future result. The first call starts the work; any thread may call."""
        assert self._scheduler
        is_first = self._first_request.acquire(blocking=False)
        if is_first:
            self._warm_up.start()
        if self._on_workers:
            self._loop.call(self._scheduler.start, key, workers)
        elif is_first:
            self._loop.call(self._scheduler.work_ahead)
        name, item_id = key
        return self._worklists[name].futures[item_id]

    def answer_test(
        self, key: Key, repeat: int, question: dict[str, Any], workers: WorkerModels
    ) -> Future[dict[str, Any]]:
        """Starts on a marked test's request to the model or the judge. Any thread may call it."""
        return self._loop.submit(self._answer_test(key, repeat, question, workers))

    def result_so_far(self, key: Key, runs: Sequence[MarkedRun]) -> tuple[ItemResult, bool]:
        """Returns a marked test's result after these runs, and whether it is to run again."""
        name, test_id = key
        return self._marked_services[name].result_so_far(test_id, runs)

    def record_test(self, key: Key, runs: Sequence[MarkedRun]) -> None:
        """Takes what happened each time that a marked test ran."""
        name, test_id = key
        self._marked_services[name].record(test_id, runs)

    def rules_of(self, name: str) -> BenchmarkRules:
        return self._worklists[name].task.rules

    def fail(self, key: Key, reason: str) -> None:
        """Gives an item up as an error."""
        name, _ = key
        if name in self._marked_services:
            self.record_test(key, [MarkedRun("error", reason)])
        elif self._scheduler:
            self._loop.call(self._scheduler.fail, key, reason)

    def stop(self, reason: str) -> None:
        """Cancels the requests in flight, and skips the items that are left."""
        if self._scheduler:
            self._loop.call(self._scheduler.stop, reason)

    def progress(self) -> Progress:
        done = total = 0
        projected_cost = 0.0
        for task in self._tasks:
            if task.not_run:
                continue
            task_done = len(self._worklists[task.name].results) if self._scheduler else 0
            costs = self._evaluators[task.name].costs if task.name in self._evaluators else []
            items_left = len(task.items) - task_done
            projected_cost += sum(costs) + self._forecaster.remaining_cost(task, costs, items_left)
            done += task_done
            total += len(task.items)
        budget = self._participants.budget
        spent = budget.spent
        return Progress(
            done=done,
            total=total,
            in_flight=self._participants.in_flight,
            retries=sum(account.counts["retries"] for account in budget.accounts),
            seconds=time.monotonic() - self._start_time,
            spent=spent,
            projected=None if spent is None else max(spent, projected_cost),
            waiting_for=self._participants.waiting_for,
        )

    def close(self) -> None:
        self._wind_down(_INTERRUPTED)
        self._cache.close()

    def finish(self, reason: str = _INTERRUPTED) -> ObservedRun:
        """Stops whatever is unfinished, for `reason`, and returns what was observed."""
        if self._scheduler is None:  # a run that never got ready has a result too
            self._scheduler = self._new_scheduler()
        self._wind_down(reason)
        stopped = self._why_stopped(reason)
        benchmarks = {name: self._observe(each) for name, each in self._worklists.items()}
        has_work_left = any(
            benchmarks[task.name].errors or _judge_failed(task, benchmarks[task.name])
            for task in self._tasks
        )
        self._cache.end_run(finished=not stopped and not has_work_left)
        self._cache.close()

        settings, task = self._plan.settings, self._plan.any_task
        stored_label = task.stored_answers.label if task and task.stored_answers else ""
        return ObservedRun(
            model=(task and task.model.name) or NO_MODEL,
            stopped=stopped,
            resumable=self._cache.writable,
            warnings=(*self._warnings, *self._cache.warnings),
            too_few_items=self._forecaster.too_few_items,
            collection_errors=tuple(self._plan.collection_errors),
            unselected=tuple(self._plan.unselected),
            usage=self._participants.budget.usage(),
            command=repeat_command(settings, self._selecting_node_ids()),
            started=self._started_at.isoformat(timespec="seconds"),
            seconds=time.monotonic() - self._start_time,
            versions=dict(provenance.versions()),
            setup=provenance.setup(self._plan),
            benchmarks=benchmarks,
            label=settings.label or stored_label,
            commit=self._commit,
        )

    def _set_up_models(self) -> None:
        """Loads or connects the models, finds the judges, and enters the run in the cache."""
        selected = [task for task in self._tasks if task.items]
        to_load = {} if self._on_workers else in_process_models(selected)
        self._participants.load(selected[0].setups, to_load, self._plan.folder)

        # The run is entered just before its first request, which can be for the list of models.
        # One that is refused without any request must not hide the run before it.
        caches = {
            task.name: TaskCache(self._cache, task, self._participants.redactor)
            for task in selected
        }
        if any(needs_listing(task) for task in selected):
            for cache in caches.values():
                cache.run.enter()
        self._tasks = self._loop.submit(find_judges(self._tasks, self._participants)).result()
        self._make_evaluators(caches)
        self._warnings += self._participants.validate_limits()
        for cache in caches.values():
            cache.run.enter()

        not_resumed = [name for name in self._evaluators if not caches[name].run.can_have_answers]
        if self._plan.settings.resume and not_resumed:
            self._warnings.append(
                "--eval-resume found no earlier run of this model to resume, "
                f"for {', '.join(not_resumed)}"
            )

    def _make_evaluators(self, caches: dict[str, TaskCache]) -> None:
        for task in self._tasks:
            if task.not_run and self._plan.requires(task):
                raise UsageError(f"{task.name} has {task.not_run}{_origin_of(task)}")
            if task.not_run or not task.items:
                continue
            if self._plan.compared:
                self._plan.compared.validate_comparable(task, {each.name for each in self._tasks})
            if task.judge:
                self._participants.member(task.judge)  # this raises if it has no endpoint
            self._forecaster.add(task, caches[task.name])
            self._evaluators[task.name] = Evaluator(task, self._participants, caches[task.name])

    def _new_scheduler(self) -> Scheduler:
        # A worker cannot wait for its turn, since earlier items may be queued behind it.
        deliver_in_order = not self._on_workers
        scheduled = {}
        for task in self._tasks:
            worklist = Worklist(task, rule_for(task), deliver_in_order)
            self._worklists[task.name] = worklist
            if not task.is_marked:
                scheduled[task.name] = worklist
            elif task.name in self._evaluators:
                self._marked_services[task.name] = MarkedService(
                    worklist,
                    self._evaluators[task.name],
                    self._participants.redactor,
                    self._stop_for_test,
                    self._participants.budget,
                )
        return Scheduler(scheduled, self._evaluators, self._plan.settings.concurrency)

    async def _answer_test(
        self, key: Key, repeat: int, question: dict[str, Any], workers: WorkerModels
    ) -> dict[str, Any]:
        if self._stopped_by_test:
            return {"stopped": self._stopped_by_test}
        name, test_id = key
        return await self._marked_services[name].answer(test_id, repeat, question, workers)

    def _stop_for_test(self, reason: str) -> None:
        self._stopped_by_test = self._stopped_by_test or reason
        self.stop(reason)

    @cached_property
    def _commit(self) -> str | None:
        return git.commit_of(self._plan.folder)

    def _load_for_result(self) -> None:
        """Does slow work that the result needs, while the run only waits for replies anyway."""
        _ = self._commit
        provenance.versions()
        if any(task.judge for task in self._tasks):
            import_module("numpy")

    def _wind_down(self, reason: str) -> None:
        self._warm_up.cancel()
        self.stop(reason)
        self._loop.close(self._participants.close)

    def _why_stopped(self, reason_if_tests_are_left: str) -> str | None:
        """Returns why the run ended before its items did, or `None` if it did not."""
        assert self._scheduler
        stopped = self._scheduler.stopped or self._stopped_by_test
        marked = [self._worklists[name] for name in self._marked_services]
        if not stopped and any(not each.finished and not each.task.partial for each in marked):
            return reason_if_tests_are_left
        return stopped

    def _observe(self, worklist: Worklist) -> ObservedBenchmark:
        """Sums up one benchmark, and leaves in the cache what later runs may use."""
        task = worklist.task
        evaluator = self._evaluators.get(task.name)
        if evaluator is None:
            return observed_benchmark(worklist, JudgeTrust(task), [])
        result = observed_benchmark(worklist, evaluator.judge_trust, evaluator.first_parameters)
        cache = evaluator.cache
        cache.conclude(evaluator.judge_trust.for_later_runs(worklist.in_order()))
        if _judge_failed(task, result):
            cache.forget_missing_verdicts()
        self._forecaster.remember(task, result)
        return replace(
            result,
            resumed=cache.resumed,
            reused_under_tag=cache.reused_under_tag,
            warnings=(*result.warnings, *cache.warnings),
        )

    def _selecting_node_ids(self) -> list[str]:
        """Returns the arguments that select this run's items, where the settings alone do not."""
        generated = [task for task in self._tasks if not task.is_marked]
        node_ids = list(self._plan.test_paths)
        if not any(task.partial for task in generated):
            return node_ids
        for task in generated:
            if task.partial:
                node_ids += [item_node_id(task.name, item.id) for item in task.items]
            else:
                node_ids.append(f"evalbench::{task.name}")
        return node_ids


def _judge_failed(task: Task, result: ObservedBenchmark) -> bool:
    """Says whether the answers are still to be judged, once the judge has been repaired."""
    return bool(result.judge and (result.invalid or (task.gated and result.judge_doubt)))


def _origin_of(task: Task) -> str:
    """Explains a suite that the user did not type, and may not expect to run."""
    settings = task.settings
    if task.name in settings.suite and settings.typed and "suite" not in settings.typed:
        return f". The suite {task.name} comes from your pytest configuration"
    return ""
