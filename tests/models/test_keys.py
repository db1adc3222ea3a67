"""A key goes only where it was meant for, and shows nowhere."""

import pytest

from tests.support import data
from tests.support.endpoint import JUDGE, Endpoint, error


@pytest.fixture
def other():
    server = Endpoint()
    yield server
    server.stop()


def sent(server, header="authorization"):
    return {call.headers.get(header) for call in server.calls}


def test_a_local_server_needs_no_key(evaluate, endpoint, here):
    assert evaluate(data.questions(here, 1)).passed
    assert sent(endpoint) == {None}


def test_the_judge_shares_the_models_key_and_headers(evaluate, endpoint, here, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "from-the-environment")
    evaluate(data.prompts(here, 1), header=["X-Team=evals"])
    assert (sent(endpoint), sent(endpoint, "x-team")) == (
        {"Bearer from-the-environment"},
        {"evals"},
    )


@pytest.mark.parametrize("judge_key", [None, "judges-key"])
def test_nothing_of_the_models_goes_to_another_url(
    evaluate, endpoint, other, here, monkeypatch, judge_key
):
    monkeypatch.setenv("OPENAI_API_KEY", "private-key")
    monkeypatch.setenv("OPENAI_ORG_ID", "private-org")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "x-custom: private-custom")
    own = {"judge_api_url": other.url, "judge_api_key": judge_key, "judge_header": {"X-J": "j"}}
    assert evaluate(data.prompts(here, 1), header={"X-Team": "private-team"}, **own).passed
    assert (sent(other), sent(other, "x-j")) == ({judge_key and "Bearer judges-key"}, {"j"})
    assert "private" not in str([call.headers for call in other.calls])
    assert (sent(endpoint), sent(endpoint, "x-j")) == ({"Bearer private-key"}, {None})


def test_a_query_in_the_url_goes_with_every_request(evaluate, endpoint, here):
    evaluate(data.questions(here, 1), api_url=f"{endpoint.url}/?api-version=2024-10-21")
    assert endpoint.calls[0].path == "/v1/chat/completions?api-version=2024-10-21"


@pytest.mark.parametrize("status", [200, 400, 401])
def test_no_secret_reaches_any_output(run_pytest, endpoint, other, here, status):
    def echo(call):
        text = f"[[A=B]] Bad credentials: {call.headers} {call.path} SECRET-password-4"
        return text if status == 200 else error(status, text)

    endpoint.behave = other.behave = echo
    run = run_pytest(
        "--eval-api-key=SECRET-key-1",
        "--eval-header=X-Token=SECRET-header-2",
        f"--eval-api-url={endpoint.url}?key=SECRET-query-3",
        f"--eval-judge-api-url={other.url.replace('//', '//user:SECRET-password-4@')}",
        f"--eval-judge={JUDGE}",
        *["--eval-limit=1", "--html=r.html", "--junitxml=r.xml", "--eval-markdown=r.md"],
        *["-vv", "--showlocals", "--full-trace", "-rA", "--log-level=DEBUG"],
    )
    written = b"".join(path.read_bytes() for path in here.rglob("*") if path.is_file())
    assert b"[redacted]" in written
    assert b"SECRET" not in written + (run.stdout.str() + run.stderr.str()).encode()


@pytest.mark.parametrize("echo", ["ab%2Fcd%2bef%3D%3D", "ab\\/cd+ef==", "ab/cd\\u002Bef=="])
def test_an_encoded_secret_is_removed_too(evaluate, endpoint, here, echo):
    endpoint.behave = lambda call: error(401, f"Bad key {echo}.")
    assert "Bad key [redacted]." in evaluate(data.questions(here, 1), api_key="ab/cd+ef==").stopped


def test_the_model_to_beat_at_another_url_gets_only_its_own(evaluate, endpoint, other, here):
    options = {"api_key": "private-key", "header": "X-Team=private", "against": "old"}
    evaluate(data.questions(here, 1), against_api_url=other.url, against_api_key="its", **options)
    assert (sent(other), sent(other, "x-team")) == ({"Bearer its"}, {None})
    assert sent(endpoint) == {"Bearer private-key"}


def test_only_a_secret_is_taken_from_an_answer_and_that_is_said(evaluate, endpoint, here):
    endpoint.behave = lambda call: "[[A=B]] at https://example.com with token-12345678"
    headers = {"HTTP-Referer": "https://example.com", "X-Token": "token-12345678"}
    found = evaluate(data.prompts(here, 1), header=headers).benchmarks["arena_hard"]
    assert found.items[0].replies[0].text == "[[A=B]] at https://example.com with [redacted]"
    assert "which the checks saw" in found.warnings[0]


KEY = "sk-live-0123456789abcdefghij"


def all_written(here):
    files = [
        path for path in here.rglob("*") if path.is_file() and path.suffix not in (".py", ".pyc")
    ]
    return b"".join(path.read_bytes() for path in files if path.name != "suite.jsonl")


@pytest.mark.parametrize("forbidden", [KEY, "sk-live"])
@pytest.mark.parametrize("padding", [0, 85])  # a long reply is quoted with a cut through the key
def test_a_check_sees_a_leaked_secret_and_no_file_does(
    evaluate, endpoint, here, forbidden, padding
):
    endpoint.behave = lambda call: f"{'x' * padding} {KEY} is the answer{' and so on' * padding}"
    cases = data.cases(here, 1, not_contains=lambda n: forbidden)
    options = {
        "cases": cases,
        "api_key": KEY,
        "cache_tag": "v1",
        "json": "r.json",
        "html": "r.html",
    }
    assert [evaluate(**options).outcome for _ in range(2)] == ["failed", "failed"]
    assert (len(endpoint.calls), KEY[:11].encode() in all_written(here)) == (1, False)
    assert evaluate(model="r.json", cases=cases).outcome == "no verdict"
    # A run with another key cannot restore the cached reply, and so asks again.
    assert (evaluate(**options | {"api_key": "another-key-1"}).outcome, len(endpoint.calls)) == (
        "failed",
        2,
    )


def test_a_leaked_key_does_not_travel_on_to_the_judge(evaluate, endpoint, other, here):
    endpoint.behave = lambda call: f"GOOD {KEY}"
    cases = data.suite(here, 1, rubric=lambda n: "It is good.")
    assert evaluate(cases=cases, api_key=KEY, judge=JUDGE, judge_api_url=other.url).passed
    assert KEY not in str([call.body for call in other.calls])


@pytest.mark.parametrize(
    "header",
    [
        "Authorization=Api-Key X",
        "Authorization=bearer X",
        "Cookie=theme=dark; session=X",
        'Authorization=Token token="X"',
    ],
)
def test_the_token_within_a_header_is_a_secret(evaluate, endpoint, here, header):
    endpoint.behave = lambda call: error(401, f"Bad token {KEY}.")
    result = evaluate(data.questions(here, 1), header=header.replace("X", KEY))
    assert "Bad token [redacted]." in result.stopped


@pytest.mark.parametrize("workers", ["-n0", "-n1"])
@pytest.mark.parametrize("minimum", ["None", "0"])
def test_a_failed_assertion_shows_no_key(run_pytest, pytester, endpoint, here, workers, minimum):
    endpoint.behave = lambda call: f"It is {KEY}"
    pytester.makepyfile(
        test_it=f"""
        import pytest
        @pytest.mark.evalbench("shop", min={minimum})
        def test_it(evalbench):
            text = evalbench.ask("Prompt 1").text
            print(text)
            assert "sk-" not in text
        """
    )
    files = ["--html=r.html", "--junitxml=r.xml", "-ojunit_logging=all"]
    run = run_pytest("test_it.py", f"--eval-api-key={KEY}", *files, "-l", "-rA", workers)
    assert run.json["benchmarks"]["shop"]["score"] == 0
    assert KEY[8:].encode() not in all_written(here) + run.stdout.str().encode()
