"""Suites and cases, as people really have them."""

import json
from pathlib import Path

import openpyxl
import pytest

from pytest_evalbench import UsageError
from pytest_evalbench.benchmarks import DataStore
from pytest_evalbench.benchmarks.cases import Cases
from pytest_evalbench.benchmarks.suite import Suite
from pytest_evalbench.settings.parsing import Given, parse
from pytest_evalbench.text import digest
from tests.support import data

FILES = Path(__file__).parents[1] / "cases/suites"


def load(path, kind=Suite, **options):
    options = {"against": "other", "judge": "judge"} | options
    given = {name: Given(value, name, Path()) for name, value in options.items() if value}
    return kind(parse(given), "s").load(FILES / path, DataStore("starter"))


def user(text):
    return {"role": "user", "content": text}


def written(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


@pytest.mark.parametrize(
    ("name", "messages", "warning"),
    [
        (
            "system.csv",
            [{"role": "system", "content": "Answer in French only."}, user("Say hi")],
            "",
        ),
        ("messages-under-prompt.csv", [user("hi")], ""),
        ("input-ideal.jsonl", [user("hi")], "not read: ideal;"),
        ("choices.csv", [user("Which of these is a fruit?")], "not read: a, b;"),
        ("history.jsonl", [user("How do I store it?")], "not read: chat_history;"),
        ("prompt-and-question.csv", [user("Answer as a pirate.")], "not read: question;"),
        ("short-row.csv", [user("Fix this sentence:")], "fewer cells than its header in row 1"),
        ("ends-with-assistant.jsonl", [user("hi")], ""),
    ],
)
def test_what_is_sent_and_what_is_not_read(name, messages, warning):
    dataset = load(name)
    assert dataset.items[0].messages == messages
    assert [warning in each for each in dataset.warnings] == ([True] if warning else [])


@pytest.mark.parametrize("name", ["name.jsonl", "tool-turns.jsonl"])
def test_a_conversation_is_sent_whole(name):
    assert load(name).items[0].messages == json.loads((FILES / name).read_text())["messages"]


def test_a_prompt_is_not_taken_for_the_header():
    assert len(load("lone-header.csv").items) == 3


@pytest.mark.parametrize(
    "title", ["Prompt\n", "Prompt\n\n", "Our prompts\n", "Exported by us, in May\n\n", "a,b\n"]
)
def test_a_title_is_still_skipped(tmp_path, title):
    assert load(written(tmp_path, "t.csv", f"{title}topic,prompt\nx,Hi\n")).items[0].prompt == "Hi"


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("header-in-data.csv", "its columns are utterance, intent; .*--eval-column=s.prompt="),
        ("nested.jsonl", "its columns are inputs.question, outputs.answer; .*--eval-column"),
        ("nan-reference.jsonl", "no answers to beat"),
    ],
)
def test_a_refusal_shows_the_way_out(name, cause):
    with pytest.raises(UsageError, match=cause):
        load(name, against=None)


def test_columns_can_be_renamed_and_nested(tmp_path):
    assert len(load("header-in-data.csv", column="s.prompt=Utterance").items) == 2
    dataset = load("nested.jsonl", column="s.prompt=inputs.question")
    assert (dataset.items[0].prompt, "outputs" in dataset.warnings[0]) == ("hi", True)
    row = {"in": {"turns": ["Hi", "More"]}, "expected": "x", "prompt": "Not this"}
    path = data.write_lines(tmp_path / "c.jsonl", [row])
    dataset = load(path, Cases, column=["s.prompt=in.turns.0", "s.equals=expected"])
    assert (dataset.items[0].prompt, dataset.items[0].reference) == ("Hi", {"equals": "x"})
    assert "not read: prompt, in.turns.1;" in dataset.warnings[0]
    for column, cause in (
        ("s.equals=nope", "no nope column"),
        ("s.equal=x", "did you mean equals"),
    ):
        with pytest.raises(UsageError, match=cause):
            load(path, Cases, column=column)


def test_the_last_turn_is_the_answer_to_beat_or_the_expected_one():
    assert load("ends-with-assistant.jsonl", against=None).items[0].reference == "Hello"
    assert load("ends-with-assistant.jsonl", Cases).items[0].reference == {"expected": "Hello"}


@pytest.mark.parametrize(
    ("name", "as_released"),
    [
        ("system.csv", [user("Say hi")]),
        ("name.jsonl", [{"role": "system", "content": "2+2"}, user("3+3")]),
        ("messages-under-prompt.csv", [user("[{'role': 'user', 'content': 'hi'}]")]),
    ],
)
def test_a_released_suite_keeps_its_ids(name, as_released):
    assert load(name).items[0].id == digest(as_released)[:8]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("c.xlsx", "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("c.jsonl", "version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("c.xlsx", "prompt\nHi", "not a readable .xlsx workbook"),
        ("c.json", json.dumps({"messages": [user([{"type": "image_url"}])]}), "holds an image"),
        ("c.yaml", "- prompt: Hi\n  contains: a\n  contains: b", "line 3: contains is given twice"),
        ("c.yaml", "- prompt: a: b", "not valid YAML"),
        ("c.csv", "text\nHi\nQuestion\nBye", "its columns are text;"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, name, text, cause):
    with pytest.raises(UsageError, match=cause):
        load(written(tmp_path, name, text), Cases)


def workbook(tmp_path, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.create_sheet().append(["prompt"])
    book.save(tmp_path / "c.xlsx")
    return tmp_path / "c.xlsx"


def test_every_format_gives_the_same_cases(tmp_path):
    table = [["id", "prompt", "equals", "critical"], [7, "Two\nlines", "no", True], [8, "B", 1.5]]
    table.append([9, "C", "007"])
    paths = [
        written(
            tmp_path,
            "c.csv",
            'id,prompt,equals,critical\n7,"Two\nlines",no,yes\n8,B,1.5,\n9,C,007,',
        ),
        written(
            tmp_path,
            "c.yml",
            "tests:\n- id: 7\n  prompt: |\n    Two\n    lines\n  equals: no\n  critical: yes\n"
            "- {id: 8, prompt: B, equals: 1.5}\n- {id: 9, prompt: C, equals: 007}",
        ),
        workbook(tmp_path, ["Our cases"], [], *table),
    ]
    for path in paths:
        dataset = load(path, Cases)
        assert [(c.id, c.prompt, c.reference["equals"], c.critical) for c in dataset.items] == [
            ("7", "Two\nlines", "no", True),
            ("8", "B", "1.5", False),
            ("9", "C", "007", False),
        ]
        assert dataset.warnings == []


@pytest.mark.parametrize(("cell", "cause"), [("=1+1", "no stored result"), ("#N/A", "the error")])
def test_a_cell_without_its_value_is_not_an_empty_one(tmp_path, cell, cause):
    with pytest.raises(UsageError, match=f"cell B2: .*{cause}"):
        load(workbook(tmp_path, ["prompt", "equals"], ["Hi", cell]), Cases)
