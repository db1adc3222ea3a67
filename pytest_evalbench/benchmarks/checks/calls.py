"""The checks on the tools that a model called."""

import json
import re
from collections.abc import Collection, Sequence
from typing import Any

from pytest_evalbench.benchmarks.checks.common import PlainCheck, list_of_texts, quoted
from pytest_evalbench.datasets.cells import structured
from pytest_evalbench.json_values import same_json
from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.tool_calls import has_unparsed_call, read_tool_calls
from pytest_evalbench.records import Output, ToolCall
from pytest_evalbench.text import one_line

_EXAMPLE = '[{"name": "refund", "arguments": {"order": 5}}]'
_UNPARSED = "the server left a tool call unparsed in the text, so check its parser"
_KEYS_OF_A_CALL = {"name", "arguments", "args", "input", "function", "id", "type", "index"}


class ToolCalls(PlainCheck):
    """Exactly these calls were made, in any order."""

    def __init__(self, cell: Any, free_text_tools: Collection[str] = ()) -> None:
        """The arguments of any other tool than `free_text_tools` must be a JSON object."""
        self._free_text_tools = free_text_tools
        entries = structured(cell)
        if isinstance(entries, dict):
            entries = [entries]
        if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
            raise ValueError(f"it is not a JSON list such as {_EXAMPLE}")
        for entry in entries:
            # Arguments under another key would go unchecked.
            function = entry.get("function")
            keys = entry.keys() | (function.keys() if isinstance(function, dict) else set())
            for key in keys - _KEYS_OF_A_CALL:
                raise ValueError(f"a call has the key {key!r}; write it as in {_EXAMPLE}")
        self._expected = read_tool_calls(entries)
        for call in self._expected:
            if not isinstance(call.arguments, dict):
                raise ValueError(f"the arguments of {call.name} are not a JSON object")
        self.expectation = [call.content for call in self._expected]

    @property
    def expected(self) -> str:
        return _in_lines(self._expected)

    def problem_with(self, output: Output) -> str | None:
        _refuse_unknown_calls(output)
        made = output.tool_calls
        unparsed = has_unparsed_call(output.text)
        well_formed = [
            call
            for call in made
            if isinstance(call.arguments, dict) or call.name in self._free_text_tools
        ]
        if not unparsed and len(well_formed) == len(made) and self._holds(made):
            return None
        problem = f"expected {self._describe_expected()}, got {_describe(made)}"
        if len(well_formed) < len(made):
            problem += "; the arguments are not a JSON object"
        if unparsed:
            problem += f"; {_UNPARSED}"
        if unparsed or not made:
            problem += f"; the text was {quoted(output.text)}"
        return problem

    def comparable(self, output: Output) -> str:
        return _in_lines(output.tool_calls)

    def _holds(self, made: Sequence[ToolCall]) -> bool:
        return _can_be_paired(self._expected, made)

    def _describe_expected(self) -> str:
        return _describe(self._expected)


class CallsInOrder(ToolCalls):
    """These calls were made in this order. Others may come between."""

    def _holds(self, made: Sequence[ToolCall]) -> bool:
        remaining = iter(made)
        return all(any(_fits(wanted, call) for call in remaining) for wanted in self._expected)

    def _describe_expected(self) -> str:
        return ", and then ".join(_describe([call]) for call in self._expected)


class NotCalled(PlainCheck):
    def __init__(self, cell: Any) -> None:
        self.expectation = [name.strip() for name in list_of_texts(cell)]
        for name in self.expectation:
            if not re.fullmatch(r"[\w.:/-]+", name):  # it would never be found
                raise ValueError(f'{quoted(name)} is not a name; write a list such as ["refund"]')

    def problem_with(self, output: Output) -> str | None:
        expected = f"expected no call of {' or '.join(self.expectation)}"
        forbidden = [call for call in output.tool_calls if call.name in self.expectation]
        if forbidden:
            return f"{expected}, got {_describe(forbidden)}"
        if has_unparsed_call(output.text) and any(name in output.text for name in self.expectation):
            return f"{expected}, got {quoted(output.text)}; {_UNPARSED}"
        _refuse_unknown_calls(output)
        return None


def _refuse_unknown_calls(output: Output) -> None:
    """Raises a `Fault`, since a call that we cannot read could be any."""
    if output.unknown_calls:
        cause = f"the reply has a call of the kind {output.unknown_calls[0]}, which cannot be read"
        raise Fault("rejected", cause, advice="Offer the model only function tools and MCP tools")


def _can_be_paired(expected: Sequence[ToolCall], made: Sequence[ToolCall]) -> bool:
    """Says whether each expected call can have a call of its own that fits it, with none to spare.

    A call that fits a loose expectation may be needed for a stricter one, so pairs are rearranged.
    """
    if len(expected) != len(made):
        return False
    partners: dict[int, ToolCall] = {}  # the expected call that each made call is paired with

    def find_partner(wanted: ToolCall, tried: set[int]) -> bool:
        for position, call in enumerate(made):
            if position in tried or not _fits(wanted, call):
                continue
            tried.add(position)
            if position not in partners or find_partner(partners[position], tried):
                partners[position] = wanted
                return True
        return False

    return all(find_partner(wanted, set()) for wanted in expected)


def _fits(wanted: ToolCall, call: ToolCall) -> bool:
    """Says whether a call has the wanted name and arguments. It may have further arguments."""
    if call.name != wanted.name:
        return False
    for name, value in wanted.arguments.items():
        if not isinstance(call.arguments, dict) or name not in call.arguments:
            return False
        if not same_json(call.arguments[name], value):
            return False
    return True


def _describe(calls: Sequence[ToolCall]) -> str:
    return one_line(", ".join(str(call) for call in calls)) or "no call"


def _in_lines(calls: Sequence[ToolCall]) -> str:
    """Returns calls with each argument on a line of its own."""
    lines = []
    for call in calls:
        arguments = json.dumps(call.arguments, indent=2, ensure_ascii=False, sort_keys=True)
        lines.append(f"{call.name}({arguments})")
    return "\n".join(lines) or "no call"
