"""Decides which gates and options apply in a run that has marked tests, with a model or without."""

import os
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence

from pytest_evalbench.errors import UsageError, suggest
from pytest_evalbench.records.marked_runs import Listing, MarkedTest
from pytest_evalbench.settings import Settings, flag_of
from pytest_evalbench.settings.thresholds import Threshold

TestsByName = Mapping[str, Sequence[MarkedTest]]

# These name work for a model. Without one they are idle, as they are in a project's every run.
_IDLE_WITHOUT_MODEL = ("datasets", "suite", "cases", "criteria", "column", "early_stop")


def group_tests(listing: Listing) -> TestsByName:
    if listing.problem:
        raise UsageError(listing.problem)
    by_name = defaultdict(list)
    for test in listing.tests:
        by_name[test.benchmark].append(test)
    return by_name


def settings_for(settings: Settings, tests: TestsByName) -> Settings:
    """Returns the settings with the markers' minimums, and without what cannot apply."""
    settings = settings.with_changes(marker_minima=_marker_minima(settings, tests))
    if settings.model:
        return settings

    defaults = Settings()
    changes = {name: getattr(defaults, name) for name in _IDLE_WITHOUT_MODEL}
    for option in ("min", "max"):
        changes[option] = _thresholds_on(tests, settings, option)
    changes["exclude"] = tuple(entry for entry in settings.exclude if entry[0] in tests)
    if "against" not in settings.typed:
        changes["against"] = None
    baseline = settings.baseline
    only_read_from_ini = "baseline" not in settings.typed and not settings.update_baseline
    if baseline and only_read_from_ini and not os.access(baseline, os.F_OK):
        baseline = changes["baseline"] = None
    if not baseline and "rule_out" not in settings.typed:
        changes["rule_out"] = None
    return settings.with_changes(**changes)


def without_idle_change_thresholds(settings: Settings, in_baseline: Container[str]) -> Settings:
    """In a plain pytest run, drops the ini file's thresholds on a change that is not measured."""
    if settings.model or "baseline" in settings.typed:
        return settings
    changes = {}
    for option in {"min", "max"} - settings.typed:
        changes[option] = tuple(
            threshold
            for threshold in getattr(settings, option)
            if threshold.benchmark in in_baseline or not threshold.figure.of_change
        )
    return settings.with_changes(**changes)


def idle_option_warnings(settings: Settings) -> list[str]:
    if settings.model:
        return []
    typed = [flag_of(name) for name in _IDLE_WITHOUT_MODEL if name in settings.typed]
    return [f"{flag} has no effect, since no model is named" for flag in typed]


def _marker_minima(settings: Settings, tests: TestsByName) -> tuple[Threshold, ...]:
    """Returns each marker's `min` as a threshold, unless the command line replaces it."""
    typed = {each.benchmark for each in settings.typed_thresholds if _is_minimum_score(each)}
    thresholds = []
    for name, members in tests.items():
        minima = sorted({test.minimum for test in members if test.minimum is not None})
        if len(minima) > 1:
            raise UsageError(
                f"the tests of {name} are marked with min={minima[0]:g} and min={minima[1]:g}; "
                "a benchmark has one minimum, so keep one"
            )
        if minima and name not in typed:
            thresholds.append(Threshold(name, "score", minima[0]))
    return tuple(threshold for threshold in thresholds if threshold not in settings.min)


def _is_minimum_score(threshold: Threshold) -> bool:
    return threshold.field == "score" and not threshold.upper


def _thresholds_on(tests: TestsByName, settings: Settings, option: str) -> tuple[Threshold, ...]:
    """Returns an option's thresholds on marked tests. Raises if one on another was typed."""
    kept = []
    for threshold in getattr(settings, option):
        if threshold.benchmark in tests:
            kept.append(threshold)
        elif option in settings.typed:
            raise UsageError(
                f"{threshold.option} cannot be applied: no --eval-model was given, and no test is "
                f"marked {threshold.benchmark}; {suggest(threshold.benchmark, tests)}"
            )
    return tuple(kept)
