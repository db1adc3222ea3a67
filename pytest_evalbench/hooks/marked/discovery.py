"""Reads the `evalbench` markers of the tests that pytest collected."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any

import pytest

from pytest_evalbench.errors import suggest
from pytest_evalbench.found import Found
from pytest_evalbench.hooks.marked.uncollected import describe, empty_listing
from pytest_evalbench.records.marked_runs import Listing, MarkedTest
from pytest_evalbench.settings.values import normal_name
from pytest_evalbench.text import one_line

_ARGUMENTS = ("name", "min", "topic", "critical", "repeats", "fails_on")
_NAME = re.compile(r"[a-z]\w*", re.ASCII)
Node = pytest.Item | pytest.Collector

# On each marked item. A dictionary of items would lose them once xdist changes their node ids.
TEST = pytest.StashKey[MarkedTest]()
FAILS_ON = pytest.StashKey[tuple[type[Exception], ...]]()


def list_marked_tests(config: pytest.Config, found: Found) -> Listing:
    """Returns every marked test that is known of, and puts each on its item's stash."""
    by_id = {test.id: test for test in found.missing}
    problem = None
    for item in (*found.marked, *_marked_items_in(found.beside_ids)):
        try:
            test = _read_markers(item)
        except ValueError as error:
            problem = problem or f"{item.nodeid}: the marker evalbench {error}"
        else:
            item.stash[TEST] = by_id[test.id] = test

    return empty_listing(config)._replace(
        tests=list(by_id.values()),
        problem=problem,
        files=tuple(found.files),
        errors=tuple(describe(report) for report in found.uncollected if report.failed),
    )


def _marked_items_in(nodes: Sequence[Node]) -> Iterator[pytest.Item]:
    already_opened = {node.parent for node in nodes}
    for node in nodes:
        if isinstance(node, pytest.Item):
            if node.get_closest_marker("evalbench"):
                yield node
        elif isinstance(node, pytest.Class) and node not in already_opened:
            yield from _marked_items_in(list(node.collect()))


def _read_markers(item: pytest.Item) -> MarkedTest:
    """Merges a test's markers, of which the nearest wins. Raises `ValueError` for a wrong one."""
    given: dict[str, Any] = {}
    for marker in _markers_from_far_to_near(item):
        if len(marker.args) > 1:
            raise ValueError("takes only the name by position; write min=90, for example")
        given.update(zip(_ARGUMENTS, marker.args, strict=False))
        given.update((name, value) for name, value in marker.kwargs.items() if value is not None)
    for name in given:
        if name not in _ARGUMENTS:
            raise ValueError(f"has no argument {name}; {suggest(name, _ARGUMENTS)}")

    benchmark = normal_name(str(given.get("name", "")))
    if not _NAME.fullmatch(benchmark):
        raise ValueError('needs a name of letters, digits and underscores, such as "refunds"')
    minimum = given.get("min")
    if minimum is not None and not (type(minimum) in (int, float) and math.isfinite(minimum)):
        raise ValueError(f"needs a number for min, not {minimum!r}")
    repeats = given.get("repeats")
    if repeats is not None and not (type(repeats) is int and repeats >= 1):
        raise ValueError(f"needs a whole number of 1 or more for repeats, not {repeats!r}")
    critical = given.get("critical", False)
    if critical not in (True, False):
        raise ValueError(f"needs True or False for critical, not {critical!r}")
    item.stash[FAILS_ON] = _exception_classes(given.get("fails_on", ()))
    topic = one_line(str(given.get("topic", ""))) or None
    positional = _has_positional_id(item)
    may_score = not {"evalbench", "request"}.isdisjoint(getattr(item, "fixturenames", ()))
    return MarkedTest(
        benchmark, item.nodeid, minimum, topic, bool(critical), repeats, positional, may_score
    )


def _exception_classes(given: Any) -> tuple[type[Exception], ...]:
    classes = tuple(given) if isinstance(given, tuple | list) else (given,)
    if not all(isinstance(each, type) and issubclass(each, Exception) for each in classes):
        raise ValueError(f"needs classes of exceptions for fails_on, not {given!r}")
    return classes


def _markers_from_far_to_near(item: pytest.Item) -> list[pytest.Mark]:
    """The module's come first, then the class's, the function's and the parameter's."""
    markers = []
    for node in item.listchain():
        markers += [marker for marker in node.own_markers if marker.name == "evalbench"]
    return markers


def _has_positional_id(item: pytest.Item) -> bool:
    """Recognises the ids that pytest makes for values that it cannot name, such as case3."""
    callspec = getattr(item, "callspec", None)
    if callspec is None:
        return False
    parts = callspec.id.split("-")
    for name, value in callspec.params.items():
        if isinstance(value, str):
            continue
        if any(re.fullmatch(rf"{re.escape(name)}\d+", part) for part in parts):
            return True
    return False
