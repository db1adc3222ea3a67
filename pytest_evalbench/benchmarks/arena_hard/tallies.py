"""What the verdicts say beyond the win rate: Elo, the battles, and the judge's health."""

import math
from collections.abc import Sequence

from pytest_evalbench.benchmarks.arena_hard.verdicts import MARGINS, model_margins
from pytest_evalbench.results import Metric
from pytest_evalbench.stats.intervals import Estimate

Games = Sequence[Sequence[str | None]]  # the two verdicts of each prompt
_TELLING_GAMES = 8
_FEW_DECIDED = 0.2


def elo(win_rate: Estimate | None) -> Metric:
    """The Bradley-Terry fit against one opponent, who is rated 1000."""
    if not win_rate:
        return Metric("Elo", reason="nothing was scored")
    reason = {0.0: "every battle was lost", 100.0: "every battle was won"}.get(win_rate.value)
    value, low, high = map(_rating, win_rate)
    return Metric("Elo", value, low, high, reason)


def battle_counts(games: Games) -> dict[str, int]:
    margins = [margin for verdicts in games for margin in model_margins(verdicts)]
    return {
        "wins": sum(margin for margin in margins if margin > 0),
        "ties": margins.count(0),
        "losses": -sum(margin for margin in margins if margin < 0),
    }


def judge_health(games: Games) -> dict[str, float | None]:
    """Percentages. A judge without a lean gives A half of the verdicts that are not ties."""
    pairs = [pair for verdicts in games if len(pair := model_margins(verdicts)) == 2]
    agreed = sum(first * second > 0 or first == second for first, second in pairs)
    given = [MARGINS[verdict] for verdicts in games for verdict in verdicts if verdict]
    ties = given.count(0)
    return {
        "agreement": _percent(agreed, len(pairs)),
        "position_a": _percent(sum(margin > 0 for margin in given), len(given) - ties),
        "ties": _percent(ties, len(given)),
        "missing": _percent(2 * len(games) - len(given), 2 * len(games)),
    }


def judged_by_position(games: Games) -> bool:
    """Whether nine verdicts in ten go to the same side, whoever stands there."""
    leans = [MARGINS[verdict] for verdicts in games for verdict in verdicts if verdict]
    most = max(sum(lean > 0 for lean in leans), sum(lean < 0 for lean in leans))
    return len(leans) >= _TELLING_GAMES and most >= 0.9 * len(leans)


def seldom_decided(games: Games) -> bool:
    """Whether the two games hardly ever name the same winner, as with a broken judge."""
    pairs = [pair for verdicts in games if len(pair := model_margins(verdicts)) == 2]
    decided = sum(first * second > 0 for first, second in pairs)
    return any(map(any, games)) and decided <= _FEW_DECIDED * len(pairs)


def only_ties(games: Games) -> bool:
    given = [verdict for verdicts in games for verdict in verdicts if verdict]
    return len(given) >= _TELLING_GAMES and set(given) == {"A=B"}


def _rating(win_rate: float) -> float:
    if not 0 < win_rate < 100:
        return math.inf if win_rate > 0 else -math.inf
    return 1000 + 400 * math.log10(win_rate / (100 - win_rate))


def _percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None
