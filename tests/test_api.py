import json
import re
import subprocess
from importlib.resources import files
from pathlib import Path

import pytest

import pytest_evalbench
from pytest_evalbench import Result, UsageError
from pytest_evalbench.settings import OPTIONS
from pytest_evalbench.settings.keywords import Keywords
from tests.support import data


def test_run_gives_what_the_plugin_gives(evaluate, run_pytest):
    result = evaluate(["eq_bench", "arena_hard"], limit=3, min={"arena_hard": 60}, cache="off")
    plugin = run_pytest("--eval-limit=3", "--eval-min=arena_hard=60", "--eval-cache=off").json
    ours = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    for key in ("passed", "gates", "benchmarks", "usage"):
        assert data.timeless(ours[key]) == data.timeless(plugin[key])


def test_the_frame_has_a_row_for_each_item(evaluate, here):
    frame = evaluate([data.questions(here, 3), data.prompts(here, 2)]).to_frame()
    assert frame.groupby("benchmark")["score"].sum().to_dict() == {
        "eq_bench": 300,
        "arena_hard": 100,
    }
    assert frame["verdicts"].iloc[-1] == ["A=B", "A=B"]


def test_a_result_file_loads_as_the_result(evaluate):
    assert evaluate(limit=2, json="result.json") == Result.load("result.json")


def test_a_misspelt_argument_gets_the_nearest_one(evaluate):
    with pytest.raises(UsageError, match="limt is not an option; did you mean limit"):
        evaluate(limt=1)


def test_the_package_is_marked_as_typed():
    assert files("pytest_evalbench").joinpath("py.typed").is_file()


@pytest.mark.parametrize("name", ["json", "system_prompt", "baseline"])
def test_a_value_of_the_wrong_type_is_not_taken_for_text(evaluate, name):
    with pytest.raises(UsageError, match=f"{name}: expected .*, not bool"):
        evaluate(**{name: True})


def test_cache_false_is_off(evaluate, here):
    assert not evaluate(limit=1, cache=False).resumable
    assert not list(here.iterdir())


def test_the_frame_has_what_other_tools_need(evaluate, here):
    evaluate(data.questions(here, 1), json="first.json")
    (row,) = evaluate(data.questions(here, 1), baseline="first.json").to_frame().itertuples()
    assert (row.model, row.prompt, row.answer) == (
        "my-model",
        data.question(1)["prompt"],
        data.ratings(),
    )
    assert (row.output_tokens, row.baseline_score, row.latency > 0) == (10, 100, True)


def test_a_result_has_its_label_and_commit(evaluate, here):
    assert (evaluate(limit=1).label, evaluate(limit=1).commit) == ("my-model", None)
    git = ["git", "-c", "user.name=x", "-c", "user.email=x@example.com"]
    for command in (["init", "-q"], ["commit", "-q", "--allow-empty", "-m", "x"]):
        subprocess.run([*git, *command], check=True)
    result, head = (
        evaluate(limit=1, label="v2"),
        subprocess.check_output([*git, "rev-parse", "HEAD"], text=True),
    )
    assert (result.label, result.commit) == ("v2", head.strip())


def test_the_typed_keywords_are_the_options():
    assert Keywords.__annotations__.keys() == OPTIONS.keys() - {"model"} | {"html"}


def test_a_type_checker_knows_the_public_names_and_finds_misspelt_ones(here):
    mypy = pytest.importorskip("mypy.api", reason="it comes with the lint extra")
    (here / "mine.py").write_text(
        "import pytest_evalbench\n"
        "from pytest_evalbench.benchmarks import Check, Messages, Output, Role\n"
        "def test_it(evalbench: pytest_evalbench.Evalbench) -> None:\n"
        "    reply: pytest_evalbench.Reply = evalbench.ask('Hi')\n"
        "pytest_evalbench.run('m', limit=10, min={'eq_bench': 70}, datasets=['eq_bench'])\n"
        "pytest_evalbench.run('m', limt=10)\n"
        "pytest_evalbench.run('m', limit='ten')\n"
        "pytest_evalbench.rnu()\n"
    )
    root = Path(pytest_evalbench.__file__).parents[1]
    (here / "mypy.ini").write_text(
        f"[mypy]\nstrict = true\nfollow_imports = silent\nno_site_packages = true\n"
        f"mypy_path = {root}"
    )
    report, _, _ = mypy.run(["mine.py"])
    assert re.findall(r"mine.py:(\d+): error", report) == ["6", "7", "8"]
