"""The few items that a summary names, each with a line of text."""

import re
from collections import defaultdict
from collections.abc import Sequence

from pytest_evalbench.records import BenchmarkResult, ItemResult
from pytest_evalbench.reports import games, items
from pytest_evalbench.text import counted, listed, one_line
from pytest_evalbench.wording.phrases import noun_for_items
from pytest_evalbench.wording.sameness import parting

_LISTED_ITEMS = 5
_NAMED_IDS = 3
_SHORT_REASON = 300  # characters
_LONG_REASON = 1000
_QUOTE_LENGTH = 160
# The parts of a reason that differ between cases which one bug has failed.
_PARTICULARS = re.compile(r"""\A[^,]*sample[^,]*, |"[^"]*"|(?<!\w)'[^']*'|\d+""")


def largest_falls(name: str, benchmark: BenchmarkResult) -> list[str]:
    """Returns a line for each of the items that fell most, or became unreadable."""
    fallen = items.largest_falls_first(benchmark)
    # `failed_cases` has those that failed a check.
    scored = [item for item in fallen if item.score is not None and not item.failed_checks]
    unreadable = [item for item in fallen if item.became_unreadable]
    return fall_lines(name, benchmark, scored[:_LISTED_ITEMS] + unreadable[:_LISTED_ITEMS])


def fall_lines(name: str, benchmark: BenchmarkResult, fallen: Sequence[ItemResult]) -> list[str]:
    opening = items.preamble(benchmark)
    lines = []
    for item in fallen:
        fall = _describe_fall(benchmark, item)
        line = f"{benchmark.node_id(name, item.id)}  {fall}  {items.preview(item, opening)}"
        lines.append(line.strip())
    return lines


def partings(name: str, benchmark: BenchmarkResult) -> list[str]:
    """Returns a line for each of the replies that are furthest from the reference's."""
    if not (benchmark.change and benchmark.change.verdict == "changed"):
        return []
    parted = items.parted_most_first(benchmark)[:_NAMED_IDS]
    return [f"{benchmark.node_id(name, item.id)}  {parting(item)}" for item in parted]


def failures_by_cause(benchmark: BenchmarkResult) -> list[list[ItemResult]]:
    """Groups the cases that failed in the same way, the worst first."""
    by_cause = defaultdict(list)
    for item in _failed_worst_first(benchmark):
        by_cause[items.kind_of_failure(item), _cause(item)].append(item)
    return list(by_cause.values())


def failed_cases(name: str, benchmark: BenchmarkResult, most: int) -> list[str]:
    """Returns a line for each cause of failure, with a few of the cases that it failed."""
    groups = failures_by_cause(benchmark)
    lines = []
    for first, *others in groups[:most]:
        line = _failure_line(name, benchmark, first, _SHORT_REASON)
        if others:
            more = counted(len(others), f"more {noun_for_items(benchmark)}")
            line += f"; likewise {more}: {listed([item.id for item in others], _NAMED_IDS)}"
        lines.append(line)
    return lines + _more(sum(map(len, groups[most:])))


def each_failed_case(name: str, benchmark: BenchmarkResult) -> list[str]:
    failed = _failed_worst_first(benchmark)
    return [_failure_line(name, benchmark, item, _LONG_REASON) for item in failed]


def wrong_answers(name: str, benchmark: BenchmarkResult) -> list[str]:
    """Returns a line for the lowest of the scored items that say what went wrong with them."""
    if benchmark.change:  # then it is the falls that matter
        return []
    explained = [item for item in benchmark.items if item.score is not None and item.reason]
    explained.sort(key=lambda item: item.score or 0)
    lines = []
    for item in explained[:_LISTED_ITEMS]:
        line = f"{benchmark.node_id(name, item.id)}  {items.what_went_wrong(item, _QUOTE_LENGTH)}"
        if benchmark.measures_a_judge and item.replies:
            line += f': "{one_line(item.replies[0].text, _QUOTE_LENGTH)}"'
        lines.append(line)
    return lines + _more(len(explained) - _LISTED_ITEMS)


def _failed_worst_first(benchmark: BenchmarkResult) -> list[ItemResult]:
    failed = [item for item in benchmark.items if item.failed_checks]
    return sorted(
        failed, key=lambda i: (not i.critical, not i.broken, i.is_flaky, not i.newly_failing)
    )


def _cause(item: ItemResult) -> tuple[str, str]:
    """Returns what items have in common if they failed in the same way."""
    check = item.failed_checks[0]
    if check.name == "assert" and check.expected:
        return check.name, check.expected
    return check.name, _PARTICULARS.sub("", check.reason)


def _failure_line(name: str, benchmark: BenchmarkResult, item: ItemResult, length: int) -> str:
    marks = items.marks(item)
    suffix = f" ({', '.join(marks)})" if marks else ""
    return f"{benchmark.node_id(name, item.id)}{suffix}  {items.what_went_wrong(item, length)}"


def _more(count: int) -> list[str]:
    return [f"and {count:,} more, which the HTML and JSON reports list"] if count > 0 else []


def _describe_fall(benchmark: BenchmarkResult, item: ItemResult) -> str:
    if not benchmark.head_to_head:
        return f"{item.baseline_score:.1f} to {items.score_or_status(item)}"
    played = games.played(item)
    if played:
        return played.results
    return items.score_or_status(item)
