"""Translates to and from OpenAI's Responses API. Benchmarks know only chat completions."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from pytest_evalbench.models.base import CAP_NAMES, MAX_REPLY_BYTES, Fault, Request, reply_too_long
from pytest_evalbench.models.endpoint import wire
from pytest_evalbench.models.endpoint.logprobs import read_logprobs
from pytest_evalbench.models.endpoint.stream import Stream
from pytest_evalbench.models.messages import Messages, text_of
from pytest_evalbench.models.tool_calls import as_chat_tool
from pytest_evalbench.records import Reply

# The key of a chat message under which a later turn returns the reasoning and the commentary.
REASONING_ITEMS = "reasoning_items"

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_FINISH_REASONS = {"max_output_tokens": "length", "content_filter": "content_filter"}
# The kinds of output item. Any other may be a call that we cannot read.
_CALLS = ("function_call", "custom_tool_call", "mcp_call", "mcp_approval_request", "tool_use")
_NO_CALLS = ("message", "reasoning", "mcp_list_tools", "compaction", "function_call_output")
_NOT_IN_THIS_API = ("seed", "stop")
_CONTEXT_STEP = 256  # the size of llama.cpp's context is a multiple of this
_USUAL_CONTEXTS = {2**power for power in range(11, 21)}
_SHORT_REPLY = 32  # tokens
_END_OF_A_TEXT = re.compile(r"[.!?。}\]$*`\"]\s*\Z")
_COMMENTARY = {"type": "message", "role": "assistant", "phase": "commentary"}
_NO_PARAMETERS = {"type": "object", "properties": {}}


def why_untranslatable(parameters: Mapping[str, Any]) -> str | None:
    names = [name for name in _NOT_IN_THIS_API if parameters.get(name) is not None]
    return f"the Responses API has no {' and no '.join(names)}" if names else None


def validate_address(url: str) -> None:
    """Raises a `Fault` for one of Azure's dated addresses, under which this API does not exist."""
    resource, is_dated, _ = url.partition("/openai/deployments/")
    if is_dated:
        cause = "it takes the Responses API, which Azure's dated addresses do not have"
        raise Fault("permanent", cause, advice=f"Give {resource}/openai/v1/responses as {{url}}")


def body_of(model: str, request: Request) -> dict[str, Any]:
    """Raises a `Fault` for a request that this API cannot take."""
    problem = why_untranslatable(request.parameters)
    if problem:
        raise Fault("rejected", problem, advice="Leave that out of {config}")
    # By default, the provider would keep the prompts.
    body = {"stream": False, "store": False, **request.parameters}
    body.pop("stream_options", None)  # the last event always has the usage
    for name in CAP_NAMES:
        if name in body:
            body["max_output_tokens"] = body.pop(name)
    if "reasoning_effort" in body:
        body["reasoning"] = {**body.get("reasoning", {}), "effort": body.pop("reasoning_effort")}
    if "response_format" in body:
        body["text"] = {**body.get("text", {}), "format": _flat(body.pop("response_format"))}
    if "verbosity" in body:
        body["text"] = {**body.get("text", {}), "verbosity": body.pop("verbosity")}
    if body.pop("logprobs", None):
        body["include"] = [*body.get("include", ()), "message.output_text.logprobs"]
    if "tool_choice" in body:
        body["tool_choice"] = _flat(body["tool_choice"])
    if body.get("tools"):
        body["tools"] = [_tool(tool) for tool in body["tools"]]
    return {**body, "model": model, "input": list(_items(request.messages))}


def read_response(response: Mapping[str, Any], cap: int | None) -> Reply:
    """Returns the reply in a whole response. Raises a `Fault` if it has none."""
    items = _objects(response.get("output"))
    messages = _of_type(items, "message")
    parts = [part for message in messages for part in _objects(message.get("content"))]
    final = [message for message in messages if message.get("phase") == "final_answer"]
    answers = final or [message for message in messages if message.get("phase") != "commentary"]
    remarks = [message for message in messages if message not in answers]
    text = _text_in(answers)
    if remarks and text is None:  # it said something, though it gave no answer
        text = ""
    calls = [_chat_call(item) for item in _of_type(items, *_CALLS)]
    calls += wire.calls_in({"content": parts})
    unknown_calls = [
        str(item.get("type")) for item in items if item.get("type") not in (*_CALLS, *_NO_CALLS)
    ]
    unknown_calls += wire.unknown_calls_in({"content": parts})
    thinking = _of_type(items, "reasoning")
    thoughts = [
        part for item in thinking for part in _objects(item.get("content") or item.get("summary"))
    ]
    reasoning = "\n".join(str(part.get("text", "")) for part in thoughts) or None

    usage = _chat_usage(wire.as_object(response.get("usage")))
    ending = _finish_reason(response, bool(calls))
    if ending == "stop" and _was_cut_off_in_silence(response, text or "", cap):
        ending = "length"
    metadata = {"model": response.get("model"), "usage": usage}
    reply = wire.make_reply(text, reasoning, calls, ending, metadata, unknown_calls)

    returned = []
    for item in items:
        if item in remarks:
            content = _text_in([item]) or ""
            returned.append({**_COMMENTARY, "content": content})
        # The provider has stored nothing, so an item with only an id could not be looked up.
        elif item in thinking and (item.get("encrypted_content") or item.get("content")):
            returned.append(item)
    extras = {REASONING_ITEMS: returned, "phase": "final_answer" if final else None}
    return replace(
        reply,
        logprobs=tuple(token for part in parts for token in read_logprobs(part.get("logprobs"))),
        commentary="\n\n".join(_text_in([remark]) or "" for remark in remarks) or None,
        extras={key: value for key, value in extras.items() if value} or None,
    )


def _text_in(messages: list[dict[str, Any]]) -> str | None:
    parts = [part for message in messages for part in _objects(message.get("content"))]
    return wire.text_and_reasoning({"content": parts})[0]


def _was_cut_off_in_silence(response: Mapping[str, Any], text: str, cap: int | None) -> bool:
    """llama.cpp calls every response complete, so only its usage shows a full cap or context."""
    usage = wire.as_object(response.get("usage"))
    read, written = usage.get("input_tokens"), usage.get("output_tokens")
    if cap and written == cap:
        return True
    would_have_said_so = "incomplete_details" in response
    if would_have_said_so or not (isinstance(read, int) and isinstance(written, int) and written):
        return False
    total = read + written
    if total % _CONTEXT_STEP or written < _SHORT_REPLY:
        return False
    # One finished reply in 256 has such a total, so it takes a second sign.
    return total in _USUAL_CONTEXTS or not _END_OF_A_TEXT.search(text[-20:])


class ResponseStream(Stream):
    """Waits for a stream's last event, which holds the whole response."""

    def __init__(self, cap: int | None) -> None:
        super().__init__()
        self._cap = cap
        self._items: list[Any] = []
        self._characters = 0
        self._response: dict[str, Any] | None = None

    def add_event(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        if kind in _LAST_EVENTS:
            self._response = {"status": kind.removeprefix("response.")} | wire.as_object(
                event.get("response")
            )
            self.is_done = True
        elif kind == "response.output_item.done":
            self._items.append(event.get("item"))
        self._characters += len(str(event.get("delta", "")))
        if self._characters > 2 * MAX_REPLY_BYTES:  # for the answer and the reasoning
            raise reply_too_long()

    def reply(self) -> Reply:
        if self._response is None:
            raise self.broken("it ended before its last event")
        wire.raise_if_error(self._response)
        output = self._response.get("output") or self._items  # some gateways leave it out
        return read_response({**self._response, "output": output}, self._cap)


def _items(messages: Messages) -> Iterator[dict[str, Any]]:
    """Yields a conversation's items. Calls, their results and reasoning are items of their own."""
    free_text_ids = set()
    for message in messages:
        if message["role"] == "tool":
            call_id = message.get("tool_call_id")
            kind = "custom_tool_call" if call_id in free_text_ids else "function_call"
            yield {"type": f"{kind}_output", "call_id": call_id, "output": text_of(message)}
            continue
        for item in message.get(REASONING_ITEMS, ()):
            yield {
                key: value for key, value in item.items() if key != "status" and value is not None
            }
        if message.get("content") or not message.get("tool_calls"):
            item = {"type": "message", "role": message["role"], "content": _content(message)}
            yield item | {"phase": message["phase"]} if "phase" in message else item
        for call in message.get("tool_calls") or ():
            if "custom" in call:
                free_text_ids.add(call["id"])
                yield {"type": "custom_tool_call", "call_id": call["id"], **call["custom"]}
            else:
                yield {"type": "function_call", "call_id": call["id"], **call.get("function", {})}


def _content(message: Mapping[str, Any]) -> Any:
    content = message.get("content")
    if not isinstance(content, list) or message["role"] == "assistant":
        return text_of(message)
    parts = []
    for part in content:
        if part.get("type") == "text":
            part = {"type": "input_text", "text": part["text"]}
        elif part.get("type") == "image_url":
            image = part["image_url"]
            part = {
                "type": "input_image",
                "image_url": image["url"],
                "detail": image.get("detail", "auto"),
            }
        parts.append(part)
    return parts


def _tool(tool: Any) -> Any:
    if isinstance(tool, Mapping) and tool.get("type") == "function" and "name" in tool:
        return tool  # it was written for this API
    flat = _flat(as_chat_tool(tool))
    if not isinstance(flat, dict) or flat.get("type") != "function":
        return flat
    # Here a function is strict unless it says otherwise, and on chat completions it is not.
    return {"parameters": _NO_PARAMETERS, **flat, "strict": bool(flat.get("strict"))}


def _flat(value: Any) -> Any:
    """Turns {"type": "function", "function": {...}} into {"type": "function", ...}."""
    if not isinstance(value, Mapping) or not isinstance(value.get(str(value.get("type"))), Mapping):
        return value
    flat = {"type": value["type"], **value[value["type"]]}
    if isinstance(flat.get("tools"), list):  # a choice among some of the tools
        flat["tools"] = [_flat(tool) for tool in flat["tools"]]
    return flat


def _chat_call(item: Mapping[str, Any]) -> dict[str, Any]:
    kind = "custom" if item["type"] == "custom_tool_call" else "function"
    return {"id": item.get("call_id") or item.get("id"), "type": kind, kind: item}


def _chat_usage(usage: Mapping[str, Any]) -> dict[str, Any]:
    return {
        **usage,
        "prompt_tokens": usage.get("input_tokens"),
        "completion_tokens": usage.get("output_tokens"),
        "prompt_tokens_details": usage.get("input_tokens_details"),
        "completion_tokens_details": usage.get("output_tokens_details"),
    }


def _finish_reason(response: Mapping[str, Any], has_calls: bool) -> str:
    status = response.get("status")
    if status == "completed":
        return "tool_calls" if has_calls else "stop"
    reason = str(wire.as_object(response.get("incomplete_details")).get("reason"))
    if status == "incomplete" and reason in _FINISH_REASONS:
        return _FINISH_REASONS[reason]
    detail = f"its status is {status}" + (
        f", because of {reason}" if status == "incomplete" else ""
    )
    raise Fault("temporary", "the response was not completed", detail)


def _objects(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _of_type(items: list[dict[str, Any]], *kinds: str) -> list[dict[str, Any]]:
    return [item for item in items if item.get("type") in kinds]
