"""What a run is about to spend, from the cache and from the token counts of earlier runs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pytest_evalbench.benchmarks.base import Item
from pytest_evalbench.engine.plan import Plan
from pytest_evalbench.engine.reuse import Reuse
from pytest_evalbench.engine.summary import parameters, token_counts
from pytest_evalbench.engine.task import Task
from pytest_evalbench.models.accounts import price_of
from pytest_evalbench.models.cache import Cache
from pytest_evalbench.models.setup import Setup, judge_setup
from pytest_evalbench.results import BenchmarkResult, Forecast, Key, Usage
from pytest_evalbench.stats.drop import items_to_clear, usual_items
from pytest_evalbench.text import counted, digest, dollars


@dataclass(repr=False)
class Forecaster:
    plan: Plan
    cache: Cache
    costs: Counter[str] = field(default_factory=Counter)  # by benchmark, in dollars
    _parts: dict[tuple[str, str], Counter[str]] = field(
        default_factory=lambda: defaultdict(Counter)
    )
    _sources: set[str | None] = field(default_factory=set)
    _warnings: list[str] = field(default_factory=list)
    _usual_requests: float = 0
    _usual_cost: float = 0

    def add(self, task: Task, items: Sequence[Item], judge: Setup | None, reuse: Reuse) -> None:
        plan, requests = self.plan, 0
        usual = {item.id: task.benchmark.forecast(item) for item in items}
        for setup in filter(None, (plan.model, plan.against, judge)):
            kind = "judge" if setup is judge else "model"
            twice = kind == "judge" and plan.against and not task.head_to_head
            held, (counts, source) = reuse.held(setup, items), self._token_counts(task, setup)
            part = Counter[str]()
            for name, guesses in usual.items():
                sizes = [counts or each[1:] for each in guesses if each[0] == kind] * (
                    1 + bool(twice)
                )
                part["cached"] += min(held[name], len(sizes))
                for read, written in sizes[held[name] :]:
                    part.update(requests=1, input_tokens=round(read), output_tokens=round(written))
            if part["requests"]:
                self._sources.add(source)
            if price := price_of(setup.name, plan.settings.price):
                self.costs[task.name] += price.of(part["input_tokens"], part["output_tokens"])  # type: ignore[assignment]
            self._parts[setup.role, setup.name] += part
            requests += part["requests"]
        share = self._share(task, items)
        self._usual_requests += share * requests
        self._usual_cost += share * self.costs[task.name]

    def forecast(self) -> Forecast:
        settings, usage = self.plan.settings, {}
        for (role, name), part in self._parts.items():
            price = price_of(name, settings.price)
            cost = price.of(part["input_tokens"], part["output_tokens"]) if price else None
            if part:
                usage[f"{role} {name}"] = Usage(
                    **part, estimated=True, cost=cost if part["requests"] else 0
                )
        requests = sum(each.requests for each in usage.values())
        share = self._usual_requests / requests if settings.drop_to_rule_out and requests else None
        sources = tuple(sorted(filter(None, self._sources)))
        return Forecast(
            usage, sources, None in self._sources, share, (*self._warnings, *self._of_budget())
        )

    def remember(self, task: Task, judge: Setup | None, result: BenchmarkResult) -> None:
        """Keeps a run's token counts for the next forecast."""
        for setup in filter(None, (self.plan.model, self.plan.against, judge)):
            if counts := result.tokens.get(setup.role):
                self.cache.note_token_counts(_key(task, setup), counts)

    def _token_counts(self, task: Task, setup: Setup) -> tuple[tuple[int, int] | None, str | None]:
        if counts := self.cache.token_counts(_key(task, setup)):
            return counts, "earlier runs"
        stored = self.plan.earlier or self.plan.replaced
        if before := stored and stored.result.benchmarks.get(task.name):
            replies = [reply for item in before.items for reply in item.replies]
            if counts := (before.tokens or token_counts(replies)).get(setup.role):
                own = setup.role == "judge" or (stored and stored.result.model == setup.name)
                self._sources |= set() if own else {None}  # another model may not have reasoned
                return counts, "the baseline"
        return None, None

    def _share(self, task: Task, items: Sequence[Item]) -> float:
        """Of its items, those that a benchmark usually takes."""
        if not (drop := self.plan.settings.drop_to_rule_out):
            return 1
        spread = task.benchmark.usual_spread
        paired = sum(item.id in task.counterparts for item in items) if task.before else len(items)
        if paired < (needed := items_to_clear(drop, spread)):
            self._warnings.append(
                f"{task.name} has {counted(paired, 'item')} to compare, which is unlikely to be "
                f"enough: unless most answers stay the same, it takes about {needed} to rule out "
                f"a drop of {drop:g}"
            )
        return 1 if task.has_threshold else min(usual_items(drop, spread) / len(items), 1)

    def _of_budget(self) -> Iterator[str]:
        if (budget := self.plan.settings.max_cost) and self._usual_cost > budget:
            yield (
                f"this run is forecast at {dollars(self._usual_cost)}, over --eval-max-cost="
                f"{budget:g}, so it will probably end incomplete"
            )


def forecast_only(plan: Plan, chosen: set[Key]) -> Forecast:
    """For `--collect-only`, which makes no cache, enters no run, and takes the judge to exist."""
    folder = plan.cache_folder
    forecaster = Forecaster(plan, Cache(folder if folder and folder.is_dir() else None))
    for task in plan.tasks:
        if items := [item for item in task.ordered if (task.name, item.id) in chosen]:
            spec = task.may_judge and (plan.settings.judge or task.benchmark.official_judge)
            judge = (
                judge_setup(plan.settings, spec or "unnamed") if spec or task.needs_judge else None
            )
            forecaster.add(task, items, judge, Reuse(forecaster.cache, plan, task, items))
    forecaster.cache.close()
    return forecaster.forecast()


def projected(
    costs: Mapping[str, Sequence[float]], left: Mapping[str, int], guess: Mapping[str, float]
) -> float:
    """What the items `left` will cost: as those paid for so far or, failing any, as forecast."""
    return sum(
        count * sum(paid) / len(paid) if (paid := costs.get(name)) else guess[name] * bool(count)
        for name, count in left.items()
    )


def _key(task: Task, setup: Setup) -> str:
    return digest([task.name, setup.name, setup.role == "judge", parameters(task, setup)])
