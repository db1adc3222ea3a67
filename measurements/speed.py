"""Whole-process wall time of the plugin beside a bare client and others: `make bench`."""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from math import isqrt
from pathlib import Path
from statistics import median
from typing import NamedTuple

from measurements import endpoint
from pytest_evalbench.benchmarks import DataStore, Settings
from pytest_evalbench.benchmarks.arena_hard import ArenaHard
from pytest_evalbench.benchmarks.eq_bench import EQBench
from pytest_evalbench.benchmarks.graded import GSM8K

MODEL = "gpt-4-0613"
PYTEST = [sys.executable, "-m", "pytest", "-q"]
FLOOR = Path(__file__).with_name("floor.py")
BUSY_APP = """
import re
def chat(messages):
    sum(n * n for n in range(3_000_000))
    return "\\n".join(f"{name}: 5" for name in re.findall("(.+): <score>", messages[0]["content"]))
"""
TRIVIAL_TESTS = """
import pytest
{marker}
@pytest.mark.parametrize("n", range({count}))
def test_it(n):
    {body}
"""
# GSM8K for lm-evaluation-harness, with our prompts, so that it meets the same delays.
LM_EVAL_TASK = """
task: sums
dataset_path: json
dataset_kwargs: {{data_files: {{test: "{file}"}}}}
test_split: test
output_type: generate_until
doc_to_text: prompt
doc_to_target: answer
generation_kwargs: {{until: [], temperature: 0}}
metric_list: [{{metric: exact_match, aggregation: mean, higher_is_better: true}}]
"""
MARKER = '@pytest.mark.evalbench("shop", min=90)'
CHECKS = {
    "contains": "yes",
    "not_contains": "no",
    "regex": r"\d",
    "number": 3,
    "json_schema": {"type": "object", "required": ["answer"]},
    "tool_calls": [],
}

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


def write_work(data: Path, scratch: Path) -> None:
    """The official items, ready for the floor's client, the endpoint and EvalScope."""
    store = DataStore(data)
    questions = EQBench(Settings()).load(None, store).items
    prompts = ArenaHard(Settings()).load(None, store).items
    sums = GSM8K(Settings()).load(None, store).items
    (scratch / "gsm8k.json").write_text(json.dumps([[each.prompt, None] for each in sums]))
    rows = [{"prompt": each.prompt, "answer": each.reference} for each in sums]
    (scratch / "sums.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (scratch / "tasks").mkdir()
    (scratch / "tasks/sums.yaml").write_text(LM_EVAL_TASK.format(file=scratch / "sums.jsonl"))
    for name, items in (("eq_bench", questions), ("arena_hard", prompts)):
        (scratch / f"{name}.json").write_text(json.dumps([[i.prompt, i.reference] for i in items]))
    rows = [{"prompt": f"Case {n}: say yes.", **CHECKS} for n in range(30_000)]
    (scratch / "cases.json").write_text(json.dumps([[case["prompt"], None] for case in rows[:400]]))
    for count in (400, 3000, 30_000):
        (scratch / f"cases-{count}.jsonl").write_text("\n".join(map(json.dumps, rows[:count])))
    official = json.loads(store.file(EQBench.official_files[0]).read_text(encoding="utf-8"))
    (scratch / "table").mkdir()
    with (scratch / "table/main_validation.csv").open("w", encoding="utf-8", newline="") as file:
        columns = ["prompt", "reference_answer", "reference_answer_fullscale"]
        table = csv.DictWriter(file, columns, extrasaction="ignore")
        table.writeheader()
        table.writerows(official[each.id] | {"prompt": each.prompt} for each in questions)


def plugin(url: str, data: Path, datasets: str, in_flight: int) -> Command:
    items = [f"--eval-data={data}", f"--eval-datasets={datasets}", "--eval-order=file"]
    server = [f"--model={MODEL}", f"--eval-api-url={url}", f"--eval-concurrency={in_flight}"]
    return [*PYTEST, *server, *items]


def cases(url: str, file: Path, in_flight: int) -> Command:
    server = [f"--model={MODEL}", f"--eval-api-url={url}", f"--eval-concurrency={in_flight}"]
    return [*PYTEST, *server, f"--eval-cases=cases={file}", "--eval-order=file"]


def evalscope(program: Path, url: str, in_flight: int, folder: Path) -> Command:
    return [
        *(program, "eval", f"--model={MODEL}", "--eval-type=openai_api", f"--api-url={url}"),
        *("--api-key=x", "--datasets", "eq_bench", "--dataset-hub=local"),
        f"--dataset-args={json.dumps({'eq_bench': {'local_path': str(folder)}})}",
        f"--eval-batch-size={in_flight}",
    ]


def lm_eval(program: Path, url: str, in_flight: int, tasks: Path) -> Command:
    server = f"model={MODEL},base_url={url}/chat/completions,num_concurrent={in_flight}"
    return [
        *(program, "--model=local-chat-completions", f"--model_args={server}"),
        *("--apply_chat_template", f"--include_path={tasks}", "--tasks=sums"),
    ]


def against_the_floor(given: argparse.Namespace, scratch: Path) -> None:
    print("| Work | Floor | Plugin | Plugin / floor | Released / floor | Other tool / plugin |")
    print("|---|--:|--:|--:|--:|--:|")
    work = [("eq_bench", 16, 1), ("arena_hard", 64, 1), ("eq_bench", 64, 0), ("arena_hard", 64, 0)]
    work.append(("gsm8k", 64, 1))
    for benchmark, in_flight, latency in work:
        with endpoint.serving(endpoint.__file__, str(scratch), str(latency)) as url:
            bare = [sys.executable, FLOOR, url, str(in_flight), scratch / f"{benchmark}.json"]
            commands = {"floor": bare, "ours": plugin(url, given.data, benchmark, in_flight)}
            if given.released and benchmark != "gsm8k":
                commands["released"] = [given.released, *commands["ours"][1:]]
            if given.evalscope and benchmark == "eq_bench":
                commands["peer"] = evalscope(given.evalscope, url, in_flight, scratch / "table")
            if given.lm_eval and benchmark == "gsm8k":
                commands["peer"] = lm_eval(given.lm_eval, url, in_flight, scratch / "tasks")
            took = {name: cost.seconds for name, cost in race(commands, given.rounds).items()}
        pairs = (("ours", "floor"), ("released", "floor"), ("peer", "ours"))
        ratios = (f"{took[a] / took[b]:.3f}" if a in took else "-" for a, b in pairs)
        print(
            f"| {benchmark}, {in_flight} in flight, {latency} s latency | {took['floor']:.1f} s "
            f"| {took['ours']:.1f} s | {' | '.join(ratios)} |",
            flush=True,
        )


def at_ten_times_the_size(data: Path, rounds: int, scratch: Path) -> None:
    with (scratch / "table/main_validation.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    for copies in (4, 40):
        varied = (row | {"prompt": row["prompt"] + " " * n} for n in range(copies) for row in rows)
        (scratch / f"{copies}.jsonl").write_text("\n".join(map(json.dumps, varied)))
    with endpoint.serving(endpoint.__file__, str(scratch), "0") as url:
        commands = {str(n): plugin(url, data, f"eq_bench={scratch}/{n}.jsonl", 64) for n in (4, 40)}
        small, large = race(commands, rounds).values()
    print(
        f"6,840 questions against 684: {large.seconds / small.seconds:.1f} times the time "
        f"({large.seconds:.1f} s against {small.seconds:.1f} s), {large.megabytes:.0f} MB at most"
    )


def with_mmlu_pro(data: Path, rounds: int, scratch: Path) -> None:
    with endpoint.serving(endpoint.__file__, str(scratch), "0") as url:
        names = ("eq_bench", "mmlu_pro")
        samples = {name: [*plugin(url, data, name, 64), "--eval-limit=10"] for name in names}
        usual, large = race(samples, rounds).values()
        whole = measure([*plugin(url, data, "mmlu_pro", 64), "--html=report.html"], {})
    print(
        f"MMLU-Pro: a sample of 10 takes {large.seconds - usual.seconds:.2f} s more than one of "
        f"EQ-Bench; all of it, with its page, {whole.seconds:.0f} s and {whole.megabytes:.0f} MB"
    )


def with_cases(rounds: int, scratch: Path) -> None:
    with endpoint.serving(endpoint.__file__, str(scratch), "1") as url:
        commands = {
            "floor": [sys.executable, FLOOR, url, "16", scratch / "cases.json"],
            "ours": cases(url, scratch / "cases-400.jsonl", 16),
        }
        floor, ours = race(commands, rounds).values()
    print(
        f"400 cases, 16 in flight, 1 s latency: {ours.seconds / floor.seconds:.3f} times the floor"
    )
    with endpoint.serving(endpoint.__file__, str(scratch), "0") as url:
        commands = {str(n): cases(url, scratch / f"cases-{n}.jsonl", 64) for n in (3000, 30_000)}
        small, large = race(commands, 1).values()
    print(
        f"30,000 cases against 3,000: {large.seconds / small.seconds:.1f} times the time "
        f"({large.seconds:.0f} s against {small.seconds:.1f} s), and {large.megabytes:.0f} MB "
        f"against {small.megabytes:.0f} MB"
    )


def with_two_workers(data: Path, rounds: int) -> None:
    app = [*PYTEST, "--model=py:app:chat", "--eval-datasets=eq_bench", f"--eval-data={data}"]
    # One call at a time in each process: threads that fight for the GIL would flatter -n2.
    modes = {0: ["--eval-concurrency=1"], 2: ["-n2"]}
    commands = {f"{w} {n}": [*app, *modes[w], f"--eval-limit={n}"] for w in modes for n in (12, 72)}
    cost = race(commands, rounds, {"app.py": BUSY_APP})
    alone, spread = (cost[f"{w} 72"].seconds - cost[f"{w} 12"].seconds for w in (0, 2))
    print(f"A CPU-bound function with -n2: {alone / spread:.2f} times as fast, start-up aside")


def with_marked_tests(rounds: int) -> None:
    files = {}
    for name, marker in (("plain", ""), ("marked", MARKER)):
        for count in (1, 3001):
            text = TRIVIAL_TESTS.format(marker=marker, count=count, body="pass")
            files[f"test_{name}_{count}.py"] = text
    cost = race({name: [*PYTEST, name] for name in files}, rounds, files)
    plain_1, plain_many, marked_1, marked_many = (each.seconds for each in cost.values())
    each = 1000 * ((marked_many - marked_1) - (plain_many - plain_1)) / 3000
    print(f"A marked test: adds {each:.2f} ms, after {marked_1 - plain_1:.2f} s to load the engine")

    files = {}
    for count in (8, 72):
        body = "import time; time.sleep(0.5)"
        files[f"test_{count}.py"] = TRIVIAL_TESTS.format(marker=MARKER, count=count, body=body)
    commands = {f"{w} {name}": [*PYTEST, f"-n{w}", name] for w in (0, 8) for name in files}
    alone_8, alone_72, spread_8, spread_72 = (c.seconds for c in race(commands, 1, files).values())
    speed_up = (alone_72 - alone_8) / (spread_72 - spread_8)
    print(f"Marked tests of a slow application, -n8: {speed_up:.1f} times as fast, start-up aside")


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
    parser.add_argument("--data", type=absolute, required=True, help="made by `evalbench fetch`")
    parser.add_argument("--evalscope", type=absolute, metavar="PROGRAM")
    parser.add_argument("--lm-eval", type=absolute, metavar="PROGRAM")
    parser.add_argument("--released", type=absolute, metavar="PYTHON", help="with that release")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    # As Python comes: without its bytecode cache, pytest compiles every plugin on every run.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ |= {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1"}  # for the other tools
    for python in filter(None, (sys.executable, given.released)):
        measure([python, *PYTEST[1:], "--help"], {})
    with tempfile.TemporaryDirectory() as scratch:
        write_work(given.data, Path(scratch))
        against_the_floor(given, Path(scratch))
        print()
        at_ten_times_the_size(given.data, given.rounds, Path(scratch))
        with_mmlu_pro(given.data, given.rounds, Path(scratch))
        with_cases(given.rounds, Path(scratch))
    with_two_workers(given.data, given.rounds)
    with_marked_tests(given.rounds)
    idle(given.rounds)


def absolute(path: str) -> Path:
    return Path(path).absolute()


if __name__ == "__main__":
    main()
