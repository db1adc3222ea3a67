"""Makes a row's checks from its cells. Each column of a check is an entry in the table here."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from pytest_evalbench.benchmarks.checks import calls, texts
from pytest_evalbench.benchmarks.checks.choice import Choice
from pytest_evalbench.benchmarks.checks.common import PlainCheck, is_broken_list, quoted
from pytest_evalbench.benchmarks.checks.number import Number
from pytest_evalbench.benchmarks.checks.pattern import Regex
from pytest_evalbench.benchmarks.checks.schema import JsonSchema
from pytest_evalbench.benchmarks.conversations import Tools
from pytest_evalbench.datasets import Row
from pytest_evalbench.datasets.cells import Doubtful, cell_text, structured
from pytest_evalbench.datasets.files import YAML_SUFFIXES, format_suffix
from pytest_evalbench.datasets.user_file import UserFile
from pytest_evalbench.text import listed

OPTIONS_COLUMNS = ("choices", "options")
_REQUIREMENTS = ("expected", "rubric")
JUDGED_CHECKS = (*_REQUIREMENTS, "grounded")
_GROUNDED = "only statements that the prompt or the notes support"
_YES = ("yes", "y", "true", "t", "on", "1", "1.0", "x")
_NO = ("no", "n", "false", "f", "off", "0", "0.0")

_TEXT_LISTS = ("one_of", "contains", "contains_any", "not_contains", "not_called")
_READ_AS_TYPED = ("equals", "regex", *_TEXT_LISTS)  # here every character of a cell matters
_NO_CHECK_IF_EMPTY = (*_TEXT_LISTS, "calls_in_order")
_SPREADSHEET_ERRORS = ("#DIV/0!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!")
# promptfoo writes a check's kind before its value. These kinds could be nothing else.
_PROMPTFOO_CHECK = re.compile(
    r"(?:not-)?(?:icontains|i?contains-(?:any|all|json)|llm-rubric|starts-with|is-json|is-refusal)"
    r"(?::|\Z)|not-(?:contains|equals|regex):|(?:similar|levenshtein)\([\d.]+\):"
)
_ANY_PROMPTFOO_CHECK = re.compile(
    r"(?:contains|equals|regex|javascript|python|fn|eval|grade|factuality|file):"
)


class CheckReader:
    """Reads the checks of one file's rows."""

    def __init__(self, file: UserFile) -> None:
        self._file = file
        self._schemas: dict[str, JsonSchema] = {}  # many rows can share one, which is slow to make
        self._places_of_broken_lists: list[str] = []

    def take_plain_checks(self, row: Row, tools: Tools | None) -> dict[str, PlainCheck]:
        found = {}
        for column, make in _PLAIN_CHECKS.items():
            cell = self._take(row, column)
            if cell is None or (column in _NO_CHECK_IF_EMPTY and structured(cell) == []):
                continue
            try:
                found[column] = make(cell, _Context(row, tools or [], self._schemas))
            except ValueError as error:
                raise row.error(f"{column}: {error}") from None
            if column == "contains" and is_broken_list(cell):
                self._places_of_broken_lists.append(row.place)
        return found

    def take_judged_checks(self, row: Row) -> dict[str, str]:
        cells = {column: self._take(row, column) for column in _REQUIREMENTS}
        checks = {column: cell_text(cell) for column, cell in cells.items() if cell is not None}
        return checks | {"grounded": _GROUNDED} if take_yes_or_no(row, "grounded") else checks

    def warnings(self) -> list[str]:
        if not self._places_of_broken_lists:
            return []
        return [
            f"a cell in {listed(self._places_of_broken_lists)} looks like a list, but is not JSON, "
            'so it is taken as one text; write a list as ["one", "two"]'
        ]

    def _take(self, row: Row, column: str) -> Any:
        """Returns a check's cell, unless it may not say what the user meant."""
        cell = row.cells.get(column)
        if cell is None:
            return None
        problem = self._problem_with(column, cell)
        if problem:
            raise row.error(f"{column} {problem}")
        return row.take(column)

    def _problem_with(self, column: str, cell: Any) -> str | None:
        if isinstance(cell, Doubtful) and column in _READ_AS_TYPED:
            return cell.doubt
        if cell in _SPREADSHEET_ERRORS and column not in _REQUIREMENTS:
            return f"holds the spreadsheet's error {cell}"
        if isinstance(cell, str) and self._is_promptfoo_check(column, cell.strip()):
            return (
                f"holds {quoted(cell)}, which is promptfoo's syntax; put only the value into the "
                "column of its check, such as contains"
            )
        members = cell if isinstance(cell, list) else [cell]
        is_yaml = format_suffix(self._file.path) in YAML_SUFFIXES
        if is_yaml and column in _TEXT_LISTS and any(isinstance(m, dict | list) for m in members):
            return "has a text that YAML reads as a mapping or a list; put quotes around it"
        return None

    def _is_promptfoo_check(self, column: str, text: str) -> bool:
        if _PROMPTFOO_CHECK.match(text):
            return True
        is_its_column = self._file.source_of(column).startswith("__expected")
        return is_its_column and bool(_ANY_PROMPTFOO_CHECK.match(text))


def take_yes_or_no(row: Row, column: str) -> bool:
    cell = row.take(column)
    word = "no" if cell is None else cell_text(cell).lower()
    if word not in (*_YES, *_NO):
        raise row.error(f"{column} is {cell!r}; write yes or no")
    return word in _YES


class _Context(NamedTuple):
    """What a check may need beside its own cell."""

    row: Row
    tools: Tools
    schemas: dict[str, JsonSchema]

    @property
    def free_text_tools(self) -> list[str]:
        custom = [tool.get("custom", tool) for tool in self.tools if tool.get("type") == "custom"]
        return [tool.get("name") for tool in custom]

    def schema(self, cell: Any) -> JsonSchema:
        if repr(cell) not in self.schemas:
            self.schemas[repr(cell)] = JsonSchema(cell, self.row.path.parent)
        return self.schemas[repr(cell)]


_PLAIN_CHECKS: dict[str, Callable[[Any, _Context], PlainCheck]] = {
    "equals": lambda cell, _: texts.Equals(cell),
    "one_of": lambda cell, _: texts.OneOf(cell),
    "contains": lambda cell, _: texts.Contains(cell),
    "contains_any": lambda cell, _: texts.ContainsAny(cell),
    "not_contains": lambda cell, _: texts.NotContains(cell),
    "regex": lambda cell, _: Regex(cell),
    "number": lambda cell, context: Number(cell, context.row.take("tolerance")),
    "choice": lambda cell, context: Choice(cell, context.row.take(*OPTIONS_COLUMNS)),
    "json_schema": lambda cell, context: context.schema(cell),
    "tool_calls": lambda cell, context: calls.ToolCalls(cell, context.free_text_tools),
    "calls_in_order": lambda cell, context: calls.CallsInOrder(cell, context.free_text_tools),
    "not_called": lambda cell, _: calls.NotCalled(cell),
}
CHECK_COLUMNS = (*_PLAIN_CHECKS, *JUDGED_CHECKS)
