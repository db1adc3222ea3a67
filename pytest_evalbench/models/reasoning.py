"""Separates inline reasoning from the answer, in time linear in the reply's length."""

import re

TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "[THINK]": "[/THINK]",
    "<seed:think>": "</seed:think>",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
_OPENING, _CLOSING = ("|".join(map(re.escape, each)) for each in (TAGS, TAGS.values()))
_START, _END = re.compile(rf"\s*(?:{_OPENING})"), re.compile(_CLOSING)
# Inside code, a tag is what the answer is about.
_TAG_OR_CODE = re.compile(
    rf"({_OPENING})|({_CLOSING})|^[ \t]{{0,8}}```.*?```|`[^`\n]*`", re.DOTALL | re.MULTILINE
)
# These are also ordinary markup, so only a whole block counts.
_LEADING = re.compile(r"\s*<(reasoning|thought)>(.*?)</\1>", re.DOTALL)
_CJK = r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"
_SENTENCE_SO_FAR = re.compile(rf"(?:[^\s.!?>\]][ \t]+|(?:^|[\s(=])[\"'“‘(*]+|{_CJK})\Z")
_SENTENCE_GOES_ON = re.compile(r"[ \t]+[a-z]|[,;:)，、]|[.!?\"'”’](?:[\s)\],]|\Z)")
_LINE_END = re.compile(r"[ \t\r]*\n")

_HARMONY = re.compile(
    r"\s*(?:<\|start\|>assistant)?<\|channel\|>(?=(?:analysis|commentary|final)<\|)"
)
_HARMONY_FINAL = re.compile(r"<\|channel\|>final[^\n]{0,40}?<\|message\|>")
_HARMONY_TOKENS = re.compile(r"<\|start\|>assistant|<\|channel\|>\w+|<\|(?:message|end|return)\|>")


def split_reasoning(reply: str, cut_off: bool = False) -> tuple[str, str | None]:
    """The answer, and the reasoning if there was any. `cut_off` is at the token limit."""
    if _HARMONY.match(reply):
        thought, answer = [*_HARMONY_FINAL.split(reply, maxsplit=1), ""][:2]
        thought, answer = (_HARMONY_TOKENS.sub("", part).strip() for part in (thought, answer))
        return answer, thought or None
    # Harmony without its special tokens.
    thought, final, answer = reply.lstrip().removeprefix("analysis").partition("assistantfinal")
    opened = reply.lstrip().startswith("analysis")
    if (final and (opened or thought[-1:] in set(".!?"))) or (
        opened and cut_off and thought[:1].isupper()
    ):
        return answer.strip(), thought.strip()
    if leading := _LEADING.match(reply):
        return reply[leading.end() :].strip(), leading[2].strip()
    thoughts, position = [], 0
    while block := _block_at(reply, position, cut_off):
        thoughts.append(block[0])
        position = block[1]
    if not thoughts and _END.search(reply) and (end := _end_of_templates_thought(reply)):
        thoughts, position = [reply[: end.start()]], end.end()
    return (reply[position:].strip(), "\n".join(thoughts).strip()) if thoughts else (reply, None)


def _block_at(reply: str, position: int, cut_off: bool) -> tuple[str, int] | None:
    """The reasoning that opens here, and where it ends. Any later block is a part of the answer."""
    if not (start := _START.match(reply, position)):
        return None
    end = _END.search(reply, start.end())
    # Reasoning can speak of its own closing tag.
    if end and _is_mention(end) and (later := _END.search(reply, end.end())):
        end = end if _is_mention(later) else later
    if _SENTENCE_GOES_ON.match(reply, start.end()):  # "<think> let me see", or "<think> is a tag"
        closed = end and not _SENTENCE_GOES_ON.match(reply, end.end())
        if not (closed or cut_off):
            return None
    return (
        (reply[start.end() : end.start()], end.end()) if end else (reply[start.end() :], len(reply))
    )


def _end_of_templates_thought(reply: str) -> re.Match[str] | None:
    """A closing tag with no opening one: the chat template opened it."""
    opening = None
    for tag in _TAG_OR_CODE.finditer(reply):
        if tag[1]:
            opening = tag
        elif tag[2]:
            paired = opening and (_starts_line(opening) or not _starts_line(tag))
            if not (paired or _is_mention(tag)):
                return tag
            opening = None
    return None


def _is_mention(closing: re.Match[str]) -> bool:
    """Whether the tag stands within a sentence."""
    text, (start, end) = closing.string, closing.span()
    before = text[max(start - 20, 0) : start]
    if _LINE_END.match(text, end):
        return before.endswith(": ")
    return bool(_SENTENCE_SO_FAR.search(before) or _SENTENCE_GOES_ON.match(text, end))


def _starts_line(tag: re.Match[str]) -> bool:
    return tag.string[max(tag.start() - 9, 0) : tag.start()].rstrip(" \t")[-1:] in ("", "\n")
