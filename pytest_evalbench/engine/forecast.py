"""What a run is about to spend, from the cache and from the token counts of earlier runs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pytest_evalbench.benchmarks.base import Benchmark, Item
from pytest_evalbench.engine.execution.reuse import Reuse
from pytest_evalbench.engine.planning.plan import Plan
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.models.accounts import price_of, token_counts
from pytest_evalbench.models.cache import Cache
from pytest_evalbench.models.setup import Setup, judge_setup
from pytest_evalbench.results import BenchmarkResult, Forecast, Key, Role, Usage
from pytest_evalbench.stats.drop import items_to_clear, usual_items
from pytest_evalbench.text import counted, digest, dollars

Requests = Sequence[tuple[Role, float, float]]  # each with its tokens in and out


class Forecaster:
    """Takes the benchmarks one by one, and gives the forecast for them all."""

    def __init__(self, plan: Plan, cache: Cache) -> None:
        self._costs: dict[str, float] = defaultdict(float)  # by benchmark, in dollars
        self._plan, self._cache = plan, cache
        self._parts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)  # by role and name
        self._measured_by: set[str] = set()
        self._guessed = False
        self._warnings: list[str] = []
        self._usual_requests = self._usual_cost = 0.0

    def add(self, task: Task, reuse: Reuse) -> None:
        share, held = self._share(task), reuse.held(task.setups)
        usual = {item.id: _usual_requests(task, item) for item in task.items}
        for setup in task.setups:
            part = self._part(task, setup, usual, held)
            cost = self._cost(setup.name, part) or 0
            self._parts[setup.role, setup.name] += part
            self._costs[task.name] += cost
            self._usual_requests += share * part["requests"]
            self._usual_cost += share * cost

    def forecast(self) -> Forecast:
        usage = {
            f"{role} {name}": Usage(**part, estimated=True, cost=self._cost(name, part))
            for (role, name), part in self._parts.items()
            if part
        }
        requests = sum(each.requests for each in usage.values())
        stops = self._plan.settings.drop_to_rule_out and requests
        share = self._usual_requests / requests if stops else None
        warnings = (*self._warnings, *self._of_budget())
        return Forecast(usage, tuple(sorted(self._measured_by)), self._guessed, share, warnings)

    def to_come(self, task: Task, paid: Sequence[float], left: int) -> float:
        """What the items `left` will cost: as those `paid` for or, failing any, as forecast."""
        return left * sum(paid) / len(paid) if paid else self._costs[task.name] * bool(left)

    def remember(self, task: Task, result: BenchmarkResult) -> None:
        """Keeps a run's token counts for the next forecast."""
        for setup in task.setups:
            if counts := result.tokens.get(setup.role):
                self._cache.note_token_counts(_key(task, setup), counts)

    def _part(
        self,
        task: Task,
        setup: Setup,
        usual: Mapping[str, Requests],
        held: Counter[tuple[Role, str]],
    ) -> Counter[str]:
        """One participant's requests and tokens, less what the cache holds."""
        kind = setup.protocol_role
        judges_both = kind == "judge" and task.against and not task.head_to_head
        part, to_buy = Counter[str](), []
        for name, requests in usual.items():
            sizes = [tokens for role, *tokens in requests if role == kind]
            sizes *= 2 if judges_both else 1
            part["cached"] += min(held[setup.role, name], len(sizes))
            to_buy += sizes[held[setup.role, name] :]
        measured = self._token_counts(task, setup) if to_buy else None
        for read, written in (measured or each for each in to_buy):
            part.update(requests=1, input_tokens=round(read), output_tokens=round(written))
        return part

    def _token_counts(self, task: Task, setup: Setup) -> tuple[int, int] | None:
        if counts := self._cache.token_counts(_key(task, setup)):
            self._measured_by.add("earlier runs")
            return counts
        stored = self._plan.stored
        if stored and (before := stored.result.benchmarks.get(task.name)):
            replies = [reply for item in before.items for reply in item.replies]
            if counts := (before.tokens or token_counts(replies)).get(setup.role):
                self._measured_by.add("the baseline")
                # Another model may not have reasoned.
                self._guessed |= setup.role != "judge" and stored.result.model != setup.name
                return counts
        self._guessed = True
        return None

    def _cost(self, model: str, part: Counter[str]) -> float | None:
        if not part["requests"]:
            return 0
        price = price_of(model, self._plan.settings.price)
        return price.of(part["input_tokens"], part["output_tokens"]) if price else None

    def _share(self, task: Task) -> float:
        """Of its items, those that a benchmark usually takes."""
        if not (drop := self._plan.settings.drop_to_rule_out):
            return 1
        items, spread = task.items, task.benchmark.usual_spread
        paired = sum(item.id in task.counterparts for item in items) if task.before else len(items)
        if paired < (needed := items_to_clear(drop, spread)):
            self._warnings.append(
                f"{task.name} has {counted(paired, 'item')} to compare, which is unlikely to be "
                f"enough: unless most answers stay the same, it takes about {needed} to rule out "
                f"a drop of {drop:g}"
            )
        return 1 if task.thresholds else min(usual_items(drop, spread) / len(items), 1)

    def _of_budget(self) -> Iterator[str]:
        if (budget := self._plan.settings.max_cost) and self._usual_cost > budget:
            yield (
                f"this run is forecast at {dollars(self._usual_cost)}, over --eval-max-cost="
                f"{budget:g}, so it will probably end incomplete"
            )


def forecast_only(plan: Plan, chosen: set[Key]) -> Forecast:
    """For `--collect-only`, which makes no cache, enters no run, and takes the judge to exist."""
    folder = plan.cache_folder
    cache = Cache(folder if folder and folder.is_dir() else None)
    forecaster = Forecaster(plan, cache)
    for task in (each.select(chosen) for each in plan.tasks):
        if task.may_judge:
            spec = plan.settings.judge or task.benchmark.official_judge or "unnamed"
            task = replace(task, judge=judge_setup(plan.settings, spec))
        if task.items:
            forecaster.add(task, Reuse(cache, task))
    cache.close()
    return forecaster.forecast()


def _usual_requests(task: Task, item: Item) -> Requests:
    try:
        return task.benchmark.forecast(item)
    except Exception:  # a guess is not worth a run
        return Benchmark.forecast(task.benchmark, item)


def _key(task: Task, setup: Setup) -> str:
    return digest([task.name, setup.name, setup.role == "judge", task.parameters(setup)])
