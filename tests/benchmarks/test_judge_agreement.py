"""A judge measured against labels, and the sheet on which people give them."""

import csv

import openpyxl
import pytest

from pytest_evalbench import UsageError, cli
from pytest_evalbench.datasets.sheet_text import guarded, unguarded
from tests.support import data

AWKWARD = ["=1+1", "'=1", "- a list\n- of two", "007", "3 May", "TRUE", "'Hi', é", '  if "x":\n\t;']


def labelled(here, *rows):
    columns = ("prompt", "answer_a", "answer_b", "winner")
    pairs = [dict(zip(columns, (f"Prompt {n}", *row), strict=True)) for n, row in enumerate(rows)]
    return f"judge_agreement={data.write_lines(here / 'pairs.jsonl', pairs)}"


def test_each_game_is_scored_against_the_label(evaluate, endpoint, here):
    rows = [("WIN", "x", "A"), ("WIN", "x", "b"), ("WIN", "x", "Tie"), ("x", "y", "A")]
    datasets = labelled(here, *rows, ("x", "y", "tie"), ("?", "y", "A"), ("x", "y", ""))
    endpoint.behave = lambda call: "Hard to say." if "?" in call.prompt else None
    found = evaluate(datasets, order="file", markdown="r.md").benchmarks["judge_agreement"]
    assert [item.score for item in found.items] == [100, 0, 50, 50, 100, 0]
    assert found.notes == ("left out: 1 row with no winner",)
    figures = [found.numbers()[name] for name in ("consistency", "position_a", "longer_wins")]
    assert figures == pytest.approx([500 / 6, 50, 100])
    assert 'preferred answer B, and the judge chose answer A in both orders: "Reasons.' in (
        (here / "r.md").read_text(encoding="utf-8")
    )


def test_a_lean_to_a_position_is_named(evaluate, endpoint):
    endpoint.behave = lambda call: "[[A>B]]"
    found = evaluate("judge_agreement").benchmarks["judge_agreement"]
    assert (found.score, found.data.source, found.scored) == (50, "starter", 8)
    assert found.warnings == ("the judge leans to the answer that it is shown first",)


def test_the_judge_gets_a_suites_own_prompt_and_criteria(evaluate, endpoint, here):
    (here / "criteria.txt").write_text("Be kind.")
    endpoint.behave = lambda call: "One." if call.kind == "arena" else None
    suite = data.suite(here, 1, prompt=lambda n: "Prompt 0", reference=lambda n: "Two.")
    evaluate(suite=suite, judge="my-model", criteria="support=criteria.txt")
    evaluate(labelled(here, ("One.", "Two.", "A")), criteria="judge_agreement=criteria.txt")
    sent = [str(call.body) for call in endpoint.of("judge")]
    assert (sorted(sent[:2]), "Be kind." in sent[0]) == (sorted(sent[2:]), True)


@pytest.mark.parametrize(("winner", "cause"), [("C", "write A, B or tie"), ("", "no row has")])
def test_a_bad_sheet_is_refused(evaluate, here, winner, cause):
    with pytest.raises(UsageError, match=cause):
        evaluate(labelled(here, ("x", "y", winner)))


@pytest.mark.parametrize("text", [*AWKWARD, "''-1", "'", ""])
def test_a_guard_comes_off_again(text):
    assert unguarded(guarded(text)) == text
    assert not guarded(text).startswith(("=", "-", "0"))


@pytest.mark.parametrize("saved_as", ["csv", "xlsx"])
def test_the_sheet_is_blind_and_its_texts_come_back(evaluate, endpoint, here, saved_as):
    texts = dict(enumerate([*AWKWARD, "The reference."], start=1))
    endpoint.behave = lambda call: texts[call.number] if call.kind == "arena" else None
    suite = data.suite(here, len(texts), reference=lambda n: "The reference.")
    evaluate(suite=suite, judge="j", json="r.json")
    assert cli.main(["label", "r.json", "-o", "pairs.csv"]) == 0

    with (here / "pairs.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["id", "topic", "prompt", "answer_a", "answer_b", "winner"]
    assert 0 < [row[3] for row in rows].count("The reference.") < len(rows) == len(AWKWARD)
    filled = [header, *([*row[:5], "a"] for row in rows)]
    if saved_as == "csv":
        with (here / "pairs.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=";").writerows(filled)
        assert cli.main(["label", "r.json", "-o", "pairs.csv"]) == 4
    else:
        book = openpyxl.Workbook()
        for row in filled:
            book.active.append(row)
        book.save(here / "pairs.xlsx")

    for item in evaluate(f"judge_agreement=pairs.{saved_as}").benchmarks["judge_agreement"].items:
        assert texts[int(item.id[1:])] in item.pair


def test_the_sheet_takes_a_limit_and_needs_pairs(evaluate, here):
    evaluate(json="r.json")
    assert cli.main(["label", "r.json", "-o", "pairs.csv", "--limit", "3"]) == 0
    with (here / "pairs.csv").open(encoding="utf-8-sig", newline="") as file:
        assert len(list(csv.DictReader(file))) == 3
    evaluate("eq_bench", json="r.json")
    assert cli.main(["label", "r.json", "-o", "none.csv"]) == 4
