"""What a reader must know to trust a benchmark's score: its deviations, and its warnings."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.models.base import overlay
from pytest_evalbench.models.setup import TITLES
from pytest_evalbench.results import BenchmarkResult, Reply
from pytest_evalbench.text import counted, one_line

_MANY = 0.05  # of the items


def deviations(task: Task, result: BenchmarkResult) -> Iterator[str]:
    yield from task.dataset.deviations
    official = task.benchmark.official_judge
    if task.head_to_head and task.benchmark.official_files:
        yield f"judged head to head against {task.compared_with}, so this is not the official score"
    if result.judge and official and result.judge.name != official:
        yield f"the judge is {result.judge.name}, not the official {official}"
    for setup in (each for each in task.setups if result.judge or each is not task.judge):
        if setup.system_prompt:
            yield f"the {TITLES[setup.role]} has a system prompt"
        protocol = task.benchmark.parameters(setup.protocol_role)
        used = overlay(protocol, setup.config) if setup.takes_parameters else protocol
        if changed := [
            name for name in {**protocol, **used} if used.get(name) != protocol.get(name)
        ]:
            values = ", ".join(f"{name}={used.get(name, 'unset')}" for name in changed)
            yield f"{TITLES[setup.role]}: parameters other than the protocol's: {values}"
    adapted = {f"{TITLES[r.role]}: {what}" for r in _replies(task, result) for what in r.deviations}
    yield from sorted(adapted)


def warnings(task: Task, result: BenchmarkResult) -> Iterator[str]:
    yield from (*task.dataset.warnings, *task.warnings)
    yield from _of_poor_replies(task, result)
    seen = Counter(
        (reply.role, what) for reply in _replies(task, result) for what in reply.warnings
    )
    for (role, what), times in sorted(seen.items()):
        yield f"for {counted(times, 'request')}, the {TITLES[role]}'s endpoint {what}"
    if judge := result.judge:
        names = {judge.name, *judge.served}
        if names & {task.model.name, *result.served}:
            yield "the judge is the model under test, and judges favour their own answers"
        elif task.against and task.against.name in names:
            yield "the judge is the model to beat, and judges favour their own answers"
    if before := task.before:
        shared = sum(item.id in task.counterparts for item in result.items)
        if shared < len(result.items) and not (result.edits or result.partial):
            yield (
                f"the baseline has only {shared} of this run's {len(result.items)} items, "
                "so the others are not compared"
            )
        then, now = (each.judge.served if each.judge else () for each in (before, result))
        if then and now and then != now:
            yield f"the judge was served as {', '.join(then)} for the baseline, and is another now"


def _of_poor_replies(task: Task, result: BenchmarkResult) -> Iterator[str]:
    for role in ("model", "against"):
        scored = (item for item in result.items if item.status == "scored")
        last = ([reply for reply in item.replies if reply.role == role][-1:] for item in scored)
        if cut := sum(reply.cut_off for replies in last for reply in replies):
            whose = "" if role == "model" else " of the model to beat"
            drafts = "; if the model reasons, they may be drafts" * (2 * cut > result.scored)
            yield f"{counted(cut, 'answer')}{whose} cut off at max_tokens, and scored so{drafts}"
    unreadable = [item for item in result.items if item.status == "unreadable" and item.replies]
    if unreadable and len(unreadable) >= _MANY * (result.scored + result.unreadable):
        replies = [item.replies[-1] for item in unreadable]
        ((cause, times),) = Counter(map(_trouble, replies)).most_common(1)
        example = next(reply for reply in replies if _trouble(reply) == cause)
        option = "--eval-judge-config" if example.role == "judge" else "--eval-generation-config"
        advice = f"; raise max_tokens in {option}" if example.cut_off else ""
        quote = f', such as "{one_line(example.text, 120)}"' if example.text.strip() else ""
        yield (
            f"{counted(len(unreadable), 'item')} unreadable: in {times}, the "
            f"{TITLES[example.role]}'s reply {cause}{quote}{advice}"
        )


def _trouble(reply: Reply) -> str:
    if reply.cut_off:
        thinking = reply.reasoning or reply.reasoning_tokens
        return "was cut off at max_tokens" + " by its reasoning" * bool(thinking)
    return "is not in the form asked for" if reply.text.strip() else "is empty"


def _replies(task: Task, result: BenchmarkResult) -> Iterator[Reply]:
    for item in result.items:
        yield from item.replies
        if item.baseline and not task.before:  # the model to beat was run beside
            for reply in item.baseline.replies:
                yield replace(reply, role="against") if reply.role == "model" else reply
