"""All that is known of one item, beside its baseline's, for the page and for `evalbench show`."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pytest_evalbench.models.messages import TOOL_RESULT, split_off_tools
from pytest_evalbench.records import NO_MODEL, BenchmarkResult, Check, ItemResult, Reply, ToolCall
from pytest_evalbench.records.reply import RECORDED
from pytest_evalbench.reports import games, items
from pytest_evalbench.results import Result
from pytest_evalbench.settings.command import command_for_one_test
from pytest_evalbench.wording.sameness import parting
from pytest_evalbench.wording.tries import tries_in_words

REFERENCE = "Reference"  # the series of ratings that the others are held against
_PROPERTIES_OF_A_PAIR = ("winner", "chosen", "longer")

Side = Literal["tools", "prompt", "pair", "model", "opponent", "judge", "baseline", "traceback"]


class Passage(NamedTuple):
    """One text of an item's evidence."""

    side: Side
    title: str
    text: str
    reply: Reply | None = None  # the one that it is the text of
    is_told: bool = False  # it is what a user or a tool said between two replies


def facts(benchmark: BenchmarkResult, item: ItemResult) -> Iterator[tuple[str, str]]:
    """Yields a label and a text for each fact about an item, and then about its baseline."""
    if item.topic:
        yield "topic", item.topic
    if benchmark.compares_replies and item.evaluated:
        yield "reply", parting(item) or "the reference"
        return
    yield from _score_facts(item)
    if item.critical:
        yield "critical", "yes"
    if tries_in_words(item):
        yield "tries", tries_in_words(item)
    for check in item.checks:
        yield check.name, _describe_check(check)
    yield from properties(item).items()
    for series in item.ratings:
        yield "ratings", _describe_ratings(item, series)

    baseline = item.baseline
    if baseline:
        for label, text in _score_facts(baseline):
            yield f"baseline {label}", text
        if baseline.failure:
            yield "baseline failed", baseline.failure
        # A series is one set of ratings, such as "Reference" or "Model". `counted` names the one
        # that was scored.
        for series, ratings in baseline.ratings.items():
            already_shown = item.ratings.get(series) == ratings
            if series == baseline.counted or not already_shown:
                yield "baseline ratings", _describe_ratings(baseline, series)
    elif item.baseline_score is not None:
        yield "baseline score", f"{item.baseline_score:.1f}"


def properties(item: ItemResult) -> dict[str, str]:
    """Returns, as text, the item's properties that are not shown in another way."""
    shown_elsewhere = {"topic"}
    if games.played(item):
        shown_elsewhere.update((games.PROPERTY, "empty_answer", *games.UNJUDGED))
    if item.pair:
        shown_elsewhere.update(_PROPERTIES_OF_A_PAIR)
    texts = {}
    for name, value in item.properties.items():
        if name not in shown_elsewhere and value is not None:
            texts[name] = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return texts


def command(result: Result, name: str, item: ItemResult) -> str | None:
    """Returns the command that runs only this item, if it failed."""
    if not result.command or not (item.failed_checks or item.status == "error"):
        return None
    return command_for_one_test(result.command, result.benchmarks[name].node_id(name, item.id))


def passages(result: Result, benchmark: BenchmarkResult, item: ItemResult) -> Iterator[Passage]:
    """Yields an item's prompt, the answers to it, the judge's replies and any traceback."""
    tools, conversation = split_off_tools(item.prompt or "")
    if conversation:
        yield Passage("prompt", "Prompt", conversation)
    if tools:
        yield Passage("tools", "The tools that it was offered", tools)

    if item.pair:
        yield from _judged_pair(item)
    else:
        yield from _turns("model", whose_answer(result), item)
    yield from _further_tries(item)
    if item.baseline:
        yield from _turns("baseline", whose_baseline(benchmark), item.baseline)

    reference = item.reference
    reply = next(reversed(item.replies_of("against")), None)
    if reference is None and reply:  # the judge failed, or never saw it
        reference = reply.output.as_text()
    if reference is not None:
        title = f"The opponent, {benchmark.opponent}" if benchmark.opponent else "The reference"
        yield Passage("opponent", title, reference, reply)

    judge = f"The judge, {benchmark.judge.name}" if benchmark.judge else "The judge"
    for reply in item.replies_of("judge"):
        yield _passage("judge", judge, reply)
    if item.blamed == "judge":
        error = "\n\n".join(filter(None, (item.reason, item.traceback)))
        yield Passage("judge", f"{judge}; it failed", error)
    elif item.traceback:
        yield Passage("traceback", "Traceback", item.traceback)


def whose_answer(result: Result) -> str:
    return NO_MODEL.capitalize() if result.label == NO_MODEL else f"The model, {result.label}"


def whose_baseline(benchmark: BenchmarkResult) -> str:
    model = benchmark.change.baseline_model if benchmark.change else ""
    return "The baseline" if model in ("", NO_MODEL) else f"The baseline, {model}"


def suspect_calls(item: ItemResult) -> list[ToolCall]:
    """Returns a failed item's calls that its baseline did not make, or that its failure names."""
    if not item.failed_checks:
        return []
    calls = [call for reply in item.replies_of("model") for call in reply.tool_calls]
    if item.baseline and item.baseline.passed and item.baseline.replies:
        before = [call for reply in item.baseline.replies_of("model") for call in reply.tool_calls]
        return [call for call in calls if call not in before]
    return [call for call in calls if call.name in item.failure]


def has_notes(benchmark: BenchmarkResult) -> bool:
    """Says whether the model gives notes, so that their absence from a reply is worth showing."""
    return any(reply.notes for item in benchmark.items for reply in item.replies_of("model"))


def rating_misses(item: ItemResult, series: str) -> dict[str, float]:
    """Returns how far each of a series' ratings is from the reference."""
    reference = item.ratings.get(REFERENCE, {})
    ratings = item.ratings[series].items()
    return {label: value - reference[label] for label, value in ratings if label in reference}


def largest_misses(misses: dict[str, float]) -> list[str]:
    largest = max(map(abs, misses.values()), default=0)
    return [label for label, miss in misses.items() if miss and abs(miss) == largest]


def _turns(side: Side, author: str, item: ItemResult) -> Iterator[Passage]:
    """Yields the model's replies in order, each after what it was told since the one before."""
    replies = item.replies_of("model")
    with_steps = {reply.repeat for reply in replies if reply.prompt}
    steps: Counter[int | None] = Counter()
    for reply in replies:
        steps[reply.repeat] += 1
        step = f"Step {steps[reply.repeat]}: it {'called' if reply.tool_calls else 'answered'}"
        if reply.prompt:
            is_result = reply.prompt.startswith(TOOL_RESULT)
            title = "The tool returned" if is_result else "Then it was told"
            yield Passage(side, title, reply.prompt, is_told=True)
            yield _passage(side, step, reply, label="")
            continue
        label = "" if reply.own_label == RECORDED else reply.own_label
        if reply.repeat in with_steps:
            label = step.lower()
        yield _passage(side, _with_repeat(author, reply, item), reply, label)


def _with_repeat(author: str, reply: Reply, item: ItemResult) -> str:
    """Says how a reply's repeat ended. The author is named only over the first."""
    if reply.repeat is None:
        return author
    title = f"{author}; sample 1" if reply.repeat == 1 else f"Sample {reply.repeat}"
    # An error or a skip leaves no score, and then the scores cannot be matched with the repeats.
    if len(item.samples) != max(each.repeat or 0 for each in item.replies):
        return title
    score = item.samples[reply.repeat - 1]
    if item.samples_passed:
        return f"{title}: {'passed' if item.samples_passed[reply.repeat - 1] else 'failed'}"
    return f"{title}: {'unreadable' if score is None else f'scored {score:.4g}'}"


def _judged_pair(item: ItemResult) -> Iterator[Passage]:
    """Yields two answers that people have compared, and then the judge's games on them."""
    chosen = item.properties["chosen"]
    for letter, answer in zip("AB", item.pair, strict=True):
        parts = [f"Answer {letter}"]
        if item.properties["winner"] == letter:
            parts.append("people preferred it")
        if letter in chosen:
            parts.append(f"the judge chose it in {chosen.count(letter)} of 2 games")
        yield Passage("pair", "; ".join(parts), answer)
    for reply in item.replies_of("model"):
        is_swapped = reply.own_label.startswith("Game 2")
        note = ", so its A is answer B above" if is_swapped else ""
        yield _passage("judge", "The judge", reply, reply.label + note)


def _passage(side: Side, author: str, reply: Reply, label: str | None = None) -> Passage:
    parts = [author, reply.label if label is None else label]
    if reply.cut_off:
        parts.append("cut off at the token limit")
    if reply.malformed:
        parts.append(f"malformed: {reply.malformed}")
    return Passage(side, "; ".join(filter(None, parts)), reply.output.as_text(), reply)


def _further_tries(item: ItemResult) -> Iterator[Passage]:
    """Yields what the further tries gave. Those that gave the same are shown once."""
    numbers_by_content: dict[tuple[str, str], list[int]] = defaultdict(list)
    first_number = (item.tries or 0) - len(item.further_tries) + 1
    for number, result in enumerate(item.further_tries, start=first_number):
        ending: str = result.status
        if result.checks:
            ending = "passed" if result.passed else "failed"
        parts = [result.output.as_text() if result.output else "", result.reason or result.failure]
        if result.output and (result.output, result.checks) == (item.output, item.checks):
            parts = ["The same answer as at first."]
        numbers_by_content[ending, "\n\n".join(filter(None, parts))].append(number)
    for (ending, text), numbers in numbers_by_content.items():
        noun = "Try" if len(numbers) == 1 else "Tries"
        yield Passage("model", f"{noun} {', '.join(map(str, numbers))}: {ending}", text)


def _score_facts(item: ItemResult) -> Iterator[tuple[str, str]]:
    """Yields the score and verdicts, such as ("verdicts", "won in both orders (B>A, A>B)")."""
    score = items.score_or_status(item)
    if item.reason:
        score += f": {item.reason}"
    yield "score", score
    if item.samples:
        yield "samples", items.sample_scores(item)
    played = games.played(item)
    if played:
        yield games.PROPERTY, f"{played.results} ({played.labels})"


def _describe_check(check: Check) -> str:
    if not check.passed:
        return f"FAILED: {check.reason}"
    if check.reason:
        return f"passed: {check.reason}"
    return f"passed; expected {check.expected}" if check.expected else "passed"


def _describe_ratings(item: ItemResult, series: str) -> str:
    misses = rating_misses(item, series) if series != REFERENCE else {}
    parts = []
    for label, value in item.ratings[series].items():
        part = f"{label} {value:g}"
        if misses.get(label):
            mark = ", the largest miss" if label in largest_misses(misses) else ""
            part += f" ({misses[label]:+g}{mark})"
        parts.append(part)
    is_one_of_several = series == item.counted and len(item.ratings) > 2
    return f"{series}{' (gives the score)' if is_one_of_several else ''}: {', '.join(parts)}"
