"""The rules that decide a run, as tables. Each row goes through `conclude` and nothing else.

A benchmark is written as its items, between spaces. An item is a letter for each repeat, and after
a + for each further try:

    p  it passes           f  it fails        x  it fails under its own xfail
    h  it passes, with a score of 40          m  it passes, in a malformed reply
    s  it skips itself     w  it skips for want of a model
    u  it is unreadable    e  it meets a fault

Before the letters, ! marks a critical item and ~ an edited one. A lone - is an item that this run
lacks, so that those after it keep their ids.
"""

from dataclasses import replace
from pathlib import Path

import pytest

from pytest_evalbench.benchmarks.scoring import Scoring
from pytest_evalbench.benchmarks.summing_up import summed_up
from pytest_evalbench.conclusion import conclude
from pytest_evalbench.decision.endings import ending_of
from pytest_evalbench.decision.guard import needs_another_try
from pytest_evalbench.decision.repeats import merge_repeats, result_of_run, with_further_try
from pytest_evalbench.decision.rules import Rules, rules_for
from pytest_evalbench.records import NO_MODEL, ItemResult, ObservedBenchmark, ObservedRun, OtherRun
from pytest_evalbench.records.marked_runs import MarkedRun
from pytest_evalbench.results.stored_run import StoredRun
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.parsing import Given, parse

RUNS = {
    "p": MarkedRun("passed"),
    "m": MarkedRun("passed"),
    "h": MarkedRun("passed", points=40),
    "f": MarkedRun("failed", "assert False"),
    "x": MarkedRun("failed", "known", xfailed=True),
    "s": MarkedRun("skipped", "no"),
    "w": MarkedRun("skipped", "no model", wants_model=True),
    "e": MarkedRun("error", "down"),
}
NEVER = "f+fffffffff"
MANY = " p" * 40
PASSED, FAILED, NO_VERDICT = "passed", "failed", "no verdict"


class Plain(Scoring):
    title = "Plain"

    def is_pass_fail(self, sample):
        return True


def one_try(item_id, letter, kind):
    if letter == "u":
        return ItemResult(item_id, "unreadable", reason="garbled")
    result = result_of_run(item_id, RUNS[letter])
    if kind == "benchmark":
        result = replace(result, checks=(), passed=None)
    return replace(
        result,
        flaws=("malformed",) * (letter == "m"),
        properties=result.properties | {"topic": "all"},
    )


def item(number, text, kind):
    item_id = f"t.py::{number}"
    repeats, _, further = text.lstrip("!~").partition("+")
    result = merge_repeats([one_try(item_id, letter, kind) for letter in repeats])
    for letter in further:
        result = with_further_try(result, one_try(item_id, letter, kind))
    content_hash = None if kind == "benchmark" else f"{number}{'~' in text}"
    return replace(result, critical="!" in text, content_hash=content_hash)


def observed(text, kind="tests", model="m", stopped=None, **facts):
    items = tuple(item(n, each, kind) for n, each in enumerate(text.split()) if each != "-")
    benchmark = ObservedBenchmark(kind=kind, items=items, available=len(items), **facts)
    benchmarks = {"b": summed_up(benchmark, Plain(Settings()))} if items else {}
    return ObservedRun(model=model, stopped=stopped, benchmarks=benchmarks)


def decided(before, now, typed=True, kind="tests", facts=None, **options):
    """With `typed`, the options are on the command line, and otherwise in the ini file."""
    baseline = None
    if before:
        baseline = StoredRun(conclude(observed(before, kind), None, Rules()), Path("b.json"))
        options = {"baseline": "b.json", **options}
    settings = parse({name: Given(value, name, Path()) for name, value in options.items()})
    rules = Rules.of(settings.with_changes(typed=frozenset(options if typed else ())))
    return conclude(observed(now, kind, **facts or {}), baseline, rules)


def missed(result):
    return [gate.name.removeprefix("b ") for gate in result.gates if not gate.passed]


@pytest.mark.parametrize(
    ("now", "options", "outcome"),
    [
        ("p p", {}, PASSED),
        ("p f", {}, FAILED),  # with no gate, every case must pass
        ("p pf", {}, FAILED),
        ("p x", {}, PASSED),
        ("p f", {"min": "b=50"}, PASSED),
        ("p f", {"min": "b=51"}, FAILED),
        ("p f", {"max": "b.errors=0"}, FAILED),
        ("p !f", {"min": "b=0"}, FAILED),
        ("p !x", {"min": "b=0"}, FAILED),
        ("p !ps", {"min": "b=0"}, NO_VERDICT),
        ("p e", {"min": "b=0"}, NO_VERDICT),
        ("p pe", {"min": "b=0"}, NO_VERDICT),
        ("s p p p p p p p p p", {}, PASSED),
        ("s s p p p p p p p p", {}, NO_VERDICT),
        ("m m p", {}, FAILED),
        ("m m p", {"max": "b.malformed=2"}, PASSED),
        ("p p", {"min": "b=0.9"}, NO_VERDICT),  # the plugin then refuses the fraction
        ("p p", {"min": "b.latency_p50=1"}, NO_VERDICT),
    ],
)
def test_without_a_baseline(now, options, outcome):
    assert decided(None, now, **options).outcome == outcome


@pytest.mark.parametrize(
    ("before", "now", "guarded", "broken"),
    [
        ("p", NEVER, True, True),
        ("p", "f+ffffffffp", True, False),
        ("p", "f", True, True),  # it could not be asked again
        ("p", "fp", True, False),
        ("p", "f" * 19 + "p", True, True),  # under one in ten
        ("p", f"~{NEVER}", True, True),
        ("p", "x+xxxxxxxxx", True, True),
        ("p", "h+hhhhhhhhh", True, True),
        ("h", "h", True, False),
        ("f", NEVER, False, False),
        ("pf", NEVER, False, False),
        ("ppf", NEVER, True, True),
        ("ppp", "f+ffffffffp", True, False),  # Fisher's test gives 0.014
        ("ppppp", "f+fffffffpp", True, True),  # 0.007
        ("ppppp", "f+ffffffppp", True, False),  # 0.019
        ("pppppppppp", "f+fffffpppp", True, True),
        ("pppppppppp", "f+ffffppppp", True, False),
    ],
)
def test_which_cases_are_guarded_and_which_are_broken(before, now, guarded, broken):
    result = decided(before + MANY, now + MANY)
    found = result.benchmarks["b"].items[0]
    assert (found.guarded, found.broken) == (guarded, broken)
    assert missed(result) == ["breaks no case"] * broken


@pytest.mark.parametrize(
    ("before", "so_far", "is_asked_again"),
    [
        ("p", "p", False),
        ("p", "f", True),
        ("p", "h", True),
        ("p", "f+p", False),
        ("p", "f+s", False),
        ("p", "!f", False),
        ("p", "f+ffffffff", True),
        ("p", NEVER, False),
        ("ppppp", "p", False),
        ("ppppp", "f+pp", True),
        ("ppppp", "f+ppp", False),
        ("f", "f", False),
    ],
)
def test_when_a_case_is_asked_again(before, so_far, is_asked_again):
    found = decided(f"{before} p", f"{so_far} p").benchmarks["b"].items[0]
    assert needs_another_try(found) == is_asked_again


@pytest.mark.parametrize(
    ("before", "now", "options", "gates"),
    [
        ("p p", "p p f", {}, ["passes its new cases"]),
        ("p p", "p p x", {}, ["passes its new cases"]),
        ("p p", "p p f", {"min": "b=1"}, ["passes its new cases"]),
        ("p p", "p p f", {"min": "b=1", "max_drop": 50}, ["passes its new cases"]),
        ("p p", "p ~f", {"max_drop": 50}, ["passes its new cases"]),  # no average has it
        ("p f", "p ~f", {}, []),
        ("p p", "~p ~p", {}, []),
        ("p p", "~p ~p", {"max_drop": 50}, ["does not regress"]),
        ("p p", "p -", {}, ["loses no case"]),
        ("p p", "p -", {"min": "b=1"}, ["loses no case"]),
        ("p p", "p -", {"max_drop": 50}, []),
        ("p f", "p -", {}, []),
        ("p p", "p - p", {}, []),  # it was renamed
        ("p p", "p - f", {}, ["passes its new cases"]),
        ("p p" + MANY, "p -" + MANY + " s", {}, ["loses no case"]),
        ("p p", "- -", {}, ["the run is not empty", "loses no case"]),
        (
            "p" + MANY,
            "s" + MANY,
            {},
            ["is complete and valid", "breaks no case", "does not regress"],
        ),
        ("f" + MANY, "s" + MANY, {}, []),
        ("f f", "f f", {}, ["does not regress"]),  # nothing works in either run
    ],
)
def test_new_edited_and_lost_cases(before, now, options, gates):
    assert missed(decided(before, now, **options)) == gates


@pytest.mark.parametrize(
    ("options", "is_on"),
    [
        ({"min": "b=50"}, True),
        ({"min": "b.ci_low=50"}, True),
        ({"min": "b.change.paired=1"}, True),
        ({"min": "b.topics.all.change=-50"}, True),
        ({"max": "b.change.input_tokens=50"}, True),
        ({"max_drop": 0}, True),
        ({"max_drop": 1}, False),
        ({"rule_out": 20}, False),
        ({"min": "b.change=-50"}, False),
        ({"min": "b.change.ci_low=-50"}, False),
        ({"max": "b.change.newly_failing=1"}, False),
        ({"max": "b.change.broken=1"}, False),
    ],
)
def test_only_allowing_a_change_turns_the_guard_off(options, is_on):
    assert ("breaks no case" in missed(decided("p" + MANY, NEVER + MANY, **options))) == is_on


@pytest.mark.parametrize(
    ("now", "facts", "typed", "outcome"),
    [
        ("p -", {"sample": True}, True, PASSED),
        ("p -", {"partial": True}, False, PASSED),
        ("p -", {"partial": True}, True, NO_VERDICT),
        (f"{NEVER} -", {"partial": True}, False, FAILED),
        ("f+p -", {"partial": True}, False, PASSED),
        ("p p", {"stopped": "it was interrupted"}, False, NO_VERDICT),
        ("p p", {"judge_doubt": "it always ties"}, False, NO_VERDICT),
        ("- -", {"model": NO_MODEL}, False, PASSED),  # a file of cases needs a model
    ],
)
def test_samples_parts_and_unsound_runs(now, facts, typed, outcome):
    assert decided("p p", now, typed, kind="cases", facts=facts).outcome == outcome


@pytest.mark.parametrize(
    ("now", "outcome"),
    [("w w", PASSED), ("p w", PASSED), ("s s", NO_VERDICT), ("- -", NO_VERDICT)],
)
def test_a_plain_pytest_run_with_a_baseline_in_the_ini_file(now, outcome):
    assert decided("p p", now, typed=False, facts={"model": NO_MODEL}).outcome == outcome


@pytest.mark.parametrize(
    ("now", "options", "gates"),
    [
        ("f f f" + " p" * 37, {}, []),  # within the noise
        ("f " * 12 + "p " * 28, {}, ["does not regress"]),
        ("f " * 12 + "p " * 28, {"max_drop": 20}, []),
        ("u " * 6 + "p " * 34, {}, ["stays readable"]),
        ("m " * 6 + "p " * 34, {}, ["stays well-formed"]),
        (MANY, {"rule_out": 10}, []),
        (MANY, {"rule_out": 5}, ["rules out a drop of 5"]),
    ],
)
def test_a_public_benchmark_goes_by_its_average(now, options, gates):
    assert missed(decided(MANY, now, kind="benchmark", **options)) == gates


@pytest.mark.parametrize(
    ("now", "options", "is_stored"),
    [
        ("f" + MANY, {}, True),
        ("f" + MANY, {"min": "b=100"}, True),
        ("!f" + MANY, {}, False),
        ("e" + MANY, {}, False),
        ("f f", {}, False),
        ("m m p", {}, False),
    ],
)
def test_what_may_replace_a_baseline(now, options, is_stored):
    result = decided("p" + MANY, now, update_baseline=True, **options)
    assert ("the baseline is updated" not in missed(result)) == is_stored


@pytest.mark.parametrize("now", ["f " * 12 + "p " * 28, "u " * 6 + "p " * 34, "m " * 6 + "p " * 34])
def test_a_run_that_loses_to_its_model_to_beat_is_not_stored(now):
    other = StoredRun(conclude(observed(MANY, "benchmark"), None, Rules()), Path("b.json"))
    paired = conclude(observed(now, "benchmark"), other, Rules()).benchmarks["b"]
    benchmark = replace(
        observed(now, "benchmark").benchmarks["b"],
        items=paired.items,
        model_to_beat=OtherRun("old"),
    )
    run = ObservedRun(model="m", benchmarks={"b": benchmark})
    result = conclude(run, None, Rules(against=True, stores_at="b.json"))
    assert result.gates[-1].message == "left as it was: b: it failed its comparison"


@pytest.mark.parametrize(
    ("before", "now", "ending"),
    [
        ("p", "p", "pass"),
        ("p", "f+p", "xfail"),
        ("p", "h+p", "pass"),
        ("p", NEVER, "fail"),
        ("p", "h+hhhhhhhhh", "fail"),
        ("p", "e", "fail"),
        ("p", "s", "skip"),
        ("f", "f", "xfail"),
        ("f", "!f", "fail"),
        ("-", "x", "fail"),
    ],
)
def test_how_an_items_test_ends(before, now, ending):
    found = decided(f"{before} p", f"{now} p").benchmarks["b"].items[0]
    rules = rules_for("b", Rules(), has_cases=True, has_other_run=True, partial=False)
    assert ending_of(found, rules) == ending
