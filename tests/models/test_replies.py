"""Request parameters, and the shapes that a good reply comes in."""

import pytest

from pytest_evalbench.models.reasoning import split_reasoning
from tests.support import data
from tests.support.endpoint import completion, error

RIGHT, WRONG = data.ratings(), data.ratings(Joy=0)


def reasoning_model(call):
    for name in ("max_tokens", "temperature"):
        if name in call.body:
            return error(400, f"Unsupported parameter: '{name}'", param=name)
    return completion("", "length") if call.body["max_completion_tokens"] < 1000 else None


def test_a_reasoning_model_needs_no_option_and_every_report_says_so(run_pytest, endpoint, here):
    endpoint.behave = reasoning_model
    reports = ["--html=r.html", "--eval-markdown=r.md", "--junitxml=r.xml"]
    run = run_pytest(
        f"--eval-datasets={data.questions(here, 20)}", "--eval-concurrency=2", *reports
    )
    assert (run.ret, run.json["benchmarks"]["eq_bench"]["score"]) == (0, 100)
    assert len(endpoint.calls) <= 20 + 3 * 2
    files = [(here / name).read_text() for name in ("r.html", "r.md", "r.xml", "result.json")]
    for report in (run.stdout.str(), *files):
        for deviation in ("max_tokens was refused", "temperature was refused", "from 60 to 32768"):
            assert deviation in report


def test_a_reasoning_judge_is_adapted_too(evaluate, endpoint, here):
    endpoint.behave = lambda call: reasoning_model(call) if call.kind == "judge" else None
    found = evaluate(data.prompts(here, 2)).benchmarks["arena_hard"]
    assert found.score == 50
    assert "judge: temperature was refused, so it was left out" in found.deviations
    assert {call.body["temperature"] for call in endpoint.of("arena")} == {0}


def test_the_users_cap_is_never_raised(evaluate, endpoint, here):
    endpoint.behave = lambda call: completion("<think>Hm", "length")
    result = evaluate(data.questions(here, 1), generation_config={"max_tokens": 80})
    assert {call.body["max_tokens"] for call in endpoint.calls} == {80}
    assert result.benchmarks["eq_bench"].unreadable == 1


def test_the_generation_config_is_laid_over_the_protocol(evaluate, endpoint, here):
    config = '{"temperature": null, "top_k": 5, "chat_template_kwargs": {"enable_thinking": false}}'
    result = evaluate(data.questions(here, 1), generation_config=config, system_prompt="Be kind.")
    body = endpoint.calls[0].body
    assert body.keys() == {
        "model",
        "messages",
        "stream",
        "max_tokens",
        "top_k",
        "chat_template_kwargs",
    }
    assert body["messages"][0] == {"role": "system", "content": "Be kind."}
    assert len(result.benchmarks["eq_bench"].deviations) == 2


@pytest.mark.parametrize(
    "response",
    [
        completion(RIGHT, reasoning=WRONG),
        completion(RIGHT, reasoning_content=WRONG, usage=None),
        completion(f"<think>{WRONG}</think>{RIGHT}"),
        completion(f"{WRONG}</think>{RIGHT}"),
        completion([{"type": "thinking", "thinking": WRONG}, {"type": "text", "text": RIGHT}]),
    ],
)
def test_reasoning_is_kept_and_never_scored(evaluate, endpoint, here, response):
    endpoint.behave = lambda call: response
    (item,) = evaluate(data.questions(here, 1)).benchmarks["eq_bench"].items
    assert (item.score, item.replies[0].reasoning) == (100, WRONG)


def test_the_judge_never_sees_reasoning(evaluate, endpoint, here):
    endpoint.behave = lambda call: "<think>LOSE</think>WIN" if call.kind == "arena" else None
    assert evaluate(data.prompts(here, 1)).benchmarks["arena_hard"].score == 100


def test_a_tag_inside_code_is_part_of_the_answer():
    answer = "Strip `</think>` with:\n```\nre.sub('<think>.*', '', text)\n```"
    assert split_reasoning(answer) == (answer, None)


def test_a_prompt_that_was_cut_in_silence_gets_a_warning(evaluate, endpoint, here):
    long = data.question(1) | {"prompt": "word " * 8000 + data.question(1)["prompt"]}
    endpoint.behave = lambda call: completion(RIGHT, usage=(4096, 10))
    result = evaluate({"eq_bench": data.write_lines(here / "long.jsonl", [long])})
    assert "OLLAMA_CONTEXT_LENGTH" in result.benchmarks["eq_bench"].warnings[0]


def test_a_stray_backtick_does_not_hide_the_end_of_reasoning():
    assert split_reasoning("Is ` right?\n</think>\nUse `ls`.") == ("Use `ls`.", "Is ` right?")


def test_a_failure_names_the_adaptation_that_may_have_caused_it(evaluate, endpoint, here):
    too_long = error(400, code="context_length_exceeded")
    endpoint.behave = lambda c: too_long if c.body["max_tokens"] > 60 else completion("", "length")
    (item,) = evaluate(data.questions(here, 1)).benchmarks["eq_bench"].items
    assert "raised from 60 to 32768" in item.reason


def test_what_was_cut_off_and_still_scored_is_flagged(evaluate, endpoint, here):
    endpoint.behave = lambda call: completion("[[A>B]] but then", "length", model=call.kind)
    answers, verdicts = evaluate(data.prompts(here, 1)).benchmarks["arena_hard"].warnings
    assert (answers[:16], verdicts[:15]) == ("1 answer cut off", "2 verdicts read")


@pytest.mark.parametrize(
    "reply",
    [
        "[THINK]Hm.[/THINK]Seven.",
        "<thinking>Hm.</thinking>\n\nSeven.",
        "<reasoning>Hm.</reasoning>Seven.",
        "<think> Hm. </think> Seven.",
        "Hm. </think> Seven.",
        "Hm.\n</think>\n\nSeven.",
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant<|channel|>final<|message|>"
        "Seven.<|return|>",
        "analysisHm.assistantfinalSeven.",
        "Hm.assistantfinalSeven.",
    ],
)
def test_each_mark_of_reasoning(reply):
    assert split_reasoning(reply) == ("Seven.", "Hm.")


@pytest.mark.parametrize(
    "thought",
    ["I will use a ```python block.\n", "It asks about <think> tags.\n", "<think> so 4 "],
)
def test_what_reasoning_speaks_of_does_not_hide_its_end(thought):
    assert split_reasoning(f"{thought}</think>\nSo:\n```\n4\n```")[0] == "So:\n```\n4\n```"


@pytest.mark.parametrize(
    "answer",
    [
        "The model writes <think> and then reasons.",
        "Cut everything before the </think> tag, and keep the rest.",
        "It ends with </think>.",
        "It wraps its reasoning in <think>...</think> tags.\nStrip them.",
        "Use the form <think>reasons</think>\nand then answer.",
        'Look for "</think>" in the reply.',
        "<think> is the tag that opens it, and </think> closes it.",
        "Mistral uses [THINK] and [/THINK] for that.",
        "analysis of variance is a method.",
        "模型会在<think>标签中输出推理，以</think>结束。",
        "Check s.startswith('<think>') first.",
        "Call text.split('</think>')[-1] to get it.",
        "Tags:\n1. <think> - opens it\n2. </think> - closes it",
        "Use this form:\n<thinking>\nsteps\n</thinking>\nThen answer.",
    ],
)
def test_an_answer_that_speaks_of_a_tag_is_whole(answer):
    assert split_reasoning(answer) == (answer, None)
    assert split_reasoning(f"<think>Hm.</think>{answer}") == (answer, "Hm.")


@pytest.mark.parametrize(
    "reply", ["<think> let me", "<|channel|>analysis<|message|>let me", "analysisLet me"]
)
def test_reasoning_that_was_cut_off_leaves_no_answer(reply):
    assert split_reasoning(reply, cut_off=True)[0] == ""
