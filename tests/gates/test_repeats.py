"""Items that are asked several times."""

import pytest

from pytest_evalbench import ItemResult, Result
from pytest_evalbench.cli import main
from pytest_evalbench.decision.repeats import merge_repeats
from tests.support import data
from tests.support.endpoint import JUDGE, error

WARM = {"temperature": 1}


def wrong_once_on(*numbers):
    return lambda call: "Wrong." if call.number in numbers and call.attempt == 1 else None


def test_an_item_scores_the_mean_and_stays_the_unit(evaluate, endpoint, here, capsys):
    endpoint.behave = wrong_once_on(1)
    cases = data.cases(here, 20)
    result = evaluate(
        cases=cases, repeats=4, generation_config=WARM, min="support=90", json="r.json"
    )
    found = result.benchmarks["support"]
    (flaky,) = (item for item in found.items if item.id == "p1")
    assert (len(endpoint.calls), found.scored, found.flaky) == (80, 20, ("p1",))
    assert (flaky.score, sorted(flaky.samples)) == (75, [0, 100, 100, 100])
    assert (result.passed, result.warnings, found.warnings) == (True, (), ())
    assert found.ci_low < 90  # eighty independent samples would give 93
    assert Result.load("r.json") == result
    assert "80 requests" in capsys.readouterr().err
    main(["report", "r.json"])
    assert "flaky" in capsys.readouterr().out
    main(["show", "r.json", "support[p1]"])
    assert "Sample 4" in capsys.readouterr().out


def test_a_critical_case_must_pass_every_time(evaluate, endpoint, here):
    endpoint.behave = wrong_once_on(1)
    cases = data.cases(here, 5, critical=lambda n: n == 1)
    assert not evaluate(cases=cases, repeats=3, min="support=0").passed


def test_a_failed_sample_fails_the_item_and_is_all_that_resuming_asks(evaluate, endpoint, here):
    endpoint.behave = lambda call: error(400) if (call.number, call.attempt) == (2, 2) else None
    options = {"cases": data.cases(here, 5), "repeats": 3}
    assert evaluate(**options).benchmarks["support"].errors == 1
    resumed = evaluate(**options, resume=True)
    assert (resumed.passed, resumed.usage["model"].requests) == (True, 1)


@pytest.mark.parametrize("against", [None, "other"])
def test_every_benchmark_takes_repeats(evaluate, endpoint, against):
    once = evaluate(limit=6, judge=JUDGE, against=against, cache="off")
    endpoint.calls.clear()
    thrice = evaluate(limit=6, judge=JUDGE, against=against, repeats=3)
    assert len(endpoint.of("eq")) == 18 * (2 if against else 1)
    assert len(endpoint.of("judge")) <= 12  # equal samples are judged once
    for name, found in thrice.benchmarks.items():
        assert found.score == pytest.approx(once.benchmarks[name].score)
        assert found.ci_low == pytest.approx(once.benchmarks[name].ci_low)
        assert any("repeats were wasted" in warning for warning in found.warnings)
    assert "at temperature 0" in thrice.warnings[0]


def test_merged_repeats_weigh_as_much_as_one_of_them_does():
    strong_win, tie = ItemResult("p", "scored", 100, weight=6), ItemResult("p", "scored", 50, 2)
    merged = merge_repeats([strong_win, tie])
    assert (merged.score, merged.weight) == (87.5, 4)


def test_more_repeats_than_the_baseline_had_are_no_rise_in_malformed_replies(
    evaluate, endpoint, here
):
    options = {"cases": data.cases(here, 20), "baseline": "b.json"}
    evaluate(**options, update_baseline=True)
    leaking = "An answer.<|im_end|>"
    # The baseline asked each prompt once, so these are the third of the run's three repeats.
    endpoint.behave = lambda call: leaking if call.attempt == 4 else None
    result = evaluate(**options, repeats=3, concurrency=1)
    found = result.benchmarks["support"]
    assert (found.malformed, found.flaw_changes["malformed"].gained) == (20, 0)
    assert result.passed
