"""Files as people save them give the clean result, or a message that names the cause."""

import csv
import io
import json
from pathlib import Path

import pytest

from pytest_evalbench import UsageError
from pytest_evalbench.benchmarks.arena_hard.data import find_data_files, read_prompts
from pytest_evalbench.benchmarks.eq_bench.data import read_questions
from pytest_evalbench.benchmarks.eq_bench.language import ENGLISH
from pytest_evalbench.datasets import rows
from tests.support import data

QUESTIONS = [data.question(1), data.question(2)]
HEADER = ["prompt", "reference_answer_fullscale"]
BODY = [[each["prompt"], repr(data.reference())] for each in QUESTIONS]
LINES = "\n".join(map(json.dumps, QUESTIONS))


def table(*lines, **dialect):
    csv.writer(text := io.StringIO(), lineterminator="\n", **dialect).writerows(lines)
    return text.getvalue()


def with_reference(**changed):
    return json.dumps(data.question(1) | {HEADER[1]: data.reference() | changed})


SAME = {
    "official.json": json.dumps({"1": QUESTIONS[0], "2": QUESTIONS[1]}, indent=1),
    "list.json": json.dumps(QUESTIONS),
    "lines.jsonl": f"\ufeff{LINES}\n\n".replace("\n", "\r\n"),
    "python literals.csv": table(HEADER, *BODY),
    "json literals.csv": table(HEADER, *([row[0], json.dumps(data.reference())] for row in BODY)),
    "windows é.CSV": "\ufeff" + table(HEADER, *BODY).replace("\n", "\r\n"),
    "semicolons.csv": table(HEADER, *BODY, delimiter=";"),
    "tabs.tsv": table(HEADER, *BODY, delimiter="\t"),
    "title.csv": table(["Our prompt, v2"], [], HEADER, *BODY),
    "empty rows.csv": table(HEADER, [], BODY[0], ["", ""], BODY[1], []),
    "float ids.csv": table(["id", *HEADER], [1.0, *BODY[0]], [2.0, *BODY[1]]),
    "header.csv": table([" Prompt ", "Reference Answer Fullscale"], *BODY),
    "columns.csv": table(["note", *HEADER[::-1]], *(["x", *row[::-1]] for row in BODY)),
}
WRONG = {
    "latin.csv": (table(HEADER, *BODY).encode("cp1252"), "line 2: not UTF-8"),
    "wide.csv": (table(HEADER, *BODY).encode("utf-16"), "not UTF-8"),
    "no prompt.csv": (table(["text", HEADER[1]], *BODY), "no prompt column"),
    "no reference.csv": (table(["prompt", "answer"], *BODY), "no reference_answer_fullscale or"),
    "blank prompt.csv": (table(HEADER, BODY[0], ["", BODY[1][1]]), "row 2 (line 7): no prompt"),
    "short row.csv": (table(HEADER, BODY[0], ["x"]), "row 2 (line 7): neither"),
    "long row.csv": (table(HEADER, [*BODY[0], "x"]), "line 2: not valid CSV"),
    "open quote.csv": (table(HEADER) + '"x,y', "line 2: not valid CSV"),
    "code.csv": (table(HEADER, ["x", "__import__('os').getcwd()"]), "row 1 (line 2)"),
    "ids.csv": (table(["id", *HEADER], *([7, *row] for row in BODY)), "duplicate id '7'"),
    "ids.json": (
        f'{{"1": {LINES.replace(chr(10), ", " + json.dumps("1") + ": ")}}}',
        "duplicate id",
    ),
    "three.jsonl": (
        with_reference(emotion4=None),
        "row 1 (line 1): reference_answer_fullscale must",
    ),
    "twice.jsonl": (with_reference(emotion4="joy"), "four different emotions"),
    "range.jsonl": (with_reference(emotion2_score=11), "emotion2_score is 11, out of the range"),
    "nan.jsonl": (with_reference(emotion2_score="nan"), "out of the range"),
    "broken.jsonl": (f"{LINES}\n{{", "line 3: not valid JSON"),
    "deep.json": ("[" * 100_000, "nested more than 50"),
    "header only.csv": (table(HEADER), "no rows"),
    "empty.json": ("", "no rows"),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_questions(tmp_path, name):
    (tmp_path / name).write_bytes(SAME[name].encode())
    read = read_questions(rows.only_file(tmp_path), ENGLISH, revise=False)
    expected = [(str(n), data.question(n)["prompt"], data.REFERENCE) for n in (1, 2)]
    assert [(each.id, each.prompt, each.reference) for each in read] == expected


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_file_is_named_with_its_row_and_cause(tmp_path, name):
    content, cause = WRONG[name]
    (path := tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    with pytest.raises(UsageError) as raised:
        read_questions(path, ENGLISH, revise=False)
    assert str(raised.value).startswith(str(path))
    assert cause in str(raised.value)


def test_the_limits(tmp_path):
    (many := tmp_path / "many.jsonl").write_text('{"prompt": "x"}\n' * 100_001)
    with (large := tmp_path / "large.csv").open("wb") as file:
        file.truncate(256 * 2**20 + 1)
    for path, limit in ((many, "100,000"), (large, "256 MB")):
        with pytest.raises(UsageError, match=f"limit of {limit}"):
            rows.read_rows(path, ["prompt"])


def test_a_folder_with_two_files_is_ambiguous(tmp_path):
    for name in ("a.csv", "b.json"):
        (tmp_path / name).touch()
    with pytest.raises(UsageError, match=r"found a\.csv, b\.json"):
        rows.only_file(tmp_path)


LAYOUTS = {
    "2024": (
        {"question_id": "u", "cluster": "Maths", "turns": [{"content": "Why?"}]},
        {"question_id": "u", "choices": [{"turns": [{"content": "Because."}]}]},
    ),
    "2025": (
        {"uid": "u", "cluster": "Maths", "prompt": "Why?"},
        {"uid": "u", "messages": [{"role": "assistant", "content": {"answer": "Because."}}]},
    ),
    "EvalScope": ({"question": "Why?", "prediction": "Because.", "capability": "Maths"}, None),
}


def arena_folder(folder, question, answer):
    data.write_lines(folder / "question.jsonl", [question])
    if answer:
        data.write_lines(folder / "model_answer/anyone.jsonl", [answer])
    return read_prompts(*find_data_files(folder, "gpt-4-0314.jsonl"), category=None)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_arena_layout(tmp_path, layout):
    (item,) = arena_folder(tmp_path, *LAYOUTS[layout]).items
    assert (item.prompt, item.reference, item.topic) == ("Why?", "Because.", "Maths")


def test_a_conversation_is_not_cut_to_its_first_turn(tmp_path):
    question, answer = LAYOUTS["2024"]
    with pytest.raises(UsageError, match=r"row 1.*several turns"):
        arena_folder(tmp_path, question | {"turns": question["turns"] * 2}, answer)


def test_a_prompt_needs_its_baseline_answer(tmp_path):
    question, answer = LAYOUTS["2025"]
    with pytest.raises(UsageError, match="no baseline answers"):
        arena_folder(tmp_path, question, None)
    with pytest.raises(UsageError, match=r"question\.jsonl, row 1.*'u' has no baseline answer"):
        arena_folder(tmp_path, question, answer | {"uid": "other"})


FORKS = Path(__file__).parents[1] / "cases/files"


@pytest.mark.parametrize(
    ("folder", "answers"),
    [
        ("thinking-baseline", ["Seven.", "The Nile."]),
        ("named-baseline", ["Seven, says old.", "The Nile."]),
        ("string-turns", ["Seven."]),
    ],
)
def test_files_as_forks_have_them(folder, answers):
    items = read_prompts(*find_data_files(FORKS / folder, "gpt-4-0314.jsonl"), category=None).items
    assert ([item.reference for item in items], items[0].prompt) == (answers, "Name a prime.")


def test_a_failed_request_is_no_answer_to_beat():
    with pytest.raises(UsageError, match=r"old\.jsonl, row 2.*a failed request"):
        read_prompts(*find_data_files(FORKS / "error-baseline", "gpt-4-0314.jsonl"), category=None)
