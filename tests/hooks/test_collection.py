import json
import xml.etree.ElementTree as ElementTree

import pytest

from tests.support import data
from tests.support.endpoint import Response, error


def ids(run):
    return [line for line in run.outlines if "::" in line]


def test_an_idle_plugin_imports_nothing_heavy(pytester):
    pytester.makepyfile("""
        import sys
        def test_modules():
            heavy = {"openai", "numpy", "pandas", "aiohttp", "sqlite3", "pytest_evalbench.hooks"}
            assert not heavy & sys.modules.keys()
    """)
    run = pytester.runpytest_subprocess("-p", "no:hypothesispytest")
    run.assert_outcomes(passed=1)
    run.stdout.no_fnmatch_line("evalbench*")


@pytest.mark.parametrize("typed", [["--model=theirs"], ["--model", "theirs"]])
def test_a_projects_own_model_option_is_left_alone(pytester, typed):
    pytester.makeconftest("def pytest_addoption(parser): parser.addoption('--model')")
    pytester.makepyfile("def test_own(request): assert request.config.option.model == 'theirs'")
    pytester.runpytest(*typed).assert_outcomes(passed=1)


def test_options_without_a_model_do_not_pass_in_silence(pytester):
    pytester.runpytest("--eval-limit=3").stdout.fnmatch_lines(["evalbench did not run*"])


def test_the_projects_tests_run_only_when_their_path_is_typed(pytester, run_pytest):
    pytester.makeini("[pytest]\ntestpaths = .\npython_functions = check_*")
    pytester.makeconftest("""
        import pytest
        @pytest.fixture(autouse=True)
        def database(request):
            assert request.node.name == "check_own"
    """)
    own = pytester.makepyfile("def check_own(): pass")
    run_pytest("--eval-limit=1").assert_outcomes(passed=2 + 2)
    run_pytest("--eval-limit=1", own).assert_outcomes(passed=2 + 2 + 1)


def test_the_sample_is_fixed_and_a_larger_one_contains_it(run_pytest):
    def sample(*more):
        listed = ids(run_pytest("--collect-only", "-q", "--eval-datasets=eq_bench", *more))
        return [int(each.removeprefix("evalbench::eq_bench[")[:-1]) for each in listed]

    assert sample("--eval-limit=3") == sample("--eval-limit=6")[:3] == [18, 15, 7]
    assert sample("--eval-limit=3", "--eval-seed=1") != sample("--eval-limit=3")
    assert sample("--eval-limit=3", "--eval-order=file") == [1, 2, 3]


@pytest.mark.parametrize(
    ("selection", "asked"),
    [
        (["evalbench::eq_bench[2]", "evalbench::eq_bench[4]"], [2, 4]),
        (["evalbench::eq_bench[4]", "--eval-limit=1"], [4]),
        (["-k", "eq_bench[3]"], [3]),
        (["--deselect=evalbench::eq_bench[1]"], [2, 3, 4]),
    ],
)
def test_chosen_items_alone_are_asked_and_cannot_meet_a_threshold(
    run_pytest, endpoint, here, selection, asked
):
    options = [f"--eval-datasets={data.questions(here, 4)}", "--eval-order=file", *selection]
    assert run_pytest(*options).ret == 0
    assert sorted(call.number for call in endpoint.calls) == asked
    run = run_pytest(*options, "--eval-min=eq_bench=1")
    assert run.ret == 1
    run.stdout.fnmatch_lines(["gate FAILED  eq_bench.score >= 1: not checked: -k, *"])


def test_last_failed_reruns_only_the_failures(run_pytest, endpoint, here):
    datasets = f"--eval-datasets={data.questions(here, 4)}"
    endpoint.behave = lambda call: error(400) if call.number == 3 else None
    run_pytest(datasets).assert_outcomes(passed=3, failed=2)
    endpoint.behave, endpoint.calls = lambda call: None, []
    assert run_pytest(datasets, "--lf").ret == 0
    assert [call.number for call in endpoint.calls] == [3]


def test_a_run_of_nothing_is_not_green(run_pytest):
    run = run_pytest("-k", "nothing")
    assert (run.ret, run.json["passed"]) == (1, False)


@pytest.mark.parametrize("option", ["--collect-only", "--setup-plan", "--fixtures"])
def test_looking_sends_nothing(run_pytest, endpoint, option):
    assert (run_pytest(option).ret, endpoint.calls) == (0, [])


def test_outcomes_and_properties(run_pytest, endpoint, here):
    replies = {1: data.ratings(Joy=0), 2: "No.", 3: error(400, "Bad prompt.")}
    endpoint.behave = lambda call: replies[call.number] if call.kind == "eq" else None
    datasets = f"--eval-datasets={data.questions(here, 3)},arena_hard"
    run = run_pytest(datasets, "--eval-limit=3", "--eval-order=file", "--junitxml=r.xml")
    run.assert_outcomes(passed=1 + 3 + 1, xfailed=1, failed=1 + 1)
    run.stdout.fnmatch_lines(["model: HTTP 400: Bad prompt.", "*has no verdict.*--eval-resume."])
    suite = ElementTree.parse(here / "r.xml").find("testsuite")

    def properties(element):
        return {each.get("name"): each.get("value") for each in element.find("properties")}

    cases = {case.get("name"): case for case in suite.iter("testcase")}
    assert float(properties(cases["eq_bench[1]"])["score"]) == pytest.approx(100 - 8 * 7.477)
    assert properties(cases["arena_hard[python-intervals]"]) == {
        "benchmark": "arena_hard",
        "item_id": "python-intervals",
        "status": "scored",
        "score": "50.0",
        "verdicts": "['A=B', 'A=B']",
        "topic": "Programming",
    }
    assert cases["gate[eq_bench is complete and valid]"].find("failure") is not None
    assert properties(suite)["arena_hard.elo"] == "1000.0"


@pytest.mark.parametrize("listing", [Response({"data": [{"id": "other"}]}), error(404)])
def test_without_a_judge_arena_hard_is_skipped_unless_it_was_asked_for(
    run_pytest, endpoint, listing
):
    endpoint.listing = listing
    for asked in ("--eval-datasets=arena_hard", "--eval-min=arena_hard=1"):
        assert (run_pytest(asked).ret, endpoint.calls) == (4, [])
    run = run_pytest("--eval-limit=2")
    run.assert_outcomes(passed=3, skipped=2)
    run.stdout.fnmatch_lines(["  not run *name one with --eval-judge=MODEL*"])


def test_an_odd_id_is_a_working_node_id(run_pytest, here):
    path = data.write_lines(here / "odd.jsonl", [data.question(1) | {"id": "é [a]::<b>"}])
    (listed,) = ids(run_pytest(f"--eval-datasets=eq_bench={path}", "--collect-only", "-q"))
    run = run_pytest(f"--eval-datasets=eq_bench={path}", listed)
    assert run.ret == 0
    assert json.dumps(run.json["benchmarks"]["eq_bench"]["items"][0]["id"]) == '"\\u00e9 [a]::<b>"'


def test_the_items_look_like_any_other_to_plugins(pytester, run_pytest):
    pytester.makeconftest("""
        def pytest_runtest_setup(item):
            item.user_properties.append(("seen", item.module.__file__))
    """)
    run_pytest("--eval-limit=1", "--nf", "--junitxml=r.xml").assert_outcomes(passed=4)
    assert (pytester.path / "r.xml").read_text().count('name="seen"') == 2
