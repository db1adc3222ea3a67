"""What a run is about to spend, is spending, and has spent."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    """What one role spent in this run. Replies from the cache cost nothing."""

    requests: int = 0
    cached: int = 0
    retries: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    estimated: bool = False
    """Some replies came without a count of tokens."""
    cost: float | None = None


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    in_flight: int
    retries: int
    seconds: float
    spent: float | None = None
    """In dollars, as far as prices are known."""
    projected: float | None = None
    """If every item is run."""
    waiting_for: str | None = None


@dataclass(frozen=True)
class Forecast:
    """What a run is about to spend."""

    usage: dict[str, Usage]
    """By role and name."""
    measured_by: tuple[str, ...] = ()
    """Where token counts came from."""
    guessed: bool = False
    """Some had to go by the length of the texts, which misses reasoning."""
    usual_share: float | None = None
    """Under --eval-rule-out."""
    warnings: tuple[str, ...] = ()
