"""Generates a test for each item. The test waits for its item's result, and records it."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from types import ModuleType
from typing import Any, Literal, NamedTuple

import pytest

from pytest_evalbench.results import Key


class ItemOutcome(NamedTuple):
    """All that a generated test needs of its item's result. It can be sent to an xdist worker."""

    kind: Literal["pass", "fail", "xfail", "skip"]
    message: str
    traceback: str | None
    properties: dict[str, Any]


Catalog = Mapping[str, Sequence[str]]  # each benchmark's item ids, in the order of work
WaitFor = Callable[[Key], ItemOutcome]
_ARGUMENT = "evalbench_item"


class Collection:
    """Adds a module of generated tests to those that pytest collects."""

    def __init__(self, catalog: Catalog, wait_for: WaitFor) -> None:
        self._catalog = catalog
        self._wait_for = wait_for

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            # Plugins and --nf expect a path that exists, and a module with a file.
            root = collector.config.rootpath
            module = Benchmarks.from_parent(
                collector, path=root, name="evalbench", nodeid="evalbench"
            )
            module.obj = ModuleType("evalbench")
            module.obj.__file__ = __file__
            for name in self._catalog:
                setattr(module.obj, name, self._test_function(name))
            # The items and not their module, or --lf would skip it as a file without failures.
            report.result[:0] = module.collect()
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> Generator[None]:
        if isinstance(metafunc.definition.parent, Benchmarks):
            metafunc.fixturenames[:] = [_ARGUMENT, "request"]  # none of the project's autouse ones
            ids = self._catalog[metafunc.definition.name]
            metafunc.parametrize(_ARGUMENT, ids, ids=ids)
        yield

    def _test_function(self, benchmark: str) -> Callable[..., None]:
        def test(evalbench_item: str, request: pytest.FixtureRequest) -> None:
            outcome = self._wait_for((benchmark, evalbench_item))
            request.node.user_properties += outcome.properties.items()
            if outcome.kind == "fail":
                pytest.fail(_failure_message(outcome, request.config), pytrace=False)
            elif outcome.kind == "xfail":
                pytest.xfail(outcome.message)
            elif outcome.kind == "skip":
                pytest.skip(outcome.message)

        test.__name__, test.__module__ = benchmark, "evalbench"
        return test


class Benchmarks(pytest.Module):
    """A made-up module, whose every function is a test."""

    def istestfunction(self, obj: object, name: str) -> bool:
        return callable(obj)


def chosen_keys(items: Iterable[pytest.Item]) -> dict[str, Key]:
    """Returns the key of each generated test that will ask for a result, by its node id."""
    keys = {}
    for item in items:
        is_ours = isinstance(item, pytest.Function) and isinstance(item.parent, Benchmarks)
        if is_ours and not item.get_closest_marker("skip"):
            assert isinstance(item, pytest.Function)
            keys[item.nodeid] = (item.originalname, str(item.callspec.params[_ARGUMENT]))
    return keys


def _failure_message(outcome: ItemOutcome, config: pytest.Config) -> str:
    if outcome.traceback and config.getoption("tbstyle", "auto") not in ("no", "line"):
        return f"{outcome.message}\n\n{outcome.traceback}"
    return outcome.message
