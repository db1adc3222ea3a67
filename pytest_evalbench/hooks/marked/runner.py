"""Runs marked tests, as often as they are to be repeated, and reports each one's samples."""

import json
from collections.abc import Generator, Mapping
from statistics import fmean

import pytest
from _pytest.runner import runtestprotocol  # pytest has no public way to run a test again

from pytest_evalbench.hooks.link import Instructions, Link
from pytest_evalbench.hooks.marked.fixture import CURRENT, Evalbench
from pytest_evalbench.hooks.marked.samples import WORST_FIRST, read_phase, with_recordings
from pytest_evalbench.results.marked import MarkedTest, Sample, is_edited, subject_hash

# The attribute of a test's last report that carries its samples, from an xdist worker too.
SAMPLES = "evalbench_samples"
_STATUSES = {"passed": "scored", "failed": "scored", "error": "error", "skipped": "skipped"}
_PROPERTIES = ("benchmark", "item_id", "status", "score", "topic")


class MarkedRunner:
    def __init__(
        self, tests: Mapping[pytest.Item, MarkedTest], instructions: Instructions, link: Link
    ) -> None:
        self._tests = tests
        self._instructions = instructions
        self._link = link
        # A process runs one test at a time. These are its samples, of which the last is under way.
        self._samples: list[Sample] = []
        self._repeating = False

    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        """Runs a test that has repeats, and reports its worst run as the test's outcome."""
        test = self._tests.get(item)
        repeats = (test.repeats or self._instructions.repeats) if test else 1
        if repeats == 1:
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        self._samples = []
        self._repeating = True
        try:
            runs = [
                self._run_once(item, nextitem, last=n == repeats) for n in range(1, repeats + 1)
            ]
        finally:
            self._repeating = False
        ranks = [WORST_FIRST.index(sample.outcome) for sample in self._samples]
        reports = runs[ranks.index(min(ranks))]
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
                self._samples = []
            self._samples.append(Sample("passed"))
            key = (test.benchmark, test.id)
            item.stash[CURRENT] = Evalbench(key, len(self._samples), self._instructions, self._link)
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
        worst = min(self._samples[-1], phase, key=lambda each: WORST_FIRST.index(each.outcome))
        sample = with_recordings(worst, evalbench)
        self._samples[-1] = sample

        if call.when == "call" and evalbench.fault and not report.failed:
            report.outcome = "failed"
            report.longrepr = evalbench.fault
            vars(report).pop("wasxfail", None)
        is_failed_assertion = report.failed and sample.outcome == phase.outcome == "failed"
        if is_failed_assertion and self._may_fail(self._tests[item], sample):
            report.outcome = "skipped"
            report.wasxfail = sample.reason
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

    def _may_fail(self, test: MarkedTest, sample: Sample) -> bool:
        """Says whether this failure is left to a gate, as `gates.cases.may_fail` will find."""
        rules = self._instructions.marked[test.benchmark]
        if test.critical:
            return False
        if rules.any_may_fail:
            return True
        if test.id not in rules.paired:
            return False
        return not is_edited(rules.paired[test.id], subject_hash(test.id, sample.subject))

    def _describe(self, item: pytest.Item, report: pytest.TestReport) -> None:
        """Gives a report the item's properties and, if it is the last, the samples."""
        if report.when == "setup" and report.passed:
            return
        test = self._tests[item]
        ran = [sample for sample in self._samples if sample.outcome != "skipped"] or self._samples
        worst = min(ran, key=lambda sample: WORST_FIRST.index(sample.outcome))
        status = _STATUSES[worst.outcome]
        score = None
        if status == "scored":
            score = fmean(sample.points if sample.outcome == "passed" else 0 for sample in ran)
        values = (test.benchmark, test.id, status, score, test.topic)
        for name, value in zip(_PROPERTIES, values, strict=True):
            if value is not None:
                report.user_properties.append((name, value))
        if report.when == "teardown":
            setattr(report, SAMPLES, json.dumps([test.benchmark, test.id, self._samples]))
            del item.stash[CURRENT]
