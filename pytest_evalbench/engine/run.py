"""A run from its checks to its result: what the plugin and `run()` both drive."""

import platform
import threading
import time
from collections.abc import Collection
from concurrent.futures import Future
from datetime import UTC, datetime
from importlib import import_module
from importlib.metadata import version
from typing import Any

from pytest_evalbench import gates
from pytest_evalbench.engine.cast import Cast, Host
from pytest_evalbench.engine.lane import Lane
from pytest_evalbench.engine.plan import Plan
from pytest_evalbench.engine.scheduler import Scheduler
from pytest_evalbench.engine.summary import outline, summarize
from pytest_evalbench.errors import UsageError
from pytest_evalbench.gates.regression import compare, mismatch, unfit_baseline
from pytest_evalbench.models.loop import BackgroundLoop
from pytest_evalbench.results import (
    BenchmarkResult,
    ItemResult,
    Key,
    Progress,
    Result,
    item_node_id,
)
from pytest_evalbench.settings.access import public_url
from pytest_evalbench.settings.command import model_name, repeat_command, short_path
from pytest_evalbench.version import __version__

_FIRST_ROUND_SECONDS = 0.5  # for the first requests to go out undisturbed


class Run:
    """Call `prepare`, ask for outcomes, and end with `finish` or, for no result, `close`."""

    def __init__(self, plan: Plan, hosted: bool = False) -> None:
        """With `hosted`, each item waits for a host that has the in-process models."""
        self._plan, self._hosted = plan, hosted
        self._baseline = None if plan.settings.update_baseline else plan.baseline
        self._cast = Cast(plan, hosted)
        self._lanes = {task.name: Lane(task, task.sample, not hosted) for task in plan.tasks}
        self._scheduler = Scheduler(self._lanes, self._cast, plan.settings.concurrency)
        self._loop = BackgroundLoop()
        self._started_at, self._clock = datetime.now(UTC), time.monotonic()
        self._work_began = threading.Lock()  # taken once, by whichever thread asks first
        self._warm_up = threading.Timer(_FIRST_ROUND_SECONDS, self._load_for_summary)

    def prepare(self, chosen: Collection[Key] | None = None) -> list[Key]:
        """Settles the items and the judge, and raises any `UsageError` before a model request."""
        plan, cast = self._plan, self._cast
        if chosen is not None:
            for task in plan.tasks:
                items = [item for item in task.ordered if (task.name, item.id) in chosen]
                self._lanes[task.name] = Lane(task, items, not self._hosted)
        tasks = [lane.task for lane in self._lanes.values() if lane.items]
        if tasks:
            cast.load(judged=any(task.judged for task in tasks))
            self._loop.submit(cast.find_judges(tasks)).result()
            for name, reason in cast.unjudged.items():
                if self._is_required(name):
                    raise UsageError(f"{name} has {reason}")
                self._lanes[name].skip_rest(reason)
            self._check_baseline()
            if plan.settings.max_cost is not None:
                cast.check_prices()
        return [(name, item) for name, lane in self._lanes.items() for item in lane.items]

    @property
    def warnings(self) -> list[str]:
        return [*self._cast.warnings, *(self._cast.cache.warnings if self._cast.cache else [])]

    def outcome(self, key: Key, host: Host | None = None) -> Future[ItemResult]:
        """An item's result. The first call starts the work. Any thread may call it."""
        if first := self._work_began.acquire(blocking=False):
            self._warm_up.start()
        if self._hosted:
            self._loop.call(self._scheduler.start_on, host, key)
        elif first:
            self._loop.call(self._scheduler.work_ahead)
        return self._lanes[key[0]].outcomes[key[1]]

    def fail(self, key: Key, reason: str) -> None:
        self._loop.call(self._scheduler.fail, key, reason)

    def stop(self, reason: str) -> None:
        self._loop.call(self._scheduler.stop, reason)

    def progress(self) -> Progress:
        lanes = [lane for name, lane in self._lanes.items() if name not in self._cast.unjudged]
        return Progress(
            sum(len(lane.results) for lane in lanes),
            sum(len(lane.items) for lane in lanes),
            self._cast.in_flight,
            self._cast.ledger.retries,
            time.monotonic() - self._clock,
        )

    def close(self, reason: str = "the run was interrupted") -> None:
        self._warm_up.cancel()
        self.stop(reason)
        self._loop.close(self._cast.close)

    def finish(self, reason: str = "the run was interrupted") -> Result:
        """Stops whatever is unfinished for `reason`, and sums up."""
        self.close(reason)
        settings, cache, stopped = self._plan.settings, self._cast.cache, self._scheduler.stopped
        benchmarks = {name: self._summarize(name) for name in self._lanes}
        verdicts = gates.check(benchmarks, stopped, settings)
        return Result(
            model=model_name(settings.model),
            passed=all(gate.passed for gate in verdicts),
            gates=tuple(verdicts),
            stopped=stopped,
            resumable=bool(cache and cache.resumable),
            warnings=tuple(self.warnings),
            usage=self._cast.ledger.usage(),
            command=repeat_command(settings, self._chosen_ids()),
            started=self._started_at.isoformat(timespec="seconds"),
            seconds=time.monotonic() - self._clock,
            versions={
                "pytest-evalbench": __version__,
                "python": platform.python_version(),
                "openai": version("openai"),
            },
            setup=self._setup(),
            benchmarks=benchmarks,
        )

    def _load_for_summary(self) -> None:
        """While requests are in flight, this time is free."""
        self._cast.ledger.price(model_name(self._plan.settings.model))
        if self._cast.judges:
            import_module("numpy")

    def _is_required(self, name: str) -> bool:
        """Whether the user asked for this benchmark, so that skipping it would be a false pass."""
        settings, baseline = self._plan.settings, self._plan.baseline
        in_baseline = baseline and baseline.benchmarks.get(name, BenchmarkResult()).scored
        gated = any(threshold.benchmark == name for threshold in settings.min)
        return bool(settings.datasets or gated or in_baseline)

    def _check_baseline(self) -> None:
        baseline, path = self._baseline, self._plan.settings.baseline
        for name, lane in self._lanes.items():
            if not (baseline and path and lane.items) or name in self._cast.unjudged:
                continue
            before, now = baseline.benchmarks.get(name), outline(lane, self._cast.judges.get(name))
            problem = unfit_baseline(before) or mismatch(before, now) if before else "it is missing"
            if problem:
                raise UsageError(
                    f"--eval-baseline: {short_path(path)} cannot be used for {name}: {problem}"
                )

    def _summarize(self, name: str) -> BenchmarkResult:
        cast, baseline = self._cast, self._baseline
        result = summarize(self._lanes[name], cast.judges.get(name), cast.unjudged.get(name))
        if not baseline or name not in baseline.benchmarks or not result.scored:
            return result
        before = baseline.benchmarks[name]
        return compare(before, result, baseline.model, self._plan.settings.max_drop)

    def _chosen_ids(self) -> list[str]:
        """Node ids that select this run's items, or none where the settings do."""
        if not any(lane.partial for lane in self._lanes.values()):
            return []
        ids = []
        for name, lane in self._lanes.items():
            whole = [f"evalbench::{name}"]
            ids += [item_node_id(name, item) for item in lane.items] if lane.partial else whole
        return ids

    def _setup(self) -> dict[str, Any]:
        settings = self._plan.settings
        names = ("limit", "order", "seed", "system_prompt", "cache_tag", "max_drop")
        urls = {name: getattr(settings, name) for name in ("api_url", "judge_api_url")}
        return {
            **{name: url and public_url(url) for name, url in urls.items()},
            **{name: getattr(settings, name) for name in names},
        }
