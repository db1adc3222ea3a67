"""Shows the forecast before a run, its progress meanwhile, and its summary at the end."""

import os
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Protocol

import pytest

from pytest_evalbench.engine.forecast import forecast_only
from pytest_evalbench.engine.planning.plan import Plan
from pytest_evalbench.engine.run import Run
from pytest_evalbench.records import Forecast, ItemResult, Key, Progress
from pytest_evalbench.reports import terminal
from pytest_evalbench.reports.progress import Ticker
from pytest_evalbench.results import Result
from pytest_evalbench.text import one_line, without_ci_commands

_MOST_SHOWN = 20  # items, for -v


class HasRun(Protocol):
    run: Run | None


class Terminal:
    def __init__(self, config: pytest.Config) -> None:
        self.result: Result | None = None
        self._config = config
        self._ticker: Ticker | None = None
        self._forecast: Forecast | None = None  # of a run that is only collected

    def forecast_only(self, plan: Plan, chosen: Collection[Key]) -> None:
        if not plan.has_only_marked_tests:
            self._forecast = forecast_only(plan, set(chosen))

    def show_forecast(self, plan: Plan, forecast: Forecast) -> None:
        requests, *warnings = terminal.forecast(forecast)
        # What marked tests will ask is not known beforehand.
        self._write(warnings if plan.has_only_marked_tests else [requests, *warnings])

    @contextmanager
    def showing_progress(self, session: HasRun) -> Iterator[None]:
        # Without a model, pytest's own dots say enough. A debugger needs the terminal to itself.
        has_terminal = self._config.pluginmanager.has_plugin("terminalreporter")
        has_model = self._config.getoption("eval_model")
        if not (has_terminal and has_model) or self._config.getoption("usepdb", False):
            yield
            return

        def progress() -> Progress | None:
            return session.run.progress() if session.run else None

        # A copy of the descriptor, since pytest captures the original while a test waits.
        with os.fdopen(os.dup(1), "w") as output, Ticker(progress, output) as self._ticker:
            yield

    def pytest_report_collectionfinish(self) -> list[str]:
        return [terminal.forecast(self._forecast, "would")[0].text] if self._forecast else []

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
            self._write(terminal.forecast_details(self._forecast))
        if self.result is None:
            return
        if terminalreporter.verbosity > 0:
            for name, item in _items_chosen_by_hand(self.result)[:_MOST_SHOWN]:
                terminalreporter.write_sep("-")
                self._write(terminal.item(self.result, name, item))
        terminalreporter.section(f"evalbench: {one_line(self.result.label)}")
        self._write(terminal.summary(self.result, verbose=terminalreporter.verbosity > 0))

    def _write(self, lines: Iterable[terminal.Line]) -> None:
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if reporter is None:
            return
        for text, style in lines:
            markup = {style: True} if style else {}
            reporter.write_line(without_ci_commands(text), **markup)
        reporter.flush()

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
