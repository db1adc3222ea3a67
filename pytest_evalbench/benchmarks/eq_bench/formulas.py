"""Scores four ratings against their reference, with 100 for a perfect match."""

import math
from collections.abc import Mapping

Ratings = Mapping[str, float]
MAX_RATING = 10
_CHANCE_SCALE = 0.7477  # puts random ratings at 0


def full_scale_score(ratings: Ratings, reference: Ratings) -> float:
    """Returns the score by the rule of version 2. It can be negative."""
    distances = [abs(ratings[emotion] - reference[emotion]) for emotion in reference]
    penalty = sum(_penalty(distance) for distance in distances)
    return 10 * (10 - _CHANCE_SCALE * penalty)


def normalised_score(ratings: Ratings, reference: Ratings) -> float | None:
    """Returns the score by the rule of version 1, which first scales the ratings to a sum of 10.

    Four zeros cannot be scaled, and have no score.
    """
    total = sum(ratings.values())
    if not total:
        return None
    scaled = {emotion: 10 * ratings[emotion] / total for emotion in reference}
    distance = sum(abs(scaled[emotion] - reference[emotion]) for emotion in reference)
    return 10 * (10 - distance)


def _penalty(distance: float) -> float:
    """Returns the cost of one rating's error. The authors' S-curve makes small errors cheap."""
    if 0 < distance <= 5:
        return 6.5 / (1 + math.exp(-1.2 * (distance - 4)))
    return distance
