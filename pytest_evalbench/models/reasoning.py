"""Separates inline reasoning from the answer, in time linear in the reply's length."""

import re

_TAG = re.compile(r"<(/?)think(?:ing)?>")


def split_reasoning(reply: str) -> tuple[str, str | None]:
    """The answer, and the reasoning if there was any."""
    answer: list[str] = []
    thoughts: list[str] = []
    thinking, start, counted_to, backticks = False, 0, 0, 0
    for tag in _TAG.finditer(reply):
        closing = bool(tag[1])
        if not thinking:
            backticks += reply.count("`", counted_to, tag.start())
            counted_to = tag.end()
            if backticks % 2:  # inside code, the tag is what the answer is about
                continue
        elif not closing:
            continue
        if closing and not thinking:  # the chat template opened it: all so far was reasoning
            thoughts += answer
            answer.clear()
        (thoughts if closing else answer).append(reply[start : tag.start()])
        thinking, start, counted_to = not closing, tag.end(), tag.end()
    (thoughts if thinking else answer).append(reply[start:])
    if not thoughts:
        return reply, None
    return "".join(answer).strip(), "\n".join(thoughts).strip()
