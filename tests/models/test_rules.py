"""A case or more for each row of the tables, in the words of the providers named."""

import errno

import aiohttp
import pytest

from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.endpoint import client, rules, wire

# fmt: off
ERRORS = [
    ("the model is loading", "llama.cpp", 503, "Loading model"),
    ("a budget for requests in flight", "OpenRouter", 402, "Retry after in-flight requests settle"),
    ("payment required", "Cerebras", 402, "Payment required to access this resource."),
    ("out of credit", "Anthropic", 400, "Your credit balance is too low to access the API."),
    ("out of credit", "LiteLLM", 422, "Budget has been exceeded!"),
    ("out of credit", "xAI", 403, "Your team has reached its monthly spending limit."),
    ("out of credit", "Moonshot", 429, "suspended due to insufficient balance"),
    ("the model is gone", "OpenAI", 404, "The model `gpt-4-0314` has been deprecated"),
    ("the model is retired", "Groq", 400, "The model `x` has been decommissioned"),
    ("the model is gone", "Bedrock", 404, "This model version has reached the end of its life"),
    ("the model is gone", "Gemini", 404, "This model models/x is no longer available."),
    ("one request is over a rate limit", "OpenAI", 429, "Request too large on tokens per min"),
    ("a quota by the day or longer", "Groq", 429, "Rate limit reached on tokens per day (TPD)"),
    ("a quota by the day or longer", "OpenRouter", 429, "Rate limit exceeded: free-models-per-day"),
    ("out of credit", "Gemini", 429, "Your project has exceeded its monthly spending cap."),
    ("out of credit", "Gemini", 429, "Your prepayment credits are depleted."),
    ("only the Responses API", "OpenAI", 404, "This model is only supported in v1/responses"),
    ("only the Responses API", "Azure", 400, "The chatCompletion operation does not work with it"),
    ("the model's call is invalid", "Groq", 400, "Failed to call a function."),
    ("the model's call is invalid", "Ollama", 500, "error parsing tool call: raw='{', err=EOF"),
    ("no tools", "OpenRouter", 404, "No endpoints found that support tool use."),
    ("no tools", "vLLM", 400, '"auto" tool choice requires --enable-auto-tool-choice'),
    ("no tools", "Ollama", 400, "gemma3:4b does not support tools"),
    ("a bad tool", "OpenAI", 400, "Invalid schema for function 'get_temperature'"),
    ("an id is not short", "Mistral", 400, "Tool call id was x but must have a length of 9."),
    ("a call is not signed", "Gemini", 400, "Function call is missing a thought_signature"),
    ("the reasoning must come back", "DeepSeek", 400,
     "The reasoning_content in the thinking mode must be passed back to the API."),
    ("the reasoning must not come back", "Groq", 400, "'reasoning_content' is unsupported"),
    ("an expired token", "Bedrock", 403, "The security token included in the request is expired"),
    ("the cap is within the thinking budget", "Anthropic", 400,
     "`max_tokens` must be greater than `thinking.budget_tokens`."),
    ("greedy sampling wants top_p", "Mistral", 400, "top_p must be 1 when using greedy sampling."),
    ("the prompt alone is too long", "Ollama", 400, "the input length exceeds the context length"),
    ("the prompt alone is too long", "any", 400, "For this model the prompt must be no longer"),
    ("any other", "any", 400, "The model does not accept 'functions', which is deprecated"),
    ("only the Responses API", "any", 400, "This model is no longer available; use /responses"),
    ("a limit by the minute", "any", 429, "Limit reached: 30 per minute, and 14400 per day"),
    ("a limit by the minute", "any", 429, "Too many concurrent requests. Buy more credits."),
    ("a quota by the day or longer", "Cohere", 429, "You are limited to 1000 API calls / month."),
    ("a quota by the day or longer", "any", 429, "You have used up your daily free allocation"),
    ("out of credit", "any", 429, "Your prepaid credits have run out"),
    ("the cap is within the thinking budget", "any", 400, "budget_tokens must be below max_tokens"),
    ("greedy sampling wants top_p", "any", 400, "temperature=0 requires top_p=1"),
    ("the model is gone", "any", 404, "j was retired on 2027-01-14"),
    ("any other", "any", 400, "top_p must be in (0, 1]"),
    ("a bad key as a bad request", "Gemini", 400, "API key not valid."),
    ("a bad key as a bad request", "xAI", 400, "Incorrect API key provided"),
    ("a content filter", "OpenRouter", 403, "Request blocked: prompt injection patterns detected"),
    ("a content filter", "xAI", 403, "Content violates usage guidelines."),
    ("no log-probabilities", "Groq", 400, "`logprobs` is not supported with this model"),
    ("parallel requests fill the cache", "llama.cpp", 500, "Context size has been exceeded."),
    ("reasoning outlasts the cap", "OpenAI", 400, "Please try again with higher max_tokens."),
    ("no stream_options", "Azure", 400, "Extra parameters ['stream_options'] are not allowed"),
    ("only streams, or never does", "DashScope", 400, "This model only support stream mode"),
    ("only streams, or never does", "Fireworks", 400, "max_tokens > 4096 must have stream=true"),
    ("the prompt alone is too long", "Anthropic", 400, "prompt is too long: 209375 tokens"),
    ("the cap is too large", "DeepSeek", 400, "the valid range of max_tokens is [1, 8192]"),
    ("the cap is too large", "Groq", 400, "`max_tokens` must be less than or equal to `512`"),
    ("the window is too small", "vLLM", 400, "This model's maximum context length is 6048 tokens."),
    ("the cap has another name", "OpenAI", 400, "Unsupported parameter: 'max_tokens'"),
    ("no temperature", "Anthropic", 400, "`temperature` is deprecated for this model"),
    ("no temperature", "TGI", 422, "`temperature` must be strictly positive"),
    ("no system role", "vLLM", 400, "System role not supported"),
    ("no system role", "Bedrock", 400, "This model doesn't support system messages."),
    ("no system role", "pydantic", 422, "messages.0.role: Input should be 'user' or 'assistant'"),
    ("no system role", "any", 400, 'Unexpected role "system"'),
    ("no temperature", "any", 400, "No temperature. Supported parameters: max_tokens, stream"),
    ("a limit by the minute", "any", 429, "You exceeded your token budget per minute"),
    ("one request is over a limit by the minute", "Groq", 413, "(TPM): Limit 8000, Requested 9000"),
    ("a content filter", "any", 403, "Blocked by policy: PII detected"),
    ("a server error", "any", 500, "The system is busy and cannot accept requests"),
    ("a server error", "any", 503, "<img loading=lazy>"),
    ("a bad key", "any", 401, "Unauthorized"),
    ("no such model", "any", 404, "Not found"),
    ("a proxy's login", "any", 407, ""),
    ("a redirect", "any", 307, ""),
    ("a rate limit", "Groq", 498, "capacity_exceeded"),
    ("a rate limit", "Gemini", 429, "You exceeded your current quota, please check your plan"),
    ("a gateway's timeout", "Cloudflare", 524, ""),
    ("a server error", "any", 503, "upstream connect error"),
    ("any other", "any", 400, "The upstream provider said no."),
]
# fmt: on
ENDINGS = [
    ("the model's call is invalid", "MALFORMED_FUNCTION_CALL"),
    ("a filtered reply", "content_filter: RECITATION"),
    ("a filtered reply", "guardrail_intervened"),
    ("a reply that broke off", "ERROR"),
    ("a reply that broke off", "network_error"),
]
CONNECTIONS = [
    (
        "no file descriptors",
        aiohttp.ClientConnectorError(None, OSError(errno.EMFILE, "Too many open files")),
    ),
    (
        "an unknown authority",
        aiohttp.ClientConnectorCertificateError(None, OSError("verify failed")),
    ),
    ("no proxy", aiohttp.ClientProxyConnectionError(None, OSError("refused"))),
    ("no server", aiohttp.ConnectionTimeoutError()),
    ("a broken connection", aiohttp.ServerDisconnectedError()),
]


def row(table, name):
    return next(rule for rule in table if rule.name == name)


def test_every_row_has_a_case():
    for table, cases in (
        (rules.ERRORS, ERRORS),
        (rules.ENDINGS, ENDINGS),
        (rules.CONNECTIONS, CONNECTIONS),
    ):
        assert {rule.name for rule in table} == {name for name, *_ in cases}


@pytest.mark.parametrize(("name", "provider", "status", "message"), ERRORS)
def test_an_error(name, provider, status, message):
    assert rules.first_fit(rules.ERRORS, message, status).name == name
    fault, rule = (
        wire.read_error(status, {"error": {"message": message}}, {}),
        row(rules.ERRORS, name),
    )
    assert (fault.kind, fault.remedy, fault.advice) == (rule.kind, rule.remedy, rule.advice)


@pytest.mark.parametrize(("name", "finish"), ENDINGS)
def test_an_ending_that_is_a_fault(name, finish):
    with pytest.raises(Fault, match=row(rules.ENDINGS, name).cause):
        wire.make_reply("Some text", None, [], finish, {})


@pytest.mark.parametrize(
    ("finish", "cut"), [("model_length", True), ("MAX_TOKENS", True), ("eos", False)]
)
def test_an_ending_that_is_none(finish, cut):
    assert wire.make_reply("Some text", None, [], finish, {}).cut_off == cut


@pytest.mark.parametrize(("name", "error"), CONNECTIONS, ids=[name for name, _ in CONNECTIONS])
def test_a_connection(name, error):
    assert client._fault_from(error).advice == row(rules.CONNECTIONS, name).advice


def test_a_402_that_says_when_to_retry_passes():
    assert wire.read_error(402, None, {"retry-after": "2"}).kind == "rate_limit"
    assert wire.read_error(402, None, {"retry-after": "86400"}).kind == "permanent"


def test_the_providers_own_cause_is_read_and_shown():
    error = {"message": "Provider returned error", "metadata": {"raw": "temperature must be 1"}}
    fault = wire.read_error(400, {"error": error}, {})
    assert (fault.remedy, "must be 1" in str(fault)) == ("drop_temperature", True)


def test_the_request_that_an_error_repeats_is_not_its_cause():
    detail = [{"loc": ["body", "top_k"], "msg": "Extra inputs", "input": {"temperature": 0}}]
    assert wire.read_error(422, {"detail": detail}, {}).remedy is None
