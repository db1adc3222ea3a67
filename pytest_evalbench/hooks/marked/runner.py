"""Runs marked tests as often as the run says, and reports what happened each time."""

import json
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from typing import Any

import pytest
from _pytest.runner import runtestprotocol  # pytest has no public way to run a test again

from pytest_evalbench.hooks.link import Instructions, ItemReport, Link
from pytest_evalbench.hooks.marked.discovery import TEST
from pytest_evalbench.hooks.marked.fixture import CURRENT, Evalbench
from pytest_evalbench.hooks.marked.phases import (
    read_phase,
    with_recordings,
    without_colours,
    worse_of,
)
from pytest_evalbench.records.marked_runs import MarkedRun
from pytest_evalbench.text import one_line, printable

# The attribute of a test's last report that carries its runs, from an xdist worker too.
RUNS = "evalbench_runs"

_RUN_THAT_SHOWS = {"pass": "passed", "xfail": "failed", "fail": "failed", "skip": "skipped"}


class MarkedRunner:
    """A process runs one test at a time, so this holds the state of that one."""

    def __init__(self, instructions: Instructions, link: Link) -> None:
        self._instructions = instructions
        self._guarded = set(instructions.guarded)
        self._link = link
        self._runs: list[MarkedRun] = []  # of which the last is under way
        self._standing = ItemReport("pass", "", None, {})  # as the run last gave it
        self._runs_again = False
        self._holds_reports = False  # until it is known which run's reports are the test's
        self._subtests: list[MarkedRun] | None = None  # while the test's call lasts
        self._timeout: Any = None  # the settings of pytest-timeout's timer

    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        """Takes over a test that may run more than once. pytest is shown only one of its runs."""
        test = item.stash.get(TEST, None)
        if test is None or (
            self._instructions.marked[test.id] == 1 and test.id not in self._guarded
        ):
            return None
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        self._runs = []
        self._holds_reports = True
        # A test may change its parameters, as a tool loop does when it adds to its messages.
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        untouched = _copy_containers(parameters)
        try:
            reports_by_run = [self._run_once(item, nextitem)]
            while self._runs_again:
                self._start_afresh(item)
                parameters.update(_copy_containers(untouched))
                reports_by_run.append(self._run_once(item, nextitem))
        finally:
            self._holds_reports = False
        reports = self._most_telling(reports_by_run)
        self._fail_if_broken(reports)
        for report in reports:
            self._describe(item, report)
            item.ihook.pytest_runtest_logreport(report=report)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> None:
        self._timeout = None if settings.func_only else (item, settings)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None]:
        test = item.stash.get(TEST, None)
        if test:
            if not self._holds_reports:
                self._runs = []
            self._runs.append(MarkedRun("passed"))
            self._runs_again = False
            key = (test.benchmark, test.id)
            item.stash[CURRENT] = Evalbench(key, len(self._runs), self._instructions, self._link)
        yield

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        if CURRENT not in item.stash:
            yield
            return
        subtests: list[MarkedRun] = []
        self._subtests = subtests
        try:
            with _whole_explanations(item.config):
                yield
        finally:
            self._subtests = None
            # A skipped subtest leaves the others to be scored, if there are any.
            skips = [subtest for subtest in subtests if subtest.ending == "skipped"]
            if skips and len(skips) == len(subtests):
                self._runs[-1] = worse_of(self._runs[-1], skips[0])
            elif skips:
                self._runs[-1] = self._runs[-1]._replace(skipped_subtest=skips[0].reason)

    # The outermost wrapper, so that it sees what became of the test's own xfail.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if CURRENT not in item.stash:
            return report
        phase = read_phase(item, call, report)
        if call.when == "setup" and report.passed:
            return report
        if self._subtests is not None:
            self._subtests.append(phase)
            if phase.ending in ("passed", "skipped"):
                return report

        self._take(item, call, phase)
        run = self._runs[-1]
        if run.ending == "error" and call.when == "call" and not report.failed:
            report.longrepr = None
            _fail(report, run.reason)
        elif report.failed and phase.ending == "failed" and self._standing.ending == "xfail":
            report.outcome = "skipped"
            report.wasxfail = one_line(run.reason, limit=2000)
        elif report.skipped and phase.ending == "failed" and self._standing.ending == "fail":
            _fail(report, run.reason)  # its own xfail does not excuse it
        if report.failed:
            _make_printable(report)
        if not self._holds_reports:
            self._describe(item, report)
        return report

    def _take(self, item: pytest.Item, call: pytest.CallInfo[None], phase: MarkedRun) -> None:
        """Adds a phase to the current run, and asks how the test stands if that has changed it."""
        evalbench, test = item.stash[CURRENT], item.stash[TEST]
        before = self._runs[-1]
        run = with_recordings(worse_of(before, phase), evalbench)
        if call.when == "call":
            run = run._replace(seconds=max(call.duration - evalbench.seconds_waited, 0))
        self._runs[-1] = run
        if call.when != "teardown" or run != before:
            self._standing = self._link.report_so_far((test.benchmark, test.id), self._runs)
        if call.when != "teardown":  # which fixtures it keeps depends on this
            self._runs_again = self._standing.runs_again

    def _run_once(self, item: pytest.Item, nextitem: pytest.Item | None) -> list[pytest.TestReport]:
        # With its parent as the next item, pytest tears down only the function's own fixtures.
        following: Any = _Following(item, lambda: item.parent if self._runs_again else nextitem)
        return runtestprotocol(item, log=False, nextitem=following)

    def _start_afresh(self, item: pytest.Item) -> None:
        if vars(item).pop("_instance", None) is not None:
            vars(item)["_obj"] = None  # so that a method gets a new instance of its class
        vars(item)["_report_sections"] = []  # the output of the run before
        if self._timeout and self._timeout[0] is item:
            item.ihook.pytest_timeout_cancel_timer(item=item)
            item.ihook.pytest_timeout_set_timer(item=item, settings=self._timeout[1])

    def _most_telling(
        self, reports_by_run: list[list[pytest.TestReport]]
    ) -> list[pytest.TestReport]:
        """Returns the reports of a run that ended as the test does."""
        for reports in reports_by_run:
            if any(report.failed for report in reports):
                return reports
        for run, reports in zip(self._runs, reports_by_run, strict=True):
            if run.ending == _RUN_THAT_SHOWS[self._standing.ending]:
                return reports
        return reports_by_run[0]

    def _fail_if_broken(self, reports: list[pytest.TestReport]) -> None:
        """A test can be broken though its last try passed, or though only its score has fallen."""
        if self._standing.ending == "fail" and not any(report.failed for report in reports):
            *_, last_before_teardown, _ = reports
            _fail(last_before_teardown, self._standing.message)
            _make_printable(last_before_teardown)

    def _describe(self, item: pytest.Item, report: pytest.TestReport) -> None:
        """Gives a report the item's properties and its tries and, if it is the last, the runs."""
        if report.when == "setup" and report.passed:
            return
        report.user_properties += self._standing.properties.items()
        tries = self._standing.tries
        if tries and hasattr(report, "wasxfail"):
            report.wasxfail = f"{tries}; {report.wasxfail}"
        elif tries and report.failed and hasattr(report.longrepr, "addsection"):
            report.longrepr.addsection("evalbench", f"It passed in the baseline, and is {tries}.")  # type: ignore[union-attr]
        elif tries and report.failed:
            report.longrepr = f"{tries}; {report.longrepr}"
        if report.when == "teardown":
            test = item.stash[TEST]
            setattr(report, RUNS, json.dumps([test.benchmark, test.id, self._runs]))
            del item.stash[CURRENT]


class _Following:
    """Stands for the node that runs next, which is known only once the test has been called."""

    def __init__(self, item: pytest.Item, find: Callable[[], object]) -> None:
        self._item = item
        self._find = find

    def __bool__(self) -> bool:
        return self._find() is not None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._find() or self._item, name)


@contextmanager
def _whole_explanations(config: pytest.Config) -> Iterator[None]:
    """Keeps pytest from shortening a failed assertion, since asking again may not repeat it."""
    usual = config.getini("verbosity_assertions")
    if usual == "auto":
        config._inicache["verbosity_assertions"] = "2"  # there is no public way to set it
    try:
        yield
    finally:
        config._inicache["verbosity_assertions"] = usual


def _copy_containers(value: Any) -> Any:
    """Copies plain lists and dictionaries. Other objects, such as clients, may not bear a copy."""
    if type(value) is dict:
        return {key: _copy_containers(member) for key, member in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_copy_containers, value))
    return value


def _fail(report: pytest.TestReport, message: str) -> None:
    report.outcome = "failed"
    vars(report).pop("wasxfail", None)
    if report.longrepr is None or isinstance(report.longrepr, tuple):
        report.longrepr = printable(message)


def _make_printable(report: pytest.TestReport) -> None:
    """Keeps an answer in an assertion's message from steering the terminal or the CI system."""
    crash = getattr(report.longrepr, "reprcrash", None)
    if crash is None:
        return
    # pytest's short summary prints each further line of this from the margin.
    crash.message = printable(without_colours(crash.message)).replace("\n", "\n> ")
    for exception_traceback, _, _ in getattr(report.longrepr, "chain", ()):
        for entry in exception_traceback.reprentries:
            entry.lines = [printable(without_colours(line)) for line in entry.lines]
