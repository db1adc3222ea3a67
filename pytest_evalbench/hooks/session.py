"""Drives the run around pytest's test loop, and ends it with the gates and the files."""

from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager, suppress

import pytest

from pytest_evalbench.engine.plan import Plan
from pytest_evalbench.engine.run import Run
from pytest_evalbench.errors import UsageError
from pytest_evalbench.hooks.collection import chosen_keys
from pytest_evalbench.hooks.gates import report_gates
from pytest_evalbench.hooks.loading import quick_imports
from pytest_evalbench.hooks.signals import orderly_interrupts
from pytest_evalbench.reports.files import append_step_summary, write_files
from pytest_evalbench.results import ItemResult, Key, Result


class Session:
    run: Run  # from the start of the test loop

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.result: Result | None = None
        self._prepared = False

    @property
    def has_run(self) -> bool:
        """Not before the test loop, and never under --collect-only or --setup-plan."""
        return hasattr(self, "run")

    def prepare(self, chosen: Collection[Key]) -> None:
        if self.has_run and not self._prepared:
            self._prepared = True
            with usage_errors(), quick_imports(self._session.config):
                self.run.prepare(set(chosen))

    def wait_for(self, key: Key) -> ItemResult:
        return self.run.outcome(key).result()

    # The innermost wrapper, so that the gates come before the terminal closes its line.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self._session = session
        if not runs_tests(session):
            return (yield)
        _mark_pytest_cache(session.config, self.plan)
        distributed = session.config.pluginmanager.has_plugin("dsession")
        self.run = Run(self.plan, hosted=distributed and bool(self.plan.in_process()))
        with orderly_interrupts():
            try:
                if not distributed:
                    self.prepare(chosen_keys(session.items).values())
                outcome = yield
            except pytest.UsageError:
                self.run.close()
                raise
            except BaseException:
                self._finish(session, "the run was interrupted")
                raise
            self._finish(session, "some of the tests never ran")
        return outcome

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self) -> None:
        # At once, for -x: by the end of the loop, many more requests would have gone out.
        if self.has_run and (reason := self._session.shouldfail or self._session.shouldstop):
            self.run.stop(str(reason))

    def _finish(self, session: pytest.Session, reason: str) -> None:
        self.result = append_step_summary(write_files(self.run.finish(reason), self.plan.settings))
        report_gates(session, self.result)


def runs_tests(session: pytest.Session) -> bool:
    option = session.config.option
    broken = session.testsfailed and not option.continue_on_collection_errors
    return not (broken or option.collectonly or option.setuponly)


def _mark_pytest_cache(config: pytest.Config, plan: Plan) -> None:
    """pytest hides its cache folder from git and backups only if it makes the folder itself."""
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
