"""A bound that `--eval-min` or `--eval-max` sets on one figure of a benchmark."""

from typing import NamedTuple

CHANGE_STATISTICS = (
    *("mean", "ci_low", "ci_high", "paired"),
    *("became_unreadable", "became_readable", "newly_failing", "newly_passing", "broken"),
    *("input_tokens", "output_tokens"),
)
SAMENESS_STATISTICS = ("prompt_tokens_differ", "divergence", "noise", "identical")
TOPIC_STATISTICS = ("score", "ci_low", "ci_high", "scored")


class Figure(NamedTuple):
    """The parts of a path such as `topics.legal.change.ci_low`."""

    topic: str | None  # None for the benchmark as a whole
    of_change: bool  # whether it measures the change from the other run
    statistic: str


class Threshold(NamedTuple):
    benchmark: str
    field: str  # as the user wrote it: a name, or a path such as change.ci_low
    bound: float
    upper: bool = False

    @property
    def option(self) -> str:
        return "--eval-max" if self.upper else "--eval-min"

    @property
    def figure(self) -> Figure:
        return parse_figure(self.field)

    def holds_for(self, value: float) -> bool:
        if self.upper:
            return value <= self.bound
        return value >= self.bound


def parse_figure(field: str) -> Figure:
    steps = field.split(".")
    if steps[0] == "change":
        return Figure(None, True, ".".join(steps[1:]) or "mean")
    if steps[0] != "topics" or len(steps) == 1:
        return Figure(None, False, field)

    # A topic's name can hold dots, so the path is read from its end.
    steps = steps[1:]
    if len(steps) > 1 and steps[-1] == "change":
        return Figure(".".join(steps[:-1]), True, "mean")
    if len(steps) > 2 and steps[-2] == "change":
        return Figure(".".join(steps[:-2]), True, steps[-1])
    if len(steps) > 1 and steps[-1] in TOPIC_STATISTICS:
        return Figure(".".join(steps[:-1]), False, steps[-1])
    return Figure(".".join(steps), False, "score")
