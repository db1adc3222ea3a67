"""An agent's bugs are caught, and its conversations are shown whole."""

import json
import shutil
from pathlib import Path

import pytest

from pytest_evalbench.cli import main
from tests.support.endpoint import calling, error

EXAMPLE = Path(__file__).parents[2] / "examples/support"
CASES = ("-c", "agent.ini", "--model=py:agent:answer")
TESTS = ("-c", "agent.ini", "test_agent.py")
BASELINE = "--eval-baseline=b.json"
LOOP = """
TOOLS = [{"type": "function", "function": {"name": "look_up"}}]
@pytest.mark.evalbench("shop")
def test_it(evalbench):
    messages = [{"role": "user", "content": "Prompt 1"}]
    while (reply := evalbench.ask(messages, tools=TOOLS)).tool_calls:
        messages.append(reply.message)
        for call in reply.tool_calls:
            messages.append({"role": "tool", "tool_call_id": call.id, "content": "In stock."})
    assert reply.text == "An answer."
"""


@pytest.fixture
def plant(here):
    """Copies the example, and returns a function that changes a line of its agent."""
    shutil.copytree(EXAMPLE, here, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))

    def call(old, new):
        source = (here / "agent.py").read_text()
        assert source.count(old) == 1
        (here / "agent.py").write_text(source.replace(old, new))

    return call


def test_the_sound_agent_passes(plant, plain):
    assert (plain(*CASES).ret, plain(*TESTS).ret) == (0, 0)


def test_a_refund_before_the_policy_is_caught(plant, plain):
    check = '    if "check_policy" not in results:'
    plant(check, f'    if "refund" not in results:\n        return "refund", None\n{check}')
    run = plain(*CASES)
    items = run.json["benchmarks"]["agent"]["items"]
    failed = {i["id"]: c["name"] for i in items for c in i["checks"] if not c["passed"]}
    assert failed == {
        "recent": "calls_in_order",
        "very-recent": "calls_in_order",
        "too-old": "not_called",
    }


def test_a_loop_that_triples_the_cost_is_caught(plant, plain):
    plain(*TESTS, BASELINE, "--eval-update-baseline")
    plant('"look_up" not in results', 'len(results.get("look_up", ())) < 8')
    assert plain(*CASES).missed == ["agent.input_tokens <= 500"]
    run = plain(*TESTS, BASELINE)
    assert "1,733 input tokens, against 567" in run.json["benchmarks"]["talks"]["warnings"][0]


def test_running_out_of_steps_is_the_agents_failure(plant, plain):
    plain(*TESTS, BASELINE, "--eval-update-baseline")
    plant('"refund" not in results', "True")
    run = plain(*TESTS, BASELINE)
    assert run.json["outcome"] == "failed"
    assert run.json["benchmarks"]["talks"]["change"]["broken"] == 2
    assert "OutOfSteps: no answer after 12 steps" in run.stdout.str()


@pytest.mark.parametrize("workers", ["-n0", "-n2"])
def test_every_turn_is_shown_and_its_usage_adds_up(plant, plain, here, capsys, workers):
    plant("if number else self.order", "if number else None")
    run = plain(*TESTS, "--html=r.html", "--eval-max-cost=1", workers)
    found = run.json["benchmarks"]["talks"]
    assert (found["input_tokens"], run.json["usage"]["model"]["input_tokens"]) == (500, 1500)
    assert "cannot see or stop a test's own client" in found["warnings"][0]
    capsys.readouterr()
    main(["show", "result.json", "test_agent.py::test_talk[corrects-the-number]"])
    for text in (capsys.readouterr().out, (here / "r.html").read_text(encoding="utf-8")):
        for said in (
            "Refund order 999.",
            "cannot find",
            "I meant 77",
            "check_policy",
            "on its way",
        ):
            assert said in text


def test_a_fault_stays_one_under_fails_on(ten, served, endpoint):
    endpoint.behave = lambda call: error(400)
    ten("evalbench.ask('Prompt 1')", "fails_on=Exception", count=1)
    assert served().json["outcome"] == "no verdict"
    ten("pass", "fails_on='OutOfSteps'")
    assert served().ret == 4


@pytest.mark.parametrize("more", [(), ("-n2",), ("--eval-cache=off",)])
def test_a_tool_loop_through_ask_is_sent_stored_and_replayed(write, served, plain, endpoint, more):
    endpoint.behave = lambda call: (
        calling(("look_up", {})) if len(call.body["messages"]) < 5 else None
    )
    write(LOOP)
    run = served(BASELINE, "--eval-update-baseline", *more)
    _, asked, result, *_ = endpoint.calls[-1].body["messages"]
    assert (run.ret, result["tool_call_id"]) == (0, asked["tool_calls"][0]["id"])
    assert [reply.get("prompt") for reply in run.shop["items"][0]["replies"]] == [
        None,
        *["[Tool result] In stock."] * 2,
    ]
    assert result["tool_call_id"] not in json.dumps(run.json)
    assert plain("--model=b.json", "test_shop.py").shop["score"] == 100
    if not more:
        assert served("--eval-resume").json["usage"]["model"]["requests"] == 0


def test_an_invalid_call_fails_the_test_in_the_servers_words(write, served, endpoint):
    endpoint.behave = lambda call: error(400, "No such tool.", code="tool_use_failed")
    write(LOOP.replace('== "An answer."', "is not None"))
    run = served()
    assert (run.shop["score"], run.shop["malformed"], len(endpoint.calls)) == (0, 1, 1)
    assert "No such tool." in run.shop["items"][0]["checks"][0]["reason"]


def test_a_failed_test_keeps_its_line_and_pytests_whole_explanation(ten, plain):
    ten("assert list(range(40)) == [*range(39), 1042]", count=1)
    (check,) = plain().shop["items"][0]["checks"]
    assert check["expected"] == "assert list(range(40)) == [*range(39), 1042]"
    assert "Full diff" in check["reason"] and "use -v" not in check["reason"].lower()


def test_a_further_try_gets_its_parameters_as_they_were(write, plain):
    source = """
    @pytest.mark.evalbench("shop")
    @pytest.mark.parametrize("messages", [["Hello"]])
    def test_it(messages):
        messages.append("An answer")
        assert len(messages) > {}
    """
    write(source.format(0))
    plain(BASELINE, "--eval-update-baseline")
    write(source.format("2 + 0"))
    assert plain(BASELINE).shop["change"]["broken"] == 1


def test_cached_input_counts_towards_a_limit_on_tokens(ten, plain):
    usage = {"input_tokens": 10, "cache_read_input_tokens": 900, "cache_creation_input_tokens": 90}
    ten(f"evalbench.record(answer='Yes.', usage={usage})")
    assert plain().shop["input_tokens"] == 1000


def test_a_pass_names_what_fell_and_what_did_not_run(ten, write, plain, here):
    ten("evalbench.score(100)", "topic='any'")
    write("@pytest.mark.evalbench('other')\ndef test_other(): pass", name="test_other")
    plain(BASELINE, "--eval-update-baseline")
    ten("evalbench.score(60 if n == 3 else 100)", "topic='any'")
    headline = plain("-o", "eval_baseline=b.json", "test_shop.py").json["headline"]
    assert "still pass, though 1 scored lower than before" in headline
    assert "It says nothing of other, which did not run" in headline


def test_a_forbidden_tool_that_nobody_offers_is_named(plant, plain, here):
    tools = [{"type": "function", "function": {"name": "refund_order"}}]
    row = {"prompt": "Hello", "tools": tools, "not_called": ["refund"]}
    (here / "c.jsonl").write_text(json.dumps(row))
    run = plain(*CASES, "--eval-cases=agent=c.jsonl")
    assert "not_called names refund, but no case offers" in run.stdout.str()


def test_calls_of_pydantic_ai_are_read(ten, plain):
    ten("evalbench.record(tool_calls=[{'tool_name': 'refund', 'args': '{\"order\": 5}'}])")
    (reply,) = plain().shop["items"][0]["replies"]
    assert reply["tool_calls"] == [{"name": "refund", "arguments": {"order": 5}}]


def test_the_tests_that_recorded_no_usage_are_counted(ten, plain):
    ten("assert n > 1; evalbench.record(answer='Yes.', usage={'input_tokens': 9})")
    assert "the mean of tokens leaves out 2 tests that recorded no usage" in plain().stdout.str()
