"""Separates inline reasoning from the answer, in time linear in the reply's length."""

import re

_CLOSING = re.compile(r"<(/)think(?:ing)?>")
# Inside code, a tag is what the answer is about.
_TAG_OR_CODE = re.compile(r"<(/?)think(?:ing)?>|```.*?```|`[^`\n]*`", re.DOTALL)


def split_reasoning(reply: str) -> tuple[str, str | None]:
    """The answer, and the reasoning if there was any."""
    answer: list[str] = []
    thoughts: list[str] = []
    thinking, start, position = False, 0, 0
    while found := (_CLOSING if thinking else _TAG_OR_CODE).search(reply, position):
        position = found.end()
        if found[1] is None:
            continue
        closing = bool(found[1])
        if closing and not thinking:  # the chat template opened it: all so far was reasoning
            thoughts += answer
            answer.clear()
        (thoughts if closing else answer).append(reply[start : found.start()])
        thinking, start = not closing, position
    (thoughts if thinking else answer).append(reply[start:])
    if not thoughts:
        return reply, None
    return "".join(answer).strip(), "\n".join(thoughts).strip()
