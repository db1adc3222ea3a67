"""Runs marked tests, as often as they are to be repeated, and reports each one's runs."""

import json
from collections.abc import Generator, Mapping
from dataclasses import replace

import pytest
from _pytest.runner import runtestprotocol  # pytest has no public way to run a test again

from pytest_evalbench.decision.repeats import merge_repeats, result_of_run
from pytest_evalbench.hooks.link import Instructions, Link, properties_of
from pytest_evalbench.hooks.marked.fixture import CURRENT, Evalbench
from pytest_evalbench.hooks.marked.phases import WORST_FIRST, read_phase, with_recordings
from pytest_evalbench.records.marked_runs import MarkedRun, MarkedTest

# The attribute of a test's last report that carries its runs, from an xdist worker too.
RUNS = "evalbench_runs"


class MarkedRunner:
    def __init__(
        self, tests: Mapping[pytest.Item, MarkedTest], instructions: Instructions, link: Link
    ) -> None:
        self._tests = tests
        self._instructions = instructions
        self._link = link
        # A process runs one test at a time. These are its runs, of which the last is under way.
        self._runs: list[MarkedRun] = []
        self._repeating = False

    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        """Runs a test that has repeats, and reports its worst run as the test's outcome."""
        test = self._tests.get(item)
        repeats = self._instructions.marked[test.id] if test else 1
        if repeats == 1:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        self._runs = []
        self._repeating = True
        try:
            reports_by_run = [
                self._run_once(item, nextitem, last=n == repeats) for n in range(1, repeats + 1)
            ]
        finally:
            self._repeating = False
        # A test that skipped some repeats is reported as skipped, though its item is scored.
        ranks = [WORST_FIRST.index(run.ending) for run in self._runs]
        reports = reports_by_run[ranks.index(min(ranks))]
        for report in reports:
            self._describe(item, report)
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        test = self._tests.get(item)
        if test:
            if not self._repeating:
                self._runs = []
            self._runs.append(MarkedRun("passed"))
            key = (test.benchmark, test.id)
            item.stash[CURRENT] = Evalbench(key, len(self._runs), self._instructions, self._link)
        yield

    # The outermost wrapper, so that it sees what became of the test's own xfail.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if item not in self._tests or CURRENT not in item.stash:
            return report
        evalbench = item.stash[CURRENT]
        phase = read_phase(call, report)
        worst = min(self._runs[-1], phase, key=lambda each: WORST_FIRST.index(each.ending))
        run = with_recordings(worst, evalbench)
        self._runs[-1] = run

        if call.when == "call" and evalbench.fault and not report.failed:
            report.outcome = "failed"
            report.longrepr = evalbench.fault
            vars(report).pop("wasxfail", None)
        is_failed_assertion = report.failed and run.ending == phase.ending == "failed"
        test = self._tests[item]
        key = (test.benchmark, test.id)
        if is_failed_assertion and self._link.ending_of(key, [run]) == "xfail":
            report.outcome = "skipped"
            report.wasxfail = run.reason
        if not self._repeating:
            self._describe(item, report)
        return report

    def _run_once(
        self, item: pytest.Item, nextitem: pytest.Item | None, last: bool
    ) -> list[pytest.TestReport]:
        # With its parent as the next item, pytest tears down only the function's own fixtures.
        following = nextitem if last else item.parent
        reports = runtestprotocol(item, log=False, nextitem=following)  # type: ignore[arg-type]
        if not last and vars(item).pop("_instance", None) is not None:
            vars(item)["_obj"] = None  # so that a method gets a new instance of its class
        return reports

    def _describe(self, item: pytest.Item, report: pytest.TestReport) -> None:
        """Gives a report the item's properties and, if it is the last, the runs."""
        if report.when == "setup" and report.passed:
            return
        test = self._tests[item]
        result = merge_repeats([result_of_run(test.id, run) for run in self._runs])
        result = replace(result, properties={"topic": test.topic})
        report.user_properties += properties_of(test.benchmark, result).items()
        if report.when == "teardown":
            setattr(report, RUNS, json.dumps([test.benchmark, test.id, self._runs]))
            del item.stash[CURRENT]
