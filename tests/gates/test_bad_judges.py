"""Judges that judge badly, beside honest ones in awkward suites."""

import random
import re

import pytest

from tests.support import data

LABELS = ["[[A>>B]]", "[[A>B]]", "[[A=B]]", "[[B>A]]", "[[B>>A]]"]


def right(number):
    return f"Reply {number}." + " Truly." * (number % 9)


def honest(call):
    """Prefers the answer that is about the prompt."""
    if "Prompt" not in call.prompt:
        return None
    a, b = (f"Reply {call.number}." in each for each in call.prompt.split("<answer_B>"))
    return "[[A=B]]" if a == b else "[[A>>B]]" if a else "[[B>>A]]"


def at_random(call):
    return random.Random(call.prompt).choice(LABELS)


def mostly_a(call):
    return "[[A>B]]" if random.Random(call.prompt).random() < 0.7 else honest(call)


def by_length_half_the_time(call):
    if random.Random(call.prompt).random() < 0.5:
        return honest(call)
    a, b = re.findall(r"<answer_[AB]>(.*?)</answer_[AB]>", call.prompt, re.DOTALL)
    return "[[A>>B]]" if len(a) > len(b) else "[[B>>A]]"


@pytest.fixture
def contest(evaluate, endpoint, here):
    def call(candidate, judge, production=right, count=100, **options):
        def behave(call):
            if call.kind == "judge":
                return judge(call)
            return (production if call.model == "production" else candidate)(call.number)

        endpoint.behave, endpoint.calls = behave, []
        usual = {"suite": data.suite(here, count), "against": "production", "rule_out": 10}
        result = evaluate(judge="j", **usual | options)
        return result, result.benchmarks["support"]

    return call


def partly_wrong(number):
    return "Nonsense, all of it, really." if number % 10 < 3 else f"{right(number)}!"


@pytest.mark.parametrize(
    ("candidate", "judge"),
    [
        (partly_wrong, at_random),
        (partly_wrong, mostly_a),
        (lambda n: "Wrong. " * 40, by_length_half_the_time),
    ],
    ids=["random", "position", "length"],
)
def test_a_bad_judge_is_found_out_and_resuming_judges_again(contest, candidate, judge):
    result, found = contest(candidate, judge, min="support=0")
    assert (result.passed, "own answer" in found.invalid) == (False, True)
    result, found = contest(candidate, honest, min="support=0", resume=True)
    assert (found.invalid, found.change.verdict) == (None, "regressed")
    assert (result.usage["model"].requests, found.resumed.finished) == (0, False)


@pytest.mark.parametrize("seed", range(5))
def test_a_coin_is_found_out_even_if_its_games_agree_on_over_half(contest, seed):
    def coin(call):
        return random.Random(f"{seed}{call.prompt}").choice(["[[A>B]]", "[[B>A]]"])

    _, found = contest(lambda n: right(n).replace("Reply", "Wrong"), coin, min="support=0")
    assert found.invalid


@pytest.mark.parametrize(
    ("candidate", "production"),
    [
        (lambda n: f"{right(n)}!", right),
        (lambda n: right(n) * 3, right),
        (lambda n: "I do not know.", lambda n: "I don't know."),
        (lambda n: right(n) * 4, lambda n: f"Useless {n}."),
    ],
    ids=["ties", "longer", "unknowable", "useless opponent"],
)
def test_an_honest_judge_passes_its_trial(contest, candidate, production):
    result, found = contest(candidate, honest, production)
    assert (result.passed, "passed a check" in found.notes[-1]) == (True, True)


def test_an_empty_answer_loses_without_the_judge(contest, endpoint):
    result, found = contest(lambda n: "", at_random)
    assert (result.passed, found.score, endpoint.of("judge")) == (False, 0, [])
    assert "empty answers lost without the judge" in " ".join(found.warnings)


def silent_on_garble(call):
    return "I cannot read this." if "#%" in call.prompt else honest(call)


def test_equal_answers_are_not_judged_games(contest):
    _, found = contest(lambda n: "#%" if n % 12 == 0 else right(n), silent_on_garble)
    assert found.invalid.startswith("only 0 of ")


def test_a_missing_verdict_is_a_heavy_loss_in_the_comparison_alone(contest):
    def candidate(number):
        return "#%" if number <= 9 else f"{right(number)}!"

    result, found = contest(candidate, silent_on_garble, min="support=0")
    assert (found.score, found.invalid, result.passed) == (50, None, False)
    assert found.change.mean == pytest.approx(50 * 182 / (182 + 9 * 6) - 50)


def test_missing_verdicts_are_asked_for_again_on_resuming(contest):
    contest(partly_wrong, lambda call: "Hmm.", count=10)
    result, found = contest(partly_wrong, honest, count=10, resume=True)
    assert (found.scored, result.usage["model"].requests) == (10, 0)
