"""The check that a model made exactly the expected tool calls, in any order."""

from collections.abc import Sequence
from typing import Any

from pytest_evalbench.benchmarks.checks.texts import quoted
from pytest_evalbench.datasets.cells import structured
from pytest_evalbench.json_values import same_json
from pytest_evalbench.models.tool_calls import has_unparsed_call, read_tool_calls
from pytest_evalbench.records import Output, ToolCall
from pytest_evalbench.text import one_line

_EXAMPLE = '[{"name": "refund", "arguments": {"order": 5}}]'
_KEYS_OF_A_CALL = {"name", "arguments", "args", "input", "function", "id", "type", "index"}


class ToolCalls:
    def __init__(self, cell: Any) -> None:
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
        self.expectation = [vars(call) for call in self._expected]

    def problem_with(self, output: Output) -> str | None:
        made = output.tool_calls
        unparsed = has_unparsed_call(output.text)
        if not unparsed and _can_be_paired(self._expected, made):
            return None
        problem = f"expected {_describe(self._expected)}, got {_describe(made)}"
        if unparsed:
            problem += "; the server left a tool call unparsed in the text, so check its parser"
        if unparsed or not made:
            problem += f"; the text was {quoted(output.text)}"
        return problem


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
