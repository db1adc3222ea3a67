"""What every report says of an item: how it moved, and its evidence beside the baseline's."""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile
from typing import Literal, NamedTuple

from pytest_evalbench.reports import games
from pytest_evalbench.results import LEVEL, BenchmarkResult, ItemResult, Result, item_node_id
from pytest_evalbench.text import counted, one_line

_LISTED = 5
_PREVIEW = 70
_LONG_PREAMBLE = 80


class Passage(NamedTuple):
    kind: Literal["prompt", "model", "notes", "opponent", "judge", "baseline", "traceback"]
    title: str
    text: str


def change(benchmark: BenchmarkResult, item: ItemResult) -> float | None:
    """From the baseline's score or, head to head, from a tie. A lost score fell all the way."""
    if benchmark.head_to_head:
        return None if item.score is None else item.score - LEVEL
    return -max(item.baseline_score or 0, 1) if item.became_unreadable else item.change


def movement(benchmark: BenchmarkResult) -> str:
    changes = [
        (item, by) for item in benchmark.items if (by := change(benchmark, item)) is not None
    ]
    fallen, risen = ([item for item, by in changes if sign * by > 0] for sign in (-1, 1))
    same = len(changes) - len(fallen) - len(risen)
    down, up, level = (
        ("lost", "won", "tied") if benchmark.head_to_head else ("fell", "rose", "stayed")
    )
    return (
        f"{counted(len(fallen), 'item')} {down}{_topics(benchmark, fallen)}, "
        f"{len(risen)} {up}{_topics(benchmark, risen)}, {same} {level}"
    )


def falls(name: str, benchmark: BenchmarkResult) -> list[str]:
    """A line for each of the items that fell most, or became unreadable."""
    fallen = [i for i in benchmark.items if i.score is not None and (change(benchmark, i) or 0) < 0]
    fallen.sort(key=lambda item: (change(benchmark, item), -item.weight, item.id))
    lost = [item for item in benchmark.items if item.became_unreadable]
    skipped, lines = preamble(benchmark), []
    for item in fallen[:_LISTED] + lost[:_LISTED]:
        now = item.status if item.score is None else f"{item.score:.1f}"
        if not benchmark.head_to_head:
            now = f"{item.baseline_score:.1f} to {now}"
        elif played := games.played(item):
            now = played.outcomes
        lines.append(f"{item_node_id(name, item.id)}  {now}  {preview(item, skipped)}".strip())
    return lines


def preamble(benchmark: BenchmarkResult) -> str:
    """The instructions that most prompts open with, which tell none from another."""
    prompts = sorted({item.prompt for item in benchmark.items if item.prompt})
    middle = prompts[len(prompts) // 4 : len(prompts) - len(prompts) // 4]  # a few may differ
    pairs = zip(middle[0], middle[-1], strict=False) if len(middle) > 1 else ()
    common = "".join(first for first, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))
    opening = common[: max(common.rfind(" "), common.rfind("\n")) + 1]
    return opening if len(opening) >= _LONG_PREAMBLE else ""


def preview(item: ItemResult, skipped: str = "", length: int = _PREVIEW) -> str:
    prompt = item.prompt or ""
    rest = prompt.removeprefix(skipped)
    return "..." * (rest != prompt) + one_line(rest[: 10 * length], length)


def facts(benchmark: BenchmarkResult, item: ItemResult) -> Iterator[tuple[str, str]]:
    if item.topic:
        yield "topic", item.topic
    for prefix, each in (("", item), ("baseline ", item.baseline)):
        if not each:
            continue
        score = each.status if each.score is None else f"{each.score:.1f}"
        yield f"{prefix}score", score + (f": {each.reason}" if each.reason else "")
        if played := games.played(each):
            yield prefix + games.PROPERTY, f"{played.outcomes} ({played.labels})"
        for series, ratings in each.ratings.items():
            if not (prefix and item.ratings.get(series) == ratings and series != each.counted):
                values = ", ".join(f"{name} {value:g}" for name, value in ratings.items())
                yield (
                    f"{prefix}ratings",
                    f"{series}{' (counted)' * (series == each.counted)}: {values}",
                )
    if item.baseline_score is not None and not item.baseline:
        yield "baseline score", f"{item.baseline_score:.1f}"


def passages(result: Result, benchmark: BenchmarkResult, item: ItemResult) -> Iterator[Passage]:
    if item.prompt:
        yield Passage("prompt", "Prompt", item.prompt)
    for reply in item.replies:
        if reply.role == "model":
            title = _titled(f"The model, {result.label}", reply.label, reply.cut_off)
            yield Passage("model", title, reply.text)
            yield from (Passage("notes", "Its note", note) for note in reply.notes)
    name = benchmark.change.baseline_model if benchmark.change else ""
    for reply in item.baseline.replies if item.baseline else ():
        if reply.role == "model":
            title = _titled(f"The baseline, {name}", reply.label, reply.cut_off)
            yield Passage("baseline", title, reply.text)
    if item.reference is not None:
        whose = f"The opponent, {benchmark.opponent}" if benchmark.opponent else "The reference"
        yield Passage("opponent", whose, item.reference)
    for reply in item.replies:
        if reply.role == "judge":
            judge = f"The judge, {benchmark.judge.name}" if benchmark.judge else "The judge"
            yield Passage("judge", _titled(judge, reply.label, reply.cut_off), reply.text)
    if item.traceback:
        yield Passage("traceback", "Traceback", item.traceback)


def _titled(whose: str, label: str, cut_off: bool) -> str:
    return "; ".join(filter(None, (whose, label, "cut off at the token limit" * cut_off)))


def _topics(benchmark: BenchmarkResult, items: list[ItemResult]) -> str:
    common = Counter(item.topic for item in items if item.topic in benchmark.topics).most_common()
    named = [f"{topic} {count}" for topic, count in common[:3]] + ["..."] * (len(common) > 3)
    return f" ({', '.join(named)})" if named else ""
