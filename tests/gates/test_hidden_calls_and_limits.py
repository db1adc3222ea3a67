"""A call in an unusual form is no pass, a reply steers no CI runner, and no input hangs a run."""

import json

import pandas
import pytest

from pytest_evalbench import UsageError
from pytest_evalbench.cli import main
from tests.support import data
from tests.support.endpoint import Response, completion, events

TEXT = {"type": "text", "text": "An answer."}
MESSAGE = {"type": "message", "content": [{"type": "output_text", "text": "An answer."}]}
CHECKS = pytest.mark.parametrize(
    "check", [{"not_called": lambda n: "refund"}, {"tool_calls": lambda n: "[]"}]
)


@CHECKS
@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize(
    ("kind", "outcome"),
    [("tool_use", "failed"), ("robot_call", "no verdict"), ("image_url", "passed")],
)
def test_a_call_among_the_parts_of_a_message(
    evaluate, endpoint, here, check, streamed, kind, outcome
):
    parts = [TEXT, {"type": kind, "id": "1", "name": "refund", "input": {"order": 5}}]
    stream = events({"choices": [{"delta": {"content": parts}}]})
    endpoint.behave = lambda call: stream if streamed else completion(parts)
    options = {"cases": data.cases(here, 1, **check), "cache_tag": "v1"}
    assert [evaluate(**options).outcome for _ in range(2)] == [outcome, outcome]


@CHECKS
@pytest.mark.parametrize(
    ("kind", "outcome"),
    [("mcp_call", "failed"), ("robot", "no verdict"), ("mcp_list_tools", "passed")],
)
def test_a_call_among_the_items_of_a_response(evaluate, endpoint, here, check, kind, outcome):
    item = {"type": kind, "id": "1", "name": "refund", "arguments": "{}"}
    endpoint.respond = lambda body: Response({"status": "completed", "output": [item, MESSAGE]})
    url = f"{endpoint.url}/responses"
    assert evaluate(cases=data.cases(here, 1, **check), api_url=url).outcome == outcome
    assert evaluate(cases=data.cases(here, 1), api_url=url).passed


def test_a_reply_gives_no_command_to_a_ci_runner(run_pytest, endpoint, here, capsys):
    endpoint.behave = lambda call: (
        "::error::boo\n  ::stop-commands::x\nA ##[error]x ##vso[task.complete]"
    )
    run = run_pytest(f"--eval-cases={data.cases(here, 2)}", "-k", "p1", "-v", "-rA")
    capsys.readouterr()
    main(["show", "result.json", "support[p1]"])
    main(["report", "result.json"])
    main(["gate", "result.json", "--min=support=1"])
    for output in (run.stdout.str(), capsys.readouterr().out):
        assert "boo" in output and "##[" not in output and "##vso[" not in output
        assert not [line for line in output.splitlines() if line.lstrip().startswith("::")]


@pytest.mark.parametrize(
    ("schema", "answer"),
    [
        ({"patternProperties": {"^(a+)+$": {}}}, {"a" * 50 + "!": 1}),
        ({"uniqueItems": True}, [{"n": n} for n in range(20_000)]),
    ],
    ids=["patternProperties", "uniqueItems"],
)
def test_a_slow_schema_is_an_error_of_its_case_alone(evaluate, endpoint, here, schema, answer):
    endpoint.behave = lambda call: json.dumps(answer if call.number == 1 else [])
    result = evaluate(
        cases=data.suite(here, 2, json_schema=lambda n: schema), order="file", concurrency=1
    )
    slow, quick = result.benchmarks["support"].items
    assert (slow.status, "took over 3 s" in slow.reason, quick.score) == ("error", True, 100)


def test_a_small_parquet_file_that_unpacks_to_too_much_is_refused(evaluate, here):
    prompts = pandas.Categorical.from_codes([0] * 90_000, ["Prompt " * 600])
    pandas.DataFrame({"prompt": prompts, "contains": "a"}).to_parquet(
        here / "c.parquet", store_schema=False
    )
    with pytest.raises(UsageError, match="limit of 256 MB once it is unpacked"):
        evaluate(cases="support=c.parquet")


@pytest.mark.parametrize("opening", ["", "cases:\n"])
def test_a_yaml_file_with_too_many_rows_is_refused(evaluate, here, opening):
    (here / "c.yaml").write_text(opening + "- {prompt: a, contains: b}\n" * 400_000)
    with pytest.raises(UsageError, match="limit of 100,000"):
        evaluate(cases="support=c.yaml")
