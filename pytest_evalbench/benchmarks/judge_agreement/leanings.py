"""Measures whether a judge is consistent, and whether it leans to a position or to length."""

from collections.abc import Iterator, Sequence

from pytest_evalbench.records import ItemResult, Metric
from pytest_evalbench.stats.intervals import Observation, pass_rate_interval

_NOTABLE_LEAN = 10  # points


def metrics(evaluated: Sequence[ItemResult]) -> dict[str, Metric]:
    consistent, to_position_a, to_longer = [], [], []
    for result in evaluated:
        first, second = result.properties["chosen"]
        consistent.append([first is not None and first == second])
        # The second game shows answer B in position A.
        games = ((first, "A"), (second, "B"))
        to_position_a.append([chosen == in_a for chosen, in_a in games if chosen in ("A", "B")])
        longer = result.properties["longer"]
        if longer:
            to_longer.append([each == longer for each in (first, second) if each in ("A", "B")])

    by_people = _longer_wins_by_label(evaluated)
    length_note = "the share of its wins that go to the longer answer"
    if by_people is not None:
        length_note += f", against {by_people:.0f}% for people"
    return {
        "consistency": _share(
            "consistency", consistent, "the share of pairs judged alike in both orders"
        ),
        "position_a": _share(
            "position A", to_position_a, "the share of its wins that go to the first; 50% is even"
        ),
        "longer_wins": _share("longer wins", to_longer, length_note),
    }


def warnings(evaluated: Sequence[ItemResult], found: dict[str, Metric]) -> Iterator[str]:
    missing = sum(result.properties["chosen"].count(None) for result in evaluated)
    if missing:
        yield f"the judge gave no verdict in {missing} of {2 * len(evaluated)} games, which score 0"
    position = _lean(found["position_a"], 50)
    if position:
        place = "first" if position > 0 else "last"
        yield f"the judge leans to the answer that it is shown {place}"
    # Guessing alone gives 50, which can be far from the labels' share without any lean.
    length = _lean(found["longer_wins"], 50)
    if length * _lean(found["longer_wins"], _longer_wins_by_label(evaluated)) > 0:
        yield f"the judge leans to {'longer' if length > 0 else 'shorter'} answers than people do"


def _share(label: str, flags_by_pair: Sequence[Sequence[bool]], note: str) -> Metric:
    """Returns the share of flags that are true, with an interval whose unit is the pair."""
    sample = []
    for flags in flags_by_pair:
        if flags:
            sample.append(Observation(100 * sum(flags) / len(flags), len(flags)))
    if not sample:
        return Metric(label, reason="no verdict named a winner that it could count")
    return Metric(label, *pass_rate_interval(sample), note=note, unit="%")


def _longer_wins_by_label(evaluated: Sequence[ItemResult]) -> float | None:
    flags = []
    for result in evaluated:
        winner, longer = result.properties["winner"], result.properties["longer"]
        if longer and winner != "tie":
            flags.append(winner == longer)
    return 100 * sum(flags) / len(flags) if flags else None


def _lean(metric: Metric, even: float | None) -> float:
    """Returns how far a share is from even, or 0 if that is little, or could be chance."""
    if even is None or metric.value is None or metric.ci_low is None or metric.ci_high is None:
        return 0
    if metric.ci_low <= even <= metric.ci_high or abs(metric.value - even) < _NOTABLE_LEAN:
        return 0
    return metric.value - even
