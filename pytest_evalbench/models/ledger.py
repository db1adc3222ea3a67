"""Counts requests, tokens and dollars, and holds a run to its budget."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache

from pytest_evalbench.models.base import Request
from pytest_evalbench.results import Reply, Role, Usage
from pytest_evalbench.settings.values import Price

Account = tuple[Role, str]  # with the model's name


class OverBudget(Exception):
    """Raised in place of sending a request."""


class Ledger:
    def __init__(self, prices: Mapping[str, Price], max_cost: float | None) -> None:
        self.retries = 0
        self._prices, self._max_cost = prices, max_cost
        self._counts: dict[Account, Counter[str]] = defaultdict(Counter)

    def price(self, model: str) -> Price | None:
        return self._prices.get(model) or list_price(model)

    def note_cached(self, account: Account) -> None:
        self._counts[account]["cached"] += 1

    def note_retry(self, account: Account) -> None:
        self.retries += 1
        self._counts[account]["retries"] += 1

    def note_request(self, account: Account) -> None:
        if self._max_cost is not None:
            spent = sum(self._cost(each) or 0 for each in self._counts)
            if spent >= self._max_cost:
                raise OverBudget(f"the run reached --eval-max-cost, ${self._max_cost:g}")
        self._counts[account]["requests"] += 1

    def note_reply(self, account: Account, request: Request, reply: Reply) -> None:
        counts = self._counts[account]
        written = len(reply.text) + len(reply.reasoning or "")
        # Some servers send zeros in place of a count.
        counts["input_tokens"] += reply.input_tokens or request.characters // 4
        counts["output_tokens"] += (
            (reply.output_tokens or 0) if reply.input_tokens else written // 4
        )
        counts["estimated"] |= not reply.input_tokens

    def usage(self) -> dict[str, Usage]:
        found = {}
        for role in ("model", "judge"):
            if accounts := [account for account in self._counts if account[0] == role]:
                total = sum((self._counts[account] for account in accounts), Counter[str]())
                costs = [self._cost(account) for account in accounts]
                estimated = bool(total.pop("estimated", 0))
                cost = None if None in costs else sum(filter(None, costs), 0.0)
                found[role] = Usage(**total, estimated=estimated, cost=cost)
        return found

    def _cost(self, account: Account) -> float | None:
        price, counts = self.price(account[1]), self._counts[account]
        return price.of(counts["input_tokens"], counts["output_tokens"]) if price else None


@cache
def list_price(model: str) -> Price | None:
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
