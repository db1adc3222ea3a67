"""Shows progress while the run goes on, and its summary at the end."""

import os
from collections.abc import Generator, Sequence

import pytest

from pytest_evalbench.engine.forecast import forecast_only
from pytest_evalbench.hooks.collection import chosen_keys
from pytest_evalbench.hooks.session import Session, runs_tests, write_lines
from pytest_evalbench.reports import terminal
from pytest_evalbench.reports.progress import Ticker
from pytest_evalbench.results import Forecast, Progress
from pytest_evalbench.text import one_line

_MOST_SHOWN = 20  # items, for -v


class Terminal:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._ticker: Ticker | None = None
        self._forecast: Forecast | None = None

    def pytest_report_collectionfinish(
        self, config: pytest.Config, items: Sequence[pytest.Item]
    ) -> list[str]:
        if not config.option.collectonly:
            return []
        self._forecast = forecast_only(self._session.plan, set(chosen_keys(items).values()))
        return [terminal.forecast(self._forecast, "would")[0].text]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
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
        if self._forecast:
            write_lines(terminalreporter, terminal.forecast_details(self._forecast))
        if not (result := self._session.result):
            return
        chosen = [
            (n, item)
            for n, each in result.benchmarks.items()
            if each.partial
            for item in each.items
        ]
        for name, item in chosen[:_MOST_SHOWN] if terminalreporter.verbosity > 0 else ():
            terminalreporter.write_sep("-")
            write_lines(terminalreporter, terminal.item(result, name, item))
        terminalreporter.section(f"evalbench: {one_line(result.label)}")
        write_lines(terminalreporter, terminal.summary(result))

    def _progress(self) -> Progress | None:
        return self._session.run.progress() if self._session.run else None

    def _make_way(self) -> Generator[None]:
        if self._ticker:
            with self._ticker.hidden():
                yield
        else:
            yield
