"""Counts requests, tokens and dollars, and holds a run to its budget."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from pytest_evalbench.models.base import Request
from pytest_evalbench.models.prices import price_of
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.records import Reply, Role, Usage
from pytest_evalbench.settings.values import Price
from pytest_evalbench.text import CHARACTERS_PER_TOKEN


class OverBudget(Exception):
    """Raised instead of sending a request, once the run has spent its budget."""


class Account:
    """Counts what one participant has spent."""

    def __init__(self, role: Role, price: Price | None, budget: "Budget") -> None:
        self.role = role
        self.price = price
        self.counts: Counter[str] = Counter()  # by the names of the fields of `Usage`
        self.cost = 0.0 if price else None
        self._budget = budget

    def note_cached(self) -> None:
        self.counts["cached"] += 1

    def note_retry(self) -> None:
        self.counts["retries"] += 1

    def note_request(self) -> None:
        """Counts a request that is about to be sent. Raises `OverBudget` if it must not be."""
        self._budget.raise_if_spent()
        self.counts["requests"] += 1

    def note_reply(self, request: Request, reply: Reply) -> None:
        input_tokens, output_tokens = _tokens_used(request, reply)
        self.counts.update(input_tokens=input_tokens, output_tokens=output_tokens)
        if not reply.input_tokens:
            self.counts["estimated"] = 1
        cost = self.cost_of(request, reply)
        if cost is not None:
            self.cost = (self.cost or 0) + cost

    def cost_of(self, request: Request, reply: Reply) -> float | None:
        """Returns a reply's cost in dollars, if known. Its own figure overrides the price."""
        if reply.cost is None and self.price:
            input_tokens, output_tokens = _tokens_used(request, reply)
            cached = (reply.cache_read_tokens or 0, reply.cache_write_tokens or 0)
            return self.price.of(input_tokens, output_tokens, *cached)
        return reply.cost


class Budget:
    """Holds all the accounts of a run, and the limit on their total cost."""

    def __init__(self, prices: Mapping[str, Price], max_cost: float | None) -> None:
        self.accounts: list[Account] = []
        self._prices = prices
        self._max_cost = max_cost

    def open(self, setup: Setup) -> Account:
        account = Account(setup.role, price_of(setup, self._prices), self)
        self.accounts.append(account)
        return account

    @property
    def spent(self) -> float | None:
        """The sum of the costs that are known, or `None` if none is."""
        costs = [account.cost for account in self.accounts if account.cost is not None]
        return sum(costs) if costs else None

    def raise_if_spent(self) -> None:
        """Raises `OverBudget` if the run has reached its limit."""
        if self._max_cost is not None and (self.spent or 0) >= self._max_cost:
            raise OverBudget(f"the run reached --eval-max-cost, ${self._max_cost:g}")

    def usage(self) -> dict[str, Usage]:
        """Returns the usage of each role that was asked anything."""
        used_accounts = [account for account in self.accounts if account.counts]
        usage_by_role: dict[str, Usage] = {}
        for role in ("model", "against", "judge"):
            accounts = [account for account in used_accounts if account.role == role]
            if accounts:
                usage_by_role[role] = _total_usage(accounts)
        return usage_by_role


def token_counts(replies: Sequence[Reply]) -> dict[str, tuple[int, int]]:
    """Returns each role's mean input and output tokens, over the replies that have counts."""
    replies_by_role = defaultdict(list)
    for reply in replies:
        if reply.input_tokens:
            replies_by_role[str(reply.role)].append(reply)
    means = {}
    for role in sorted(replies_by_role):
        mean_input = fmean(reply.input_tokens or 0 for reply in replies_by_role[role])
        mean_output = fmean(reply.output_tokens or 0 for reply in replies_by_role[role])
        means[role] = (round(mean_input), round(mean_output))
    return means


def _total_usage(accounts: Sequence[Account]) -> Usage:
    """Adds up some accounts. Their total cost is unknown if the cost of any one is."""
    counts: Counter[str] = Counter()
    for account in accounts:
        counts += account.counts
    estimated = bool(counts.pop("estimated", 0))
    known_costs = [account.cost for account in accounts if account.cost is not None]
    cost = None
    if len(known_costs) == len(accounts):
        cost = round(sum(known_costs, 0.0), 10)
    return Usage(**counts, estimated=estimated, cost=cost)


def _tokens_used(request: Request, reply: Reply) -> tuple[int, int]:
    """Returns the input and output tokens, estimated from lengths if the server gave no counts."""
    if reply.input_tokens:  # some servers send zeros in place of a count
        return reply.input_tokens, reply.output_tokens or 0
    characters_written = len(reply.output.as_text()) + len(reply.reasoning or "")
    input_tokens = request.characters // CHARACTERS_PER_TOKEN
    output_tokens = reply.output_tokens or characters_written // CHARACTERS_PER_TOKEN
    return input_tokens, output_tokens
