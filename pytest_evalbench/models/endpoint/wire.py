"""Reads what an OpenAI-compatible endpoint sends back: a reply, or a fault of some kind."""

import email.utils
import json
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.endpoint import rules
from pytest_evalbench.models.endpoint.logprobs import read_logprobs
from pytest_evalbench.models.messages import REASONING_KEYS, is_reasoning
from pytest_evalbench.models.retry import LONGEST_RETRY_AFTER
from pytest_evalbench.models.tool_calls import read_tool_calls
from pytest_evalbench.records import Reply
from pytest_evalbench.text import one_line

_MAX_DETAIL_CHARACTERS = 2000
_IMPLAUSIBLE_COUNT = 10**9
_CACHE_READ_NAMES = ("cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens")
_CACHE_WRITE_NAMES = ("cache_write_tokens", "cache_creation_tokens", "cache_creation_input_tokens")
_ERROR_STATUS = r"[45]\d\d"
_DURATION = r"[0-9]{1,12}(\.[0-9]+)?"  # "20" or "0.5"
_PARTS_THAT_CALL = ("tool_use", "server_tool_use", "mcp_tool_use", "tool_call", "function_call")
_LIKE_A_CALL = re.compile(
    r"^(?!.*(?:result|response|output)).*(?:call|tool|function|use$|exec)", re.I
)
ONLY_REASONING = Fault(
    "temporary",  # sound servers do it now and then
    "the server put the whole reply in its reasoning field",
    "if that lasts, its reasoning parser does not fit this model",
    "Check the server's reasoning parser, such as vLLM's --reasoning-parser",
)


def read_payload(body: bytes) -> dict[str, Any]:
    """Returns the object in a body that was not streamed. Raises a `Fault` if that is an error."""
    body_text = body.decode("utf-8-sig", errors="replace").strip().removesuffix("data: [DONE]")
    try:
        payload = as_object(json.loads(body_text))
    except (ValueError, RecursionError):
        detail = body_text[:_MAX_DETAIL_CHARACTERS]
        raise Fault("temporary", "HTTP 200 without valid JSON", detail) from None
    raise_if_error(payload)
    return payload


def raise_if_error(payload: Mapping[str, Any]) -> None:
    fault = error_inside(payload, "an error inside HTTP 200")
    if fault:
        raise fault


def read_completion(payload: Mapping[str, Any]) -> Reply:
    """Returns the reply in a chat completion. Raises a `Fault` if it has none."""
    choice = as_object(payload.get("choices"))
    message, ending = choice.get("message"), choice.get("finish_reason")
    if message is None and ending:  # the ending can say why there is none
        message = {}
    if not isinstance(message, dict):
        raise Fault("temporary", "HTTP 200 without a choice")
    text, reasoning = text_and_reasoning(message)
    reply = make_reply(
        text, reasoning, calls_in(message), ending, payload, unknown_calls_in(message)
    )
    return replace(reply, extras=extras_in(message), logprobs=read_logprobs(choice.get("logprobs")))


def make_reply(
    text: str | None,
    reasoning: str | None,
    calls: list[Any],
    finish_reason: object,
    metadata: Mapping[str, Any],
    unknown_calls: Sequence[str] = (),
) -> Reply:
    """Builds a reply, and raises a `Fault` if it cannot be scored.

    `metadata` holds the response's "model" and "usage".
    """
    ending = _as_string(finish_reason) or ""
    is_cut_off = re.search(rules.CUT_OFF, ending, re.IGNORECASE)
    stored_ending = "length" if is_cut_off else ending
    usage = as_object(metadata.get("usage"))
    input_tokens, output_tokens, reasoning_tokens = _read_usage(usage)
    cache_read_tokens, cache_write_tokens = _read_cached_tokens(usage)
    reply = Reply(
        text or "",
        reasoning,
        stored_ending or None,
        served=_as_string(metadata.get("model")),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        reasoning_tokens=reasoning_tokens,
        cache_read_tokens=cache_read_tokens,
        cache_write_tokens=cache_write_tokens,
        cost=_read_cost(usage),
        unknown_calls=tuple(one_line(kind, 50) for kind in unknown_calls),
    )
    rule = rules.first_fit(rules.ENDINGS, ending)
    if rule:
        raise Fault(rule.kind, rule.cause, f"finish_reason {ending}", rule.advice, paid_for=reply)
    try:
        reply = replace(reply, tool_calls=read_tool_calls(calls))
    except ValueError as error:
        raise Fault("temporary", "a broken tool call", str(error), paid_for=reply) from None
    if reply.lost_its_calls:
        advice = "Check the server's parser of tool calls"
        cause = "finish_reason tool_calls without a call"
        raise Fault("temporary", cause, advice=advice, paid_for=reply)
    if reply.cut_off or reply.tool_calls or reply.unknown_calls:
        return reply  # these may rightly have no text
    if reasoning and reasoning.strip() and not reply.text.strip():
        raise replace(ONLY_REASONING, paid_for=reply)
    if text is None:
        raise Fault("temporary", "HTTP 200 without content", paid_for=reply)
    return reply


def text_and_reasoning(message: Mapping[str, Any]) -> tuple[str | None, str | None]:
    """Returns the text and the reasoning of a server's message, or of a streamed part of one."""
    text, reasoning_in_content = _read_content(message.get("content"))
    refusal = _as_string(message.get("refusal"))
    if refusal and not text:
        text = refusal
    reasoning = (
        _as_string(message.get("reasoning"))
        or _as_string(message.get("reasoning_content"))
        or reasoning_in_content
    )
    return text, reasoning


def calls_in(message: Mapping[str, Any]) -> list[Any]:
    """Returns the tool calls of a server's message, or their pieces in a streamed part of one."""
    calls = message.get("tool_calls")
    older_form = message.get("function_call")
    if not calls and older_form:
        calls = [{"index": 0, "function": older_form}]
    listed = calls or []
    if not isinstance(listed, list):
        listed = [listed]
    # Some gateways give a call in both places.
    ids = [as_object(call).get("id") for call in listed]
    parts = [part for part in _parts_of(message) if part.get("type") in _PARTS_THAT_CALL]
    return listed + [part for part in parts if not (part.get("id") and part["id"] in ids)]


def unknown_calls_in(message: Mapping[str, Any]) -> list[str]:
    """Returns the kinds of a message's parts that look like calls, and that we cannot read."""
    kinds = [str(part.get("type") or " ".join(part)) for part in _parts_of(message)]
    return [kind for kind in kinds if kind not in _PARTS_THAT_CALL and _LIKE_A_CALL.search(kind)]


def _parts_of(message: Mapping[str, Any]) -> list[dict[str, Any]]:
    content = message.get("content")
    return [as_object(part) for part in content] if isinstance(content, list) else []


def extras_in(message: Mapping[str, Any]) -> dict[str, Any] | None:
    """Returns what a later turn must give back of a server's message, or of a part of one."""
    extras = {key: message[key] for key in REASONING_KEYS if message.get(key) is not None}
    thinking = [part for part in _parts_of(message) if is_reasoning(part)]
    return (extras | {"content": thinking} if thinking else extras) or None


def error_inside(payload: Mapping[str, Any], default_cause: str) -> Fault | None:
    """Returns the fault for an error that came in a successful response, or `None`."""
    error = payload.get("error") or as_object(payload.get("choices")).get("error")
    if not error and "error" in (payload.get("object"), payload.get("type")):
        error = payload
    if not error:
        return None
    stated = [str(as_object(error).get(key)) for key in ("code", "status_code", "type", "status")]
    for number in stated:
        if re.fullmatch(_ERROR_STATUS, number):
            return read_error(int(number), error, {}, default_cause)
    for word in stated:
        for pattern, status in rules.STATUS_OF_WORD:
            if re.search(pattern, word, re.IGNORECASE):
                return read_error(status, error, {}, f"{default_cause}, which means HTTP {status}")
    return read_error(500, error, {}, default_cause)


def read_error(
    status: int,
    body: object,
    headers: Mapping[str, str],
    default_cause: str | None = None,
    through_responses: bool = False,
) -> Fault:
    """Returns the fault for an error response, according to the rule that fits it.

    If that rule names no cause, the cause is `default_cause`, or else the bare status.
    """
    error = as_object(body)  # Gemini wraps its errors in a list
    error = as_object(error.get("error")) or error
    message = _error_text(error.get("message") or error.get("detail") or error.get("error") or body)
    provider_error = as_object(error.get("metadata")).get("raw")  # where OpenRouter puts it
    if provider_error:
        message += f": {_error_text(provider_error)}"
    retry_after = _read_retry_after(headers)

    clues = [error.get("type"), error.get("code"), error.get("param"), *_violated_quotas(error)]
    if retry_after is not None and retry_after <= LONGEST_RETRY_AFTER:
        clues.append("retry-after")
    if _asks_for_more_than_the_limit(message):
        clues.append("request too large")
    clues.append(message)
    text = " ".join(str(clue)[:_MAX_DETAIL_CHARACTERS] for clue in clues if clue)
    possible = rules.possible_errors(str(error.get("param") or ""), through_responses)
    rule = rules.first_fit(possible, text, status) or rules.ERRORS[-1]
    if rule.kind == "invalid_call" and error.get("failed_generation"):
        message += f" The model wrote: {str(error['failed_generation'])[:_MAX_DETAIL_CHARACTERS]}"
    if rule.cause:
        cause = rules.cause_with_status(rule.cause, status)
    else:
        cause = default_cause or f"HTTP {status}"
    return Fault(
        rule.kind,
        cause,
        message,
        rule.advice,
        remedy=rule.remedy,
        retry_after=retry_after,
        status=status,
    )


def as_object(value: object) -> dict[str, Any]:
    """Returns a JSON object as it is, the first of a list of them, or `{}` for anything else."""
    if isinstance(value, list) and value:
        value = value[0]
    return value if isinstance(value, dict) else {}


def _read_usage(usage: Mapping[str, Any]) -> tuple[int | None, int | None, int | None]:
    """Returns the counts of input, output and reasoning tokens."""
    input_tokens = _as_count(usage.get("prompt_tokens"))
    output_tokens = _as_count(usage.get("completion_tokens"))
    total_tokens = _as_count(usage.get("total_tokens"))
    if input_tokens and total_tokens:
        # xAI and Gemini count reasoning in the total alone.
        unlisted_tokens = total_tokens - input_tokens - (output_tokens or 0)
        if unlisted_tokens > 0:
            return input_tokens, total_tokens - input_tokens, unlisted_tokens
    details = as_object(usage.get("completion_tokens_details"))
    return input_tokens, output_tokens, _as_count(details.get("reasoning_tokens"))


def _read_cached_tokens(usage: Mapping[str, Any]) -> tuple[int | None, int | None]:
    """Returns how many input tokens the provider read from its own cache, and wrote to it."""
    figures = {**usage, **as_object(usage.get("prompt_tokens_details"))}

    def first_count(names: tuple[str, ...]) -> int | None:
        return next(filter(None, (_as_count(figures.get(name)) for name in names)), None)

    return first_count(_CACHE_READ_NAMES), first_count(_CACHE_WRITE_NAMES)


def _read_cost(usage: Mapping[str, Any]) -> float | None:
    """Returns the dollars that a reply says it cost, as OpenRouter's do."""
    cost = _as_dollars(usage.get("cost"))
    if cost is not None and usage.get("is_byok"):
        # With the user's own key, `cost` is only the fee, and the maker bills the rest.
        details = as_object(usage.get("cost_details"))
        cost += _as_dollars(details.get("upstream_inference_cost")) or 0
    return cost


def _as_dollars(value: Any) -> float | None:
    is_amount = type(value) in (int, float) and 0 <= value < _IMPLAUSIBLE_COUNT
    return float(value) if is_amount else None


def _asks_for_more_than_the_limit(message: str) -> bool:
    """Recognises "Limit 30000, Requested 36000", for which no wait would be long enough."""
    figures = re.search(r"Limit (\d{1,12}), Requested (\d{1,12})", message, re.IGNORECASE)
    return figures is not None and int(figures[2]) > int(figures[1])


def _violated_quotas(error: Mapping[str, Any]) -> list[object]:
    """Returns the quotas' names, which alone tell Gemini's limit by the day from its others."""
    details = error.get("details")
    names = []
    for detail in details if isinstance(details, list) else []:
        violations = as_object(detail).get("violations")
        if isinstance(violations, list):
            names += [as_object(violation).get("quotaId") for violation in violations]
    return names


def _error_text(message: object) -> str:
    """Returns an error's message as text.

    Of a validation error, only the place and the complaint are kept. The rest repeats the request,
    whose words must not be taken for the cause.
    """
    problem = as_object(as_object(message).get("detail") or message)
    if "msg" in problem:
        return f"{problem.get('loc')}: {problem['msg']}"
    return str(message or "")


def _read_retry_after(headers: Mapping[str, str]) -> float | None:
    """Returns the seconds that a server asks us to wait, which it gives as a number or a date."""
    milliseconds = headers.get("retry-after-ms", "").strip()
    if re.fullmatch(_DURATION, milliseconds):
        return float(milliseconds) * 0.001
    seconds_or_date = headers.get("retry-after", "").strip()
    if re.fullmatch(_DURATION, seconds_or_date):
        return float(seconds_or_date)
    try:
        retry_time = email.utils.parsedate_to_datetime(seconds_or_date).timestamp()
    except (ValueError, OverflowError):
        return None
    return max(retry_time - time.time(), 0)


def _read_content(content: object) -> tuple[str | None, str | None]:
    """Returns the text and the reasoning in `content`, a string or a list of typed parts."""
    if not isinstance(content, list):
        return _as_string(content), None
    texts = []
    thoughts = []
    for part in content:
        fields = {"text": part} if isinstance(part, str) else as_object(part)
        if is_reasoning(fields):
            thoughts.append(_read_reasoning_part(fields))
            continue
        text = fields.get("text", fields.get("refusal"))
        if isinstance(text, str):
            texts.append(text)
    whole_text = "".join(texts) if texts else None
    return whole_text, "".join(thoughts) or None


def _read_reasoning_part(part: Mapping[str, Any]) -> str:
    """Returns the reasoning in a part, which holds a string or a list of further parts."""
    reasoning = part.get("thinking") or part.get("reasoning") or part.get("text")
    if not isinstance(reasoning, list):
        return _as_string(reasoning) or ""
    texts = [as_object(inner_part).get("text") for inner_part in reasoning]
    return "".join(text for text in texts if isinstance(text, str))


def _as_string(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _as_count(value: object) -> int | None:
    # Not `isinstance`, which would let `True` through.
    if type(value) is int and 0 <= value < _IMPLAUSIBLE_COUNT:
        return value
    return None
