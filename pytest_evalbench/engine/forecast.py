"""What a run would cost, for `--collect-only`."""

from collections import defaultdict
from collections.abc import Collection

from pytest_evalbench.engine.plan import Plan
from pytest_evalbench.models.ledger import Ledger
from pytest_evalbench.results import Key, Usage
from pytest_evalbench.settings.command import model_name


def forecast(plan: Plan, chosen: Collection[Key]) -> dict[str, Usage]:
    """By role and name, without re-asks, retries or the cache. The judge is taken to exist."""
    settings = plan.settings
    requests = defaultdict(list)
    for task in plan.tasks:
        judge = settings.judge or task.benchmark.official_judge or ""
        names = {"model": model_name(settings.model), "judge": model_name(judge)}
        for item in task.ordered:
            if (task.name, item.id) in chosen:
                for role, *tokens in task.benchmark.forecast(item):
                    requests[role, names[role]].append(tokens)
    ledger, found = Ledger(settings.price, None), {}
    for (role, name), sizes in requests.items():
        read, written = (round(sum(column)) for column in zip(*sizes, strict=True))
        price = ledger.price(name)
        cost = price.of(read, written) if price else None
        found[f"{role} {name}"] = Usage(len(sizes), 0, 0, read, written, estimated=True, cost=cost)
    return found
