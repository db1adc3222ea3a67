"""Turns what pytest reports of one run of a marked test into a score, a skip or a fault."""

import inspect
import re
import traceback
import unittest
from pathlib import Path
from typing import Any

import pytest

from pytest_evalbench.hooks.marked.discovery import FAILS_ON
from pytest_evalbench.hooks.marked.fixture import Evalbench
from pytest_evalbench.records.marked_runs import MarkedRun
from pytest_evalbench.text import one_line, well_formed

_WORST_FIRST = ("error", "failed", "skipped", "passed")
_LONGEST_EXPLANATION = 4000
_LONGEST_TRACEBACK = 20_000
_NEVER_AWAITED = (
    "the test is an async function that nothing awaited; it needs a plugin such as pytest-asyncio, "
    "and that plugin's marker"
)
# pytest counts all of a unittest test as its call. These are the functions that run its fixtures.
UNITTEST_FIXTURES = {
    "_callSetUp": "setUp",
    "_callTearDown": "tearDown",
    "_callCleanup": "a cleanup",
}
ENDS_UNAWAITED_TESTS = {"async_fail", "async_warn_and_skip"}  # functions of pytest's
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


def read_phase(
    item: pytest.Item, call: pytest.CallInfo[None], report: pytest.TestReport
) -> MarkedRun:
    """Says what the set-up, the call or the teardown of a test means for its item."""
    has_xfail = hasattr(report, "wasxfail")
    if call.when == "call" and _was_never_awaited(item, call):
        return MarkedRun("error", _NEVER_AWAITED)
    if call.excinfo is None:
        return MarkedRun("passed", xfailed=has_xfail)
    error = call.excinfo.value
    if isinstance(error, pytest.skip.Exception):
        has_xfail = item.get_closest_marker("xfail") is not None
        return MarkedRun("skipped", one_line(error.msg or "skipped"), xfailed=has_xfail)
    if isinstance(error, pytest.xfail.Exception):
        return MarkedRun("failed", one_line(f"xfail: {error.msg}"), xfailed=True)

    where = "the test" if call.when == "call" else f"a fixture's {call.when}"
    for function in _functions_in(call):
        where = UNITTEST_FIXTURES.get(function, where)
    if where == "the test" and _is_own_failure(error, item.stash[FAILS_ON]):
        reason, source = _explanation(call.excinfo)
        return MarkedRun("failed", reason, xfailed=has_xfail, source=source)
    reason = one_line(f"{where} raised {type(error).__name__}: {error}", limit=600)
    text = without_colours(report.longreprtext)
    if len(text) > _LONGEST_TRACEBACK:
        text = f"...{text[-_LONGEST_TRACEBACK:]}"
    return MarkedRun("error", reason, text)


def worse_of(first: MarkedRun, second: MarkedRun) -> MarkedRun:
    """Returns what two phases of one run amount to. Between equals, the first stands."""
    worse = min(first, second, key=lambda each: _WORST_FIRST.index(each.ending))
    worse = worse._replace(skipped_subtest=first.skipped_subtest)
    if worse.ending == "passed":
        return worse._replace(xfailed=first.xfailed or second.xfailed)
    return worse


def with_recordings(run: MarkedRun, evalbench: Evalbench) -> MarkedRun:
    """Adds what the test told its fixture, and what the fixture met."""
    if evalbench.fault:  # whether or not the test let the exception through
        run = MarkedRun("error", one_line(evalbench.fault, limit=600), run.traceback)
    if run.ending == "failed":
        # pytest shortens a long value in its explanation.
        unseen = [reason for reason in evalbench.rejections if reason not in run.reason]
        run = run._replace(reason="\nThe judge: ".join([run.reason, *unseen]))
    prompts = [turn.prompt for turn in evalbench.turns if turn.prompt is not None]
    return run._replace(
        points=evalbench.points,
        wants_model=evalbench.wants_model,
        prompt=prompts[0] if prompts else evalbench.prompt,
        subjects=(*prompts, *evalbench.asked_first),
        turns=tuple(turn.to_json() for turn in evalbench.turns),
    )


def _was_never_awaited(item: pytest.Item, call: pytest.CallInfo[None]) -> bool:
    """pytest fails or skips such a test from one of these functions, and unittest passes it."""
    if not ENDS_UNAWAITED_TESTS.isdisjoint(_functions_in(call)):
        return True
    case = getattr(item, "cls", None)
    if call.excinfo or getattr(case, "run", None) is not unittest.TestCase.run:
        return False
    return inspect.iscoroutinefunction(getattr(case, item.name, None))


def _functions_in(call: pytest.CallInfo[None]) -> list[str]:
    """Returns the names of the functions through which the call's exception came."""
    if call.excinfo is None:
        return []
    return [
        frame.f_code.co_name for frame, _ in traceback.walk_tb(call.excinfo.value.__traceback__)
    ]


def _is_own_failure(error: BaseException, fails_on: tuple[type[Exception], ...]) -> bool:
    """Says whether an exception shows that the application failed, and not a fault."""
    if isinstance(error, (AssertionError, *fails_on)):
        return True
    if isinstance(error, BaseExceptionGroup):
        return all(_is_own_failure(member, fails_on) for member in error.exceptions)
    # pytest-timeout ends a test through `pytest.fail`, but a timeout is a fault.
    return isinstance(error, pytest.fail.Exception) and not re.match(
        r"Timeout \(?>", error.msg or ""
    )


def _explanation(excinfo: pytest.ExceptionInfo[Any]) -> tuple[str, str | None]:
    """Returns pytest's own account of a failure with its place, and the statement there."""
    text = without_colours(str(excinfo.value)).strip()
    if len(text) > _LONGEST_EXPLANATION:
        text = f"{text[:_LONGEST_EXPLANATION]}..."
    if not isinstance(excinfo.value, AssertionError | pytest.fail.Exception):
        text = f"{excinfo.typename}: {text}".removesuffix(": ")
    text = text or "an assertion failed"
    # unittest marks its own modules, whose `assertEqual` is not where the test failed.
    visible = [
        e for e in excinfo.traceback.filter(excinfo) if "__unittest" not in e.frame.f_globals
    ]
    if not visible:
        return text, None
    place = visible[-1]
    source = str(place.statement.deindent()) if place.frame.code.fullsource else None
    return f"{text}\n({Path(place.path).name}, line {place.lineno + 1})", source


def without_colours(text: str) -> str:
    return well_formed(_COLOUR_CODE.sub("", text))
