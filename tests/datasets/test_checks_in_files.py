"""No check is dropped, or read as something else, on its way out of a file."""

import datetime
import gzip
import json
import shutil
import zipfile
from pathlib import Path

import openpyxl
import pandas
import pytest

from pytest_evalbench import UsageError, run
from tests.support import data


def read(path, answer="An answer.", **options):
    """Returns the benchmark, and the prompts that were sent."""
    sent = []

    async def model(messages):
        sent.append(messages[-1]["content"])
        return answer

    return run(model, cases={"c": path}, cache="off", order="file", **options).benchmarks["c"], sent


def workbook(here, *rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book, book.active, here / "cases.xlsx"


def yaml_case(here, line):
    (here / "cases.yaml").write_text(f"- prompt: Hi\n  regex: '.'\n  {line}\n", encoding="utf-8")
    return here / "cases.yaml"


def test_a_merged_cell_belongs_to_each_of_its_rows(here):
    header = ["id", "prompt", "not_contains", "critical", "regex"]
    book, sheet, path = workbook(
        here, header, ["a", "One", "answer", "yes"], [None, "Two"], ["c", "Three", None, None, "."]
    )
    for cells in ("A2:A3", "C2:C3", "D2:D3"):
        sheet.merge_cells(cells)
    book.save(path)
    items = read(path)[0].items
    assert [(item.score, item.critical) for item in items] == [(0, True), (0, True), (100, False)]


@pytest.mark.parametrize(
    ("value", "number_format", "is_refused"),
    [
        (datetime.time(9, 30), "h:mm", True),
        (datetime.date(2024, 3, 15), "mmmm d, yyyy", True),
        (2134, "00000", True),
        (85000, '"$"#,##0', True),
        (1.5, "0.00", True),
        (datetime.date(2024, 3, 15), "yyyy-mm-dd", False),
        (85000, "General", False),
        (0.5, "0%", False),
        (12.25, "0.00", False),
    ],
)
def test_a_text_check_in_a_cell_that_shows_something_else(here, value, number_format, is_refused):
    book, sheet, path = workbook(here, ["prompt", "not_contains"], ["Hi", value])
    sheet["B2"].number_format = number_format
    book.save(path)
    if is_refused:
        with pytest.raises(UsageError, match="format the cell as text"):
            read(path)
    else:
        assert read(path)[0].score == 100


def test_a_formatted_number_is_still_a_number(here):
    book, sheet, path = workbook(here, ["prompt", "number"], ["Hi", 85000])
    sheet["B2"].number_format = '"$"#,##0'
    book.save(path)
    assert read(path, "$85,000")[0].score == 100


def test_rows_on_a_second_sheet_are_warned_of(here):
    book, _, path = workbook(here, ["prompt", "contains"], ["Hi", "answer"])
    book.copy_worksheet(book.active).title = "Legal"
    book.create_sheet("Empty")
    book.save(path)
    assert read(path)[0].warnings == (
        "only the first sheet of cases.xlsx is read, and not the sheet Legal",
    )


def test_a_far_value_is_refused_and_a_far_format_is_nothing(here):
    book, sheet, path = workbook(here, ["prompt", "contains"], ["Hi", "answer"])
    sheet["Z1048576"].number_format = "0.00"
    book.save(path)
    assert read(path)[0].score == 100
    sheet["XFD1048576"] = "x"
    book.save(path)
    with pytest.raises(UsageError, match="limit of 100,000 rows"):
        read(path)


def test_what_unpacks_past_the_limit_is_refused(here, monkeypatch):
    book, _, path = workbook(here, ["prompt", "contains"], ["Hi", "answer"])
    book.save(path)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", " " * 2**21)
    (here / "c.jsonl.gz").write_bytes(gzip.compress(b" " * 2**21))
    for module in ("files", "workbooks"):
        monkeypatch.setattr(f"pytest_evalbench.datasets.{module}.MAX_FILE_BYTES", 2**20)
    for file in (path, here / "c.jsonl.gz"):
        with pytest.raises(UsageError, match="limit of 1 MB once it is unpacked"):
            read(file)


def test_aliases_that_multiply_are_refused(here):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    (here / "c.yaml").write_text("\n".join(["a0: &a0 x", *levels]))
    with pytest.raises(UsageError, match="limit of 256 MB"):
        read(here / "c.yaml")


@pytest.mark.parametrize(
    "line",
    [
        "not_contains: null",
        "not_contains: ~",
        "not_contains: #1 brand",
        "not_contains: {name}",
        "not_contains:\n    - Error: timeout",
        "not_contains:\n    - #1 brand",
        "contains_any: [a, {b}]",
    ],
)
def test_what_yaml_would_lose_is_refused(here, line):
    with pytest.raises(UsageError, match="quotes"):
        read(yaml_case(here, line))


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        ("equals: [2, 3, 5]", "[2,3,5]"),
        ("equals: ['2', true, 007]", '["2", true, "007"]'),
        ("contains: [1.50, no]", "no 1.50"),
        ("not_contains:", "null"),
        ("topic: null\n  critical: null\n  system: ~", "Hi"),
        ("choices: [1.50, true]\n  choice: 0", "1.50"),
    ],
)
def test_what_yaml_means_is_read(here, line, answer):
    assert read(yaml_case(here, line), answer)[0].score == 100


def test_a_list_under_equals_suggests_one_of(here):
    assert (
        "one_of" in read(yaml_case(here, "equals: [Oslo, Christiania]"), "Oslo")[0].items[0].failure
    )


@pytest.mark.parametrize("between", [" ", "\n\n", r"\n"])
def test_a_template_joins_columns(here, between):
    row = {"passage": "A {question}.", "question": "Why?", "topic": "law", "contains": "answer"}
    path = data.write_lines(here / "c.jsonl", [row])
    found, sent = read(path, column=f"c.prompt={{topic}}: {{Passage}}{between}{{question}}")
    assert sent == ["law: A {question}." + between.replace(r"\n", "\n") + "Why?"]
    assert (found.items[0].topic, found.warnings) == ("law", ())
    with pytest.raises(UsageError, match="no pasage column"):
        read(path, column="c.prompt={pasage} {question}")


def test_rows_may_have_their_prompts_in_different_columns(here):
    rows = [{"query": "One"}, {"messages": [{"role": "user", "content": "Two"}]}]
    path = data.write_lines(here / "c.jsonl", [row | {"contains": "answer"} for row in rows])
    assert read(path)[1] == ["One", "Two"]


@pytest.mark.parametrize(
    "row",
    [
        {"question": "Which?", "subject": "law", "choices": ["No", "Yes"], "answer": 1},
        {
            "question_id": 7,
            "question": "Which?",
            "options": ["No", "Yes"],
            "answer": "B",
            "answer_index": 1,
            "cot_content": "",
            "category": "law",
            "src": "x",
        },
    ],
    ids=["MMLU", "MMLU-Pro"],
)
def test_hugging_faces_files_run_with_one_option(here, row):
    pandas.DataFrame([row]).to_parquet(here / "test.parquet")
    (here / "test.jsonl.gz").write_bytes(gzip.compress(json.dumps(row).encode()))
    for file in ("test.parquet", "test.jsonl.gz"):
        found, (sent,) = read(here / file, "The answer is (B).", column="c.choice=answer")
        assert found.score == 100
        assert sent.startswith("Which?\n\nA. No\nB. Yes\n\n") and "The answer is (X)" in sent


@pytest.mark.parametrize("cell", ["icontains:oslo", "contains: oslo"])
def test_another_tools_syntax_is_refused(here, cell):
    (here / "c.csv").write_text(f"prompt,__expected\nHi,{cell}")
    with pytest.raises(UsageError, match="promptfoo"):
        read(here / "c.csv", column="c.contains=__expected")


@pytest.mark.parametrize("column", ["one_off", "not_caled", "contain_any"])
def test_a_near_miss_of_any_checks_name_is_refused(here, column):
    row = {"prompt": "Hi", "contains": "answer", column: "x"}
    with pytest.raises(UsageError, match=f"the column {column} is not known; did you mean"):
        read(data.write_lines(here / "c.jsonl", [row]))


@pytest.mark.parametrize("column", ["regex", "json_schema"])
def test_a_pattern_that_would_hang_is_an_error(here, column):
    pattern = r"^(.|..)+\d"
    cell = pattern if column == "regex" else {"pattern": pattern}
    path = data.write_lines(here / "c.jsonl", [{"prompt": "Hi", column: cell}])
    answer = "An ordinary sentence of quite some length which ends with a bang!"
    (item,) = read(path, answer if column == "regex" else json.dumps(answer))[0].items
    assert (item.status, "took over 1 s" in item.reason) == ("error", True)


def test_a_released_case_keeps_its_id_and_pairs_and_an_edit_is_noticed(here):
    for file in Path(__file__).parents[1].glob("formats/checks-3.*"):
        shutil.copy(file, here)
    found, _ = read(here / "checks-3.yaml", baseline="checks-3.json")
    assert (found.change.paired, vars(found.edits)) == (5, {"new": 0, "edited": 0, "gone": 0})
    assert all(item.id == item.baseline.id for item in found.items)

    read(here / "checks-3.yaml", baseline="b.json", update_baseline=True)
    path = here / "checks-3.yaml"
    path.write_text(path.read_text().replace("3/4", "1/4"))
    assert read(path, baseline="b.json")[0].edits.edited == 1
