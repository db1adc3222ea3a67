"""The scale of chess ratings."""

import math

_OPPONENT = 1000
_PER_TENFOLD_ODDS = 400


def elo_of(win_rate: float) -> float:
    """Returns the rating by the Bradley-Terry fit against one opponent, who is rated 1000."""
    if 0 < win_rate < 100:
        return _OPPONENT + _PER_TENFOLD_ODDS * math.log10(win_rate / (100 - win_rate))
    return math.inf if win_rate > 0 else -math.inf
