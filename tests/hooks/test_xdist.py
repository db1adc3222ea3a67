import re
import subprocess
import sys

import pytest

from tests.support import data

APP = f"""
import os
def chat(messages):
    with open(f"asked-in-{{os.environ.get('PYTEST_XDIST_WORKER')}}", "a") as log:
        log.write("x")
    if "Question 3," in messages[0]["content"] and os.path.exists("crash"):
        os._exit(1)
    return {data.ratings()!r} + " WIN"
"""
QUICK = ["-p", "no:hypothesispytest"]
JUDGES_TRIAL = 16  # requests


def varied(call):
    if call.kind != "judge":
        return data.ratings(Joy=call.number) + (" WIN" if call.number % 3 else " LOSE")
    return None


def items(run):
    return {name: data.timeless(each["items"]) for name, each in run.json["benchmarks"].items()}


@pytest.mark.parametrize("mode", ["load", "loadscope", "loadfile", "loadgroup", "worksteal"])
def test_every_mode_sends_each_request_once_within_the_limit(run_pytest, endpoint, here, mode):
    endpoint.behave = lambda call: endpoint.fill(3) or varied(call)
    datasets = f"--eval-datasets={data.questions(here, 8)},{data.prompts(here, 6)}"
    options = [datasets, "--eval-concurrency=3", "--eval-cache=off", "--eval-min=arena_hard=90"]
    run = run_pytest(*options, "-n2", f"--dist={mode}", *QUICK)
    assert (len(endpoint.calls), endpoint.peak, run.ret) == (
        8 + 3 * 6 + JUDGES_TRIAL,
        3,
        1,
    )
    run.assert_outcomes(passed=14 + 2, failed=1)
    assert items(run) == items(run_pytest(*options))


def test_a_remote_worker_needs_no_shared_disk(run_pytest, endpoint, here, tmp_path):
    command = [sys.executable, "-u", "-m", "execnet.script.socketserver", "127.0.0.1:0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as remote:
        try:
            port = re.search(r"(\d+)\)", remote.stdout.readline())[1]
            worker = f"socket=127.0.0.1:{port}//chdir={tmp_path}"
            data.questions(here, 6)
            run = run_pytest("--eval-datasets=eq_bench=eq.jsonl", "--dist=load", f"--tx={worker}")
        finally:
            remote.kill()
    run.assert_outcomes(passed=7)
    assert len(endpoint.calls) == 6
    assert not list(tmp_path.rglob("eq.jsonl"))


def test_an_in_process_model_runs_in_the_workers(pytester, run_pytest, endpoint, here):
    pytester.makepyfile(app=APP)
    datasets = f"--eval-datasets={data.questions(here, 8)},{data.prompts(here, 4)}"
    run = run_pytest("--model=py:app:chat", datasets, "-n2", *QUICK)
    assert [each["score"] for each in run.json["benchmarks"].values()] == [100, 100]
    asked = {path.name: len(path.read_text()) for path in here.glob("asked-in-*")}
    assert (sorted(asked), sum(asked.values())) == (["asked-in-gw0", "asked-in-gw1"], 12)
    assert len(endpoint.calls) == 2 * 4


@pytest.mark.parametrize("mode", ["load", "worksteal"])
def test_a_dead_worker_costs_its_one_item(pytester, run_pytest, here, mode):
    pytester.makepyfile(app=APP)
    (here / "crash").touch()
    options = ["--model=py:app:chat", f"--eval-datasets={data.questions(here, 8)}"]
    run = run_pytest(*options, "-n2", f"--dist={mode}", *QUICK)
    found = run.json["benchmarks"]["eq_bench"]
    assert (run.ret, found["scored"], found["errors"]) == (1, 7, 1)
    run.stdout.fnmatch_lines(["gate FAILED *its xdist worker died (3)"])


def test_a_model_that_a_worker_cannot_load_is_a_usage_error(run_pytest):
    run = run_pytest("--model=py:nowhere:chat", "-n1", *QUICK)
    assert run.ret == 4
    run.stderr.fnmatch_lines(["ERROR: --eval-model: cannot load py:nowhere:chat*"])


@pytest.mark.parametrize("option", ["--collect-only", "--setup-plan"])
def test_looking_sends_nothing(run_pytest, endpoint, option):
    assert (run_pytest(option, "-n1", *QUICK).ret, endpoint.calls) == (0, [])


def test_early_stop_ends_where_it_does_without_workers(run_pytest, endpoint, here):
    endpoint.behave = varied
    options = [f"--eval-datasets={data.prompts(here, 200)}", "--eval-min=arena_hard=20"]
    run = run_pytest(*options, "--eval-early-stop", "-n2", *QUICK)
    assert len(endpoint.calls) < 200
    assert run.ret == 0
    assert items(run) == items(run_pytest(*options, "--eval-early-stop"))


@pytest.mark.parametrize("model", ["my-model", "py:app:chat"])
def test_a_drop_is_ruled_out_as_without_workers(pytester, run_pytest, endpoint, here, model):
    pytester.makepyfile(app="def chat(messages): return 'An answer of ours.'")
    judge = f"def chat(m): return '[[A=B]]' if {'know'!r} not in m[1]['content'] else '[[A>B]]'"
    pytester.makepyfile(stuck=judge)
    options = [f"--model={model}", f"--eval-suite={data.suite(here, 90)}", "--eval-rule-out=10"]
    options += ["--eval-against=production", *QUICK]
    endpoint.behave = lambda call: "Another answer." if call.model == "production" else None
    run = run_pytest(*options, "--eval-judge=judge", "-n2")
    assert (run.ret, run.json["benchmarks"]["support"]["early_stop"]["after"]) == (0, 67)
    assert items(run) == items(run_pytest(*options, "--eval-judge=judge"))
    stuck = run_pytest(*options, "--eval-judge=py:stuck:chat", "-n2")
    assert (stuck.ret, "own answer" in stuck.json["benchmarks"]["support"]["invalid"]) == (1, True)
