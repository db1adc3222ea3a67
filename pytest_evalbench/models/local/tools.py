"""Gives tools to a local model, and reads its calls with transformers' parser."""

import inspect
from dataclasses import replace
from typing import Any

from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.messages import Messages, text_of
from pytest_evalbench.models.tool_calls import read_tool_calls
from pytest_evalbench.records import Reply

_ADVICE = "Serve it with a server that parses its tool calls, such as vLLM, or use another model"


class ToolSupport:
    def __init__(self, tokenizer: Any, config: Any) -> None:
        self._tokenizer = tokenizer
        self._config = config

    def messages_for_template(self, messages: Messages, tools: Any) -> list[dict[str, Any]]:
        """Returns the messages as chat templates take them.

        Raises `Fault` if the tools, the earlier calls or the calls to come would be lost.
        """
        template = str(self._tokenizer.chat_template)
        if tools and ("tools" not in template or self._response_template() is None):
            cause = "it cannot take tools: transformers has no parser for this model's tool calls"
            raise Fault("no_tools", cause, advice=_ADVICE)
        converted = []
        for message in messages:
            if message.get("content") is None and not message.get("tool_calls"):
                raise Fault("rejected", "a message has neither content nor tool calls")
            copy = {**message, "content": text_of(message)}
            if message.get("tool_calls"):
                if "tool_calls" not in template:
                    cause = "its chat template would drop the tool calls in a conversation"
                    raise Fault("no_tools", cause, advice=_ADVICE)
                copy["tool_calls"] = [_with_parsed_arguments(c) for c in message["tool_calls"]]
            converted.append(copy)
        return converted

    def with_calls(self, reply: Reply, prompt: str, written: list[int], tools: Any) -> Reply:
        """Returns the reply with its calls taken out of its text."""
        # Where calls are not JSON, only the tools tell a number from a text. Early versions of
        # transformers 5 cannot use them.
        parse = self._tokenizer.parse_response
        typed = {"tools": tools} if "tools" in inspect.signature(parse).parameters else {}
        try:
            text = self._tokenizer.decode(written)
            message = parse(text, self._response_template(), prefix=prompt, **typed)
            calls = read_tool_calls(message.get("tool_calls"))
        except ValueError:  # the model wrote a broken call, which stays in the text for all to see
            return reply
        if not calls:
            return reply
        reasoning = message.get("reasoning_content") or message.get("thinking")
        return replace(reply, text=text_of(message), reasoning=reasoning, tool_calls=calls)

    def _response_template(self) -> Any:
        """Returns what tells transformers how this model writes a call, or `None`."""
        try:
            # This also knows the families whose tokenizers do not say it themselves.
            from transformers.cli.serving.utils import get_response_template
        except ImportError:
            return getattr(self._tokenizer, "response_template", None)
        return get_response_template(self._tokenizer, self._config)


def _with_parsed_arguments(call: dict[str, Any]) -> dict[str, Any]:
    (parsed,) = read_tool_calls([call])
    return {**call, "function": {"name": parsed.name, "arguments": parsed.arguments}}
