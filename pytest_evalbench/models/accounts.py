"""Counts requests, tokens and dollars, and holds a run to its budget."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from statistics import fmean

from pytest_evalbench.models.base import Request
from pytest_evalbench.results import Reply, Role, Usage
from pytest_evalbench.settings.model_spec import ModelKind, kind_of
from pytest_evalbench.settings.values import Price


class OverBudget(Exception):
    """Raised in place of sending a request."""


class Account:
    """What one participant has spent."""

    def __init__(self, role: Role, price: Price | None, budget: "Budget") -> None:
        self.role, self.price = role, price
        self.counts: Counter[str] = Counter()
        self.cost = 0.0 if price else None
        self._budget = budget

    def note_cached(self) -> None:
        self.counts["cached"] += 1

    def note_retry(self) -> None:
        self.counts["retries"] += 1

    def note_request(self) -> None:
        self._budget.check()
        self.counts["requests"] += 1

    def note_reply(self, request: Request, reply: Reply) -> None:
        read, written = _tokens(request, reply)
        self.counts.update(input_tokens=read, output_tokens=written)
        self.counts["estimated"] |= not reply.input_tokens
        if (cost := self.cost_of(request, reply)) is not None:
            self.cost = (self.cost or 0) + cost

    def cost_of(self, request: Request, reply: Reply) -> float | None:
        if reply.cost is None and self.price:
            return self.price.of(*_tokens(request, reply))
        return reply.cost


class Budget:
    """All the accounts of a run."""

    def __init__(self, prices: Mapping[str, Price], max_cost: float | None) -> None:
        self.accounts: list[Account] = []
        self._prices, self._max_cost = prices, max_cost

    def open(self, role: Role, model: str) -> Account:
        self.accounts.append(Account(role, price_of(model, self._prices), self))
        return self.accounts[-1]

    @property
    def spent(self) -> float | None:
        known = [account.cost for account in self.accounts if account.cost is not None]
        return sum(known) if known else None

    def check(self) -> None:
        if self._max_cost is not None and (self.spent or 0) >= self._max_cost:
            raise OverBudget(f"the run reached --eval-max-cost, ${self._max_cost:g}")

    def usage(self) -> dict[str, Usage]:
        found: dict[str, Usage] = {}
        for role in ("model", "against", "judge"):
            if accounts := [each for each in self.accounts if each.role == role and each.counts]:
                total = sum((account.counts for account in accounts), Counter[str]())
                costs = [account.cost for account in accounts]
                estimated = bool(total.pop("estimated", 0))
                cost = None if None in costs else round(sum(filter(None, costs), 0.0), 10)
                found[role] = Usage(**total, estimated=estimated, cost=cost)
        return found


def price_of(model: str, given: Mapping[str, Price]) -> Price | None:
    return given.get(model) or (
        _list_price(model) if kind_of(model) is ModelKind.ENDPOINT else None
    )


def token_counts(replies: Sequence[Reply]) -> dict[str, tuple[int, int]]:
    """By role, a reply's mean tokens in and out."""
    counts = defaultdict(list)
    for each in replies:
        if each.input_tokens:
            counts[str(each.role)].append((each.input_tokens, each.output_tokens or 0))
    return {
        role: (round(fmean(n for n, _ in pairs)), round(fmean(n for _, n in pairs)))
        for role, pairs in sorted(counts.items())
    }


def _tokens(request: Request, reply: Reply) -> tuple[int, int]:
    if reply.input_tokens:  # some servers send zeros in place of a count
        return reply.input_tokens, reply.output_tokens or 0
    written = len(reply.text) + len(reply.reasoning or "")
    return request.characters // 4, reply.output_tokens or written // 4


@cache
def _list_price(model: str) -> Price | None:
    """The maker's price for a short request, from the table that genai-prices ships."""
    import genai_prices

    usage = genai_prices.Usage(input_tokens=1000, output_tokens=1000)
    provider, _, rest = model.partition("/")  # gateways call models "openai/gpt-4o"
    for name, provider_id in [(model, None), *([(rest, provider)] if rest else [])]:
        try:
            found = genai_prices.calc_price(usage, name, provider_id=provider_id)
        except LookupError:
            continue
        if found.total_price:
            return Price(float(found.input_price * 1000), float(found.output_price * 1000))
    return None
