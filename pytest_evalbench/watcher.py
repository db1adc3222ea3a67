"""Watches pytest collect, and loads the rest of the plugin if there is a model or a marked test.

Every pytest run loads this file, so it imports nothing more until then.
"""

import threading
from collections.abc import Generator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from pytest_evalbench import idle
from pytest_evalbench.found import Found

if TYPE_CHECKING:
    from pytest_evalbench.hooks.collection import Collection
    from pytest_evalbench.hooks.controller import Controller
    from pytest_evalbench.hooks.session import Session


class Watcher:
    """Owns the hooks that must be in place before anyone knows whether there is work to do."""

    def __init__(self, config: pytest.Config) -> None:
        self.session: Session | None = None  # in the main process, once there is work
        self._config = config
        self._has_model = config.getoption("eval_model") is not None
        self._is_worker = hasattr(config, "workerinput")
        self._collection: Collection | None = None  # in a process that collects
        self._controller: Controller | None = None  # in xdist's controller
        self._loading = threading.RLock()  # workers' messages arrive on threads of their own
        self._found = Found()
        self._until_tests_end = ExitStack()
        if self._has_model and self._is_worker:
            self._load_collection()
        elif self._has_model:
            self._load_session().register_plugins()

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        """Notes the tests that pytest passes over, which no later hook is shown."""
        report = yield
        if isinstance(collector, pytest.Module | pytest.Class) and self._has_id_argument():
            self._found.beside_ids += report.result
        if isinstance(collector, pytest.File):
            self._found.files.append(report.nodeid)
        if not report.passed:
            self._found.uncollected.append(report)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None]:
        """Acts before -k, -m and the like leave tests out."""
        found = self._found
        found.marked = [item for item in items if item.get_closest_marker("evalbench")]
        if found.uncollected and idle.has_baseline(self._config):
            from pytest_evalbench.hooks.marked.uncollected import missing_tests

            found.missing = missing_tests(self._config, found.uncollected)
        if not (found.marked or self._has_model) and idle.compares_with_baseline(self._config):
            from pytest_evalbench.hooks.marked.uncollected import misses_guarded_tests

            found.has_lost_all = misses_guarded_tests(self._config)
        if found.marked or found.missing or found.has_lost_all or self._has_model:
            self._load_collection().find_marked_tests(found)
        if self._has_model:
            items[:0] = self._load_collection().generate_tests(session)
        yield

    # First, so that the terminal and xdist see the tests that will really run.
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if self._has_model or self._marked_tests_matter(session):
            self._load_collection().finish(session)
        elif not self._is_worker:
            idle.refuse_typed_gates(self._config)

    # The innermost wrapper, so that the gates come before the terminal closes its line.
    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        self._pytest_session = session
        with self._until_tests_end:
            if self.session:
                self._until_tests_end.enter_context(self.session.running(session))
            return (yield)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        """Gives an xdist worker a channel, on which it speaks up if it has work for us."""
        channel = node.gateway.newchannel()
        node.workerinput["evalbench"] = channel
        channel.setcallback(partial(self._receive, node, channel))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        if not self._has_model and self._controller is None:
            idle.refuse_typed_gates(self._config)
            return
        controller = self._load_controller()
        keys = controller.keys_of(node)
        session = self._load_session()
        session.register_plugins(controller)
        if not session.has_begun:
            self._until_tests_end.enter_context(session.running(self._pytest_session))
        session.prepare(keys)

    def _marked_tests_matter(self, session: pytest.Session) -> bool:
        """Says whether a marked test will run or is missing, or a gate was typed for them."""
        marked = set(self._found.marked)
        if self._found.missing or self._found.has_lost_all or not marked.isdisjoint(session.items):
            return True
        return bool(marked) and idle.has_typed_gates(self._config)

    def _has_id_argument(self) -> bool:
        return any("::" in argument for argument in self._config.args)

    def _receive(self, node: Any, channel: Any, message: str) -> None:
        with self._loading:
            self._load_controller().receive(node, channel, message)

    def _load_session(self) -> "Session":
        if self.session is None:
            from pytest_evalbench import hooks

            self.session = hooks.new_session(self._config)
        return self.session

    def _load_controller(self) -> "Controller":
        if self._controller is None:
            from pytest_evalbench.hooks.controller import Controller

            self._controller = Controller(self._load_session)
        return self._controller

    def _load_collection(self) -> "Collection":
        if self._collection is None:
            from pytest_evalbench import hooks

            self._collection = hooks.new_collection(self._config, self._load_session)
        return self._collection
