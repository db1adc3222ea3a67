"""Generates a test for each item. The test waits for its item's result, and records it."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from types import ModuleType

import pytest

from pytest_evalbench.hooks.link import ItemReport, Link
from pytest_evalbench.records import Key
from pytest_evalbench.text import one_line

_ARGUMENT = "evalbench_item"


class GeneratedTests:
    def __init__(self, catalog: Mapping[str, Sequence[str]], link: Link) -> None:
        """`catalog` has each benchmark's item ids, in the order of work."""
        self._catalog = catalog
        self._link = link

    def collect(self, session: pytest.Session) -> list[pytest.Item]:
        # Plugins and --nf expect a path that exists, and a module with a file.
        root = session.config.rootpath
        module = Benchmarks.from_parent(session, path=root, name="evalbench", nodeid="evalbench")
        module.obj = ModuleType("evalbench")
        module.obj.__file__ = __file__
        for name in self._catalog:
            setattr(module.obj, name, self._test_function(name))
        # Not through pytest's own collection, or --lf would skip it as a file without failures.
        nodes = list(module.collect())
        items = [node for node in nodes if isinstance(node, pytest.Item)]
        for item in items:
            session.ihook.pytest_itemcollected(item=item)
        report = pytest.CollectReport(module.nodeid, "passed", longrepr=None, result=nodes)
        session.ihook.pytest_collectreport(report=report)
        return items

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> Generator[None]:
        if isinstance(metafunc.definition.parent, Benchmarks):
            metafunc.fixturenames[:] = [_ARGUMENT, "request"]  # none of the project's autouse ones
            ids = self._catalog[metafunc.definition.name]
            metafunc.parametrize(_ARGUMENT, ids, ids=ids)
        yield

    def _test_function(self, benchmark: str) -> Callable[..., None]:
        @pytest.mark.evalbench(benchmark)
        def test(evalbench_item: str, request: pytest.FixtureRequest) -> None:
            item_report = self._link.wait_for((benchmark, evalbench_item))
            request.node.user_properties += item_report.properties.items()
            if item_report.tries:
                message = f"{item_report.tries}; {item_report.message}"
                item_report = item_report._replace(message=message)
            if item_report.ending == "fail":
                pytest.fail(_failure_message(item_report, request.config), pytrace=False)
            elif item_report.ending == "xfail":
                pytest.xfail(one_line(item_report.message, limit=2000))
            elif item_report.ending == "skip":
                pytest.skip(item_report.message)

        test.__name__ = benchmark
        test.__module__ = "evalbench"
        return test


class Benchmarks(pytest.Module):
    """A made-up module, whose every function is a test."""

    def istestfunction(self, obj: object, name: str) -> bool:
        return callable(obj)


def generated_keys(items: Iterable[pytest.Item]) -> dict[str, Key]:
    """Returns the key of each generated test that will ask for a result, by its node id."""
    keys = {}
    for item in items:
        if not (isinstance(item, pytest.Function) and isinstance(item.parent, Benchmarks)):
            continue
        if not item.get_closest_marker("skip"):
            keys[item.nodeid] = (item.originalname, str(item.callspec.params[_ARGUMENT]))
    return keys


def _failure_message(item_report: ItemReport, config: pytest.Config) -> str:
    if item_report.traceback and config.getoption("tbstyle", "auto") not in ("no", "line"):
        return f"{item_report.message}\n\n{item_report.traceback}"
    return item_report.message
