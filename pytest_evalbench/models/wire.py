"""Reads what an OpenAI-compatible endpoint sends back: a reply, or a fault of some kind."""

import contextlib
import email.utils
import json
import re
import time
from collections.abc import Mapping
from typing import Any

from pytest_evalbench.models.base import Fault, FaultKind
from pytest_evalbench.results import Reply

_NO_CREDIT = re.compile(r"insufficient_quota|credit_balance_exhausted|\w*_spend_limit_exceeded")
_TOO_LONG = re.compile(r"context[ _](length|size|window)|exceed_context|prompt is too long", re.I)
_FILTERED = re.compile(r"content_filter|content_policy|requires moderation", re.I)
_UNSUPPORTED = re.compile(r"Unsupported (?:parameter|value): \\?'(\w+)")
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
_CONTENT_FILTER = "stopped by a content filter"


def read_completion(body: bytes) -> Reply:
    try:
        payload = json.loads(body.decode(errors="replace"))
    except (ValueError, RecursionError):
        start = body[:2000].decode(errors="replace")
        raise Fault("passing", "HTTP 200 without valid JSON", start) from None
    payload = _first(payload)
    choice = _first(payload.get("choices"))
    if error := payload.get("error") or choice.get("error"):
        code = str(_first(error).get("code"))
        fault = read_error(int(code) if re.fullmatch(r"[45]\d\d", code) else 500, error, {})
        raise Fault(fault.kind, "an error inside HTTP 200", fault.detail, fault.parameter)
    if not isinstance(message := choice.get("message"), dict):
        raise Fault("passing", "HTTP 200 without a choice")
    finish = _string(choice.get("finish_reason"))
    if finish == "content_filter":
        raise Fault("rejected", _CONTENT_FILTER)
    if finish in _BROKEN_OFF:
        raise Fault("passing", f"the reply broke off with finish_reason {finish}")
    text, thought = _content(message.get("content"))
    text = text or _string(message.get("refusal")) or text
    reasoning = _string(message.get("reasoning")) or _string(message.get("reasoning_content"))
    if text is None and not (reasoning or thought) and finish not in ("length", "tool_calls"):
        raise Fault("passing", "HTTP 200 without content")
    usage = _first(payload.get("usage"))
    details = _first(usage.get("completion_tokens_details"))
    return Reply(
        text or "",
        reasoning or thought,
        finish,
        served=_string(payload.get("model")),
        input_tokens=_count(usage.get("prompt_tokens")),
        output_tokens=_count(usage.get("completion_tokens")),
        reasoning_tokens=_count(details.get("reasoning_tokens")),
    )


def read_error(status: int, body: object, headers: Mapping[str, str]) -> Fault:
    error = _first(body)  # Gemini wraps its errors in a list
    error = _first(error.get("error")) or error
    message = str(error.get("message") or error.get("detail") or error.get("error") or body or "")
    codes = f"{error.get('type')} {error.get('code')}"[:200]
    kind, cause = _classify(status, codes, message[:2000])
    named = _UNSUPPORTED.search(message)  # a gateway passes on the message, but not `param`
    parameter = _string(error.get("param")) or (named[1] if named else None)
    return Fault(kind, cause, message, parameter if status == 400 else None, _retry_after(headers))


def _classify(status: int, codes: str, message: str) -> tuple[FaultKind, str]:
    http = f"HTTP {status}"
    if status == 402 or _NO_CREDIT.search(codes):
        return "lasting", f"out of credit ({http})"
    if status != 429 and _TOO_LONG.search(f"{codes} {message}"):
        return "rejected", f"the prompt is over the context window ({http})"
    if status in (400, 403) and _FILTERED.search(f"{codes} {message}"):
        return "rejected", f"{_CONTENT_FILTER} ({http})"
    if status in (401, 403):
        return "lasting", f"the key was refused ({http})"
    if status in (404, 405):
        return "lasting", f"no such model or path ({http})"
    if 300 <= status < 400:
        return "lasting", f"a redirect, which is never followed ({http})"
    if status == 429:
        return "rate_limit", http
    return "passing" if status in (408, 409) or status >= 500 else "rejected", http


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
        fields = {"text": part} if isinstance(part, str) else _first(part)
        if fields.get("type") in ("thinking", "reasoning"):
            inner = fields.get("thinking") or fields.get("reasoning") or fields.get("text")
            parts = inner if isinstance(inner, list) else [{"text": inner}]
            thoughts += [_string(_first(each).get("text")) or "" for each in parts]
        elif (text := _string(fields.get("text", fields.get("refusal")))) is not None:
            texts.append(text)
    return "".join(texts) if texts else None, "".join(thoughts) or None


def _first(value: object) -> dict[str, Any]:
    """An object, or the first of a list of them; empty for anything else."""
    first = value[0] if isinstance(value, list) and value else value
    return first if isinstance(first, dict) else {}


def _string(value: object) -> str | None:
    return value if isinstance(value, str) else None


def _count(value: object) -> int | None:
    return value if type(value) is int and 0 <= value < 10**9 else None
