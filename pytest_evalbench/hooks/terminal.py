"""Shows progress while the run goes on, and its summary at the end."""

import os
from collections.abc import Generator

import pytest

from pytest_evalbench.engine.forecast import forecast
from pytest_evalbench.hooks.collection import chosen_keys
from pytest_evalbench.hooks.session import Session, runs_tests
from pytest_evalbench.reports import terminal
from pytest_evalbench.reports.progress import Ticker
from pytest_evalbench.results import Progress
from pytest_evalbench.text import printable


class Terminal:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._ticker: Ticker | None = None
        self._forecast: list[terminal.Line] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        if session.config.option.collectonly:
            chosen = set(chosen_keys(session.items).values())
            self._forecast = terminal.forecast(forecast(self._session.plan, chosen))
        if not runs_tests(session) or not session.config.pluginmanager.has_plugin(
            "terminalreporter"
        ):
            return (yield)
        # A copy of the descriptor, since pytest captures the original while a test waits.
        with os.fdopen(os.dup(1), "w") as output, Ticker(self._progress, output) as self._ticker:
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logstart(self) -> Generator[None]:
        yield from self._make_way()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self) -> Generator[None]:
        yield from self._make_way()

    # The outermost wrapper, so that the table follows pytest's list of failures.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: "pytest.TerminalReporter"
    ) -> Generator[None]:
        yield
        if result := self._session.result:
            terminalreporter.section(f"evalbench: {printable(result.model)}")
        for text, style in terminal.summary(result) if result else self._forecast:
            terminalreporter.line(text, **({style: True} if style else {}))

    def _progress(self) -> Progress | None:
        return self._session.run.progress() if self._session.has_run else None

    def _make_way(self) -> Generator[None]:
        if self._ticker:
            with self._ticker.hidden():
                yield
        else:
            yield
