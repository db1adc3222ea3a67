"""Takes a process that runs tests from what pytest collected to what will run."""

from collections.abc import Callable

import pytest

from pytest_evalbench.found import Found
from pytest_evalbench.hooks.generated import GeneratedTests, generated_keys
from pytest_evalbench.hooks.link import Instructions, Link
from pytest_evalbench.hooks.marked.discovery import TEST, list_marked_tests
from pytest_evalbench.hooks.marked.runner import MarkedRunner
from pytest_evalbench.records.marked_runs import Listing, MarkedTest


class Collection:
    """The watcher calls its three methods in order, as pytest's collection goes on."""

    def __init__(self, config: pytest.Config, get_link: Callable[[], Link]) -> None:
        self._config = config
        self._get_link = get_link  # not called unless there is work, since it reads the settings
        self._listing = Listing([])
        self._generated: list[pytest.Item] = []
        self._instructions: Instructions | None = None

    def find_marked_tests(self, found: Found) -> None:
        self._listing = list_marked_tests(self._config, found)

    def generate_tests(self, session: pytest.Session) -> list[pytest.Item]:
        generated = GeneratedTests(self._plan().catalog, self._get_link())
        self._config.pluginmanager.register(generated)
        self._generated = generated.collect(session)
        return self._generated

    def finish(self, session: pytest.Session) -> None:
        """Leaves out the marked tests that are not in the sample, and reports what is left."""
        instructions = self._plan()
        selected = {item: item.stash[TEST] for item in session.items if TEST in item.stash}
        selected = self._deselect_outside_sample(session, selected, instructions)
        self._restore_order_of_work(session)
        keys = generated_keys(session.items)
        for item, test in selected.items():
            keys[item.nodeid] = (test.benchmark, test.id)
        if self._config.pluginmanager.has_plugin("rerunfailures"):
            # Trying again until a test passes would turn a failure into a pass.
            for item in selected:
                item.add_marker(pytest.mark.flaky(reruns=0), append=False)
        if selected:
            runner = MarkedRunner(instructions, self._get_link())
            self._config.pluginmanager.register(runner)
        self._get_link().note_selection(session, keys)

    def _restore_order_of_work(self, session: pytest.Session) -> None:
        """Undoes any shuffling of the generated tests, such as pytest-randomly's.

        Items are evaluated in the planned order. A test that came out of turn would wait for all
        before it, and could meet a limit such as pytest-timeout's.
        """
        generated, kept = set(self._generated), set(session.items)
        if len(kept) < len(session.items):  # a plugin has repeated tests on purpose
            return
        places = [place for place, item in enumerate(session.items) if item in generated]
        in_order = [item for item in self._generated if item in kept]
        for place, item in zip(places, in_order, strict=True):
            session.items[place] = item

    def _plan(self) -> Instructions:
        if self._instructions is None:
            self._instructions = self._get_link().instructions_for(self._listing)
        return self._instructions

    def _deselect_outside_sample(
        self,
        session: pytest.Session,
        selected: dict[pytest.Item, MarkedTest],
        instructions: Instructions,
    ) -> dict[pytest.Item, MarkedTest]:
        outside = {item for item, test in selected.items() if test.id not in instructions.marked}
        if outside:
            session.items[:] = [item for item in session.items if item not in outside]
            self._config.hook.pytest_deselected(items=list(outside))
        return {item: test for item, test in selected.items() if item not in outside}
