import re

import pytest

from pytest_evalbench import UsageError, run
from tests.support import data


@pytest.fixture
def two_in_three(endpoint):
    endpoint.behave = lambda c: ("WIN" if c.number % 3 else "LOSE") if c.kind == "arena" else None


@pytest.mark.usefixtures("two_in_three")
@pytest.mark.parametrize(
    ("threshold", "message"),
    [
        ("arena_hard=66", "66.67 reaches 66"),
        ("arena_hard=66.67", "66.66666666666667 is below 66.67"),
        ("arena_hard.elo=1121", "1120.41 is below 1121"),
        ("arena_hard.scored=6", "6.00 reaches 6"),
        ("arena_hard.ci_low=50", "is below 50"),
        ("arena_hard.style_controlled=1", "no value: it takes 30 scored prompts"),
    ],
)
def test_a_threshold_on_any_figure(evaluate, here, threshold, message):
    result = evaluate(data.prompts(here, 6), min=threshold)
    assert message in result.gates[-1].message
    assert result.passed == ("reaches" in message)


def test_a_sample_is_gated_and_says_what_it_could_detect(run_pytest):
    run = run_pytest("--eval-limit=5", "--eval-min=arena_hard=50")
    assert run.ret == 0
    run.stdout.fnmatch_lines(
        [
            "  data * the model-labelled starter set, not the official benchmark",
            "  sample * 5 of 20 items; it could detect a drop of about * needs about * items*",
            "eq_bench (starter, sample) *",
        ]
    )


@pytest.mark.usefixtures("two_in_three")
@pytest.mark.parametrize(("minimum", "holds"), [(35, True), (95, False)])
def test_early_stop_decides_and_skips_the_rest(run_pytest, endpoint, here, minimum, holds):
    options = [f"--eval-datasets={data.prompts(here, 300)}", f"--eval-min=arena_hard={minimum}"]
    run = run_pytest(*options, "--eval-early-stop", "-rs")
    found = run.json["benchmarks"]["arena_hard"]
    assert (run.ret == 0, found["scored"] + found["skipped"]) == (holds, 300)
    assert len(endpoint.calls) < 900 / 3
    assert found["ci_low"] < 200 / 3 < found["ci_high"]
    assert not found["ci_low"] < minimum < found["ci_high"]
    run.stdout.fnmatch_lines(["SKIPPED *early stop: the threshold*", "*the anytime-valid one*"])


@pytest.mark.usefixtures("two_in_three")
def test_an_undecided_early_stop_runs_everything(evaluate, here):
    result = evaluate(data.prompts(here, 12), min="arena_hard=66", early_stop=True)
    assert (result.passed, result.benchmarks["arena_hard"].skipped) == (True, 0)


@pytest.mark.parametrize(
    "options",
    [
        {"min": None},
        {"min": "eq_bench=1"},
        {"min": ["arena_hard=1", "arena_hard.elo=900"]},
        {"order": "file"},
        {"baseline": "baseline.json"},
    ],
    ids=str,
)
def test_what_early_stop_cannot_decide_is_a_usage_error(evaluate, options):
    with pytest.raises(UsageError, match="--eval-early-stop"):
        evaluate(early_stop=True, **{"min": "arena_hard=1"} | options)


@pytest.mark.parametrize("seed", range(5))
def test_early_stop_does_not_pass_a_run_that_would_be_invalid(here, seed):
    def judge(messages):
        shown = messages[1]["content"]
        ours_first = shown.index("Ours") < shown.index("The baseline")
        silent = int(re.search(r"Prompt (\d+)", shown)[1]) % 4 == 0 and ours_first
        return "Hm." if silent else "[[A>B]]" if ours_first else "[[B>A]]"

    options = {"datasets": data.prompts(here, 120), "data": "starter", "min": "arena_hard=40"}
    assert not run(lambda _: "Ours", judge=judge, early_stop=True, seed=seed, **options).passed
