import json

import pytest

from pytest_evalbench import UsageError
from tests.support import data
from tests.support.endpoint import error

BASELINE = "baseline.json"


def off_by(points):
    return lambda call: data.ratings(Joy=8 - points(call.number))


@pytest.fixture
def compare(evaluate, endpoint, here):
    """Runs a behaviour against the baseline of a model that is off by 2 or 3."""
    datasets = data.questions(here, 60)
    endpoint.behave = off_by(lambda n: 2 + n % 2)
    evaluate(datasets, baseline=BASELINE, update_baseline=True)

    def call(behave, **options):
        endpoint.behave = behave
        result = evaluate(datasets, baseline=BASELINE, **options)
        return result, result.benchmarks["eq_bench"].change

    return call


@pytest.mark.parametrize(
    ("points", "verdict"),
    [
        (lambda n: 4, "regressed"),
        (lambda n: 0, "improved"),
        (lambda n: 3 - n % 2, "no detectable change"),
    ],
)
def test_the_verdicts(compare, points, verdict):
    result, change = compare(off_by(points), model="next", system_prompt="New.")
    assert (change.verdict, change.paired, result.passed) == (verdict, 60, verdict != "regressed")
    assert result.gates[1].message.startswith(verdict)
    assert ("could have been missed" in result.gates[1].message) == (verdict[:2] == "no")


def test_a_drop_can_be_allowed(compare):
    result, change = compare(off_by(lambda n: 4), max_drop=16)
    assert change.ci_low < -16 < change.ci_high < 0
    assert (result.passed, change.verdict) == (True, "worse")
    assert result.gates[1].message.startswith("worse, but not shown to exceed the allowed drop")


def test_dodging_questions_is_a_regression(compare):
    result, change = compare(lambda call: "No." if call.number <= 7 else None)
    assert change.mean > 0
    assert (change.verdict, change.became_unreadable, result.passed) == ("regressed", 7, False)
    assert compare(lambda call: "No." if call.number <= 2 else None)[0].passed


def test_a_sample_pairs_on_the_items_it_shares(compare):
    assert compare(lambda call: None, limit=10)[1].paired == 10


def test_an_incomplete_run_is_not_compared(compare):
    result, change = compare(lambda call: error(400) if call.number == 1 else None)
    assert (change.verdict, result.gates[1].message) == (None, "not checked: the run is incomplete")


@pytest.mark.usefixtures("compare")
def test_the_items_that_fell_most_are_listed_by_id(run_pytest, endpoint, here):
    endpoint.behave = lambda call: {7: data.ratings(Joy=0), 9: data.ratings(Joy=2), 3: "No."}.get(
        call.number
    )
    run = run_pytest(f"--eval-datasets={data.questions(here, 60)}", f"--eval-baseline={BASELINE}")
    fell = [line.split()[1] for line in run.outlines if line.startswith("  fell")]
    assert fell == [f"evalbench::eq_bench[{number}]" for number in (7, 9, 3)]


@pytest.mark.parametrize(
    ("options", "difference"),
    [
        ({"judge": "another"}, "the judge differs: gpt-4-1106-preview, against another"),
        ({"judge_config": {"temperature": 1}}, "the judge's temperature differs"),
        ({"revise": True}, r"the protocol \(revise\) differs"),
        ({"datasets": "eq_bench=eq.jsonl"}, "the data differs"),
        ({"seed": 5, "limit": 1}, "share no item"),
    ],
)
def test_another_kind_of_run_is_refused_before_any_request(
    evaluate, endpoint, here, options, difference
):
    evaluate(baseline=BASELINE, update_baseline=True, limit=1)
    data.questions(here, 2)
    endpoint.calls.clear()
    with pytest.raises(UsageError, match=difference):
        evaluate(baseline=BASELINE, **options)
    assert not endpoint.calls


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("<<<<<<< HEAD", "conflict markers"),
        ("{", "not valid JSON"),
        ("[]", "not a result file"),
        ('{"format": 99, "benchmarks": {}}', "has format 99"),
        ('{"format": 1, "model": "m", "passed": true, "benchmarks": {}}', "it is missing"),
        ('{"format": 1, "benchmarks": {"eq_bench": {"score": NaN}}}', "it holds NaN"),
    ],
)
def test_a_file_that_is_no_baseline_is_refused(evaluate, here, content, cause):
    (here / BASELINE).write_text(content)
    with pytest.raises(UsageError, match=f"--eval-baseline: .*{cause}"):
        evaluate("eq_bench", baseline=BASELINE)


def test_an_incomplete_result_is_no_baseline(evaluate, endpoint, here):
    endpoint.behave = lambda call: error(400) if call.number == 1 else None
    evaluate(data.questions(here, 9), json=BASELINE)
    with pytest.raises(UsageError, match="the run is incomplete"):
        evaluate(data.questions(here, 9), baseline=BASELINE)


def test_the_baseline_is_small_stable_and_only_from_a_sound_run(evaluate, endpoint, here):
    def update(**options):
        result = evaluate(baseline="new/baseline.json", update_baseline=True, **options)
        return result.passed, (here / "new/baseline.json").read_text()

    _, text = update()
    assert update(seed=9) == (True, text)
    items = [json.loads(line.rstrip(",")) for line in text.splitlines() if '{"id"' in line]
    assert len(items) == 32
    assert not any("replies" in item or "prompt" in item for item in items)
    endpoint.behave = lambda call: "No."
    assert update() == (False, text)


def test_an_update_loses_no_benchmark_and_no_other_file(evaluate, endpoint, here):
    evaluate(baseline=BASELINE, update_baseline=True, limit=2)
    (here / "package.json").write_text('{"name": "mine"}')
    endpoint.listing, endpoint.calls = error(404), []
    for options, cause in [
        ({"baseline": BASELINE, "datasets": "eq_bench"}, "would lose arena_hard"),
        ({"baseline": BASELINE}, "arena_hard has no judge"),
        ({"baseline": "package.json"}, "not a result file.*delete it"),
    ]:
        with pytest.raises(UsageError, match=cause):
            evaluate(update_baseline=True, **options)
    assert not endpoint.calls


def test_an_update_can_change_the_judge(evaluate):
    for judge in ("old", "new"):
        result = evaluate(baseline=BASELINE, update_baseline=True, limit=2, judge=judge)
    assert (result.passed, result.benchmarks["arena_hard"].change) == (True, None)


def test_a_baseline_that_covers_little_of_the_run_gets_a_warning(evaluate):
    evaluate("eq_bench", baseline=BASELINE, update_baseline=True, limit=3)
    (warning,) = evaluate("eq_bench", baseline=BASELINE).benchmarks["eq_bench"].warnings
    assert "only 3 of this run's 20 items" in warning
