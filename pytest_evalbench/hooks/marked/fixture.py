"""The object that the `evalbench` fixture gives to a marked test."""

import json
import time
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import pytest

from pytest_evalbench.hooks.link import Instructions, Link
from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.function_reply import notes_as_text, with_usage
from pytest_evalbench.models.messages import Messages, as_messages, text_of, transcript
from pytest_evalbench.models.tool_calls import read_tool_calls
from pytest_evalbench.records import Key, Reply
from pytest_evalbench.text import well_formed

CURRENT = pytest.StashKey["Evalbench"]()  # on a marked test, while it runs


class RequestFailed(Exception):
    """Raised in a test whose request got no answer. Its item is an error even if this is caught."""


@dataclass(frozen=True, eq=False)
class Judgment:
    """The judge's ruling. It is true if the answer meets the rubric."""

    passed: bool
    reason: str

    def __bool__(self) -> bool:
        return self.passed

    def __eq__(self, other: object) -> bool:
        return self.passed == other

    def __hash__(self) -> int:
        return hash(self.passed)

    def __repr__(self) -> str:
        return f"<the judge {'passed' if self.passed else 'failed'} it: {self.reason}>"


class Evalbench:
    """Lets a marked test ask the model and the judge, and say what its reports should show."""

    def __init__(self, key: Key, repeat: int, instructions: Instructions, link: Link) -> None:
        self._key = key
        self._repeat = repeat
        self._instructions = instructions
        self._link = link
        # What the test has said and met, for the runner.
        self.points: float | None = None
        self.prompt: str | None = None
        self.turns: list[Reply] = []  # as recorded. One without an answer has no `finish_reason`.
        self.asked_first: list[str] = []  # the user's message of its first request
        self.seconds_waited = 0.0
        self.rejections: list[str] = []  # the judge's reasons for each answer that it failed
        self.fault: str | None = None
        self.wants_model = False  # it was skipped because none is named

    def __repr__(self) -> str:
        return "evalbench"

    def ask(self, prompt_or_messages: str | Messages, /, **parameters: Any) -> Reply:
        """Asks `--model`. `parameters`, such as `tools`, go into the request.

        For a tool loop, append `reply.message` to the messages, and then each call's result.
        """
        __tracebackhide__ = True
        self._require(self._instructions.has_model, "a model", "--model")
        messages = as_messages(prompt_or_messages)
        if self.prompt is None:
            self.prompt = transcript(messages, parameters.get("tools"))
            # The system message is left out, because a change to it is what a run compares.
            user_turns = [text_of(message) for message in messages if message["role"] == "user"]
            self.asked_first = user_turns[-1:]
        answer = self._request({"messages": messages, "parameters": parameters})
        reply = Reply.from_json(answer["reply"])
        if reply.invalid_call:
            pytest.fail(f"the server refused the model's tool call: {reply.invalid_call}")
        return reply

    def judge(self, answer: str | Reply, rubric: str, prompt: str | None = None) -> Judgment:
        """Asks `--eval-judge` whether an answer meets a rubric. An empty answer never does."""
        __tracebackhide__ = True
        self._require(self._instructions.has_judge, "a judge", "--eval-judge")
        if not isinstance(rubric, str) or not rubric.strip():
            raise ValueError(f"the rubric must be a text that says what must hold, not {rubric!r}")
        text = _as_text(answer)
        if self.prompt is None and not any(turn.finish_reason for turn in self.turns):
            self.record(answer=text)  # so that the reports show what was judged
        judgment = Judgment(False, "the answer is empty")
        if text.strip():
            question = {"rubric": rubric, "answer": text, "prompt": _as_text(prompt)}
            judgment = Judgment(*self._request(question)["ruling"])
        if not judgment:
            self.rejections.append(judgment.reason)
        return judgment

    def score(self, points: float) -> None:
        """Gives the item a score from 0 to 100, which counts if the test passes."""
        __tracebackhide__ = True
        if isinstance(points, bool) or not 0 <= points <= 100:
            raise ValueError(f"a score must be a number from 0 to 100, not {points!r}")
        self.points = float(points)

    def record(
        self,
        prompt: Any = None,
        answer: Any = None,
        notes: Any = None,
        tool_calls: Any = None,
        usage: Any = None,
    ) -> None:
        """Says what the reports should show of an application that the test called itself.

        Each `prompt` starts a turn, and the rest belongs to the latest turn. `tool_calls` and
        `usage` are as a `py:` function returns them, and add up. A test whose first prompt differs
        from the baseline's counts as edited: it keeps its guard, and stays out of the average.
        """
        __tracebackhide__ = True
        # An answer that was recorded before its prompt belongs to it.
        if not self.turns or (prompt is not None and self.turns[-1].prompt is not None):
            self.turns.append(Reply(""))
        turn = self.turns[-1]
        if prompt is not None:
            turn = replace(turn, prompt=_as_text(prompt))
        if answer is not None:
            turn = replace(turn, text=_as_text(answer), finish_reason="stop")
        calls = (*turn.tool_calls, *read_tool_calls(tool_calls))
        turn = replace(turn, notes=turn.notes + notes_as_text(notes), tool_calls=calls)
        try:
            self.turns[-1] = with_usage(turn, usage)
        except Fault:
            raise ValueError(f"usage must hold numbers of 0 or more, not {usage!r}") from None

    def _require(self, is_named: bool, what: str, option: str) -> None:
        __tracebackhide__ = True
        if is_named:
            return
        problem = f"the test asks {what}, and none is named; name one with {option}"
        if not (self._instructions.has_model or self._instructions.has_judge):
            self.wants_model = True
            pytest.skip(problem)
        self._fail(problem)

    def _request(self, question: dict[str, Any]) -> dict[str, Any]:
        __tracebackhide__ = True
        json.dumps(question)  # what cannot be sent raises here, in the test that passed it
        started = time.monotonic()
        answer = self._link.answer(self._key, self._repeat, question)
        self.seconds_waited += time.monotonic() - started
        if "stopped" in answer:
            pytest.skip(f"the run stopped: {answer['stopped']}")
        if "fault" in answer:
            self._fail(answer["fault"])
        return answer

    def _fail(self, problem: str) -> NoReturn:
        __tracebackhide__ = True
        self.fault = self.fault or problem
        raise RequestFailed(problem)


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, Reply):
        return value.output.as_text()
    if isinstance(value, dict | list):
        return well_formed(json.dumps(value, ensure_ascii=False, default=str, skipkeys=True))
    return well_formed(str(value))
