"""What every report says of an item in a list: how it moved, its marks and its title."""

from collections import Counter

from pytest_evalbench.decision.sameness.replies import pair_of
from pytest_evalbench.models.messages import last_user_turn
from pytest_evalbench.records import BenchmarkResult, ItemResult
from pytest_evalbench.text import common_start, counted, one_line
from pytest_evalbench.wording.tries import tries_in_words

_LISTED_TOPICS = 3
_PREVIEW_LENGTH = 70
_SHORTEST_PREAMBLE = 80


def change(benchmark: BenchmarkResult, item: ItemResult) -> float | None:
    """Returns how far an item's score is from the baseline's or, head to head, from a tie.

    An item whose reply could not be read this time has lost its whole score. That is taken to be
    at least one point, so that it counts as a fall even from 0.
    """
    if benchmark.compares_replies:
        return None
    if benchmark.head_to_head:
        return item.lead
    if item.became_unreadable:
        return -max(item.baseline_score or 0, 1)
    return item.change


def fell(benchmark: BenchmarkResult, item: ItemResult) -> bool:
    difference = change(benchmark, item)
    return difference is not None and difference < 0


def movement(benchmark: BenchmarkResult, most_topics: int = _LISTED_TOPICS) -> str:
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
        f"{counted(len(fallen), 'item')} {down}"
        f"{_commonest_topics(benchmark, fallen, most_topics)}, "
        f"{len(risen)} {up}{_commonest_topics(benchmark, risen, most_topics)}, {unchanged} {same}"
    )


def sample_scores(item: ItemResult) -> str:
    return ", ".join("unreadable" if score is None else f"{score:.4g}" for score in item.samples)


def marks(item: ItemResult) -> list[str]:
    """Returns a few words for each thing that sets an item apart."""
    found = []
    if item.critical:
        found.append("critical")
    if item.edited:
        found.append("edited")
    tries = tries_in_words(item)
    if item.failed_checks and item.newly_failing and not item.tries:
        found.append("passed before")
    if tries:
        found.append(tries)
    elif item.is_flaky:
        found.append("flaky")
    if item.samples and item.checks:
        passes = sum(item.samples_passed)
        found.append(f"{passes} of {len(item.samples)} passed")
    return found + [flaw.replace("_", " ") for flaw in item.flaws]


def kind_of_failure(item: ItemResult) -> str:
    """Returns one word for a case that failed a check."""
    if item.critical:
        return "critical"
    if item.broken:
        return "broken"
    return "flaky" if item.is_flaky else "failed"


def parted_most_first(benchmark: BenchmarkResult) -> list[ItemResult]:
    """Where replies are compared, returns the items whose reply is not the reference's."""
    pairs = [(item, pair_of(item)) for item in benchmark.items if benchmark.compares_replies]
    parted = [(item, pair) for item, pair in pairs if pair and not pair.is_identical]
    return [item for item, pair in sorted(parted, key=lambda each: -(each[1].divergence or 0))]


def what_went_wrong(item: ItemResult, length: int) -> str:
    """Returns the reason on one line, without pytest's diff, which needs its lines."""
    return one_line((item.failure or item.reason or "").partition("Full diff:")[0], length)


def score_or_status(item: ItemResult) -> str:
    return item.status if item.score is None else f"{item.score:.1f}"


def largest_falls_first(benchmark: BenchmarkResult) -> list[ItemResult]:
    fallen = [item for item in benchmark.items if fell(benchmark, item)]
    return sorted(fallen, key=lambda item: (change(benchmark, item), -item.weight, item.id))


def preamble(benchmark: BenchmarkResult) -> str:
    """Returns the instructions that most prompts open with, or "" if there are no long ones.

    Previews skip them, since they do not tell one item from another.
    """
    prompts = sorted({last_user_turn(item.prompt) for item in benchmark.items if item.prompt})
    # In a sorted list, whatever the first and the last text start with, all of them do. A few
    # prompts may open differently. They sort to the ends of the list, so the ends are left out.
    quarter = len(prompts) // 4
    middle = prompts[quarter : len(prompts) - quarter]
    if len(middle) < 2:
        return ""
    common = common_start(middle[0], middle[-1])
    last_space = max(common.rfind(" "), common.rfind("\n"))
    whole_words = common[: last_space + 1]
    return whole_words if len(whole_words) >= _SHORTEST_PREAMBLE else ""


def preview(item: ItemResult, opening: str = "", length: int = _PREVIEW_LENGTH) -> str:
    """Returns the user's last message on one short line, with "..." in place of `opening`."""
    prompt = last_user_turn(item.prompt or "")
    rest = prompt.removeprefix(opening)
    # Cut first, to spare work on a long prompt, but leave room for white space that collapses.
    line = one_line(rest[: 10 * length], length)
    if rest != prompt:
        return f"...{line}"
    return line


def _commonest_topics(benchmark: BenchmarkResult, items: list[ItemResult], most: int) -> str:
    """Returns the items' commonest topics, such as " (maths 3, code 1)", or else nothing."""
    counts = Counter(item.topic for item in items if item.topic in benchmark.topics)
    if not counts:
        return ""
    parts = [f"{topic} {count}" for topic, count in counts.most_common(most)]
    if len(counts) > most:
        parts.append("...")
    return f" ({', '.join(parts)})"
