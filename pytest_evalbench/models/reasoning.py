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
# Inside code, a tag is what the answer is about.
_TAG_OR_CODE = re.compile(rf"({_OPENING})|({_CLOSING})|```.*?```|`[^`\n]*`", re.DOTALL)
_END = re.compile(_CLOSING)
# These are also ordinary markup, so they count only where they open the reply.
_LEADING = re.compile(r"\s*<(reasoning|thought)>(.*?)</\1>", re.DOTALL)
_SENTENCE_SO_FAR = re.compile(r"(?:[^\s.!?>\]][ \t]+|(?:^|\s)[\"'“‘(*]+)\Z")
_SENTENCE_GOES_ON = re.compile(r"[ \t]+[a-z]|[,;:)]|[.!?\"'”’](?:\s|\Z)")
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
    if (bare := reply.lstrip()).startswith("analysis"):  # harmony without its special tokens
        thought, final, answer = bare.removeprefix("analysis").partition("assistantfinal")
        if final or (cut_off and thought[:1].isupper()):
            return answer.strip(), thought.strip()
    if leading := _LEADING.match(reply):
        return reply[leading.end() :].strip(), leading[2].strip()
    return _split_tags(reply, cut_off)


def _split_tags(reply: str, cut_off: bool) -> tuple[str, str | None]:
    answer: list[str] = []
    thoughts: list[str] = []
    start = position = 0
    first = len(reply) - len(reply.lstrip())
    spoken_of = False  # an opening tag that was a mention makes its closing tag one too
    while tag := _TAG_OR_CODE.search(reply, position):
        position = tag.end()
        if tag[1]:
            if _is_mention(tag) and not (tag.start() == first and _leads(tag, cut_off)):
                spoken_of = True
                continue
            end = _end_of_thought(reply, position)
            answer.append(reply[start : tag.start()])
            thoughts.append(reply[position : end.start() if end else None])
            start = position = end.end() if end else len(reply)
        elif tag[2]:
            if not (spoken_of or thoughts or _is_mention(tag)):  # the chat template opened it
                thoughts.append(reply[: tag.start()])
                start = position
            spoken_of = False
    if not thoughts:
        return reply, None
    return "".join([*answer, reply[start:]]).strip(), "\n".join(thoughts).strip()


def _is_mention(tag: re.Match[str]) -> bool:
    """Whether the tag stands within a sentence."""
    text, (start, end) = tag.string, tag.span()
    before = text[max(start - 20, 0) : start]
    if tag[0] not in TAGS and _LINE_END.match(text, end):
        return before.endswith(": ")
    return bool(_SENTENCE_SO_FAR.search(before) or _SENTENCE_GOES_ON.match(text, end))


def _leads(tag: re.Match[str], cut_off: bool) -> bool:
    """Tells "<think> let me see" from "<think> is a tag", by what becomes of it."""
    return cut_off or any(not _is_mention(end) for end in _END.finditer(tag.string))


def _end_of_thought(reply: str, position: int) -> re.Match[str] | None:
    """Reasoning can speak of its own closing tag."""
    first = _END.search(reply, position)
    second = first and _is_mention(first) and _END.search(reply, first.end())
    return second if second and not _is_mention(second) else first
