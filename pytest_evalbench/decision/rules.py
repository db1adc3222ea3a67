"""Decides, from the options, which gates a benchmark gets."""

from dataclasses import dataclass

from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.thresholds import Threshold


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

    @property
    def limits_malformed_replies(self) -> bool:
        return any(each.upper and each.field == "malformed" for each in self.thresholds)


def rules_for(name: str, settings: Settings, compared: bool, is_part: bool) -> Rules:
    """Returns a benchmark's rules. `compared` says whether it has a baseline or a model to beat."""
    thresholds = tuple(each for each in settings.thresholds if each.benchmark == name)
    if is_part:
        # A gate that was typed for a part is missed. Those of markers and the ini file stay idle.
        thresholds = tuple(each for each in thresholds if each in settings.typed_thresholds)
        compared = compared and not settings.typed.isdisjoint(("baseline", "rule_out"))
    has_minimum = any(_is_minimum_score(threshold) for threshold in thresholds)
    return Rules(
        thresholds=thresholds,
        is_part=is_part,
        any_case_may_fail=has_minimum or settings.update_baseline,
        compared=compared,
        max_drop=settings.max_drop,
        rule_out=settings.drop_to_rule_out,
    )


def _is_minimum_score(threshold: Threshold) -> bool:
    return not threshold.upper and threshold.field in ("score", "ci_low")
