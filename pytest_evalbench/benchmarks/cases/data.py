"""Reads a file of cases. Each column of a check is an entry in one of the two tables here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.checks import texts
from pytest_evalbench.benchmarks.checks.calls import ToolCalls
from pytest_evalbench.benchmarks.checks.schema import JsonSchema
from pytest_evalbench.benchmarks.checks.texts import PlainCheck
from pytest_evalbench.benchmarks.conversations import (
    COMMON_COLUMNS,
    Conversation,
    read_conversations,
)
from pytest_evalbench.datasets import Row
from pytest_evalbench.datasets.cells import cell_text, literal
from pytest_evalbench.datasets.user_file import UserFile
from pytest_evalbench.records import Output
from pytest_evalbench.text import listed


def _plain_checks(folder: Path) -> dict[str, Callable[[Any], PlainCheck]]:
    """Returns what makes each check that needs no judge from its cell, by column."""
    return {
        "equals": texts.Equals,
        "contains": texts.Contains,
        "not_contains": texts.NotContains,
        "regex": texts.Regex,
        "number": texts.Number,
        "json_schema": partial(JsonSchema, folder=folder),
        "tool_calls": ToolCalls,
    }


_JUDGED_CHECKS = ("expected", "rubric")
_CHECK_COLUMNS = (*_plain_checks(Path()), *_JUDGED_CHECKS)
_LIST_COLUMNS = ("contains", "not_contains")
COLUMNS = (*COMMON_COLUMNS, *_CHECK_COLUMNS, "critical")

_SPREADSHEET_ERRORS = ("#DIV/0!", "#N/A", "#NAME?", "#NUM!", "#REF!", "#VALUE!")
_YES = ("yes", "y", "true", "t", "on", "1", "1.0", "x")
_NO = ("no", "n", "false", "f", "off", "0", "0.0")


@dataclass(frozen=True, kw_only=True)
class Case(Conversation):
    """One case.

    Its `reference` holds what each check expects, so that an edit to one is noticed.
    """

    plain_checks: Mapping[str, PlainCheck]
    judged_checks: Mapping[str, str]  # the requirement of each
    critical: bool


def read_cases(file: UserFile, has_judge: bool) -> tuple[list[Case], list[str]]:
    """Returns the cases and any warnings. Raises `UsageError` for one that could not be checked."""
    rows = list(read_conversations(file))
    file.refuse_misspelt_columns()
    reader = _CheckReader(file.path.parent)
    cases = []
    for row, conversation, last_turn in rows:
        if last_turn:
            _expect_last_turn(row, last_turn)
        plain = reader.take_plain_checks(row)
        judged = _take_judged_checks(row)
        if not plain and not judged:
            raise row.error(
                f"the case has no check; give it one of the columns {', '.join(_CHECK_COLUMNS)}"
                f"{file.advice_on_unread('equals')}"
            )
        if judged and not has_judge:
            raise row.error(
                f"its {' and '.join(judged)} check needs a judge; name one with --eval-judge, or "
                "use a check such as equals or contains"
            )
        expectations = {name: check.expectation for name, check in plain.items()} | judged
        cases.append(
            Case(
                **{**vars(conversation), "reference": expectations},
                plain_checks=plain,
                judged_checks=judged,
                critical=_take_critical(row),
            )
        )
    return cases, reader.warnings()


class _CheckReader:
    """Makes checks from cells. Many rows can share a schema, so equal cells give one check."""

    def __init__(self, folder: Path) -> None:
        self._makers = _plain_checks(folder)
        self._made: dict[tuple[str, str], PlainCheck] = {}
        self._places_of_broken_lists: list[str] = []

    def take_plain_checks(self, row: Row) -> dict[str, PlainCheck]:
        found = {}
        for column, make in self._makers.items():
            cell = row.take(column)
            if cell is None:
                continue
            if cell in _SPREADSHEET_ERRORS:
                raise row.error(f"{column} holds the spreadsheet's error {cell}")
            key = (column, repr(cell))
            if key not in self._made:
                try:
                    self._made[key] = make(cell)
                except ValueError as error:
                    raise row.error(f"{column}: {error}") from None
            check = self._made[key]
            if column in _LIST_COLUMNS:
                if not check.expectation:
                    continue  # an empty list is like an empty cell
                if _is_list_but_not_json(check.expectation[0]):
                    self._places_of_broken_lists.append(row.place)
            found[column] = check
        return found

    def warnings(self) -> list[str]:
        if not self._places_of_broken_lists:
            return []
        return [
            f"a cell in {listed(self._places_of_broken_lists)} looks like a list, but is not JSON, "
            'so it is taken as one text; write a list as ["one", "two"]'
        ]


def _is_list_but_not_json(text: str) -> bool:
    """Recognises a list as Python prints it, or with a word processor's quotes."""
    if text.startswith("[“"):
        return True
    return text.startswith(("['", '["')) and isinstance(literal(text), list)


def _expect_last_turn(row: Row, last_turn: Output) -> None:
    """Makes the answer that a conversation ends with the expected one, unless the row has one."""
    if row.get("expected") is not None:
        return
    if last_turn.text:
        row.cells["expected"] = last_turn.text
    if last_turn.tool_calls and row.get("tool_calls") is None:
        row.cells["tool_calls"] = [vars(call) for call in last_turn.tool_calls]


def _take_judged_checks(row: Row) -> dict[str, str]:
    requirements = {}
    for column in _JUDGED_CHECKS:
        cell = row.take(column)
        if cell is not None:
            requirements[column] = cell_text(cell)
    return requirements


def _take_critical(row: Row) -> bool:
    cell = row.take("critical")
    word = "no" if cell is None else cell_text(cell).lower()
    if word not in (*_YES, *_NO):
        raise row.error(f"critical is {cell!r}; write yes or no")
    return word in _YES
