"""The exit code, the reports and the files of a session all tell the same story."""

import json

import pytest

from tests.support import data

OLD = '{"passed": true}'


@pytest.fixture
def old_result(here):
    (path := here / "result.json").write_text(OLD)
    return path


@pytest.mark.parametrize("option", ["--eval-limit=1", "--eval-limit=0", "--no-such-option"])
def test_an_old_result_is_moved_aside(pytester, arguments, old_result, here, option):
    run = pytester.runpytest(*arguments, option)
    assert (here / "result.previous.json").read_text() == OLD
    assert old_result.exists() == (run.ret == 0)


@pytest.mark.parametrize(
    "options",
    [
        ["--collect-only"],
        ["--help"],
        ["--eval-baseline=result.json"],
        ["--eval-against=result.json", "--eval-limit=0"],
        ["--eval-datasets=eq_bench=result.json,eq_bench"],
    ],
    ids=" ".join,
)
def test_looking_leaves_it_and_an_input_is_not_moved(pytester, arguments, old_result, options):
    pytester.runpytest(*arguments, *options)
    assert old_result.read_text() == OLD


def test_an_input_is_not_replaced_by_the_old_result(
    pytester, arguments, old_result, evaluate, here
):
    evaluate(limit=1, json="result.previous.json")
    baseline = (here / "result.previous.json").read_text()
    pytester.runpytest(*arguments, "--eval-limit=1", "--eval-baseline=result.previous.json")
    assert (here / "result.previous.json").read_text() == baseline
    assert (here / "result.previous.previous.json").read_text() == OLD


@pytest.mark.parametrize(("minimum", "code"), [(101, 1), (-500, 0)])
def test_an_exit_with_0_hides_no_gate(pytester, run_pytest, minimum, code):
    own = pytester.makepyfile("import pytest\ndef test_own(): pytest.exit('Bye', returncode=0)")
    assert run_pytest(own, "--eval-limit=1", f"--eval-min=eq_bench={minimum}").ret == code


def test_an_exit_with_0_before_any_item_is_not_green(pytester, run_pytest):
    pytester.makeconftest("import pytest\ndef pytest_collection_finish(): pytest.exit('', 0)")
    assert run_pytest().ret == 1


@pytest.mark.parametrize(
    "files",
    [
        {"test_own": "def test_own(): assert 0"},
        {"conftest": "def pytest_sessionfinish(session): session.exitstatus = 1"},
    ],
)
def test_no_report_says_passed_when_pytest_fails(pytester, run_pytest, here, monkeypatch, files):
    pytester.makepyfile(**files)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "step.md")
    run = run_pytest(".", "--eval-limit=1", "--eval-min=eq_bench=-500", "--eval-markdown=r.md")
    assert (run.ret, run.json["passed"]) == (1, False)
    for name in ("r.md", "step.md"):
        assert (here / name).read_text(encoding="utf-8").strip().split("\n")[0].endswith("failed")


@pytest.mark.parametrize(
    "gate", ["--eval-min=eq_bench=1", "--eval-baseline=b.json", "--eval-rule-out=5"]
)
def test_a_gate_without_a_model_is_an_error_only_where_it_was_typed(pytester, gate):
    pytester.makepyfile("def test_own(): pass")
    assert pytester.runpytest(gate).ret == 4
    pytester.makeini(f"[pytest]\naddopts = {gate}")
    run = pytester.runpytest()
    assert (run.ret, "evalbench did not" in run.stdout.str()) == (0, False)


def test_a_projects_own_model_option_does_not_swallow_the_gates_in_silence(pytester):
    pytester.makeconftest("def pytest_addoption(parser): parser.addoption('--model')")
    pytester.makepyfile("def test_own(): pass")
    pytester.makeini("[pytest]\neval_min = eq_bench=70")
    pytester.runpytest("--model=x").stdout.fnmatch_lines(["*no gate was applied*--eval-model"])


def test_forked_is_refused(pytester, run_pytest):
    pytester.makeconftest(
        "def pytest_addoption(parser): parser.addoption('--forked', action='store_true')"
    )
    run_pytest("--forked").stderr.fnmatch_lines(["ERROR: --forked cannot be used*"])


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
def test_a_conftest_is_handed_the_result_once(pytester, run_pytest, here, workers):
    pytester.makeconftest("""
        def pytest_evalbench_result(result):
            with open("log", "a") as log:
                print(result.benchmarks["eq_bench"].score, file=log)
    """)
    run_pytest(f"--eval-datasets={data.questions(here, 2)}", workers)
    assert json.loads((here / "log").read_text()) == 100


def test_a_hook_that_raises_fails_the_run_and_loses_nothing(pytester, run_pytest):
    pytester.makeconftest("def pytest_evalbench_result(): 1 / 0")
    run = run_pytest("--eval-limit=1")
    assert (run.ret, "ZeroDivisionError" in run.json["gates"][-1]["message"]) == (1, True)


LOGGING_APP = """
log = open("app.log", "a")
def chat(messages):
    log.write("asked")
    return "An answer."
"""
USES_THE_APP = "from app import chat\nchat([])"


@pytest.mark.parametrize(
    ("options", "files"),
    [
        (["--model=py:app:chat"], {}),
        (["--model=py:app:chat", "-n1"], {}),
        (["test_app.py"], {"test_app": f"{USES_THE_APP}\ndef test_it(): pass"}),
        (["-p", "helper"], {"helper": USES_THE_APP}),
        ([], {"conftest": USES_THE_APP}),
    ],
    ids=["model", "worker", "test", "plugin", "conftest"],
)
def test_a_file_that_the_application_left_open_is_flushed(
    pytester, run_pytest, here, options, files
):
    pytester.makepyfile(app=LOGGING_APP, **files)
    run = run_pytest(f"--eval-cases={data.cases(here, 1)}", *options, subprocess=True)
    assert (run.ret, (here / "app.log").read_text()) == (0, "asked")


def test_a_file_is_flushed_in_a_script_that_calls_pytest(pytester, arguments, here):
    options = [*arguments, f"--eval-cases={data.cases(here, 1)}"]
    script = f"{USES_THE_APP}\nimport pytest\nraise SystemExit(pytest.main({options!r}))"
    pytester.makepyfile(app=LOGGING_APP, script=script)
    run = pytester.runpython(here / "script.py")
    assert (run.ret, (here / "app.log").read_text()) == (0, "asked")


UNALTERED = """
import gc
def check():
    assert gc.isenabled() and not gc.get_freeze_count()
"""


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (["--model=py:app:chat"], "def chat(messages): check(); return 'An answer.'"),
        (["app.py"], "def test_it(): check()"),
        (["app.py", "-n1"], "def test_it(): check()"),
        (["-p", "app"], "def pytest_evalbench_result(): check()"),
    ],
    ids=["model", "test", "worker", "plugin"],
)
def test_the_users_code_runs_in_an_unaltered_interpreter(pytester, run_pytest, here, options, code):
    pytester.makepyfile(app=UNALTERED + code)
    assert run_pytest(f"--eval-cases={data.cases(here, 1)}", *options, subprocess=True).ret == 0
