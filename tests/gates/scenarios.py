"""Draws runs at random, and plays them through planning, summing up and the decision.

No server and no pytest process is involved. An item's fate is a text with a letter for each time
that it is asked: it passes, fails, xfails by itself, skips itself, or meets an error.
"""

import random
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from pytest_evalbench.conclusion import conclude
from pytest_evalbench.decision.endings import ending_of
from pytest_evalbench.engine.planning.plan import make_plan
from pytest_evalbench.engine.run import Run
from pytest_evalbench.records.marked_runs import Listing, MarkedRun, MarkedTest
from pytest_evalbench.reports.writing import write_files
from pytest_evalbench.settings.parsing import Given, parse
from tests.support import data

NAMES = {"tests": "shop", "cases": "support", "benchmark": "eq_bench"}
RUNS = {
    "p": MarkedRun("passed"),
    "f": MarkedRun("failed", "assert False"),
    "x": MarkedRun("failed", "known", xfailed=True),
    "s": MarkedRun("skipped", "no"),
    "e": MarkedRun("error", "down"),
}
MISSING = "m"  # the fate of a test whose module was skipped
LONGEST_FATE = 10


@dataclass(frozen=True)
class Scenario:
    kind: str
    fates: dict[int, str]  # by the item's number
    critical: frozenset[int] = frozenset()
    repeats: int = 1
    baseline: dict[int, str] | None = None  # the fates in that run
    left_out: frozenset[int] = frozenset()  # as by -k
    options: dict = field(default_factory=dict)
    edited: frozenset[int] = frozenset()  # since the baseline

    def with_fate(self, number, fate):
        return replace(self, fates=self.fates | {number: fate})


@dataclass
class Played:
    result: object
    items: dict  # by number
    asked: dict  # the part of each fate that was played
    failed_tests: list

    @property
    def is_green(self):
        return self.result.passed and not self.failed_tests


def draw(seed):
    chance = random.Random(seed)
    kind = chance.choice(["tests", "tests", "cases", "benchmark"])
    numbers = range(1, chance.choice([3, 6, 12]) + 1)
    letters = "ffxxsse" if kind == "tests" else "ffffe"
    fates = dict.fromkeys(numbers, "p" * LONGEST_FATE)
    unsteady = chance.sample(numbers, chance.choice([1, 1, 2]))
    for number in unsteady:
        two_letters = [chance.choice("pppf"), chance.choice(letters)]
        fates[number] = "".join(chance.choices(two_letters, k=LONGEST_FATE))

    baseline = None
    if chance.random() < 0.5:
        baseline = {
            n: chance.choice("pppf") if n > 1 else "p" for n in numbers[: chance.choice([-1, None])]
        }
    edited = []
    if baseline and kind != "benchmark":
        edited = chance.sample([*unsteady, 1], chance.choice([0, 0, 1]))
        # A case that only the baseline has is lost, or renamed if the run has a new one.
        baseline |= {99: chance.choice("ppf")} if chance.random() < 0.25 else {}
    critical = []
    if kind != "benchmark" and chance.random() < 0.4:
        critical = [chance.choice([*unsteady, *unsteady, 1])]
    name = NAMES[kind]
    gates = [{}, {}, {}, {"min": f"{name}=70"}, {"limit": len(numbers) - 1}]
    if baseline:
        gates += [{"max_drop": 5}, {"rule_out": 10}, {"min": f"{name}.change=-20"}]
    if baseline and kind != "benchmark":
        gates += [{"max": f"{name}.change.broken=1"}, {"max": f"{name}.change.newly_failing=0"}]
    left_out = [chance.choice(numbers)] if chance.random() < 0.15 else []
    repeats = chance.choice([1, 2, 3, 3])
    return Scenario(
        kind,
        fates,
        frozenset(critical),
        repeats,
        baseline,
        frozenset(left_out),
        chance.choice(gates),
        frozenset(edited),
    )


def store_baseline(scenario, folder):
    fates = {n: scenario.baseline.get(n, "p") * LONGEST_FATE for n in scenario.fates}
    if scenario.kind != "benchmark":  # the items of a public benchmark are fixed
        fates = {n: letter * LONGEST_FATE for n, letter in scenario.baseline.items()}
    fates |= {n: "p" * LONGEST_FATE for n in scenario.critical if n in fates}
    earlier = replace(scenario, fates=fates, left_out=frozenset(), options={}, edited=frozenset())
    assert play(earlier, folder, update_baseline=True).result.passed


def play(scenario, folder: Path, **more):
    """Returns what happened. The scenario's baseline must have been stored."""
    name, fates, times_asked = NAMES[scenario.kind], scenario.fates, Counter()

    def next_letter(number):
        times_asked[number] += 1
        return fates[number][times_asked[number] - 1]

    def prompt_of(number):
        return f"Prompt {number}" + ", please" * (number in scenario.edited)

    async def model(messages):
        letter = next_letter(int(messages[0]["content"].split()[1].strip(",")))
        if letter == "e":
            return {"error": "down"}
        return f"{data.ratings()}\nAn answer." if letter == "p" else data.ratings(Joy=0, Anger=9)

    options = {"repeats": scenario.repeats, "cache": "off", **scenario.options, **more}
    options = {key: value for key, value in options.items() if value is not None}
    if scenario.baseline:
        options["baseline"] = "b.json"
    tests = []
    if scenario.kind == "tests":
        for number, fate in fates.items():
            missing = "its module was skipped" if fate == MISSING else None
            critical = number in scenario.critical
            tests.append(MarkedTest(name, f"t.py::p{number}", critical=critical, missing=missing))
    elif scenario.kind == "cases":
        rows = [
            {
                "id": f"p{n}",
                "prompt": prompt_of(n),
                "contains": "answer",
                "critical": n in scenario.critical,
            }
            for n in fates
        ]
        cases = f"support={data.write_lines(folder / 'suite.jsonl', rows)}"
        options = {"model": model, "cases": cases} | options
    else:
        options = {"model": model, "datasets": data.questions(folder, len(fates))} | options
    settings = parse({key: Given(value, key, folder) for key, value in options.items()})
    settings = settings.with_changes(typed=frozenset(options))

    plan = make_plan(settings, folder, None, Listing(tests))
    run = Run(plan)
    chosen = [key for key in run.keys if number_of(key[1]) not in scenario.left_out]
    run.prepare(chosen)
    failed_tests = []
    for key in chosen:
        number = number_of(key[1])
        if fates[number] == MISSING:
            continue
        if scenario.kind == "tests":
            runs, runs_again = [], True
            while runs_again:
                runs.append(RUNS[next_letter(number)]._replace(subjects=(prompt_of(number),)))
                item, runs_again = run.result_so_far(key, runs)
            run.record_test(key, runs)
        else:
            item = run.request_result(key).result()
        if ending_of(item, run.rules_of(name)) == "fail":
            failed_tests.append(number)

    result = write_files(conclude(run.finish(), plan.baseline, plan.rules), settings)
    items = {number_of(item.id): item for item in result.benchmarks[name].items}
    asked = {number: fates[number][:count] for number, count in times_asked.items()}
    return Played(result, items, asked, failed_tests)


def number_of(item_id):
    return int(item_id.rpartition("p")[2])
