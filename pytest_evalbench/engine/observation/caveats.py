"""Lists what a reader must know to trust a benchmark's score: its deviations and its warnings."""

from collections import Counter
from collections.abc import Iterator

from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.models.setup import TITLES, Setup
from pytest_evalbench.records import ObservedBenchmark, Reply, Role
from pytest_evalbench.text import counted, one_line

_NOTABLE_SHARE_UNREADABLE = 0.05
_SECRET_WARNING = "replied with a key or a header's value, which the checks saw and reports lack"


def deviations(task: Task, result: ObservedBenchmark) -> Iterator[str]:
    """Yields each way in which the run departs from the benchmark's official protocol."""
    yield from task.dataset.deviations
    if result.head_to_head and task.benchmark.official_files:
        yield f"judged head to head against {result.opponent}, so this is not the official score"
    official_judge = task.benchmark.official_judge
    if result.judge and official_judge and result.judge.name != official_judge:
        yield f"the judge is {result.judge.name}, not the official {official_judge}"
    for setup in task.setups:
        if setup.role != "judge" or result.judge:
            yield from _deviations_of_setup(task, setup)

    adaptations: set[str] = set()
    for reply in _all_replies(task, result):
        adaptations.update(f"{TITLES[reply.role]}: {what}" for what in reply.deviations)
    yield from sorted(adaptations)


def warnings(task: Task, result: ObservedBenchmark) -> Iterator[str]:
    yield from task.dataset.warnings
    yield from _cut_off_warnings(result, "model")
    yield from _cut_off_warnings(result, "against")
    yield from _unreadable_warnings(result)
    yield from _wasted_repeats_warnings(result)
    yield from _endpoint_warnings(task, result)
    yield from _self_judging_warnings(task, result)
    yield from _same_model_warnings(task, result)
    yield from _unseen_spending_warnings(task, result)
    yield from task.comparison.warnings


def _deviations_of_setup(task: Task, setup: Setup) -> Iterator[str]:
    title = TITLES[setup.role]
    if setup.system_prompt:
        yield f"the {title} has a system prompt"
    if not setup.takes_parameters:
        return
    protocol = task.benchmark.parameters(setup.protocol_role)
    used = task.parameters(setup)
    changed = [name for name in protocol | used if used.get(name) != protocol.get(name)]
    if changed:
        values = ", ".join(f"{name}={used.get(name, 'unset')}" for name in changed)
        yield f"{title}: parameters other than the protocol's: {values}"


def _cut_off_warnings(result: ObservedBenchmark, role: Role) -> Iterator[str]:
    cut_off = 0
    for item in result.items:
        replies = item.replies_of(role)
        if item.status == "scored" and replies and replies[-1].cut_off:
            cut_off += 1
    if not cut_off or result.compares_replies:
        return
    warning = counted(cut_off, "answer")
    if role == "against":
        warning += " of the model to beat"
    warning += " cut off at max_tokens, and scored so"
    if cut_off > result.scored / 2:
        warning += "; if the model reasons, they may be drafts"
    yield warning


def _unreadable_warnings(result: ObservedBenchmark) -> Iterator[str]:
    """Names the most common cause of unreadable replies, if there are many of them."""
    unreadable = [item for item in result.items if item.status == "unreadable" and item.replies]
    evaluated = result.scored + result.unreadable
    if not unreadable or len(unreadable) < _NOTABLE_SHARE_UNREADABLE * evaluated:
        return
    last_replies = [item.replies[-1] for item in unreadable]
    causes = [_why_unreadable(reply) for reply in last_replies]
    cause, times = Counter(causes).most_common(1)[0]
    example = last_replies[causes.index(cause)]

    warning = f"{counted(len(unreadable), 'item')} unreadable: "
    warning += f"in {times}, the {TITLES[example.role]}'s reply {cause}"
    if example.text.strip():
        warning += f', such as "{one_line(example.text, 120)}"'
    if example.cut_off:
        option = "--eval-judge-config" if example.role == "judge" else "--eval-generation-config"
        warning += f"; raise max_tokens in {option}"
    yield warning


def _why_unreadable(reply: Reply) -> str:
    if reply.cut_off and (reply.reasoning or reply.reasoning_tokens):
        return "was cut off at max_tokens by its reasoning"
    if reply.cut_off:
        return "was cut off at max_tokens"
    if not reply.output.is_empty:
        return "is not in the form asked for"
    return "is empty"


def _wasted_repeats_warnings(result: ObservedBenchmark) -> Iterator[str]:
    repeated = [item for item in result.items if item.samples]
    if not repeated or any(item.is_flaky for item in result.items):
        return
    for item in repeated:
        answers = [reply.output.as_text() for reply in item.replies_of("model")]
        if len(set(answers)) > len(answers) / len(item.samples):
            return
    yield "the repeats were wasted: every item gave the same result each time"


def _endpoint_warnings(task: Task, result: ObservedBenchmark) -> Iterator[str]:
    counts: Counter[tuple[Role, str]] = Counter()
    for reply in _all_replies(task, result):
        for warning in reply.warnings:
            counts[reply.role, warning] += 1
        if reply.redacted:
            counts[reply.role, _SECRET_WARNING] += 1
    for (role, warning), times in sorted(counts.items()):
        yield f"for {counted(times, 'request')}, the {TITLES[role]}'s endpoint {warning}"


def _self_judging_warnings(task: Task, result: ObservedBenchmark) -> Iterator[str]:
    if not result.judge:
        return
    judge_names = {result.judge.name, *result.judge.served}
    against = task.comparison.against
    if judge_names & {task.model.name, *result.served}:
        yield "the judge is the model under test, and judges favour their own answers"
    elif against and against.name in judge_names:
        yield "the judge is the model to beat, and judges favour their own answers"


def _same_model_warnings(task: Task, result: ObservedBenchmark) -> Iterator[str]:
    against = task.comparison.against
    if not against or against.name == task.model.name or against.url != task.model.url:
        return
    replies = _all_replies(task, result)
    their_served = {reply.served for reply in replies if reply.role == "against" and reply.served}
    if their_served and their_served == set(result.served):
        yield (
            f"the server answered both {task.model.name} and {against.name} with the same model, "
            f"{', '.join(result.served)}, so it may have been compared with itself"
        )


def _unseen_spending_warnings(task: Task, result: ObservedBenchmark) -> Iterator[str]:
    # Only a test that did not ask the model through us has a latency of its own.
    unseen = sum(item.latency is not None for item in result.items)
    if unseen and task.settings.max_cost:
        yield (
            f"--eval-max-cost cannot see or stop a test's own client, and "
            f"{counted(unseen, 'test')} did not use `ask`; "
            "it counts only the `usage` that they record"
        )


def _all_replies(task: Task, result: ObservedBenchmark) -> Iterator[Reply]:
    """Yields every reply that this run got, from any of its models."""
    for item in result.items:
        yield from item.replies
        yield from task.comparison.other_replies(item)
