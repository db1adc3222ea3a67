"""Says what is asked of a run, and which gates each of its benchmarks gets from that."""

import math
from dataclasses import dataclass

from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.command import short_path
from pytest_evalbench.settings.thresholds import Threshold

# A threshold on one of these figures of the change says how many failures the user allows.
_FIGURES_OF_A_FALL = ("mean", "ci_low", "ci_high", "newly_failing", "broken")


@dataclass(frozen=True)
class Rules:
    """What is asked of a run."""

    thresholds: tuple[Threshold, ...] = ()
    max_drop: float = 0.0
    rule_out: float | None = None
    against: bool = False
    """Whether the run is compared with its model to beat."""
    stores_at: str | None = None
    """The path of the baseline, if the run is to replace that and not to be compared with it."""
    typed_thresholds: tuple[Threshold, ...] = ()
    """Those that the user asked of this very run, and not of every run in the project."""
    comparison_is_typed: bool = False
    has_typed_ids: bool = False
    """Whether the user named generated tests by their ids."""
    needs_whole_run: bool = False
    """Whether a part, or a run that stopped itself, has no verdict. It stopped for other rules."""

    @classmethod
    def of(cls, settings: Settings) -> "Rules":
        stores_at = settings.baseline if settings.update_baseline else None
        return cls(
            thresholds=settings.thresholds,
            max_drop=settings.max_drop,
            rule_out=settings.drop_to_rule_out,
            against=bool(settings.against),
            stores_at=short_path(stores_at) if stores_at else None,
            typed_thresholds=settings.typed_thresholds,
            comparison_is_typed=not settings.typed.isdisjoint(("baseline", "rule_out", "against")),
            has_typed_ids=settings.has_typed_ids,
        )

    def thresholds_on(self, name: str) -> tuple[Threshold, ...]:
        return tuple(each for each in self.thresholds if each.benchmark == name)

    def rely_on_score(self, name: str, has_cases: bool, compared: bool) -> bool:
        """Says whether a benchmark's score decides anything, now or as a later run's baseline."""
        # A failed case fails the run even without an option.
        return bool(has_cases or compared or self.stores_at or self.thresholds_on(name))


@dataclass(frozen=True)
class BenchmarkRules:
    """What is asked of one benchmark."""

    thresholds: tuple[Threshold, ...] = ()
    is_part: bool = False
    """Whether the user chose some of its items, so that only typed gates are on its score."""
    any_case_may_fail: bool = False
    """Whether, with no other run to go by, a minimum decides or the run is only stored."""
    compared: bool = False
    """Whether it gets the gates on its change, with `max_drop` or `rule_out`."""
    max_drop: float = 0.0
    rule_out: float | None = None
    guard_decides: bool = False
    """Whether no guarded case may be broken or lost."""
    guards_cases: bool = False
    """Whether broken cases are told from flaky ones, for that or for a threshold on them."""
    allowed_broken: float = math.inf

    @property
    def limits_malformed_replies(self) -> bool:
        return any(each.upper and each.field == "malformed" for each in self.thresholds)


def rules_for(
    name: str,
    rules: Rules,
    *,
    has_cases: bool,
    has_other_run: bool,
    partial: bool,
    compares_replies: bool = False,
) -> BenchmarkRules:
    """Returns a benchmark's rules. The other run is a baseline, or that of the model to beat."""
    thresholds = rules.thresholds_on(name)
    is_part = partial and (has_cases or rules.has_typed_ids)
    if is_part:  # it keeps only the gates that were typed, and will miss them for being a part
        thresholds = tuple(each for each in thresholds if each in rules.typed_thresholds)

    can_guard = has_cases and has_other_run
    is_off = rules.against or (_allows_a_change(rules, thresholds) and not is_part)
    limits = [each for each in thresholds if each.figure[1:] == (True, "broken")]
    whole_limit = min((each.bound for each in limits if not each.figure.topic), default=math.inf)
    return BenchmarkRules(
        thresholds=thresholds,
        is_part=is_part,
        any_case_may_fail=bool(rules.stores_at) or any(map(_is_minimum_score, thresholds)),
        compared=has_other_run and (rules.comparison_is_typed or not is_part),
        max_drop=rules.max_drop,
        rule_out=None if compares_replies else rules.rule_out,
        guard_decides=can_guard and not is_off,
        guards_cases=can_guard and (bool(limits) or not is_off),
        allowed_broken=whole_limit if is_off else 0,
    )


def _allows_a_change(rules: Rules, thresholds: tuple[Threshold, ...]) -> bool:
    """Says whether the user has chosen to let some cases fail that passed before."""
    for threshold in thresholds:
        topic, of_change, statistic = threshold.figure
        if not topic and of_change and statistic in _FIGURES_OF_A_FALL:
            return True
    return bool(rules.max_drop or rules.rule_out)


def _is_minimum_score(threshold: Threshold) -> bool:
    return not threshold.upper and threshold.field in ("score", "ci_low")
