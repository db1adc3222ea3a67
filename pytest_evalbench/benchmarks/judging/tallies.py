"""What the verdicts say beyond the win rate: Elo, the battles, and the judge's health."""

from collections.abc import Sequence

from pytest_evalbench.benchmarks.judging.verdicts import MARGINS, model_margins
from pytest_evalbench.records import Metric
from pytest_evalbench.stats.elo import elo_of
from pytest_evalbench.stats.intervals import Estimate

Games = Sequence[Sequence[str | None]]  # the two verdicts of each prompt
MIN_VERDICTS = 8  # fewer say nothing about the judge
_ENOUGH_PROMPTS = 30
_ONE_POSITION_SHARE = 0.9
_SELDOM_DECIDED_SHARE = 0.2


def elo(win_rate: Estimate | None) -> Metric:
    if not win_rate:
        return Metric("Elo", reason="nothing was scored")
    reason = None
    if win_rate.value == 0:
        reason = "every battle was lost"
    elif win_rate.value == 100:
        reason = "every battle was won"
    value, low, high = [elo_of(rate) for rate in win_rate]
    return Metric("Elo", value, low, high, reason)


def battle_counts(games: Games) -> dict[str, int]:
    """Returns the model's wins, ties and losses. A strong verdict counts as three."""
    counts = {"wins": 0, "ties": 0, "losses": 0}
    for verdicts in games:
        for margin in model_margins(verdicts):
            if margin > 0:
                counts["wins"] += margin
            elif margin < 0:
                counts["losses"] += abs(margin)
            else:
                counts["ties"] += 1
    return counts


def judge_health(games: Games) -> dict[str, float | None]:
    """Returns percentages that show how the judge behaves.

    A judge that favours no position gives A half of the verdicts that are not ties.
    """
    pairs = _margin_pairs(games)
    agreed = sum(_same_winner(first, second) or first == second for first, second in pairs)
    margins = _margins_for_a(games)
    ties = margins.count(0)
    won_by_a = sum(margin > 0 for margin in margins)
    game_count = 2 * len(games)
    return {
        "agreement": _percent(agreed, len(pairs)),
        "position_a": _percent(won_by_a, len(margins) - ties),
        "ties": _percent(ties, len(margins)),
        "missing": _percent(game_count - len(margins), game_count),
    }


def judged_by_position(games: Games) -> bool:
    """Returns whether nine verdicts in ten go to the same position, whichever answer is there."""
    margins = _margins_for_a(games)
    if len(margins) < MIN_VERDICTS:
        return False
    won_by_a = sum(margin > 0 for margin in margins)
    won_by_b = sum(margin < 0 for margin in margins)
    return max(won_by_a, won_by_b) >= _ONE_POSITION_SHARE * len(margins)


def seldom_decided(games: Games) -> bool:
    """Returns whether the two games hardly ever name the same winner, as with a broken judge."""
    if not _margins_for_a(games):
        return False
    pairs = _margin_pairs(games)
    decided = sum(_same_winner(first, second) for first, second in pairs)
    return decided <= _SELDOM_DECIDED_SHARE * len(pairs)


def agrees_like_a_coin(games: Games) -> bool:
    """Returns whether the two games agree no more often than two tosses of a coin might."""
    agreement = judge_health(games)["agreement"]
    if agreement is None:
        return False
    # A coin gives over 50% half the time. With enough prompts, it seldom gives 60%.
    return agreement <= 50 or (len(games) >= _ENOUGH_PROMPTS and agreement < 60)


def only_ties(games: Games) -> bool:
    margins = _margins_for_a(games)
    return len(margins) >= MIN_VERDICTS and all(margin == 0 for margin in margins)


def _margins_for_a(games: Games) -> list[int]:
    """Returns how far each verdict favours position A. Games without a verdict are left out."""
    margins = []
    for verdicts in games:
        for verdict in verdicts:
            if verdict:
                margins.append(MARGINS[verdict])
    return margins


def _margin_pairs(games: Games) -> list[list[int]]:
    """Returns the model's two margins for each prompt that has a verdict in both games."""
    margins_by_prompt = [model_margins(verdicts) for verdicts in games]
    return [margins for margins in margins_by_prompt if len(margins) == 2]


def _same_winner(first_margin: int, second_margin: int) -> bool:
    return first_margin * second_margin > 0


def _percent(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None
