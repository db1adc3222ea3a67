"""Holds the run in the main process, from its settings to its gates and files."""

import json
import os
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytest

from pytest_evalbench.conclusion import conclude
from pytest_evalbench.decision.gates.output import pytest_gate
from pytest_evalbench.decision.refusals import refuse_fractions
from pytest_evalbench.engine.planning.plan import Plan, in_process_models, make_plan
from pytest_evalbench.engine.run import Run
from pytest_evalbench.errors import UsageError
from pytest_evalbench.hooks.arguments import take_node_ids
from pytest_evalbench.hooks.gate_tests import report_gates
from pytest_evalbench.hooks.instructions import make_instructions
from pytest_evalbench.hooks.link import Instructions, ItemReport, report_of
from pytest_evalbench.hooks.loading import (
    quick_exit,
    quick_imports,
)
from pytest_evalbench.hooks.marked.runner import RUNS
from pytest_evalbench.hooks.options import read_settings, runs_nothing, set_old_files_aside
from pytest_evalbench.hooks.safe_reports import SafeReports
from pytest_evalbench.hooks.signals import orderly_interrupts
from pytest_evalbench.hooks.terminal_plugin import Terminal
from pytest_evalbench.records import Gate, Key
from pytest_evalbench.records.marked_runs import Listing, MarkedRun
from pytest_evalbench.redaction import Redactor
from pytest_evalbench.reports.paths import validate_paths
from pytest_evalbench.reports.writing import append_step_summary, write_files, write_reports
from pytest_evalbench.results import Result
from pytest_evalbench.settings.access import secrets
from pytest_evalbench.text import one_line

_RERUNS_ARE_IDLE = (
    "--reruns asks nothing again, and an item keeps its first result; use --eval-retries for "
    "faults, and --eval-repeats for answers that vary"
)


class Session:
    """The plugin that owns the run. It is also the `Link` of the tests in its own process."""

    def __init__(self, config: pytest.Config) -> None:
        """Reads the settings. If no marked test can be collected, it plans the run at once."""
        self.plan: Plan | None = None
        self.run: Run | None = None  # not before the test loop, nor under --collect-only
        self.result: Result | None = None
        self.has_begun = False  # whether `running` was entered
        self._config = config
        self._terminal = Terminal(config)
        self._instructions: Instructions | None = None
        self._failed_tests: set[str] = set()  # pytest-cov adds to pytest's own count
        self._selection: Collection[Key] = ()
        set_old_files_aside(config, config.option)
        with usage_errors():
            self.settings = read_settings(config)
            validate_paths(self.settings, _other_reports(config))
        self._safe_reports = SafeReports(Redactor(secrets(self.settings)))
        self._node_ids = take_node_ids(config) if self.settings.model else []
        has_typed_ids = any("[" in node_id for node_id in self._node_ids)
        self.settings = self.settings.with_changes(has_typed_ids=has_typed_ids)
        if self.settings.model and not config.args:
            self._make_plan(Listing([], searched=() if self._node_ids else None))

    def register_plugins(self, *others: object) -> None:
        """Registers this plugin and its companions, each once. Call it on pytest's own thread."""
        plugins = self._config.pluginmanager
        if not plugins.is_registered(self) and self._config.getoption("htmlpath", None):
            from pytest_evalbench.hooks.html_plugin import HtmlReport

            plugins.register(HtmlReport(self._config, self))
        for plugin in (self, self._terminal, self._safe_reports, *others):
            if not plugins.is_registered(plugin):
                plugins.register(plugin)

    def instructions_for(self, listing: Listing) -> Instructions:
        return self._instructions or self._make_plan(listing)

    def note_selection(self, session: pytest.Session, keys: Mapping[str, Key]) -> None:
        assert self.plan
        self.register_plugins()
        self._selection = set(keys.values())
        if self._config.option.collectonly:
            self._terminal.forecast_only(self.plan, self._selection)

    def wait_for(self, key: Key) -> ItemReport:
        assert self.run
        name, _ = key
        return report_of(name, self.run.request_result(key).result(), self.run.rules_of(name))

    def answer(self, key: Key, repeat: int, question: dict[str, Any]) -> dict[str, Any]:
        if self.run is None:  # under --setup-only, a fixture can still ask
            return {"stopped": "no test is being run"}
        pending = self.run.answer_test(key, repeat, question, {})
        try:
            return pending.result()
        finally:
            pending.cancel()  # in case a timeout has ended the test

    def report_so_far(self, key: Key, runs: Sequence[MarkedRun]) -> ItemReport:
        if self.run is None:  # under --setup-only
            return ItemReport("skip", "no test is being run", None, {})
        name, _ = key
        result, runs_again = self.run.result_so_far(key, runs)
        return report_of(name, result, self.run.rules_of(name), runs_again)

    @contextmanager
    def running(self, session: pytest.Session) -> Iterator[None]:
        """Spans pytest's loop over the tests, and ends it with the gates and the files."""
        self.has_begun = True
        self._session = session
        if not _runs_tests(session):
            yield
            return
        with orderly_interrupts(), self._terminal.showing_progress(self):
            try:
                if not self._is_distributed:  # xdist's workers have yet to collect
                    self.prepare(self._selection)
                yield
            except pytest.UsageError:
                if self.run:
                    self.run.close()
                raise
            except BaseException:
                self._conclude(session, "the run was interrupted")
                raise
            self._conclude(session, "some of the tests never ran")
        if self.result and self.plan:
            with usage_errors():  # only running the tests shows whether they give scores
                refuse_fractions(self.result.benchmarks, self.plan.rules)

    def prepare(self, chosen: Collection[Key]) -> None:
        """Gets the run ready for the chosen items, and prints the forecast. It acts only once."""
        if self.run or self.plan is None or not _runs_tests(self._session):
            return
        self.run = self._new_run(self.plan)
        with usage_errors(), quick_imports(self._config):
            forecast = self.run.prepare(set(chosen))
        self._terminal.show_forecast(self.plan, forecast)

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self._failed_tests.add(report.nodeid)
        if self.run is None:
            return
        if hasattr(report, RUNS):
            benchmark, test_id, runs = json.loads(getattr(report, RUNS))
            self.run.record_test((benchmark, test_id), [MarkedRun(*each) for each in runs])
        # At once, for -x: by the end of the loop, many more requests would have gone out.
        reason = self._session.shouldfail or self._session.shouldstop
        if reason:
            self.run.stop(str(reason))

    # Around pytest-html's report and other plugins' say, and inside the terminal's summary.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        self._reconcile_exit_code(session)
        if self.result:
            try:
                self._config.hook.pytest_evalbench_result(result=self.result, config=self._config)
            except Exception as error:
                message = one_line(f"pytest_evalbench_result raised {error!r}")
                self._fail(Gate("the result is handed over", False, message, kind="output"))
                self._reconcile_exit_code(session)
        yield
        self._reconcile_exit_code(session)
        if self.result:
            self.result = append_step_summary(self.result)
            self._terminal.result = self.result
        quick_exit(self._config)

    @property
    def _is_distributed(self) -> bool:
        return self._config.pluginmanager.has_plugin("dsession")

    def _make_plan(self, listing: Listing) -> Instructions:
        folder = self._config.invocation_params.dir
        with usage_errors():
            self.plan = make_plan(self.settings, folder, _default_cache(self._config), listing)
            if self._config.getoption("reruns", None):
                self.plan = replace(self.plan, warnings=[*self.plan.warnings, _RERUNS_ARE_IDLE])
            self._instructions = make_instructions(self.plan, self._node_ids)
        return self._instructions

    def _new_run(self, plan: Plan) -> Run:
        # pytest hides its cache folder from git and backups only if it creates the folder itself.
        if plan.cache_folder and not plan.settings.cache:
            with suppress(OSError):  # the cache gives its own warning
                self._config.cache.mkdir(plan.cache_folder.name)
        return Run(plan, on_workers=self._is_distributed and bool(in_process_models(plan.tasks)))

    def _conclude(self, session: pytest.Session, reason_if_unfinished: str) -> None:
        if self.plan is None:  # it ended while the workers were still collecting
            return
        run = self.run or self._new_run(self.plan)
        result = conclude(run.finish(reason_if_unfinished), self.plan.baseline, self.plan.rules)
        self.result = write_files(result, self.settings)
        report_gates(session, self.result)

    def _reconcile_exit_code(self, session: pytest.Session) -> None:
        """Makes the exit code and the reports agree: if either says failed, both do."""
        if session.exitstatus == pytest.ExitCode.OK:
            # A test, or a conftest.py, can call pytest.exit(returncode=0).
            may_pass = self.result.passed if self.result else runs_nothing(self._config.option)
            if not may_pass:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif self.result and self.result.passed:
            self._fail(pytest_gate(int(session.exitstatus), len(self._failed_tests)))

    def _fail(self, gate: Gate) -> None:
        assert self.result
        self.result = write_reports(self.result.failing(gate), self.settings)


def _runs_tests(session: pytest.Session) -> bool:
    option = session.config.option
    # xdist's workers run their tests in spite of a file that they could not collect.
    goes_on = option.continue_on_collection_errors or session.config.pluginmanager.has_plugin(
        "dsession"
    )
    collection_failed = session.testsfailed and not goes_on
    return not (collection_failed or option.collectonly or option.setuponly)


@contextmanager
def usage_errors() -> Iterator[None]:
    """Turns our `UsageError` into pytest's, which ends it with exit code 4 and one line."""
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None


def _other_reports(config: pytest.Config) -> dict[str, Path]:
    """Returns the paths of the reports that other plugins write, by their flags."""
    paths = {}
    for flag, option in (("--html", "htmlpath"), ("--junitxml", "xmlpath")):
        path = config.getoption(option, None)
        if path:
            paths[flag] = Path(os.path.expandvars(path)).expanduser().absolute()
    return paths


def _default_cache(config: pytest.Config) -> Path | None:
    if not config.pluginmanager.has_plugin("cacheprovider"):
        return None
    # `config.cache` is not there yet. This is the folder that its `mkdir` would give.
    folder = Path(os.path.expandvars(config.getini("cache_dir"))).expanduser()
    return config.rootpath / folder / "d" / "evalbench"
