"""Separates inline reasoning from the answer, in time linear in the reply's length."""

import re

# The tags that models put around their reasoning: each opening one, and its closing one.
TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "[THINK]": "[/THINK]",
    "<seed:think>": "</seed:think>",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
_OPENING = "|".join(re.escape(tag) for tag in TAGS)
_CLOSING = "|".join(re.escape(tag) for tag in TAGS.values())
_OPENING_TAG = re.compile(rf"\s*(?:{_OPENING})")
_CLOSING_TAG = re.compile(_CLOSING)
# A tag, a fenced block or `inline code`. Code is matched so that the tags in it are skipped: there,
# a tag is what the answer is about.
_TAG_OR_CODE = re.compile(
    rf"(?P<opening>{_OPENING})|(?P<closing>{_CLOSING})|^[ \t]{{0,8}}```.*?```|`[^`\n]*`",
    re.DOTALL | re.MULTILINE,
)
# "<reasoning>...</reasoning>". These tags are also ordinary markup, so only a whole block counts.
_MARKUP_BLOCK = re.compile(r"\s*<(reasoning|thought)>(?P<reasoning>.*?)</\1>", re.DOTALL)

_CJK = r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"  # a Chinese, Japanese or Korean character
# Text that stops in mid-sentence: after a word and a space ("ends with "), after an opening quote
# or bracket, or after a CJK character.
_SENTENCE_SO_FAR = re.compile(rf"(?:[^\s.!?>\]][ \t]+|(?:^|[\s(=])[\"'“‘(*]+|{_CJK})\Z")
# Text that continues a sentence: with a word in lower case (" is a tag"), or with punctuation.
_SENTENCE_GOES_ON = re.compile(r"[ \t]+[a-z]|[,;:)，、]|[.!?\"'”’](?:[\s)\],]|\Z)")
_LINE_END = re.compile(r"[ \t\r]*\n")
_SENTENCE_LOOKBACK = 20  # the characters before a tag that are searched for a sentence
_LINE_START_LOOKBACK = 9  # a newline and eight characters of indentation

# Harmony is the format of gpt-oss: "<|channel|>analysis<|message|>REASONING<|end|>", and then
# "<|start|>assistant<|channel|>final<|message|>ANSWER"
_HARMONY_START = re.compile(
    r"\s*(?:<\|start\|>assistant)?<\|channel\|>(?=(?:analysis|commentary|final)<\|)"
)
_HARMONY_FINAL = re.compile(r"<\|channel\|>final[^\n]{0,40}?<\|message\|>")
_HARMONY_TOKENS = re.compile(r"<\|start\|>assistant|<\|channel\|>\w+|<\|(?:message|end|return)\|>")


def split_reasoning(reply: str, cut_off: bool = False) -> tuple[str, str | None]:
    """Returns a reply's answer, and its reasoning or `None`.

    `cut_off` says that the reply stopped at the token limit, so its reasoning may be unfinished.
    """
    if _HARMONY_START.match(reply):
        return _split_harmony(reply)
    parts = _split_harmony_without_tokens(reply, cut_off)
    if parts:
        return parts
    block = _MARKUP_BLOCK.match(reply)
    if block:
        return reply[block.end() :].strip(), block["reasoning"].strip()
    parts = _split_leading_blocks(reply, cut_off)
    if parts:
        return parts
    closing = _find_unpaired_closing_tag(reply)
    if closing:
        return reply[closing.end() :].strip(), reply[: closing.start()].strip()
    return reply, None


def _split_harmony(reply: str) -> tuple[str, str | None]:
    final = _HARMONY_FINAL.search(reply)
    if final:
        reasoning = reply[: final.start()]
        answer = reply[final.end() :]
    else:
        reasoning = reply
        answer = ""
    reasoning = _HARMONY_TOKENS.sub("", reasoning).strip()
    answer = _HARMONY_TOKENS.sub("", answer).strip()
    return answer, reasoning or None


def _split_harmony_without_tokens(reply: str, cut_off: bool) -> tuple[str, str] | None:
    """Splits "analysisREASONINGassistantfinalANSWER": Harmony with its special tokens removed."""
    text = reply.lstrip()
    starts_with_analysis = text.startswith("analysis")
    reasoning, final_marker, answer = text.removeprefix("analysis").partition("assistantfinal")
    is_complete = final_marker and (starts_with_analysis or reasoning.endswith((".", "!", "?")))
    is_unfinished = cut_off and starts_with_analysis and reasoning[:1].isupper()
    if is_complete or is_unfinished:
        return answer.strip(), reasoning.strip()
    return None


def _split_leading_blocks(reply: str, cut_off: bool) -> tuple[str, str] | None:
    """Splits off the tagged blocks that a reply starts with. Later ones belong to the answer."""
    thoughts = []
    position = 0
    while True:
        block = _block_at(reply, position, cut_off)
        if block is None:
            break
        thought, position = block
        thoughts.append(thought)
    if not thoughts:
        return None
    return reply[position:].strip(), "\n".join(thoughts).strip()


def _block_at(reply: str, position: int, cut_off: bool) -> tuple[str, int] | None:
    """Returns the reasoning that opens at a position and where its block ends, or `None`."""
    opening = _OPENING_TAG.match(reply, position)
    if not opening:
        return None
    closing = _find_closing_tag(reply, opening.end())
    # "<think> let me see" opens reasoning, but "<think> is a tag" is an answer.
    if _SENTENCE_GOES_ON.match(reply, opening.end()):
        is_closed = closing and not _SENTENCE_GOES_ON.match(reply, closing.end())
        if not is_closed and not cut_off:
            return None
    if closing:
        return reply[opening.end() : closing.start()], closing.end()
    return reply[opening.end() :], len(reply)


def _find_closing_tag(reply: str, position: int) -> re.Match[str] | None:
    """Returns the tag that closes a block. The reasoning may mention that tag once before it."""
    first = _CLOSING_TAG.search(reply, position)
    if first and _is_within_sentence(first):
        second = _CLOSING_TAG.search(reply, first.end())
        if second and not _is_within_sentence(second):
            return second
    return first


def _find_unpaired_closing_tag(reply: str) -> re.Match[str] | None:
    """Returns a closing tag that has no opening one, because the chat template wrote that."""
    if not _CLOSING_TAG.search(reply):  # much quicker than the search below
        return None
    opening = None
    for match in _TAG_OR_CODE.finditer(reply):
        if match["opening"]:
            opening = match
        elif match["closing"]:
            # An opening tag in mid-line does not pair with a closing tag that starts a line.
            is_paired = opening and (_starts_line(opening) or not _starts_line(match))
            if not is_paired and not _is_within_sentence(match):
                return match
            opening = None
    return None


def _is_within_sentence(tag: re.Match[str]) -> bool:
    """Returns whether a closing tag is only mentioned, as in "it ends with </think>, and"."""
    before = _text_before(tag, _SENTENCE_LOOKBACK)
    if _LINE_END.match(tag.string, tag.end()):
        return before.endswith(": ")
    return bool(_SENTENCE_SO_FAR.search(before) or _SENTENCE_GOES_ON.match(tag.string, tag.end()))


def _starts_line(tag: re.Match[str]) -> bool:
    before = _text_before(tag, _LINE_START_LOOKBACK).rstrip(" \t")
    return not before or before.endswith("\n")


def _text_before(tag: re.Match[str], length: int) -> str:
    start = max(tag.start() - length, 0)
    return tag.string[start : tag.start()]
