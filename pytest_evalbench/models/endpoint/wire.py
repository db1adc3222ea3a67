"""Reads what an OpenAI-compatible endpoint sends back: a reply, or a fault of some kind."""

import contextlib
import email.utils
import json
import re
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.endpoint import rules
from pytest_evalbench.models.retry import LONGEST_RETRY_AFTER
from pytest_evalbench.results import Reply

_ONLY_REASONING = Fault(
    "rejected",
    "the server put the whole reply in its reasoning field",
    "its reasoning parser does not fit this model",
    "Check the server's reasoning parser, such as vLLM's --reasoning-parser",
)


def read_completion(body: bytes) -> Reply:
    text = body.decode(errors="replace").strip().removesuffix("data: [DONE]")
    try:
        payload = first(json.loads(text))
    except (ValueError, RecursionError):
        raise Fault("passing", "HTTP 200 without valid JSON", text[:2000]) from None
    if fault := error_inside(payload, "an error inside HTTP 200"):
        raise fault
    choice = first(payload.get("choices"))
    if not isinstance(message := choice.get("message"), dict):
        raise Fault("passing", "HTTP 200 without a choice")
    return make_reply(*texts_of(message), choice.get("finish_reason"), payload)


def make_reply(text: str | None, reasoning: str | None, finish: object, about: Any) -> Reply:
    """`about` has the model and the usage."""
    ending, usage = _string(finish) or "", first(about.get("usage"))
    read, written = _count(usage.get("prompt_tokens")), _count(usage.get("completion_tokens"))
    # xAI and Gemini count reasoning in the total alone.
    unlisted = (
        max((_count(usage.get("total_tokens")) or 0) - read - (written or 0), 0) if read else 0
    )
    thought = _count(first(usage.get("completion_tokens_details")).get("reasoning_tokens"))
    reply = Reply(
        text or "",
        reasoning,
        "length" if re.search(rules.CUT_OFF, ending, re.IGNORECASE) else ending or None,
        served=_string(about.get("model")),
        input_tokens=read,
        output_tokens=(written or 0) + unlisted if unlisted else written,
        reasoning_tokens=unlisted or thought,
    )
    if rule := rules.first_fit(rules.ENDINGS, ending):
        raise Fault(rule.kind, rule.cause, f"finish_reason {ending}", rule.advice, paid_for=reply)
    if not reply.cut_off and ending != "tool_calls":
        if reasoning and reasoning.strip() and not reply.text.strip():
            raise replace(_ONLY_REASONING, paid_for=reply)
        if text is None:
            raise Fault("passing", "HTTP 200 without content", paid_for=reply)
    return reply


def texts_of(message: Mapping[str, Any]) -> tuple[str | None, str | None]:
    """The text and the reasoning of a message, or of a stream's part of one."""
    text, thought = _content(message.get("content"))
    reasoning = _string(message.get("reasoning")) or _string(message.get("reasoning_content"))
    return text or _string(message.get("refusal")) or text, reasoning or thought


def error_inside(payload: Mapping[str, Any], cause: str) -> Fault | None:
    is_error = payload.get("object") == "error" or payload.get("type") == "error"
    error = payload.get("error") or first(payload.get("choices")).get("error")
    if not (error := error or (payload if is_error else None)):
        return None
    code = str(first(error).get("code"))
    fault = read_error(int(code) if re.fullmatch(r"[45]\d\d", code) else 500, error, {})
    return replace(fault, cause=cause) if fault.cause.startswith("HTTP") else fault


def read_error(status: int, body: object, headers: Mapping[str, str]) -> Fault:
    error = first(body)  # Gemini wraps its errors in a list
    error = first(error.get("error")) or error
    message = _words(error.get("message") or error.get("detail") or error.get("error") or body)
    if raw := first(error.get("metadata")).get("raw"):  # OpenRouter keeps the provider's here
        message += f": {_words(raw)}"
    wait = _retry_after(headers)
    marks = [error.get(key) for key in ("type", "code", "param")]
    marks += ["retry-after"] * (wait is not None and wait <= LONGEST_RETRY_AFTER)
    text = " ".join(str(each)[:2000] for each in (*marks, message) if each)
    rule = rules.first_fit(rules.ERRORS, text, status) or rules.ERRORS[-1]
    cause = f"{rule.cause} (HTTP {status})" if rule.cause else f"HTTP {status}"
    return Fault(rule.kind, cause, message, rule.advice, remedy=rule.remedy, retry_after=wait)


def first(value: object) -> dict[str, Any]:
    """An object, or the first of a list of them; empty for anything else."""
    found = value[0] if isinstance(value, list) and value else value
    return found if isinstance(found, dict) else {}


def _words(message: object) -> str:
    """A validation error repeats the request, whose words must not be taken for the cause."""
    problem = first(first(message).get("detail") or message)
    return f"{problem.get('loc')}: {problem['msg']}" if "msg" in problem else str(message or "")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,12}(\.[0-9]+)?", value := headers.get(name, "").strip()):
            return float(value) * unit
    with contextlib.suppress(ValueError, OverflowError):
        return max(email.utils.parsedate_to_datetime(value).timestamp() - time.time(), 0)
    return None


def _content(content: object) -> tuple[str | None, str | None]:
    """The text and the reasoning of `content`, which can be a list of typed parts."""
    if not isinstance(content, list):
        return _string(content), None
    texts, thoughts = [], []
    for part in content:
        fields = {"text": part} if isinstance(part, str) else first(part)
        if fields.get("type") in ("thinking", "reasoning"):
            inner = fields.get("thinking") or fields.get("reasoning") or fields.get("text")
            parts = inner if isinstance(inner, list) else [{"text": inner}]
            thoughts += [_string(first(each).get("text")) or "" for each in parts]
        elif (text := _string(fields.get("text", fields.get("refusal")))) is not None:
            texts.append(text)
    return "".join(texts) if texts else None, "".join(thoughts) or None


def _string(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 10**9 else None
