"""Reads tool calls, in OpenAI's form or as a plain `name` and `arguments`."""

import json
import re
from collections.abc import Mapping
from typing import Any

from pytest_evalbench.json_values import parse_strict_json
from pytest_evalbench.records import ToolCall
from pytest_evalbench.text import well_formed

_EXTRAS = ("extra_content", "provider_specific_fields")
_OTHER_NAMES_OF_PARAMETERS = ("input_schema", "inputSchema")
_KEYS_OF_A_FUNCTION = ("name", "description", "parameters", "strict")
# How chat templates start a call, which a server should have parsed out of the text.
_UNPARSED_CALL = re.compile(
    r"<tool_calls?>|<function[=_]|\[TOOL_CALLS\]|<\|python_tag\|>|<[|｜]tool[_▁]calls?\b|"
    r"""\A\s*\[?\s*\{\s*"name":\s*"[\w.-]+",\s*"(?:arguments|parameters)":"""
)


def read_tool_calls(calls: object) -> tuple[ToolCall, ...]:
    """Reads a list of calls, or one call. Raises `ValueError` for anything that is not a call."""
    if not calls:
        return ()
    if not isinstance(calls, list | tuple):
        calls = [calls]
    return tuple(_read_call(call) for call in calls)


def parse_arguments(arguments: object) -> Any:
    """Returns a call's arguments as JSON values, or as text if they are not valid JSON."""
    if arguments is None:
        return {}
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False, default=str, skipkeys=True)
    if not arguments.strip():
        return {}
    try:
        return parse_strict_json(arguments)
    except ValueError:
        return well_formed(arguments)


def has_unparsed_call(text: str) -> bool:
    """Says whether a text holds a tool call that the server failed to recognise as one."""
    return _UNPARSED_CALL.search(text) is not None


def extras_of_call(call: object) -> dict[str, Any] | None:
    """Returns what a provider added to a call, such as Gemini's signature of its thoughts."""
    extras = {key: _field(call, key) for key in _EXTRAS if isinstance(_field(call, key), dict)}
    if _field(call, "custom"):
        extras["type"] = "custom"
    return parse_arguments(extras) or None


def as_chat_tool(tool: Any) -> Any:
    """Converts a tool from Anthropic's, MCP's or the Responses API's form. Others stay."""
    if not isinstance(tool, Mapping):
        return tool
    function = tool.get("function", tool)
    if not isinstance(function, Mapping) or "name" not in function:
        return tool
    schemas = [function[key] for key in _OTHER_NAMES_OF_PARAMETERS if key in function]
    is_flat = function is tool and tool.get("type", "function") == "function"
    if not schemas and not is_flat:
        return tool
    converted = {key: function[key] for key in _KEYS_OF_A_FUNCTION if function.get(key) is not None}
    if schemas:
        converted["parameters"] = schemas[0]
    return {"type": "function", "function": converted}


def _read_call(call: object) -> ToolCall:
    # OpenAI puts the name under "function", or under "custom" for a tool that takes free text.
    function = _field(call, "function") or _field(call, "custom") or call
    name = _field(function, "name") or _field(function, "tool_name")  # the second is pydantic-ai's
    if not isinstance(name, str) or not name.strip():
        raise ValueError("a tool call has no name")
    # LangChain and pydantic-ai call the arguments "args", and Anthropic calls them "input".
    for key in ("arguments", "args", "input"):
        arguments = _field(function, key)
        if arguments is not None:
            break
    call_id = _field(call, "tool_call_id") or _field(call, "id")
    call_id = well_formed(call_id) if isinstance(call_id, str) and call_id else None
    return ToolCall(well_formed(name), parse_arguments(arguments), call_id, extras_of_call(call))


def _field(call: object, name: str) -> Any:
    """Returns a key of a mapping, or an attribute of an SDK's object."""
    if isinstance(call, Mapping):
        return call.get(name)
    return getattr(call, name, None)
