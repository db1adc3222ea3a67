"""Has a judge compare two answers, once."""

from collections.abc import Awaitable, Callable

from pytest_evalbench.benchmarks.judging.judge_prompt import JudgePrompt
from pytest_evalbench.benchmarks.judging.verdicts import MARGINS, clear_verdict
from pytest_evalbench.records import Reply

_LABELS = [f"[[{verdict}]]" for verdict in MARGINS]
_FINISH = f"Finish your judgment now, and end it with exactly one of {', '.join(_LABELS)}."


async def play_game(
    judge: Callable[..., Awaitable[Reply]],
    judge_prompt: JudgePrompt,
    prompt: str,
    label: str,
    answer_a: str,
    answer_b: str,
) -> str | None:
    """Returns the verdict. A judge that gives no clear one is asked once to finish."""
    quotable = (prompt, answer_a, answer_b)
    messages = judge_prompt.messages(prompt, answer_a, answer_b)
    reply = await judge(messages, label=label)
    verdict = clear_verdict(reply.text, reply.cut_off, quotable)
    if verdict:
        return verdict

    messages.append({"role": "assistant", "content": reply.text or "..."})
    messages.append({"role": "user", "content": _FINISH})
    reply = await judge(messages, label=label, choices=_LABELS)
    return clear_verdict(reply.text, reply.cut_off, quotable)
