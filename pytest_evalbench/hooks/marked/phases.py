"""Turns what pytest reports of one run of a marked test into a score, a skip or a fault."""

import re
from pathlib import Path
from typing import Any

import pytest

from pytest_evalbench.hooks.marked.fixture import Evalbench
from pytest_evalbench.records.marked_runs import MarkedRun
from pytest_evalbench.text import one_line, well_formed

WORST_FIRST = ("error", "failed", "skipped", "passed")
_LONGEST_EXPLANATION = 4000
_LONGEST_TRACEBACK = 20_000
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]*m")


def read_phase(call: pytest.CallInfo[None], report: pytest.TestReport) -> MarkedRun:
    """Says what the set-up, the call or the teardown of a test means for its item."""
    if call.excinfo is None:
        return MarkedRun("passed")
    error = call.excinfo.value
    if isinstance(error, pytest.skip.Exception):
        return MarkedRun("skipped", one_line(error.msg or "skipped"))
    if isinstance(error, pytest.xfail.Exception):
        return MarkedRun("failed", one_line(f"xfail: {error.msg}"), xfailed=True)
    if call.when == "call" and _is_failed_assertion(error):
        return MarkedRun("failed", _explanation(call.excinfo), xfailed=hasattr(report, "wasxfail"))
    where = "the test" if call.when == "call" else f"a fixture's {call.when}"
    reason = one_line(f"{where} raised {type(error).__name__}: {error}", limit=600)
    return MarkedRun("error", reason, _plain(report.longreprtext)[-_LONGEST_TRACEBACK:])


def with_recordings(run: MarkedRun, evalbench: Evalbench) -> MarkedRun:
    """Adds what the test told its fixture, and what the fixture met."""
    if evalbench.fault:  # whether or not the test let the exception through
        run = MarkedRun("error", one_line(evalbench.fault, limit=600), run.traceback)
    if run.ending == "failed":
        # pytest shortens a long value in its explanation.
        unseen = [reason for reason in evalbench.rejections if reason not in run.reason]
        run = run._replace(reason="\nThe judge: ".join([run.reason, *unseen]))
    return run._replace(
        points=evalbench.points,
        prompt=evalbench.prompt,
        subject=evalbench.subject,
        answer=evalbench.answer,
        notes=evalbench.notes,
    )


def _is_failed_assertion(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(_is_failed_assertion(member) for member in error.exceptions)
    if isinstance(error, pytest.fail.Exception):
        # pytest-timeout ends a test through `pytest.fail`, but a timeout is a fault.
        return not re.match(r"Timeout \(?>", error.msg or "")
    return isinstance(error, AssertionError)


def _explanation(excinfo: pytest.ExceptionInfo[Any]) -> str:
    """Returns pytest's own account of a failed assertion, with its place."""
    text = _plain(str(excinfo.value)).strip()[:_LONGEST_EXPLANATION] or "an assertion failed"
    visible = excinfo.traceback.filter(excinfo)
    if not visible:
        return text
    return f"{text}\n({Path(visible[-1].path).name}, line {visible[-1].lineno + 1})"


def _plain(text: str) -> str:
    return well_formed(_COLOUR_CODE.sub("", text))
