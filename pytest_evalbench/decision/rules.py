"""Says what is asked of a run, and which gates each of its benchmarks gets from that."""

import math
from dataclasses import dataclass

from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.command import short_path
from pytest_evalbench.settings.thresholds import Threshold

MOST_TRIES = 10  # of a guarded case that keeps failing; docs/statistics.md says why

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
            comparison_is_typed=not settings.typed.isdisjoint(("baseline", "rule_out")),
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
    # Only some of its marked tests ran. They pass or fail as ordinary tests.
    is_part: bool = False
    # A gate on the score decides, or the run only stores a baseline, so any case may fail.
    any_case_may_fail: bool = False
    # It gets the gates of a comparison, with the drop that is allowed or is to be ruled out.
    compared: bool = False
    max_drop: float = 0.0
    rule_out: float | None = None
    # Cases that passed in the other run are guarded, and one that fails `MOST_TRIES` is broken.
    guards_cases: bool = False
    has_gate_on_broken_cases: bool = False  # the gate "NAME breaks no case"
    allowed_broken: float = math.inf  # by that gate, or by a threshold

    @property
    def limits_malformed_replies(self) -> bool:
        return any(each.upper and each.field == "malformed" for each in self.thresholds)


def rules_for(
    name: str,
    rules: Rules,
    *,
    has_cases: bool,
    compared: bool,
    is_part: bool,
) -> BenchmarkRules:
    """Returns a benchmark's rules. `compared` says whether it has a baseline or a model to beat."""
    thresholds = rules.thresholds_on(name)
    if is_part:
        # A part keeps only the gates that were typed, and will miss them for being a part.
        thresholds = tuple(each for each in thresholds if each in rules.typed_thresholds)
        compared = compared and rules.comparison_is_typed

    can_guard = has_cases and compared and not is_part
    limits = [each for each in thresholds if each.figure[1:] == (True, "broken")]
    has_gate = can_guard and not rules.against and not _allows_failures(rules, thresholds)
    whole_limit = min((each.bound for each in limits if not each.figure.topic), default=math.inf)
    return BenchmarkRules(
        thresholds=thresholds,
        is_part=is_part,
        any_case_may_fail=bool(rules.stores_at) or any(map(_is_minimum_score, thresholds)),
        compared=compared,
        max_drop=rules.max_drop,
        rule_out=rules.rule_out,
        guards_cases=has_gate or (can_guard and bool(limits)),
        has_gate_on_broken_cases=has_gate,
        allowed_broken=0 if has_gate else whole_limit,
    )


def _allows_failures(rules: Rules, thresholds: tuple[Threshold, ...]) -> bool:
    """Says whether the user has chosen to let some cases fail that passed before."""
    if rules.max_drop or rules.rule_out:
        return True
    for threshold in thresholds:
        topic, of_change, statistic = threshold.figure
        limits_the_fall = not topic and of_change and statistic in _FIGURES_OF_A_FALL
        if limits_the_fall or _is_minimum_score(threshold):
            return True
    return False


def _is_minimum_score(threshold: Threshold) -> bool:
    return not threshold.upper and threshold.field in ("score", "ci_low")
