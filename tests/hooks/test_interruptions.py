import json
import os
import pty
import signal
import subprocess
import sys
import time

import pytest

from pytest_evalbench.records import Progress
from pytest_evalbench.reports import progress
from tests.support import data
from tests.support.endpoint import error

PYTEST = [sys.executable, "-m", "pytest", "-p", "no:hypothesispytest"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.parametrize(
    ("sent", "workers"),
    [("SIGKILL", "-n0"), ("SIGTERM", "-n0"), ("SIGINT", "-n0"), ("SIGTERM", "-n2")],
)
def test_a_killed_run_resumes_with_only_what_was_in_flight(
    run_pytest, arguments, endpoint, here, sent, workers
):
    options = [
        f"--eval-datasets={data.questions(here, 30)}",
        "--eval-order=file",
        "--eval-concurrency=4",
    ]
    endpoint.behave = lambda call: endpoint.hang() if call.number > 10 else None
    with subprocess.Popen(
        [*PYTEST, *arguments, *options, workers],
        stdout=subprocess.PIPE,
        text=True,
        # A shell starts its background jobs with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            wait_until(lambda: len(endpoint.calls) == 14)
            for _ in range(2):  # as `timeout` does
                process.send_signal(getattr(signal, sent))
                time.sleep(0.002)
            output, _ = process.communicate(timeout=30)
        finally:
            process.kill()
    assert process.returncode != 0
    assert len(endpoint.calls) == 14
    if sent != "SIGKILL":
        partial = json.loads((here / "result.json").read_text())
        assert (partial["passed"], partial["benchmarks"]["eq_bench"]["scored"]) == (False, 10)
        assert "--eval-resume" in output
    endpoint.behave = lambda call: None
    resumed = run_pytest(*options, "--eval-resume")
    assert (resumed.ret, resumed.json["benchmarks"]["eq_bench"]["score"]) == (0, 100)
    assert len(endpoint.calls) == 30 + 4


def test_exitfirst_stops_the_requests(run_pytest, endpoint, here):
    endpoint.behave = lambda call: error(400) if call.number == 1 else endpoint.hang()
    run = run_pytest(f"--eval-datasets={data.questions(here, 99)}", "--eval-order=file", "-x")
    assert (run.ret, run.json["passed"]) == (1, False)
    assert len(endpoint.calls) <= 16 + 1


def test_a_permanent_fault_is_one_failure(run_pytest, endpoint):
    endpoint.behave = lambda call: error(401, "Wrong key.")
    run = run_pytest()
    run.assert_outcomes(failed=1, skipped=32)
    run.stdout.no_fnmatch_line("*Traceback*")


def test_a_terminal_shows_progress_while_the_first_item_hangs(arguments, endpoint, here):
    endpoint.behave = lambda call: endpoint.hang() if call.number == 1 else None
    ours, theirs = pty.openpty()
    command = [
        *PYTEST,
        *arguments,
        f"--eval-datasets={data.questions(here, 5)}",
        "--eval-order=file",
    ]
    with subprocess.Popen(command, stdout=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        while b"4/5 items done, 1 in flight, 0 retries" not in shown:
            shown += os.read(ours, 4096)
        endpoint.released.set()
    os.close(ours)
    assert process.returncode == 0


def test_progress_ends_though_an_interrupt_left_it_hidden(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "_TICK_SECONDS", 0)
    ticks = []

    def source():
        ticks.append(Progress(0, 1, 1, 0, 0))
        return ticks[-1]

    with (tmp_path / "log").open("w") as log, progress.Ticker(source, log) as ticker:
        (never_left := ticker.hidden()).__enter__()
        seen = len(ticks)
        try:
            wait_until(lambda: len(ticks) > seen + 2)
        finally:
            never_left.__exit__(None, None, None)


def test_a_log_gets_plain_lines_ever_more_seldom(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "_TICK_SECONDS", 0)
    states = [Progress(second, 100, 16, 1, second) for second in range(50, -1, -1)]
    with (tmp_path / "log").open("w") as log, progress.Ticker(lambda: states and states.pop(), log):
        wait_until(lambda: not states)
    lines = (tmp_path / "log").read_text().split("\n")[1:-1]
    assert [line.split()[1] for line in lines] == ["5/100", "10/100", "20/100", "40/100"]
    assert lines[-1] == "evalbench: 40/100 items done, 16 in flight, 1 retry, about 60 s left"


def test_a_log_says_at_once_what_the_run_waits_for(tmp_path, monkeypatch):
    monkeypatch.setattr(progress, "_TICK_SECONDS", 0)
    states = [Progress(0, 9, 0, 1, 1, waiting_for="the server to load the model")] * 3
    with (tmp_path / "log").open("w") as log, progress.Ticker(lambda: states and states.pop(), log):
        wait_until(lambda: not states)
    assert (tmp_path / "log").read_text().count("waiting for the server to load the model") == 1
