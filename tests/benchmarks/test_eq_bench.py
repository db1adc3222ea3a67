import json
import math
import re
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from pytest_evalbench import UsageError
from pytest_evalbench.benchmarks.eq_bench.formulas import full_scale_score, normalised_score
from pytest_evalbench.benchmarks.eq_bench.ratings import read_ratings
from pytest_evalbench.models.reasoning import split_reasoning
from tests.support import data
from tests.support.endpoint import completion, usual_reply

CASES = json.loads((Path(__file__).parents[1] / "cases/eq-replies.json").read_text("utf-8"))
EMOTIONS = list(data.REFERENCE)
PIECES = [*EMOTIONS, "joy", "Enjoy", ":", ": ", " ", "\n", "**", "|", "-", ".", "0", "7", "10", "/"]
replies = st.lists(
    st.sampled_from(PIECES)
    | st.text(max_size=4)
    | st.builds("{}: {}\n".format, st.sampled_from(EMOTIONS), st.integers(0, 2000))
    | st.just(data.ratings()),
    max_size=25,
).map("".join)


@pytest.mark.parametrize("case", CASES["cases"], ids=lambda case: case["form"])
def test_reply_forms(case):
    read = read_ratings(split_reasoning(case["reply"])[0], CASES["emotions"])
    assert (read and [read[name] for name in CASES["emotions"]]) == case["ratings"]


@given(replies)
def test_no_rating_is_invented(reply):
    read = read_ratings(reply, EMOTIONS)
    numbers = {int(digits) for digits in re.findall(r"\d+", reply)}
    assert read is None or (list(read) == EMOTIONS and set(read.values()) <= numbers)
    assert read is None or all(name.lower() in reply.lower() for name in EMOTIONS)


@given(replies)
def test_what_the_official_rule_reads_is_read_the_same(reply):
    pairs = dict(re.findall(r"(\w+):\s+(\d+)", reply))
    assume(not re.search(r"[01] ?- ?10|\r", reply))  # a stated scale is not read as a rating
    if all(0 < len(pairs.get(name, "")) <= 3 for name in EMOTIONS):
        assert read_ratings(reply, EMOTIONS) == {name: int(pairs[name]) for name in EMOTIONS}


@given(st.lists(st.integers(0, 10), min_size=4, max_size=4))
def test_a_perfect_reply_scores_100(values):
    reference = dict(zip(EMOTIONS, values, strict=True))
    assert full_scale_score(read_ratings(data.ratings(**reference), EMOTIONS), reference) == 100


@pytest.mark.parametrize(
    "unit",
    [
        "a",
        "Joy",
        "Joy: ",
        "Joy" + " " * 999,
        "1",
        "*",
        "<think>`",
        "``` `\n",
        ":\n",
        "( ",
        "a </think> ",
        "<think></think>",
    ],
)
def test_a_megabyte_of_one_pattern_is_unreadable(unit):
    # A parser that took quadratic time would not come back from these.
    assert read_ratings(split_reasoning(unit * (2**20 // len(unit)))[0], EMOTIONS) is None


@pytest.mark.parametrize(
    ("changed", "penalty"),
    [
        ({"Joy": 4}, 3.25),
        ({"Joy": 3}, 6.5 / (1 + math.exp(-1.2))),
        ({"Joy": 2}, 6),
        ({"Joy": 0, "Fear": 10, "Anger": 10}, 26),
    ],
)
def test_the_full_scale_score_is_not_clamped(changed, penalty):
    score = full_scale_score(data.REFERENCE | changed, data.REFERENCE)
    assert score == pytest.approx(100 - 7.477 * penalty)


def test_version_1_compares_shares():
    reference = {"a": 5, "b": 5, "c": 0, "d": 0}
    assert normalised_score({"a": 2, "b": 2, "c": 0, "d": 0}, reference) == 100
    assert normalised_score({"a": 3, "b": 1, "c": 0, "d": 0}, reference) == 50
    assert normalised_score(dict.fromkeys("abcd", 0), reference) is None


def test_a_question_without_a_v2_reference_is_scored_by_v1(evaluate, endpoint, here):
    shares = data.reference({"Joy": 5, "Fear": 5, "Anger": 0, "Hope": 0})
    row = {"prompt": data.question(1)["prompt"], "reference_answer": shares}
    endpoint.behave = lambda call: data.ratings(Joy=3, Fear=1, Hope=0)
    result = evaluate({"eq_bench": data.write_lines(here / "v1.jsonl", [row])})
    assert result.benchmarks["eq_bench"].score == 50
    assert "v1 scoring for 1 question" in result.benchmarks["eq_bench"].deviations[0]


def test_the_request_follows_the_protocol(evaluate, endpoint):
    evaluate("eq_bench", limit=1)
    (call,) = endpoint.calls
    assert call.body == {
        "model": "my-model",
        "messages": [{"role": "user", "content": call.prompt}],
        "temperature": 0.01,
        "max_tokens": 60,
        "stream": False,
    }
    assert call.prompt.endswith("\nYour answer:\n")
    assert "Critique" not in call.prompt


def test_an_unreadable_reply_is_asked_again_warmer(evaluate, endpoint, here):
    endpoint.behave = lambda call: completion("Well,", "length")
    (item,) = evaluate(data.questions(here, 1)).benchmarks["eq_bench"].items
    sent = [(call.body["temperature"], call.body["max_tokens"]) for call in endpoint.calls]
    assert sent == [(0.01, 60), (0.01, 32768), (0.16, 60), (0.31, 60)]  # the second is the probe
    assert (item.status, item.score) == ("unreadable", None)
    assert "cut off" in item.reason


def test_asking_ends_with_the_first_readable_reply(evaluate, endpoint, here):
    endpoint.behave = lambda call: "Hm." if call.attempt < 3 else None
    assert evaluate(data.questions(here, 1)).benchmarks["eq_bench"].score == 100
    assert len(endpoint.calls) == 3


@pytest.mark.parametrize(("unreadable", "valid"), [(2, True), (3, False)])
def test_five_in_six_must_be_readable(evaluate, endpoint, here, unreadable, valid):
    endpoint.behave = lambda call: "No." if call.number <= unreadable else None
    result = evaluate(data.questions(here, 12), min="eq_bench=50")
    assert result.benchmarks["eq_bench"].score == 100
    assert [gate.passed for gate in result.gates] == [valid, valid]


@pytest.mark.parametrize(("zeros", "taken"), [(0, "revised_score"), (1, "first_pass_score")])
def test_revise_mode_takes_the_better_pass(evaluate, endpoint, zeros, taken):
    def two_passes(call):
        passes = [usual_reply(call)] * 2
        passes[zeros] = re.sub(r"\d+", "99", passes[zeros])
        return "First pass scores:\n{}\n\nCritique: Hm.\n\nRevised scores:\n{}".format(*passes)

    endpoint.behave = two_passes
    items = evaluate("eq_bench", limit=3, revise=True).benchmarks["eq_bench"].items
    assert [item.score for item in items] == [max(item.properties.values()) for item in items]
    assert [item.score for item in items] == [item.properties[taken] for item in items]
    assert endpoint.calls[0].body["max_tokens"] == 1000


def test_revise_mode_refuses_plain_prompts(evaluate, here):
    with pytest.raises(UsageError, match=r"row 1.*--eval-revise"):
        evaluate(data.questions(here, 1), revise=True)


def test_the_starter_set_tells_a_constant_reply_from_a_good_one(evaluate, endpoint):
    lazy = evaluate("eq_bench").benchmarks["eq_bench"]
    good = {item.prompt: item.ratings["Reference"] for item in lazy.items}
    endpoint.behave = lambda call: "\n".join(
        f"{name}: {abs(value - 1):g}" for name, value in good[call.prompt].items()
    )
    assert lazy.ci_high < 50 < evaluate("eq_bench").benchmarks["eq_bench"].ci_low


def test_four_zeros_are_unreadable_except_in_revise_mode(evaluate, endpoint):
    endpoint.behave = lambda call: "{0}\nRevised scores:\n{0}".format(
        re.sub(r"\d+", "0", usual_reply(call))
    )
    assert evaluate("eq_bench", limit=1).benchmarks["eq_bench"].unreadable == 1
    assert evaluate("eq_bench", limit=1, revise=True).benchmarks["eq_bench"].scored == 1


def test_a_revise_form_in_another_language_is_named(evaluate):
    french = {"eq_bench": Path(__file__).parents[1] / "cases/files/eq-revise-french.jsonl"}
    with pytest.raises(UsageError, match="a language that is not known"):
        evaluate(french, revise=True)
    assert "a language that is not known" in evaluate(french).benchmarks["eq_bench"].warnings[0]


@pytest.mark.parametrize(
    "line",
    [
        "Joy (1-10): 8",
        "Joy [scale 0–10]: 8",
        "Joy: (0 to 10) 8",
        "Joy (0-10, 10 highest): 8",
        "**Joy (10 = max):** 8",
    ],
)
def test_a_stated_scale_is_not_the_rating(line):
    assert read_ratings(data.ratings().replace("Joy: 8", line), EMOTIONS) == data.REFERENCE
    assert read_ratings(data.ratings(Joy="1-10"), EMOTIONS) is None
