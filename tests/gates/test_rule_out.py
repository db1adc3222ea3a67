import pytest

from pytest_evalbench import Result, UsageError
from tests.support import data
from tests.support.endpoint import error

COUNT = 171


def noisy(seed, off=0):
    return lambda call: data.ratings(Joy=8 - off - (call.number * seed) % 5)


@pytest.fixture
def rule_out(evaluate, endpoint, here):
    datasets = data.questions(here, COUNT)
    endpoint.behave = noisy(1)
    evaluate(datasets, baseline="b.json", update_baseline=True, rule_out=10)

    def call(behave, **options):
        endpoint.behave, endpoint.calls = behave, []
        result = evaluate(datasets, **{"baseline": "b.json", "rule_out": 10} | options)
        return result, result.benchmarks["eq_bench"]

    return call


@pytest.mark.parametrize(
    ("behave", "verdict"),
    [(noisy(1), "cleared"), (noisy(2), "cleared"), (noisy(1, 3), "regressed")],
)
def test_it_stops_once_it_is_decided(rule_out, endpoint, behave, verdict):
    result, found = rule_out(behave)
    assert (found.change.verdict, result.passed) == (verdict, verdict == "cleared")
    assert result.gates[1].name == "eq_bench rules out a drop of 10"
    assert 30 <= found.early_stop.after == found.scored == COUNT - found.skipped < COUNT / 2
    assert len(endpoint.calls) <= found.scored + 16


def test_the_verdict_depends_on_neither_timing_nor_concurrency(rule_out, endpoint):
    def outcome(**options):
        _, found = rule_out(noisy(3, 1), rule_out=12, **options)
        return found.change, found.early_stop

    assert outcome(concurrency=1) == outcome(concurrency=64) == outcome(resume=True)


def test_too_few_items_are_undecided_with_a_warning_first(rule_out, capsys):
    result, found = rule_out(noisy(2), limit=12)
    assert (found.change.verdict, result.passed) == ("undecided", False)
    assert "12 items to compare, which is unlikely to be enough" in capsys.readouterr().err
    assert f"could rule out a drop of {found.change.ruled_out:.1f}" in result.gates[1].message
    assert "more items: raise --eval-limit" in result.gates[1].message
    result, _ = rule_out(noisy(2), limit=12, rule_out=found.change.ruled_out + 0.01)
    assert "it takes 30 different items, and there are 12" in result.gates[1].message
    _, found = rule_out(noisy(2), limit=30)
    assert rule_out(noisy(2), limit=30, rule_out=found.change.ruled_out + 0.01)[0].passed


def test_a_tiny_drop_is_undecided(rule_out):
    assert rule_out(noisy(1), rule_out=1e-200)[1].change.verdict == "undecided"


def test_a_budget_that_runs_out_is_undecided_and_resumes(rule_out, endpoint):
    result, found = rule_out(noisy(1), price="my-model=0,100000", max_cost=30, concurrency=1)
    assert (found.change.verdict, result.passed) == ("undecided", False)
    result, found = rule_out(noisy(1), resume=True)
    assert (result.passed, found.resumed.reused) == (True, 30)


def test_a_failed_item_clears_nothing_unless_it_was_not_needed(rule_out):
    order = [int(item.id) for item in rule_out(noisy(1))[1].items]
    for place, verdict in ((5, "undecided"), (70, "cleared")):
        result, found = rule_out(
            lambda c, n=order[place]: error(400) if c.number == n else noisy(1)(c)
        )
        assert (found.change.verdict, result.passed) == (verdict, verdict == "cleared")


@pytest.mark.parametrize("seed", range(4))
def test_dodging_an_eighth_of_the_items_clears_nothing(rule_out, seed):
    result, found = rule_out(
        lambda call: "No." if call.number % 8 == 0 else noisy(1)(call), seed=seed
    )
    assert (found.change.verdict, result.passed) == ("regressed", False)


def test_a_threshold_takes_every_item(rule_out):
    result, found = rule_out(noisy(2), min="eq_bench.change.ci_low=-5")
    assert (result.passed, found.scored, found.change.verdict) == (True, COUNT, "cleared")


def test_only_the_baselines_items_are_taken(rule_out, evaluate, endpoint, here):
    evaluate(
        data.questions(here, COUNT), baseline="few.json", update_baseline=True, limit=50, seed=7
    )
    _, found = rule_out(noisy(1), baseline="few.json")
    theirs = {item.id for item in Result.load("few.json").benchmarks["eq_bench"].items}
    assert ({item.id for item in found.items}, found.change.verdict) == (theirs, "cleared")


def test_a_run_that_stopped_itself_says_so_and_is_no_baseline(rule_out, here):
    rule_out(noisy(1), json="stopped.json", markdown="r.md")
    assert "eq_bench (custom, stopped itself)" in (here / "r.md").read_text(encoding="utf-8")
    for source in ({"baseline": "stopped.json"}, {"baseline": None, "against": "stopped.json"}):
        with pytest.raises(UsageError, match="stopped itself"):
            rule_out(noisy(1), **source)


@pytest.mark.parametrize(
    "options",
    [{"max_drop": 1}, {"early_stop": True}, {"order": "file"}, {"baseline": None}],
    ids=str,
)
def test_what_it_cannot_be_used_with(evaluate, options):
    with pytest.raises(UsageError, match="--eval-rule-out"):
        evaluate(**{"baseline": "b.json", "rule_out": 10} | options)


def test_first_items_that_are_invalid_by_chance_do_not_end_the_run(evaluate, endpoint, here):
    """Both models leave 14 of the first 28 unreadable: too many of those, but few of all 171."""
    datasets = data.questions(here, COUNT)
    order = [int(item.id) for item in evaluate(datasets).benchmarks["eq_bench"].items]
    unreadable = order[:28:2]
    endpoint.behave = lambda call: "No." if call.number in unreadable else None
    evaluate(datasets, baseline="b.json", update_baseline=True)
    result = evaluate(datasets, baseline="b.json", rule_out=20)
    assert (result.passed, result.benchmarks["eq_bench"].early_stop.after) == (True, 14 * 6)


def test_a_rise_in_unreadable_replies_is_a_regression_however_small_the_drop(rule_out):
    _, found = rule_out(
        lambda call: "No." if call.number <= 8 else noisy(1)(call), rule_out=30, min="eq_bench=0"
    )
    assert found.change.ci_low > -30
    assert found.change.verdict == "regressed"


def test_three_equal_items_are_told_how_many_it_takes(rule_out):
    _, found = rule_out(noisy(1), limit=3)
    assert rule_out(noisy(1), limit=found.change.items_needed)[0].passed
    assert found.change.items_needed == 39
