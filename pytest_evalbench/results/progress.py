"""What a run says of itself before it has a result. None of this is stored."""

from dataclasses import dataclass

from pytest_evalbench.results.records import Usage


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    in_flight: int
    retries: int
    seconds: float
    spent: float | None = None  # in dollars, as far as prices are known
    projected: float | None = None  # if every item is run
    waiting_for: str | None = None


@dataclass(frozen=True)
class Forecast:
    """What a run is about to spend."""

    usage: dict[str, Usage]  # by role and name
    measured_by: tuple[str, ...] = ()  # where token counts came from
    guessed: bool = False  # some had to go by the length of the texts, which misses reasoning
    usual_share: float | None = None  # under --eval-rule-out
    warnings: tuple[str, ...] = ()
