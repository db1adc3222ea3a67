"""Reads cells that hold a text, a conversation or a list of tools, as people export them."""

import json
from typing import Any

from pytest_evalbench.datasets import Row
from pytest_evalbench.datasets.cells import is_blank, structured
from pytest_evalbench.models.messages import REASONING_KEYS, UNHASHED, Message
from pytest_evalbench.models.tool_calls import read_tool_calls

_ROLES = ("system", "developer", "user", "assistant", "tool")
_OTHER_NAMES_OF_ROLES = {"human": "user", "gpt": "assistant", "ai": "assistant"}


def as_text(cell: Any) -> Any:
    """Returns the same text from a spreadsheet, from JSON and from a chat log's list of parts.

    A cell that is neither text nor a number is returned as it is, for `Row.text` to refuse.
    """
    if _is_list_of_dicts(cell) and all("text" in part for part in cell):
        cell = "".join(str(part["text"]) for part in cell)
    if isinstance(cell, str):
        return cell.replace("\r\n", "\n").strip()
    if type(cell) in (int, float) and not is_blank(cell):  # `isinstance` would take a boolean
        return str(cell)
    return cell


def looks_like_conversation(cell: Any) -> bool:
    if isinstance(cell, str) and not cell.lstrip().startswith("["):
        return False
    entries = structured(cell)
    if not entries or not _is_list_of_dicts(entries):
        return False
    return all("role" in entry or {"from", "value"} <= entry.keys() for entry in entries)


def read_messages(row: Row, cell: Any) -> list[dict[str, Any]]:
    """Returns a cell's conversation in OpenAI's chat format."""
    entries = structured(cell)
    if not entries or not _is_list_of_dicts(entries):
        raise row.error('messages is not a JSON list such as [{"role": "user", "content": "Hi"}]')
    messages = []
    for number, entry in enumerate(entries, start=1):
        message = dict(_read_message(row, number, entry))
        reasoning = {key: entry[key] for key in REASONING_KEYS if entry.get(key) is not None}
        messages.append({**message, UNHASHED: reasoning} if reasoning else message)
    return messages


def read_tools(row: Row, cell: Any) -> list[dict[str, Any]] | None:
    """Returns a cell's tools in OpenAI's form, or `None` if it has none."""
    if cell is None:
        return None
    entries = structured(cell)
    if isinstance(entries, dict):
        entries = [entries]
    if not _is_list_of_dicts(entries):
        example = '[{"type": "function", "function": {"name": "refund"}}]'
        raise row.error(f"tools is not a JSON list such as {example}")
    tools = []
    for entry in entries:
        if "name" in entry and "type" not in entry:  # a function without OpenAI's wrapper
            entry = {"type": "function", "function": entry}
        if "type" not in entry:
            raise row.error('one of its tools has neither a "type" nor a "name"')
        tools.append(entry)
    return tools or None


def _read_message(row: Row, number: int, entry: dict[str, Any]) -> Message:
    # ShareGPT's files call the role "from", and the content "value".
    role = str(entry.get("role", entry.get("from"))).strip().lower()
    role = _OTHER_NAMES_OF_ROLES.get(role, role)
    content = entry.get("content", entry.get("value"))
    if role not in _ROLES:
        raise row.error(
            f"message {number} has the role {role!r}, not system, user, assistant or tool"
        )
    if entry.get("function_call"):
        raise row.error(f"message {number} has a function_call; write it as tool_calls")

    message: Message = {"role": role, "content": None}
    if role == "tool":
        message["content"] = _tool_result(row, number, content)
    elif not (entry.get("tool_calls") and is_blank(as_text(content))):
        _refuse_other_media(row, number, content)
        message["content"] = row.text(f"content of message {number}", as_text(content))
    if entry.get("name"):
        message["name"] = str(entry["name"])
    if entry.get("tool_calls"):
        message["tool_calls"] = _calls_to_send(row, number, entry["tool_calls"])
    if entry.get("tool_call_id"):
        message["tool_call_id"] = str(entry["tool_call_id"])
    return message


def _refuse_other_media(row: Row, number: int, content: Any) -> None:
    for part in content if _is_list_of_dicts(content) else []:
        if "text" in part:
            continue
        kind = str(part.get("type", "part that is not text"))
        what = "an image" if "image" in kind else f"a {kind}"
        raise row.error(f"message {number} holds {what}, and only text can be sent")


def _tool_result(row: Row, number: int, content: Any) -> str:
    """Returns a tool's result as text. It may be empty, and logs often hold it as JSON."""
    if _is_list_of_dicts(content) and any("image" in str(part.get("type")) for part in content):
        _refuse_other_media(row, number, content)
    if content is None:
        return ""
    text = as_text(content) if content != [] else content
    return text if isinstance(text, str) else json.dumps(content, ensure_ascii=False)


def _calls_to_send(row: Row, number: int, entries: Any) -> list[dict[str, Any]]:
    """Returns a message's calls as endpoints take them, with their arguments as JSON text."""
    if not _is_list_of_dicts(entries):
        raise row.error(f"the tool_calls of message {number} are not a list of calls")
    try:
        calls = read_tool_calls(entries)
    except ValueError as error:
        raise row.error(f"message {number}: {error}") from None
    converted = []
    for position, (entry, call) in enumerate(zip(entries, calls, strict=True)):
        function = entry.get("function")
        if not (isinstance(function, dict) and isinstance(function.get("arguments"), str)):
            arguments = json.dumps(call.arguments, ensure_ascii=False)
            function = {"name": call.name, "arguments": arguments}
        # Some providers add keys to a call, and refuse a conversation that has lost them.
        extras = entry if "function" in entry else {}
        call_id = entry.get("id") or f"call_{number}_{position}"
        converted.append({**extras, "id": call_id, "type": "function", "function": function})
    return converted


def _is_list_of_dicts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(entry, dict) for entry in value)
