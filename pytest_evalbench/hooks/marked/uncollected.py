"""Accounts for what pytest did not collect: the files that it skipped, or failed to import."""

from collections.abc import Sequence

import pytest

from pytest_evalbench.errors import UsageError
from pytest_evalbench.hooks.options import baseline_path
from pytest_evalbench.records.marked_runs import MarkedTest
from pytest_evalbench.results import Result
from pytest_evalbench.text import one_line


def missing_tests(
    config: pytest.Config, reports: Sequence[pytest.CollectReport]
) -> list[MarkedTest]:
    """Returns the baseline's tests that lie in the files, folders or classes of these reports."""
    try:
        path = baseline_path(config)
        benchmarks = Result.load(path).benchmarks if path else {}
    except UsageError:  # planning reports that, if the baseline matters
        return []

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


def describe(report: pytest.CollectReport) -> str:
    if isinstance(report.longrepr, tuple):
        _file, _line, reason = report.longrepr
        return one_line(f"{report.nodeid} was skipped: {reason.removeprefix('Skipped: ')}")
    lines = report.longreprtext.strip().splitlines() or [""]
    errors = [line.removeprefix("E ") for line in lines if line.startswith("E ")] or lines
    return one_line(f"{report.nodeid} could not be collected: {errors[-1]}")
