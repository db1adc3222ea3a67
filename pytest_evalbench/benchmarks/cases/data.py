"""Reads a file of cases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pytest_evalbench.benchmarks.cases.columns import (
    CHECK_COLUMNS,
    OPTIONS_COLUMNS,
    CheckReader,
    take_yes_or_no,
)
from pytest_evalbench.benchmarks.checks.choice import Choice
from pytest_evalbench.benchmarks.checks.common import PlainCheck
from pytest_evalbench.benchmarks.conversations import (
    COMMON_COLUMNS,
    Conversation,
    read_conversations,
)
from pytest_evalbench.datasets import Row
from pytest_evalbench.datasets.user_file import UserFile
from pytest_evalbench.models.messages import text_of, transcript
from pytest_evalbench.records import Output

COLUMNS = (*COMMON_COLUMNS, *CHECK_COLUMNS, *OPTIONS_COLUMNS, "tolerance", "critical")


@dataclass(frozen=True, kw_only=True)
class Case(Conversation):
    """One case. Its `reference` holds what each check expects, so that an edit is noticed."""

    plain_checks: Mapping[str, PlainCheck]
    judged_checks: Mapping[str, str]  # the requirement of each
    critical: bool


def read_cases(file: UserFile, has_judge: bool) -> tuple[list[Case], list[str]]:
    """Returns the cases and any warnings. Raises `UsageError` for one that could not be checked."""
    rows = list(read_conversations(file))
    file.refuse_misspelt_columns()
    reader = CheckReader(file)

    cases = []
    for row, conversation, last_turn in rows:
        if last_turn:
            _expect_last_turn(row, last_turn)
        plain = reader.take_plain_checks(row, conversation.tools)
        judged = reader.take_judged_checks(row)
        if not plain and not judged:
            raise row.error(
                f"the case has no check; a check is one of the columns {', '.join(CHECK_COLUMNS)}"
                f"{file.advice_on_unread('CHECK')}"
            )
        if judged and not has_judge:
            raise row.error(
                f"its {' and '.join(judged)} check needs a judge; name one with --eval-judge, or "
                "use a check such as equals or contains"
            )
        choice = plain.get("choice")
        if isinstance(choice, Choice):
            conversation = _with_options(conversation, choice)
        expectations = {name: check.expectation for name, check in plain.items()} | judged
        cases.append(
            Case(
                **{**vars(conversation), "reference": expectations},
                plain_checks=plain,
                judged_checks=judged,
                critical=take_yes_or_no(row, "critical"),
            )
        )
    return cases, [*reader.warnings(), *_warnings_of_unknown_tools(cases)]


def _warnings_of_unknown_tools(cases: Sequence[Case]) -> Iterator[str]:
    """A misspelt or renamed tool would make `not_called` hold whatever the model does."""
    offered = {tool.get("function", {}).get("name") for case in cases for tool in case.tools or ()}
    forbidden = set()
    for case in cases:
        if case.tools and "not_called" in case.plain_checks:
            forbidden.update(case.plain_checks["not_called"].expectation)
    for name in sorted(forbidden - offered):
        yield f"not_called names {name}, but no case offers a tool of that name; check its spelling"


def _with_options(conversation: Conversation, choice: Choice) -> Conversation:
    *earlier, last = conversation.messages
    messages = [*earlier, {**last, "content": choice.posed(text_of(last))}]
    return replace(conversation, messages=messages, prompt=transcript(messages, conversation.tools))


def _expect_last_turn(row: Row, last_turn: Output) -> None:
    """Makes the answer that a conversation ends with the expected one, unless the row has one."""
    if row.get("expected") is not None:
        return
    if last_turn.text:
        row.cells["expected"] = last_turn.text
    if last_turn.tool_calls and row.get("tool_calls") is None:
        row.cells["tool_calls"] = [call.content for call in last_turn.tool_calls]
