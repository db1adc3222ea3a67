"""A real model: in process, and behind a server that is not ours."""

import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest

pytestmark = pytest.mark.real_model
TINY, SMALL = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M"))
SHORT = ['--eval-generation-config={"max_tokens": 40}', '--eval-judge-config={"max_tokens": 8}']


@pytest.fixture(autouse=True)
def _one_download(monkeypatch, pytester, hub_home):
    monkeypatch.setenv("HF_HOME", hub_home)  # pytester moves the home folder


@pytest.fixture(scope="module")
def hub_home():
    from huggingface_hub import constants

    return constants.HF_HOME


@pytest.fixture(scope="module")
def served():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    program = Path(sys.executable).with_name("transformers")
    with subprocess.Popen([program, "serve", TINY, "--host=127.0.0.1", f"--port={port}"]) as server:
        try:
            while server.poll() is None:
                with suppress(OSError):
                    urllib.request.urlopen(f"http://127.0.0.1:{port}/health").close()
                    break
                time.sleep(0.5)
            yield f"--eval-api-url=http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def test_same_model_tells_a_model_in_process_from_another(run_pytest):
    options = ["--eval-datasets=same_model", "--eval-limit=2", "--eval-baseline=b.json"]
    stored = run_pytest(f"--model=hf:{TINY}", *options, "--eval-update-baseline", subprocess=True)
    (token, likeliest), *_ = stored.json["benchmarks"]["same_model"]["items"][0]["replies"][0][
        "logprobs"
    ]
    assert len(likeliest) == 5 and max(likeliest, key=likeliest.get) == token
    other = run_pytest(f"--model=hf:{SMALL}", *options, subprocess=True)
    change = other.json["benchmarks"]["same_model"]["change"]
    assert (other.ret, change["noise"] < 1e-6, change["divergence"] > 0.01) == (1, True, True)


def test_a_small_model_is_scored_in_process(run_pytest):
    options = [f"--model=hf:{SMALL}", "--eval-datasets=eq_bench", "--eval-limit=2"]
    found = run_pytest(*options, subprocess=True).json["benchmarks"]["eq_bench"]
    assert (found["scored"], found["served"]) == (2, [SMALL])


def test_each_repeat_has_a_seed_of_its_own_and_a_rerun_has_the_same(run_pytest, here):
    (here / "cases.csv").write_text("prompt,contains\nTell me a story.,the\n")
    config = '--eval-generation-config={"max_tokens": 20, "temperature": 1}'
    options = [f"--model=hf:{TINY}", "--eval-cases=c=cases.csv", "--eval-repeats=3", config]

    def answers():
        (item,) = run_pytest(*options, subprocess=True).json["benchmarks"]["c"]["items"]
        return [reply["text"] for reply in item["replies"]]

    first = answers()
    assert (len(set(first)), answers()) == (3, first)


def test_a_judge_that_writes_no_verdict_picks_one_and_workers_change_nothing(run_pytest):
    options = [f"--model=hf:{TINY}", f"--eval-judge=hf:{TINY}", "--eval-datasets=arena_hard"]
    alone, spread = (
        run_pytest(*options, *SHORT, "--eval-limit=2", workers, subprocess=True)
        for workers in ("-n0", "-n2")
    )
    assert (alone.ret, spread.ret) == (0, 0)
    alone.stdout.fnmatch_lines(["*judge: wrote no verdict, so the likeliest label was taken"])
    first, second = (run.json["benchmarks"]["arena_hard"]["items"] for run in (alone, spread))
    assert [i["replies"][0]["text"] for i in first] == [i["replies"][0]["text"] for i in second]


@pytest.mark.parametrize("streamed", [[], ["--eval-stream"]], ids=["plain", "streamed"])
def test_transformers_serve_answers_both_benchmarks(run_pytest, served, streamed):
    options = [*streamed, served, f"--model={TINY}", f"--eval-judge={TINY}", "--eval-limit=1"]
    run = run_pytest(*options, *SHORT, "--eval-concurrency=2")
    for found in run.json["benchmarks"].values():
        assert (found["errors"], found["scored"] + found["unreadable"]) == (0, 1)
        assert found["items"][0]["replies"][0]["text"]
    assert all(
        not each["estimated"] and each["input_tokens"] for each in run.json["usage"].values()
    )


def test_transformers_serve_stops_a_run_of_another_model(run_pytest, served):
    run = run_pytest(served, "--model=another", "--eval-datasets=eq_bench")
    assert run.ret == 1
    assert "HTTP 400" in run.json["stopped"]


@pytest.mark.parametrize("streamed", [[], ["--eval-stream"]], ids=["plain", "streamed"])
def test_transformers_serve_answers_through_the_responses_api(run_pytest, served, here, streamed):
    (here / "cases.csv").write_text("prompt,regex\nSay hello.,\\w\n")
    options = [f"{served}/responses", f"--model={TINY}", "--eval-cases=c=cases.csv", *SHORT]
    run = run_pytest(*options, *streamed)
    assert (run.ret, run.json["stopped"], run.json["benchmarks"]["c"]["score"]) == (0, None, 100)
