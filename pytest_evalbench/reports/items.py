"""What every report says of an item: how it moved, and its evidence beside the baseline's."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pytest_evalbench.decision.guard import tries_in_words
from pytest_evalbench.records import BenchmarkResult, ItemResult, Reply, Role
from pytest_evalbench.reports import games
from pytest_evalbench.results import Result
from pytest_evalbench.text import counted, one_line

REFERENCE = "Reference"  # the series of ratings that the others are held against

_LISTED_ITEMS = 5
_LISTED_TOPICS = 3
_PREVIEW_LENGTH = 70
_QUOTE_LENGTH = 160
_SHORTEST_PREAMBLE = 80


class Passage(NamedTuple):
    """One text of an item's evidence."""

    kind: Literal["prompt", "model", "notes", "opponent", "judge", "baseline", "traceback"]
    title: str
    text: str


def change(benchmark: BenchmarkResult, item: ItemResult) -> float | None:
    """Returns how far an item's score is from the baseline's or, head to head, from a tie.

    An item whose reply could not be read this time has lost its whole score. That is taken to be
    at least one point, so that it counts as a fall even from 0.
    """
    if benchmark.head_to_head:
        return item.lead
    if item.became_unreadable:
        return -max(item.baseline_score or 0, 1)
    return item.change


def fell(benchmark: BenchmarkResult, item: ItemResult) -> bool:
    difference = change(benchmark, item)
    return difference is not None and difference < 0


def movement(benchmark: BenchmarkResult) -> str:
    """Returns how many items moved each way, such as "3 items fell, 1 rose, 6 stayed"."""
    fallen = []
    risen = []
    unchanged = 0
    for item in benchmark.items:
        difference = change(benchmark, item)
        if difference is None:
            continue
        if difference < 0:
            fallen.append(item)
        elif difference > 0:
            risen.append(item)
        else:
            unchanged += 1
    if benchmark.head_to_head:
        down, up, same = "lost", "won", "tied"
    else:
        down, up, same = "fell", "rose", "stayed"
    return (
        f"{counted(len(fallen), 'item')} {down}{_commonest_topics(benchmark, fallen)}, "
        f"{len(risen)} {up}{_commonest_topics(benchmark, risen)}, {unchanged} {same}"
    )


def largest_falls(name: str, benchmark: BenchmarkResult) -> list[str]:
    """Returns a line for each of the items that fell most, or became unreadable."""
    fallen = [item for item in benchmark.items if item.score is not None and fell(benchmark, item)]
    fallen = [item for item in fallen if not item.failed_checks]  # `failed_cases` has those
    fallen.sort(key=lambda item: (change(benchmark, item), -item.weight, item.id))
    unreadable = [item for item in benchmark.items if item.became_unreadable]
    opening = preamble(benchmark)
    lines = []
    for item in fallen[:_LISTED_ITEMS] + unreadable[:_LISTED_ITEMS]:
        fall = _describe_fall(benchmark, item)
        line = f"{benchmark.node_id(name, item.id)}  {fall}  {preview(item, opening)}"
        lines.append(line.strip())
    return lines


def failed_cases(name: str, benchmark: BenchmarkResult, most: int) -> list[str]:
    """Returns a line for each case that failed its checks: the critical, then the newly failing."""
    failed = [item for item in benchmark.items if item.failed_checks]
    failed.sort(key=lambda item: (not item.critical, not item.broken, not item.newly_failing))
    lines = []
    for item in failed[:most]:
        marks = case_marks(item)
        suffix = f" ({', '.join(marks)})" if marks else ""
        lines.append(f"{benchmark.node_id(name, item.id)}{suffix}  {one_line(item.failure, 1000)}")
    if len(failed) > most:
        lines.append(f"and {len(failed) - most:,} more, which the HTML and JSON reports list")
    return lines


def disagreements(name: str, benchmark: BenchmarkResult) -> list[str]:
    """Returns a line for the lowest of the scored items that say what went wrong with them."""
    explained = [item for item in benchmark.items if item.score is not None and item.reason]
    explained.sort(key=lambda item: item.score or 0)
    lines = []
    for item in explained[:_LISTED_ITEMS]:
        line = f"{benchmark.node_id(name, item.id)}  {item.reason}"
        if item.replies:
            line += f': "{one_line(item.replies[0].text, _QUOTE_LENGTH)}"'
        lines.append(line)
    if len(explained) > _LISTED_ITEMS:
        more = len(explained) - _LISTED_ITEMS
        lines.append(f"and {more:,} more, which the HTML and JSON reports list")
    return lines


def sample_scores(item: ItemResult) -> str:
    return ", ".join("unreadable" if score is None else f"{score:.4g}" for score in item.samples)


def case_marks(item: ItemResult) -> list[str]:
    marks = []
    if item.critical:
        marks.append("critical")
    tries = tries_in_words(item)
    if item.failed_checks and item.newly_failing and not item.tries:
        marks.append("passed before")
    if tries:
        marks.append(tries)
    elif item.is_flaky:
        marks.append("flaky")
    return marks


def preamble(benchmark: BenchmarkResult) -> str:
    """Returns the instructions that most prompts open with, or "" if there are no long ones.

    Previews skip them, since they do not tell one item from another.
    """
    prompts = sorted({item.prompt for item in benchmark.items if item.prompt})
    # In a sorted list, whatever the first and the last text start with, all of them do. A few
    # prompts may open differently. They sort to the ends of the list, so the ends are left out.
    quarter = len(prompts) // 4
    middle = prompts[quarter : len(prompts) - quarter]
    if len(middle) < 2:
        return ""
    common = _common_start(middle[0], middle[-1])
    last_space = max(common.rfind(" "), common.rfind("\n"))
    whole_words = common[: last_space + 1]
    return whole_words if len(whole_words) >= _SHORTEST_PREAMBLE else ""


def preview(item: ItemResult, opening: str = "", length: int = _PREVIEW_LENGTH) -> str:
    """Returns the start of the item's prompt on one line, with "..." in place of `opening`."""
    prompt = item.prompt or ""
    rest = prompt.removeprefix(opening)
    # Cut first, to spare work on a long prompt, but leave room for white space that collapses.
    line = one_line(rest[: 10 * length], length)
    if rest != prompt:
        return f"...{line}"
    return line


def facts(item: ItemResult) -> Iterator[tuple[str, str]]:
    """Yields a label and a text for each fact about an item, and then about its baseline."""
    if item.topic:
        yield "topic", item.topic
    yield from _score_facts(item)
    if item.critical:
        yield "critical", "yes"
    if tries_in_words(item):
        yield "tries", tries_in_words(item)
    for check in item.checks:
        word = "passed" if check.passed else "FAILED"
        yield check.name, f"{word}: {check.reason}" if check.reason else word
    for series in item.ratings:
        yield "ratings", _describe_ratings(item, series)

    baseline = item.baseline
    if baseline:
        for label, text in _score_facts(baseline):
            yield f"baseline {label}", text
        # A series is one set of ratings, such as "Reference" or "Model". `counted` names the one
        # that was scored.
        for series, ratings in baseline.ratings.items():
            already_shown = item.ratings.get(series) == ratings
            if series == baseline.counted or not already_shown:
                yield "baseline ratings", _describe_ratings(baseline, series)
    elif item.baseline_score is not None:
        yield "baseline score", f"{item.baseline_score:.1f}"


def passages(
    result: Result, benchmark: BenchmarkResult, item: ItemResult, with_notes: bool = False
) -> Iterator[Passage]:
    """Yields an item's prompt, the answers to it, the judge's replies and any traceback."""
    if item.prompt:
        yield Passage("prompt", "Prompt", item.prompt)

    for reply in replies_of(item, "model"):
        if reply.prompt:
            yield Passage("prompt", "Then it was told", reply.prompt)
        yield Passage(
            "model", _reply_title(f"The model, {result.label}", reply), reply.output.as_text()
        )
        for note in reply.notes:
            yield Passage("notes", "Its note", note)
        if with_notes and not reply.notes:
            yield Passage("notes", "Its notes", "none")

    yield from _further_tries(item)

    baseline_model = benchmark.change.baseline_model if benchmark.change else ""
    for reply in replies_of(item.baseline, "model"):
        title = _reply_title(f"The baseline, {baseline_model}", reply)
        yield Passage("baseline", title, reply.output.as_text())

    reference = item.reference
    if reference is None and replies_of(item, "against"):  # the judge failed, or never saw it
        reference = replies_of(item, "against")[-1].output.as_text()
    if reference is not None:
        title = f"The opponent, {benchmark.opponent}" if benchmark.opponent else "The reference"
        yield Passage("opponent", title, reference)

    judge = f"The judge, {benchmark.judge.name}" if benchmark.judge else "The judge"
    for reply in replies_of(item, "judge"):
        yield Passage("judge", _reply_title(judge, reply), reply.output.as_text())
    if item.blamed == "judge":
        error = "\n\n".join(filter(None, (item.reason, item.traceback)))
        yield Passage("judge", f"{judge}; it failed", error)
    elif item.traceback:
        yield Passage("traceback", "Traceback", item.traceback)


def _further_tries(item: ItemResult) -> Iterator[Passage]:
    """Yields what the further tries gave. Those that gave the same are shown once."""
    numbers_by_content: dict[tuple[str, str], list[int]] = defaultdict(list)
    first_number = (item.tries or 0) - len(item.further_tries) + 1
    for number, result in enumerate(item.further_tries, start=first_number):
        ending: str = result.status
        if result.checks:
            ending = "passed" if result.passed else "failed"
        parts = [result.output.as_text() if result.output else "", result.reason or result.failure]
        numbers_by_content[ending, "\n\n".join(filter(None, parts))].append(number)
    for (ending, text), numbers in numbers_by_content.items():
        noun = "Try" if len(numbers) == 1 else "Tries"
        yield Passage("model", f"{noun} {', '.join(map(str, numbers))}: {ending}", text)


def has_notes(benchmark: BenchmarkResult) -> bool:
    """Says whether the model gives notes, so that their absence from a reply is worth showing."""
    return any(reply.notes for item in benchmark.items for reply in replies_of(item, "model"))


def rating_misses(item: ItemResult, series: str) -> dict[str, float]:
    """Returns how far each of a series' ratings is from the reference."""
    reference = item.ratings.get(REFERENCE, {})
    ratings = item.ratings[series].items()
    return {label: value - reference[label] for label, value in ratings if label in reference}


def largest_miss(misses: dict[str, float]) -> str | None:
    return max(misses, key=lambda label: abs(misses[label])) if any(misses.values()) else None


def replies_of(item: ItemResult | None, role: Role) -> list[Reply]:
    if item is None:
        return []
    return [reply for reply in item.replies if reply.role == role]


def _common_start(first: str, second: str) -> str:
    length = 0
    for first_character, second_character in zip(first, second, strict=False):
        if first_character != second_character:
            break
        length += 1
    return first[:length]


def _describe_fall(benchmark: BenchmarkResult, item: ItemResult) -> str:
    if not benchmark.head_to_head:
        return f"{item.baseline_score:.1f} to {_score_or_status(item)}"
    played = games.played(item)
    if played:
        return played.results
    return _score_or_status(item)


def _score_or_status(item: ItemResult) -> str:
    return item.status if item.score is None else f"{item.score:.1f}"


def _score_facts(item: ItemResult) -> Iterator[tuple[str, str]]:
    """Yields the score and any verdicts, such as ("verdicts", "won, tied (B>A, A=B)")."""
    score = _score_or_status(item)
    if item.reason:
        score += f": {item.reason}"
    yield "score", score
    if item.samples:
        yield "samples", sample_scores(item)
    played = games.played(item)
    if played:
        yield games.PROPERTY, f"{played.results} ({played.labels})"


def _describe_ratings(item: ItemResult, series: str) -> str:
    misses = rating_misses(item, series) if series != REFERENCE else {}
    parts = []
    for label, value in item.ratings[series].items():
        part = f"{label} {value:g}"
        if misses.get(label):
            mark = ", the largest miss" if label == largest_miss(misses) else ""
            part += f" ({misses[label]:+g}{mark})"
        parts.append(part)
    is_one_of_several = series == item.counted and len(item.ratings) > 2
    return f"{series}{' (gives the score)' if is_one_of_several else ''}: {', '.join(parts)}"


def _reply_title(author: str, reply: Reply) -> str:
    parts = [author]
    if reply.label:
        parts.append(reply.label)
    if reply.cut_off:
        parts.append("cut off at the token limit")
    if reply.malformed:
        parts.append(f"malformed: {reply.malformed}")
    return "; ".join(parts)


def _commonest_topics(benchmark: BenchmarkResult, items: list[ItemResult]) -> str:
    """Returns the items' commonest topics, such as " (maths 3, code 1)", or else nothing."""
    counts = Counter(item.topic for item in items if item.topic in benchmark.topics)
    if not counts:
        return ""
    parts = [f"{topic} {count}" for topic, count in counts.most_common(_LISTED_TOPICS)]
    if len(counts) > _LISTED_TOPICS:
        parts.append("...")
    return f" ({', '.join(parts)})"
