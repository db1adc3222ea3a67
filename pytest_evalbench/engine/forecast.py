"""Forecasts what a run will spend, from the cache and from the token counts of earlier runs."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pytest_evalbench.benchmarks.base import Benchmark, Item
from pytest_evalbench.decision.observations import observations
from pytest_evalbench.engine.planning.plan import Plan
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.engine.reuse import TaskCache
from pytest_evalbench.models.accounts import token_counts
from pytest_evalbench.models.cache import Cache
from pytest_evalbench.models.prices import price_of
from pytest_evalbench.models.setup import Setup, judge_setup
from pytest_evalbench.records import Forecast, Key, ObservedBenchmark, Reply, Role, Usage
from pytest_evalbench.redaction import Redactor
from pytest_evalbench.stats.drop import items_to_clear, usual_items
from pytest_evalbench.stats.intervals import pooled
from pytest_evalbench.text import counted, digest, dollars

Requests = Sequence[tuple[Role, float, float]]  # each with its tokens in and out
Counts = Counter[str]  # requests, cached, input_tokens and output_tokens, as `Usage` names them

# Two evenly matched models give more widely spread scores than most do against a fixed opponent.
_HEAD_TO_HEAD_SPREAD = 1.15


class Forecaster:
    """Adds up the forecasts of a run's tasks."""

    def __init__(self, plan: Plan, cache: Cache) -> None:
        self._plan = plan
        self._cache = cache
        self._counts: dict[tuple[Role, str], Counts] = defaultdict(Counter)  # by role and model
        self._setups: dict[tuple[Role, str], Setup] = {}
        self._costs: dict[str, float] = defaultdict(float)  # by benchmark, in dollars
        self._sources_of_token_counts: set[str] = set()
        self._guessed = False
        self.too_few_items: dict[str, str] = {}  # a warning, by benchmark
        # What the run usually takes, given that it may stop early.
        self._usual_requests = 0.0
        self._usual_cost = 0.0

    def add(self, task: Task, task_cache: TaskCache) -> None:
        share = self._usual_share(task)
        cached = task_cache.cached_counts(task.setups)
        requests = {item.id: _requests_of(task, item) for item in task.items}
        for setup in task.setups:
            counts = self._count(task, setup, requests, cached)
            cost = self._cost(setup, counts) or 0
            self._setups[setup.role, setup.name] = setup
            self._counts[setup.role, setup.name] += counts
            self._costs[task.name] += cost
            self._usual_requests += share * counts["requests"]
            self._usual_cost += share * cost

    def forecast(self) -> Forecast:
        usage = {}
        for (role, name), counts in self._counts.items():
            if counts:
                cost = self._cost(self._setups[role, name], counts)
                usage[f"{role} {name}"] = Usage(**counts, estimated=True, cost=cost)
        requests = sum(model.requests for model in usage.values())
        usual_share = None
        if self._plan.settings.drop_to_rule_out and requests:
            usual_share = self._usual_requests / requests

        warnings = []
        budget = self._plan.settings.max_cost
        if budget and self._usual_cost > budget:
            warnings.append(
                f"this run is forecast at {dollars(self._usual_cost)}, over --eval-max-cost="
                f"{budget:g}, so it will probably end incomplete"
            )
        sources = tuple(sorted(self._sources_of_token_counts))
        return Forecast(usage, sources, self._guessed, usual_share, tuple(warnings))

    def remaining_cost(self, task: Task, costs_so_far: Sequence[float], items_left: int) -> float:
        """Returns what the rest of a task will cost, by its items so far or else as forecast."""
        if not items_left:
            return 0
        if not costs_so_far:
            return self._costs[task.name]
        return items_left * sum(costs_so_far) / len(costs_so_far)

    def remember(self, task: Task, result: ObservedBenchmark) -> None:
        """Keeps a run's token counts for the next forecast."""
        for setup in task.setups:
            if setup.role in result.tokens:
                self._cache.put_token_counts(_counts_key(task, setup), result.tokens[setup.role])

    def _count(
        self,
        task: Task,
        setup: Setup,
        requests: Mapping[str, Requests],
        cached: Counter[tuple[Role, str]],
    ) -> Counts:
        """Counts one model's requests and tokens, without those that the cache will answer."""
        counts: Counts = Counter()
        to_send = []
        for item_id, item_requests in requests.items():
            # A benchmark forecasts for "model" and "judge". The model to beat counts as "model".
            own = [
                (tokens_in, tokens_out)
                for role, tokens_in, tokens_out in item_requests
                if role == setup.protocol_role
            ]
            if setup.role == "judge" and task.comparison.has_second_model:
                own = own * 2  # it judges each of the two models separately
            in_cache = min(cached[setup.role, item_id], len(own))
            counts["cached"] += in_cache
            to_send += own[in_cache:]
        if not to_send:
            return counts

        measured = self._measured_tokens(task, setup)
        for tokens_in, tokens_out in to_send:
            if measured:
                tokens_in, tokens_out = measured
            counts["requests"] += 1
            counts["input_tokens"] += round(tokens_in)
            counts["output_tokens"] += round(tokens_out)
        return counts

    def _measured_tokens(self, task: Task, setup: Setup) -> tuple[int, int] | None:
        """Returns a request's mean tokens in and out in an earlier run, if there was one."""
        tokens = self._cache.token_counts(_counts_key(task, setup))
        if tokens:
            self._sources_of_token_counts.add("earlier runs")
            return tokens
        stored = self._plan.stored_run
        if stored and task.name in stored.result.benchmarks:
            tokens = _tokens_of(stored.result.benchmarks[task.name]).get(setup.role)
            if tokens:
                self._sources_of_token_counts.add("the baseline")
                if setup.role != "judge" and stored.result.model != setup.name:
                    self._guessed = True  # this model may reason where that one did not
                return tokens
        self._guessed = True
        return None

    def _cost(self, setup: Setup, counts: Counts) -> float | None:
        if not counts["requests"]:
            return 0
        price = price_of(setup, self._plan.settings.price)
        if price is None:
            return None
        return price.of(
            counts["input_tokens"], counts["output_tokens"], requests=counts["requests"]
        )

    def _usual_share(self, task: Task) -> float:
        """Returns the share of its items that a task usually takes, and warns if it has too few.

        Under `--eval-rule-out` a task stops once its items rule out the drop. How many that takes
        depends on the size of the drop, and on how widely the benchmark's item scores vary.
        """
        drop = self._plan.settings.drop_to_rule_out
        if not drop or not task.comparison.name:
            return 1
        known = observations(task.comparison.counterparts.values())
        spread = task.benchmark.spread_of_changes(pooled(known) if known else None)
        if task.comparison.head_to_head:
            spread *= _HEAD_TO_HEAD_SPREAD
        comparable = task.comparison.count_comparable(task.items)
        needed = items_to_clear(drop, spread)
        if comparable < needed:
            self.too_few_items[task.name] = (
                f"{task.name} has {counted(comparable, 'item')} to compare, which is unlikely to "
                f"be enough: unless most answers stay the same, it takes about {needed} to rule "
                f"out a drop of {drop:g}"
            )
        if not task.stops_at_drop:
            return 1
        return min(usual_items(drop, spread) / len(task.items), 1)


def forecast_only(plan: Plan, chosen: set[Key]) -> Forecast:
    """Forecasts a run for `--collect-only`.

    It creates no cache, and assumes that the judge exists.
    """
    folder = plan.cache_folder
    cache = Cache(folder if folder and folder.is_dir() else None)
    forecaster = Forecaster(plan, cache)
    for task in plan.tasks:
        task = task.select(chosen)
        if task.judge_use != "never":
            judge = plan.settings.judge or task.benchmark.official_judge or "unnamed"
            task = replace(task, judge=judge_setup(plan.settings, judge))
        if task.items:
            forecaster.add(task, TaskCache(cache, task, Redactor([])))
    cache.close()
    forecast = forecaster.forecast()
    return replace(forecast, warnings=(*forecaster.too_few_items.values(), *forecast.warnings))


def _requests_of(task: Task, item: Item) -> Requests:
    if not isinstance(task.benchmark, Benchmark):
        return []  # what a marked test will ask is unknown until it runs
    try:
        requests = task.benchmark.forecast(item)
    except Exception:  # a benchmark's faulty guess is no reason to refuse the run
        requests = Benchmark.forecast(task.benchmark, item)
    return [*requests] * task.settings.repeats


def _tokens_of(result: ObservedBenchmark) -> dict[str, tuple[int, int]]:
    if result.tokens:
        return result.tokens
    replies: list[Reply] = []  # format 1 recorded only each reply's own counts
    for item in result.items:
        replies += item.replies
    return token_counts(replies)


def _counts_key(task: Task, setup: Setup) -> str:
    """Returns the key of a model's token counts. They serve it as the model to beat too."""
    return digest([task.name, setup.name, setup.role == "judge", task.parameters(setup)])
