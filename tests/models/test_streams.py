import gzip
import json
import resource
import subprocess
import sys
import zlib

import pytest

from tests.support import data
from tests.support.endpoint import Response, completion, error, events

RIGHT = data.ratings()
THOUGHT = {"choices": [{"delta": {"reasoning_content": data.ratings(Joy=0)}}]}
WHOLE = {
    "events": events(THOUGHT, *RIGHT),
    "events without a last line": events(RIGHT, done=False),
    "events byte by byte": Response(events("é\n", RIGHT).body, pause=0.0001),
    "a plain body with [DONE]": Response(f"{json.dumps(completion(RIGHT).body)}\n\ndata: [DONE]\n"),
}
BROKEN = {
    "no content": events(),
    "no finish reason": events(RIGHT, finish=None),
    "an error": events(RIGHT, {"error": {"message": "Overloaded", "code": 400}}),
    "a finish reason of error": events(RIGHT, finish="error"),
    "half an event": Response(events(RIGHT, "more").body.replace('more"', "mo")),
}


@pytest.mark.parametrize("form", WHOLE)
def test_a_stream_is_read_whenever_it_comes(evaluate, endpoint, here, form):
    endpoint.behave = lambda call: WHOLE[form]
    result = evaluate(data.questions(here, 1))
    assert (result.benchmarks["eq_bench"].score, result.usage["model"].output_tokens) == (100, 10)
    assert [call.body["stream"] for call in endpoint.calls] == [False]


@pytest.mark.parametrize("form", BROKEN)
def test_a_broken_stream_is_retried_and_never_scored(evaluate, endpoint, here, form):
    endpoint.behave = lambda call: BROKEN[form]
    found = evaluate(data.questions(here, 1), stream=True, retries=2).benchmarks["eq_bench"]
    assert (found.errors, len(endpoint.calls)) == (1, 3)


def test_streams_ask_for_usage_unless_that_is_refused(evaluate, endpoint, here):
    refusal = error(400, "Unknown parameter: 'stream_options'.")
    endpoint.behave = lambda call: refusal if "stream_options" in call.body else events(RIGHT)
    assert evaluate(data.questions(here, 1), stream=True).passed
    assert [call.body["stream"] for call in endpoint.calls] == [True, True]


def test_a_switch_to_streams_is_taken_back_if_they_are_refused(evaluate, endpoint, here):
    replies = iter([error(504), error(400, "You must be verified to stream this model."), None])
    endpoint.behave = lambda call: next(replies)
    assert evaluate(data.questions(here, 1)).passed
    assert [call.body["stream"] for call in endpoint.calls] == [False, True, False]


def test_a_stream_of_comments_ends_at_the_timeout(evaluate, endpoint, here):
    endpoint.behave = lambda call: Response("", endless=b": wait\n\n")
    (item,) = evaluate(data.questions(here, 1), timeout=0.3, retries=0).benchmarks["eq_bench"].items
    assert "no reply within --eval-timeout" in item.reason


@pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's limit on a process's data")
def test_endless_replies_fail_their_items_within_a_cap_on_memory(arguments, endpoint, here):
    packer = zlib.compressobj(wbits=31)
    start = packer.compress(b" " * 2**24) + packer.flush(zlib.Z_FULL_FLUSH)
    more = packer.compress(b" " * 2**24) + packer.flush(zlib.Z_FULL_FLUSH)
    zipped = {"content-encoding": "gzip"}

    def line(field):
        return f'data: {{"choices": [{{"delta": {{"{field}": "{"x" * 9999}"}}}}]}}\n\n'.encode()

    replies = [
        Response("", 400, endless=b"x" * 2**16),
        Response(start, 400, zipped, endless=more),
        Response(start, 200, zipped, endless=more),
        Response("data: ", endless=b"x" * 2**16),
        Response("", endless=line("content")),
        Response("", endless=line("reasoning")),
        Response(
            gzip.compress(json.dumps(completion(RIGHT, reasoning="x" * 2**21).body).encode()),
            200,
            zipped,
        ),
    ]
    endpoint.behave = lambda call: replies[call.number % len(replies)]
    subprocess.run(
        [sys.executable, "-m", "pytest", *arguments, f"--eval-datasets={data.questions(here, 14)}"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (600 * 2**20,) * 2),
        capture_output=True,
    )
    items = json.loads((here / "result.json").read_text())["benchmarks"]["eq_bench"]["items"]
    reasons = sorted(item["reason"][:22] for item in items)
    assert [each[:15] for each in reasons] == ["model: HTTP 400"] * 4 + ["model: the repl"] * 10


def test_latency_is_of_fresh_replies_and_can_be_gated(evaluate, endpoint, here):
    options = {"datasets": data.questions(here, 20), "cache_tag": "v1"}
    result = evaluate(max=["eq_bench.latency_p95=600", "eq_bench.latency_p50=0"], **options)
    found = result.benchmarks["eq_bench"]
    times = sorted(item.replies[0].latency for item in found.items)
    assert times[9] <= found.latency_p50 <= times[10] <= times[18] <= found.latency_p95 <= times[19]
    assert [gate.passed for gate in result.gates[1:]] == [True, False]
    again = evaluate(max="eq_bench.latency_p95=600", **options)
    assert (again.benchmarks["eq_bench"].latency_p95, again.passed) == (None, False)
