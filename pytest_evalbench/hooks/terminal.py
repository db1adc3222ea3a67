"""Shows progress while the run goes on, and its summary at the end."""

import os
from collections.abc import Generator, Sequence

import pytest

from pytest_evalbench.engine.forecast import forecast_only
from pytest_evalbench.hooks.collection import chosen_keys
from pytest_evalbench.hooks.session import Session, runs_tests, write_lines
from pytest_evalbench.reports import terminal
from pytest_evalbench.reports.progress import Ticker
from pytest_evalbench.results import Forecast, ItemResult, Progress, Result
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
        has_terminal = session.config.pluginmanager.has_plugin("terminalreporter")
        if not (has_terminal and runs_tests(session)):
            return (yield)
        # A copy of the descriptor, since pytest captures the original while a test waits.
        with os.fdopen(os.dup(1), "w") as output, Ticker(self._progress, output) as self._ticker:
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logstart(self) -> Generator[None]:
        yield from self._hide_progress()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_logreport(self) -> Generator[None]:
        yield from self._hide_progress()

    # The outermost wrapper, so that the table follows pytest's list of failures.
    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(
        self, terminalreporter: "pytest.TerminalReporter"
    ) -> Generator[None]:
        yield
        if self._forecast:
            write_lines(terminalreporter, terminal.forecast_details(self._forecast))
        result = self._session.result
        if result is None:
            return
        if terminalreporter.verbosity > 0:
            for name, item in _items_chosen_by_hand(result)[:_MOST_SHOWN]:
                terminalreporter.write_sep("-")
                write_lines(terminalreporter, terminal.item(result, name, item))
        terminalreporter.section(f"evalbench: {one_line(result.label)}")
        write_lines(terminalreporter, terminal.summary(result))

    def _progress(self) -> Progress | None:
        return self._session.run.progress() if self._session.run else None

    def _hide_progress(self) -> Generator[None]:
        if self._ticker:
            with self._ticker.hidden():
                yield
        else:
            yield


def _items_chosen_by_hand(result: Result) -> list[tuple[str, ItemResult]]:
    """Returns the items that an id, -k or --lf selected, each with its benchmark's name."""
    items = []
    for name, benchmark in result.benchmarks.items():
        if benchmark.partial:
            items += [(name, item) for item in benchmark.items]
    return items
