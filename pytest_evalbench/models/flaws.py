"""Recognises replies that show a broken deployment, in time linear in their length."""

import re

from pytest_evalbench.models.tool_calls import has_unparsed_call
from pytest_evalbench.records import Reply

# The special tokens of chat templates and tokenizers.
_SPECIAL_TOKEN = re.compile(
    r"<[|｜][\w▁.:-]{1,40}[|｜]>|</s>|\[/?INST\]|<</?SYS>>|\[/?SYSTEM_PROMPT\]|"
    r"<(?:start|end)_of_turn>|<\|turn>|<turn\|>|<(?:bos|eos|pad|unk)>"
)
# Where a token is what the answer is about: a fenced block, `inline code`, or HTML's <s>...</s>.
_QUOTED = re.compile(r"```.*?```|~~~.*?~~~|`[^`\n]+`|<s>[^<\n]{1,200}</s>", re.DOTALL)
_REPLACEMENT_CHARACTER = "\ufffd"

# A loop is a stretch of at least this many characters, or half of a shorter reply.
_LONG_LOOP = 600
_SHORTEST_LOOP = 100
_FEWEST_REPETITIONS = 6
_LONGEST_PIECE = 400
_PROBE_LENGTH = 40
_PROBE_SPACING = 100


def why_malformed(reply: Reply, prompt: str, has_tools: bool) -> str | None:
    """Returns what in a reply shows a broken deployment, or `None` if nothing does."""
    if reply.invalid_call:
        return f"the server refused its tool call: {reply.invalid_call}"
    token = _leaked_token(reply, prompt)
    if token:
        return f"it leaks the special token {token}"
    text = reply.output.as_text()
    if reply.cut_off:  # it can end in the middle of a character
        text = text.removesuffix(_REPLACEMENT_CHARACTER)
    if _REPLACEMENT_CHARACTER in text and _REPLACEMENT_CHARACTER not in prompt:
        return "it has characters that could not be decoded"
    if has_tools and has_unparsed_call(reply.text):
        return "the server left a tool call unparsed in its text"
    if _has_loop(reply.text):
        return "it repeats one piece over and over"
    return None


def ends_in_loop(reply: Reply) -> bool:
    """Says whether a reply was repeating itself when it ended, in its answer or its reasoning."""
    last_part = reply.text.strip() or reply.reasoning or ""
    return _has_loop(last_part[-2 * _FEWEST_REPETITIONS * _LONGEST_PIECE :])


def _leaked_token(reply: Reply, prompt: str) -> str | None:
    if not _SPECIAL_TOKEN.search(reply.text):
        return None
    text = reply.text
    if reply.cut_off and text.count("```") % 2:
        text += "```"  # it was cut off within a block of code
    tokens: list[str] = _SPECIAL_TOKEN.findall(_QUOTED.sub(" ", text))
    for token in dict.fromkeys(tokens):
        if token not in prompt:
            return token
    return None


def _has_loop(text: str) -> bool:
    """Looks at evenly spaced places for a piece that comes again soon, and then goes on coming."""
    least_length = min(max(len(text) // 2, _SHORTEST_LOOP), _LONG_LOOP)
    for start in range(0, len(text) - least_length + 1, _PROBE_SPACING):
        probe = text[start : start + _PROBE_LENGTH]
        again = text.find(probe, start + 1, start + _LONGEST_PIECE + _PROBE_LENGTH)
        if again < 0:
            continue
        period = again - start
        end = start + max(least_length, _FEWEST_REPETITIONS * period)
        if end <= len(text) and text[start : end - period] == text[again:end]:
            return True
    return False
