"""Whole-process wall time of the plugin beside a bare client and EvalScope: `make bench`."""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from math import isqrt
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.fixtures import FOLDER, OFFICIAL, replay

MODEL = "gpt-4-0613"
PYTEST = [sys.executable, "-m", "pytest", "-q"]
QUESTIONS = FOLDER / "cases/datasets/main_validation.csv"
BUSY_APP = """
import re
def chat(messages):
    sum(n * n for n in range(3_000_000))
    return "\\n".join(f"{name}: 5" for name in re.findall("(.+): <score>", messages[0]["content"]))
"""

Command = Sequence[str | Path]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(command: Command, files: Mapping[str, str]) -> Cost:
    """One run in a new folder, so that no cache is warm. A run that fails ends the benchmark."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        start = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read()[-3000:]}")
    return Cost(seconds, usage.ru_maxrss / 1024)


def race(
    commands: Mapping[str, Command], rounds: int, files: Mapping[str, str] = {}
) -> dict[str, Cost]:
    """Medians. The commands take turns, so that a busy moment does not fall on one of them."""
    costs = [[measure(command, files) for command in commands.values()] for _ in range(rounds)]
    return {
        name: Cost(*map(median, zip(*runs, strict=True)))
        for name, runs in zip(commands, zip(*costs, strict=True), strict=True)
    }


def plugin(url: str, datasets: str, in_flight: int) -> Command:
    data = [f"--eval-data={OFFICIAL}", f"--eval-datasets={datasets}", "--eval-order=file"]
    endpoint = [f"--model={MODEL}", f"--eval-api-url={url}", f"--eval-concurrency={in_flight}"]
    return [*PYTEST, *endpoint, *data]


def evalscope(program: Path, url: str, in_flight: int, folder: Path) -> Command:
    return [
        *(program, "eval", f"--model={MODEL}", "--eval-type=openai_api", f"--api-url={url}"),
        *("--api-key=x", "--datasets", "eq_bench", "--dataset-hub=local"),
        f"--dataset-args={json.dumps({'eq_bench': {'local_path': str(folder)}})}",
        f"--eval-batch-size={in_flight}",
    ]


def against_the_floor(peer: Path | None, rounds: int, scratch: Path) -> None:
    shutil.copy(QUESTIONS, scratch)
    print("| Work | Floor | Plugin | Plugin / floor | EvalScope | EvalScope / plugin |")
    print("|---|--:|--:|--:|--:|--:|")
    work = [("eq_bench", 16, 1), ("arena_hard", 64, 1), ("eq_bench", 64, 0), ("arena_hard", 64, 0)]
    for benchmark, in_flight, latency in work:
        with replay(f"--latency={latency}", "--jitter=0.5") as url:
            bare = [sys.executable, FOLDER / "tools/bare_client.py", url, MODEL, str(in_flight)]
            commands = {"floor": [*bare, benchmark], "ours": plugin(url, benchmark, in_flight)}
            if peer and benchmark == "eq_bench":
                commands["peer"] = evalscope(peer, url, in_flight, scratch)
            floor, ours, *theirs = (cost.seconds for cost in race(commands, rounds).values())
        versus = f"{theirs[0]:.1f} s | {theirs[0] / ours:.2f}" if theirs else "- | -"
        print(
            f"| {benchmark}, {in_flight} in flight, {latency} s latency | {floor:.1f} s "
            f"| {ours:.1f} s | {ours / floor:.2f} | {versus} |",
            flush=True,
        )


def at_ten_times_the_size(rounds: int, scratch: Path) -> None:
    with QUESTIONS.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    for copies in (4, 40):
        varied = (row | {"prompt": row["prompt"] + " " * n} for n in range(copies) for row in rows)
        (scratch / f"{copies}.jsonl").write_text("\n".join(map(json.dumps, varied)))
    with replay() as url:
        commands = {str(n): plugin(url, f"eq_bench={scratch}/{n}.jsonl", 64) for n in (4, 40)}
        small, large = race(commands, rounds).values()
    print(
        f"6,840 questions against 684: {large.seconds / small.seconds:.1f} times the time "
        f"({large.seconds:.1f} s against {small.seconds:.1f} s), {large.megabytes:.0f} MB at most"
    )


def with_two_workers(rounds: int) -> None:
    app = [*PYTEST, "--model=py:app:chat", f"--eval-datasets=eq_bench={QUESTIONS}"]
    # One call at a time in each process: threads that fight for the GIL would flatter -n2.
    modes = {0: ["--eval-concurrency=1"], 2: ["-n2"]}
    commands = {f"{w} {n}": [*app, *modes[w], f"--eval-limit={n}"] for w in modes for n in (12, 72)}
    cost = race(commands, rounds, {"app.py": BUSY_APP})
    alone, spread = (cost[f"{w} 72"].seconds - cost[f"{w} 12"].seconds for w in (0, 2))
    print(f"A CPU-bound function with -n2: {alone / spread:.2f} times as fast, start-up aside")


def idle(rounds: int) -> None:
    commands = {"with": PYTEST, "without": [*PYTEST, "-p", "no:pytest_evalbench.plugin"]}
    files = {"test_one.py": "def test_one(): pass"}
    pairs = [race(commands, 1, files) for _ in range(100 * rounds)]
    added = sorted(1000 * (pair["with"].seconds - pair["without"].seconds) for pair in pairs)
    whole = median(1000 * pair["without"].seconds for pair in pairs)
    # Single runs differ by more than the plugin adds, so the median needs its 95% interval.
    rank = len(added) // 2 - isqrt(len(added)) - 1
    print(
        f"The idle plugin: adds {median(added):.0f} ms [{added[rank]:.0f}, {added[~rank]:.0f}] "
        f"to a run of {whole:.0f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--evalscope", type=lambda text: Path(text).absolute(), metavar="PROGRAM")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    # As Python comes: without its bytecode cache, pytest compiles every plugin on every run.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    measure([*PYTEST, "--help"], {})
    with tempfile.TemporaryDirectory() as scratch:
        against_the_floor(given.evalscope, given.rounds, Path(scratch))
        print()
        at_ten_times_the_size(given.rounds, Path(scratch))
    with_two_workers(given.rounds)
    idle(given.rounds)


if __name__ == "__main__":
    main()
