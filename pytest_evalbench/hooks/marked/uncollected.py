"""Accounts for what pytest did not collect: what it skipped, failed to import, or never saw."""

import glob
import os
from collections.abc import Sequence

import pytest

from pytest_evalbench.decision.guard import mostly_passed
from pytest_evalbench.errors import UsageError
from pytest_evalbench.hooks.options import baseline_path
from pytest_evalbench.records import BenchmarkResult
from pytest_evalbench.records.marked_runs import Listing, MarkedTest
from pytest_evalbench.results import Result
from pytest_evalbench.settings import flags_in
from pytest_evalbench.text import one_line

SKIPS_FILES = "lfplugin-collskip"  # the name of the plugin through which --lf skips files


def missing_tests(
    config: pytest.Config, reports: Sequence[pytest.CollectReport]
) -> list[MarkedTest]:
    """Returns the baseline's tests that lie in the files, folders or classes of these reports."""
    benchmarks = _baseline_benchmarks(config)
    missing = []
    for report in reports:
        within = (f"{report.nodeid}::", f"{report.nodeid}/")
        why = describe(report)
        for name, benchmark in benchmarks.items():
            for item in benchmark.items:
                if benchmark.is_run_by_pytest and item.evaluated and item.id.startswith(within):
                    test = MarkedTest(name, item.id, topic=item.topic, critical=item.critical)
                    missing.append(test._replace(missing=why))
    return missing


def misses_guarded_tests(config: pytest.Config) -> bool:
    """Says whether the baseline guards a test that pytest should have found, and it found none."""
    listing = empty_listing(config)
    for benchmark in _baseline_benchmarks(config).values():
        guarded = [item.id for item in benchmark.items if mostly_passed(item)]
        if benchmark.is_run_by_pytest and any(map(listing.reaches, guarded)):
            return True
    return False


def empty_listing(config: pytest.Config) -> Listing:
    """Returns a listing that has no test yet, and says where the user had pytest look."""
    folder = config.invocation_params.dir
    searched = None
    names_no_path = config.args_source != config.ArgsSource.ARGS
    if config.args_source != config.ArgsSource.TESTPATHS and (config.args or not names_no_path):
        searched = tuple(
            os.path.normpath(folder / each) for each in config.args if "::" not in each
        )
    typed = flags_in(config.invocation_params.args)
    ignored = []
    if "--ignore" in typed:
        ignored += [glob.escape(os.path.normpath(folder / each)) for each in config.option.ignore]
    if "--ignore-glob" in typed:
        ignored += [os.path.normpath(folder / each) for each in config.option.ignore_glob]
    return Listing(
        [],
        # Once --lf has found a failure it skips whole files, and so hides their tests from us.
        is_whole=not config.pluginmanager.has_plugin(SKIPS_FILES),
        paths=() if names_no_path else tuple(config.args),
        root=str(config.rootpath),
        searched=searched,
        ignored=tuple(ignored),
    )


def _baseline_benchmarks(config: pytest.Config) -> dict[str, BenchmarkResult]:
    try:
        path = baseline_path(config)
        return Result.load(path).benchmarks if path else {}
    except UsageError:  # planning reports that, if the baseline matters
        return {}


def describe(report: pytest.CollectReport) -> str:
    if isinstance(report.longrepr, tuple):
        _file, _line, reason = report.longrepr
        return one_line(f"{report.nodeid} was skipped: {reason.removeprefix('Skipped: ')}")
    lines = report.longreprtext.strip().splitlines() or [""]
    errors = [line.removeprefix("E ") for line in lines if line.startswith("E ")] or lines
    return one_line(f"{report.nodeid} could not be collected: {errors[-1]}")
