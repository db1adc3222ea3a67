"""Drives the run around pytest's test loop, and ends it with the gates and the files."""

from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import pytest

from pytest_evalbench.engine.planning.plan import Plan, in_process_models
from pytest_evalbench.engine.run import Run
from pytest_evalbench.errors import UsageError
from pytest_evalbench.hooks.collection import ItemOutcome, chosen_keys
from pytest_evalbench.hooks.gates import report_gates
from pytest_evalbench.hooks.loading import quick_imports
from pytest_evalbench.hooks.options import runs_nothing
from pytest_evalbench.hooks.outcomes import outcome_of
from pytest_evalbench.hooks.signals import orderly_interrupts
from pytest_evalbench.reports import terminal
from pytest_evalbench.reports.files import append_step_summary, write_files, write_reports
from pytest_evalbench.results import Gate, Key, Result
from pytest_evalbench.text import counted, one_line


class Session:
    """The plugin that owns the run. The other plugins read its `run` and its `result`."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.run: Run | None = None  # not before the test loop, nor under --collect-only
        self.result: Result | None = None
        self._prepared = False

    def prepare(self, chosen: Collection[Key]) -> None:
        """Gets the run ready for the chosen items, and prints the forecast. It acts only once."""
        if self.run is None or self._prepared:
            return
        self._prepared = True
        config = self._session.config
        with usage_errors(), quick_imports(config):
            forecast = self.run.prepare(set(chosen))
        reporter = config.pluginmanager.get_plugin("terminalreporter")
        if reporter:
            write_lines(reporter, terminal.forecast(forecast))
            reporter.flush()

    def wait_for(self, key: Key) -> ItemOutcome:
        assert self.run
        benchmark, _ = key
        return outcome_of(benchmark, self.run.request_result(key).result(), self.plan.settings)

    # The innermost wrapper, so that the gates come before the terminal closes its line.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self._session = session
        if not runs_tests(session):
            return (yield)
        _create_cache_folder(session.config, self.plan)
        distributed = session.config.pluginmanager.has_plugin("dsession")
        on_workers = distributed and bool(in_process_models(self.plan.tasks))
        run = Run(self.plan, on_workers)
        self.run = run
        with orderly_interrupts():
            try:
                if not distributed:
                    self.prepare(chosen_keys(session.items).values())
                outcome = yield
            except pytest.UsageError:
                run.close()
                raise
            except BaseException:
                self._conclude(session, run.finish("the run was interrupted"))
                raise
            self._conclude(session, run.finish("some of the tests never ran"))
        return outcome

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self) -> None:
        # At once, for -x: by the end of the loop, many more requests would have gone out.
        if self.run is None:
            return
        reason = self._session.shouldfail or self._session.shouldstop
        if reason:
            self.run.stop(str(reason))

    # Around pytest-html's report and other plugins' say, and inside the terminal's summary.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        self._reconcile_exit_code(session)
        if self.result:
            try:
                session.config.hook.pytest_evalbench_result(
                    result=self.result, config=session.config
                )
            except Exception as error:
                self._fail("the result is handed over", f"pytest_evalbench_result raised {error!r}")
                self._reconcile_exit_code(session)
        yield
        self._reconcile_exit_code(session)
        if self.result:
            self.result = append_step_summary(self.result)

    def _conclude(self, session: pytest.Session, result: Result) -> None:
        self.result = write_files(result, self.plan.settings)
        report_gates(session, self.result)

    def _reconcile_exit_code(self, session: pytest.Session) -> None:
        """Makes the exit code and the reports agree: if either says failed, both do."""
        if session.exitstatus == pytest.ExitCode.OK:
            # A test, or a conftest.py, can call pytest.exit(returncode=0).
            may_pass = self.result.passed if self.result else runs_nothing(session.config.option)
            if not may_pass:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED
        elif self.result and self.result.passed:
            message = f"it exits with {int(session.exitstatus)}"
            if session.testsfailed:
                message += f": {counted(session.testsfailed, 'test')} failed"
            self._fail("pytest succeeds", message)

    def _fail(self, gate: str, message: str) -> None:
        assert self.result
        failed = self.result.failing(Gate(gate, False, one_line(message), kind="output"))
        self.result = write_reports(failed, self.plan.settings)


def write_lines(reporter: Any, lines: Iterable[terminal.Line]) -> None:
    for text, style in lines:
        markup = {style: True} if style else {}
        reporter.write_line(text, **markup)


def runs_tests(session: pytest.Session) -> bool:
    option = session.config.option
    collection_failed = session.testsfailed and not option.continue_on_collection_errors
    return not (collection_failed or option.collectonly or option.setuponly)


def _create_cache_folder(config: pytest.Config, plan: Plan) -> None:
    """Has pytest create the folder, since only then does it hide its cache from git and backups."""
    if plan.cache_folder and not plan.settings.cache:
        with suppress(OSError):  # the cache gives its own warning
            config.cache.mkdir(plan.cache_folder.name)


@contextmanager
def usage_errors() -> Iterator[None]:
    """Ends pytest with exit code 4 and one line."""
    try:
        yield
    except UsageError as error:
        raise pytest.UsageError(str(error)) from None
