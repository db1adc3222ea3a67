import csv
import io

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
