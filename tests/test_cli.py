import csv
import io
import json
import random

import pytest

from pytest_evalbench.cli import main
from tests.support import data
from tests.support.endpoint import error


def test_compare_ranks_and_pairs_with_the_leader(evaluate, endpoint, here, capsys):
    replies = {"old": data.ratings(Joy=4), "new": data.ratings(), "broken": error(400)}
    endpoint.behave = lambda call: replies[call.body["model"]]
    for name in replies:
        evaluate(data.questions(here, 30), model=name, json=f"{name}.json")
    assert main(["compare", "old.json", "new.json", "broken.json"]) == 0
    pytest.LineMatcher(capsys.readouterr().out.splitlines()).fnmatch_lines(
        [
            "1. new in new.json * 100.00 * the best",
            "2. old in old.json * 75.70 * -24.3 * behind",
            "not ranked: broken in broken.json: nothing was scored",
        ]
    )


def test_report_gives_the_runs_own_markdown(evaluate, here, capsys):
    evaluate(limit=2, json="result.json", markdown="summary.md")
    assert main(["report", "result.json"]) == 0
    assert capsys.readouterr().out == (here / "summary.md").read_text(encoding="utf-8")
    assert main(["report", "result.json", "--format=csv"]) == 0
    assert len(list(csv.reader(io.StringIO(capsys.readouterr().out)))) == 1 + 4


@pytest.mark.parametrize(
    "arguments",
    [[], ["report", "nowhere.json"], ["compare", "one.json"], ["fetch"], ["fetch", "--datasets=x"]],
    ids=str,
)
def test_an_error_is_one_line_and_exit_4(here, capsys, arguments):
    assert main(arguments) == 4
    assert len(capsys.readouterr().err.splitlines()) == 1


@pytest.fixture
def nights(evaluate, endpoint, here):
    """Writes a result for each of these errors in a rating, a day apart, with some noise."""

    def write(errors, **options):
        for day, off in reversed(list(enumerate(errors, start=1))):
            chance = random.Random(day)
            noise = {number: chance.randrange(3) for number in range(1, 41)}
            endpoint.behave = lambda call, off=off, noise=noise: data.ratings(
                Joy=8 - off - noise[call.number]
            )
            content = evaluate(data.questions(here, 40), label=f"day {day}", **options).to_dict()
            (here / "runs").mkdir(exist_ok=True)
            started = {"started": f"2026-03-{day:02}T03:00:00+00:00"}
            (here / f"runs/{-day}.json").write_text(json.dumps(content | started))
        return [f"runs/{-day}.json" for day in range(1, len(errors) + 1)]

    return write


def printed(capsys, *arguments):
    capsys.readouterr()
    assert main(list(arguments)) == 0
    return capsys.readouterr().out


def test_compare_marks_what_cannot_be_told_from_the_best(nights, capsys):
    ranked = json.loads(printed(capsys, "compare", *nights([3, 0, 0]), "--format=json"))["eq_bench"]
    assert [each["tied_with_best"] for each in ranked] == [True, True, False]
    assert (ranked[2]["label"], ranked[0]["score"] >= ranked[1]["score"]) == ("day 1", True)


@pytest.mark.parametrize(
    ("errors", "drift"),
    [
        ([0, 0, 1, 1, 2, 3], "falling"),
        ([3, 2, 1, 1, 0, 0], "rising"),
        ([1] * 6, "none"),
        ([0, 5], "none"),
    ],
)
def test_history_orders_by_date_and_finds_a_drift(nights, evaluate, here, capsys, errors, drift):
    nights(errors)
    evaluate(data.questions(here, 3), json="runs/other.json")
    (here / "runs/package.json").write_text("{}")
    found = json.loads(printed(capsys, "history", "runs", "--format=json"))["eq_bench"]
    assert [run["label"] for run in found["runs"]] == [f"day {n + 1}" for n in range(len(errors))]
    assert (found["drift"], "the data differs" in found["apart"][0]["reason"]) == (drift, True)


def test_show_and_a_test_run_by_id_put_old_beside_new(evaluate, run_pytest, endpoint, capsys):
    endpoint.behave = lambda call: "The old WIN." if call.kind == "arena" else None
    evaluate(model="released", baseline="b.json", update_baseline=True)
    endpoint.behave = lambda call: "The new LOSE." if call.kind == "arena" else None
    test = "evalbench::arena_hard[python-intervals]"
    run = run_pytest("--eval-baseline=b.json", test, "-v")
    for lines in (run.outlines, printed(capsys, "show", "result.json", test).splitlines()):
        pytest.LineMatcher(lines).fnmatch_lines(
            [
                "  verdicts * lost in both orders (A>B, B>A)",
                "  baseline verdicts won in both orders*",
                "Prompt",
                "The model, my-model",
                "  The new LOSE.",
                "The baseline, released",
                "  The old WIN.",
                "The opponent, the starter set's answers",
            ]
        )
    assert "The old WIN." in printed(capsys, "show", "b.json", test)
    assert main(["show", "result.json", "evalbench::arena_hard[x]"]) == 4


def test_the_format_follows_the_extension(evaluate, here):
    evaluate(limit=1, json="result.json", html="direct.html")
    assert main(["report", "result.json", "-o", "r.html"]) == 0
    page = (here / "r.html").read_text(encoding="utf-8")
    assert page.lower().startswith("<!doctype html>")
    assert page == (here / "direct.html").read_text(encoding="utf-8")


def test_a_lucky_sample_does_not_lead(evaluate, endpoint, here, capsys):
    sample = evaluate(data.questions(here, 60), limit=10).benchmarks["eq_bench"].items
    easy = {int(item.id) for item in sample}
    endpoint.behave = lambda call: data.ratings(
        Joy=6 if call.model == "worse" else 8 if call.number in easy else 0
    )
    evaluate(data.questions(here, 60), model="worse", limit=10, json="a.json")
    evaluate(data.questions(here, 60), model="better", json="b.json")
    ranked = json.loads(printed(capsys, "compare", "a.json", "b.json", "--format=json"))["eq_bench"]
    assert [each["label"] for each in ranked] == ["better", "worse"]
