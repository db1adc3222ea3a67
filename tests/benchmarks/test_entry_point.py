import math
import re
import tomllib
from pathlib import Path

import pytest

from pytest_evalbench import UsageError
from pytest_evalbench.benchmarks import ItemResult

EXAMPLE = Path(__file__).parents[2] / "examples/sums"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Declares entry points as an installed package does."""

    def declare(groups):
        (info := tmp_path / "added-1.0.dist-info").mkdir()
        (info / "METADATA").write_text("Name: added\nVersion: 1.0\n")
        lines = [f"[{g}]\n{k} = {v}" for g, points in groups.items() for k, v in points.items()]
        (info / "entry_points.txt").write_text("\n".join(lines))
        monkeypatch.syspath_prepend(tmp_path)

    return declare


@pytest.fixture
def sums(install, endpoint, monkeypatch):
    install(tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"])
    monkeypatch.syspath_prepend(EXAMPLE)
    endpoint.behave = lambda call: f"It is {sum(map(int, re.findall('[0-9]+', call.prompt))):,}."


@pytest.mark.usefixtures("sums")
def test_the_example_gets_tests_gates_and_reports(run_pytest, here):
    run = run_pytest("--eval-datasets=sums", "--eval-min=sums=100", "--html=report.html")
    run.assert_outcomes(passed=50 + 2)
    assert "Sums items" in (here / "report.html").read_text()


@pytest.mark.usefixtures("sums")
def test_the_example_reads_the_users_file(evaluate, here):
    (here / "sums.csv").write_text("prompt;answer\n1 + 1;2\n2 + 2;5\n")
    assert evaluate("sums=sums.csv").benchmarks["sums"].score == 50


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("no:where", "does not load"),
        ("json:loads", "subclass"),
        ("pytest_evalbench.benchmarks:Benchmark", "needs a title"),
    ],
)
def test_a_broken_entry_point_is_a_usage_error(install, evaluate, target, cause):
    install({"pytest_evalbench.benchmarks": {"broken": target}})
    with pytest.raises(UsageError, match=cause):
        evaluate("broken")


@pytest.mark.usefixtures("sums")
@pytest.mark.parametrize(
    "wrong",
    [{"score": math.nan}, {"score": None}, {"weight": 0}, {"properties": {"a": {1}}}, {"id": "x"}],
    ids=str,
)
def test_a_result_that_is_no_score_is_an_error(evaluate, monkeypatch, wrong):
    async def broken(self, item, ask):
        return ItemResult(**{"id": item.id, "status": "scored", "score": 50} | wrong)

    monkeypatch.setattr("evalbench_sums.Sums.evaluate", broken)
    result = evaluate("sums", limit=2, json="result.json")
    assert (result.passed, result.benchmarks["sums"].errors) == (False, 2)
