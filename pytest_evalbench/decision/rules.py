"""Decides, from the options, which gates a benchmark gets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.thresholds import Threshold

MOST_TRIES = 10  # of a guarded case that keeps failing; docs/statistics.md says why

_FIRST_FORMAT_THAT_GUARDS = 4
# A threshold on one of these figures of the change says how many failures the user allows.
_FIGURES_OF_A_FALL = ("mean", "ci_low", "ci_high", "newly_failing", "broken")


@dataclass(frozen=True)
class Rules:
    """What is asked of one benchmark."""

    thresholds: tuple[Threshold, ...] = ()
    # Only some of its marked tests ran. They pass or fail as ordinary tests.
    is_part: bool = False
    # A gate on the score decides, or the run only stores a baseline, so any case may fail.
    any_case_may_fail: bool = False
    # It gets the gates of a comparison, with the drop that is allowed or is to be ruled out.
    compared: bool = False
    max_drop: float = 0.0
    rule_out: float | None = None
    # Cases that passed in the other run are guarded, and one that fails `most_tries` is broken.
    guards_cases: bool = False
    most_tries: int = MOST_TRIES
    has_gate_on_broken_cases: bool = False  # the gate "NAME breaks no case"
    allowed_broken: float = math.inf  # by that gate, or by a threshold

    @property
    def limits_malformed_replies(self) -> bool:
        return any(each.upper and each.field == "malformed" for each in self.thresholds)


def rules_for(
    name: str,
    settings: Settings,
    *,
    has_cases: bool,
    compared: bool,
    stored_format: int | None,
    is_part: bool,
) -> Rules:
    """Returns a benchmark's rules.

    `compared` says whether it has a baseline or a model to beat, and `stored_format` is that of
    the file, if the other side is one.
    """
    thresholds = tuple(each for each in settings.thresholds if each.benchmark == name)
    if is_part:
        # A part keeps only the gates that were typed, and will miss them for being a part.
        thresholds = tuple(each for each in thresholds if each in settings.typed_thresholds)
        compared = compared and ("baseline" in settings.typed or "rule_out" in settings.typed)

    can_guard = has_cases and compared and not is_part
    limits = [each for each in thresholds if each.figure[1:] == (True, "broken")]
    has_gate = (
        can_guard
        and not settings.against
        and (stored_format or 0) >= _FIRST_FORMAT_THAT_GUARDS
        and not _allows_failures(settings, thresholds)
    )
    whole_limit = min((each.bound for each in limits if not each.figure.topic), default=math.inf)
    return Rules(
        thresholds=thresholds,
        is_part=is_part,
        any_case_may_fail=settings.update_baseline or any(map(_is_minimum_score, thresholds)),
        compared=compared,
        max_drop=settings.max_drop,
        rule_out=settings.drop_to_rule_out,
        guards_cases=has_gate or (can_guard and bool(limits)),
        most_tries=1 if settings.has_stored_answers else MOST_TRIES,
        has_gate_on_broken_cases=has_gate,
        allowed_broken=0 if has_gate else whole_limit,
    )


def _allows_failures(settings: Settings, thresholds: Sequence[Threshold]) -> bool:
    """Says whether the user has chosen to let some cases fail that passed before."""
    if settings.max_drop or settings.rule_out:
        return True
    for threshold in thresholds:
        topic, of_change, statistic = threshold.figure
        limits_the_fall = not topic and of_change and statistic in _FIGURES_OF_A_FALL
        if limits_the_fall or _is_minimum_score(threshold):
            return True
    return False


def _is_minimum_score(threshold: Threshold) -> bool:
    return not threshold.upper and threshold.field in ("score", "ci_low")
