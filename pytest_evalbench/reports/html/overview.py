"""How the page names a benchmark and its score, and where it sends the reader first."""

from collections import defaultdict
from typing import NamedTuple

from pytest_evalbench.records import BenchmarkResult, Gate
from pytest_evalbench.reports import figures, item_lines, items, levels
from pytest_evalbench.reports.html import listing
from pytest_evalbench.reports.levels import Level
from pytest_evalbench.reports.series import parse_started
from pytest_evalbench.results import Result

_LISTED_CAUSES = 3


class Lead(NamedTuple):
    """An item to look at first."""

    row: listing.Row
    alike: int  # how many others failed in the same way


def title(name: str, benchmark: BenchmarkResult) -> str:
    if benchmark.has_own_items:
        return name
    return benchmark.title or name


def caveats(benchmark: BenchmarkResult) -> list[str]:
    """Returns the labels that keep the score from being taken for the benchmark's usual one."""
    has_official_score = not benchmark.has_own_items
    labels = []
    if benchmark.head_to_head and has_official_score:
        labels.append("head to head, not the official score")
    elif benchmark.head_to_head:
        labels.append("head to head")
    if has_official_score and benchmark.data and benchmark.data.source != "official":
        labels.append(f"{benchmark.data.source} data, not the official benchmark")
    if benchmark.sample or benchmark.partial:
        labels.append("sample")
    if figures.is_partial_score(benchmark):
        labels.append("partial score")
    if benchmark.early_stop:
        labels.append("stopped itself")
    return labels


def score_name(benchmark: BenchmarkResult) -> str:
    if benchmark.opponent:
        return f"win rate against {benchmark.opponent}"
    if benchmark.measures_a_judge:
        return "agreement with people, in percent"
    return "pass rate" if benchmark.pass_fail else "score"


def gates(result: Result) -> list[tuple[Level, Gate]]:
    """Returns each gate with its level, the worst first."""
    pairs = [(levels.level_of(gate, result), gate) for gate in result.gates]
    return sorted(pairs, key=lambda pair: levels.WORST_FIRST.index(pair[0]))


def leads(result: Result, name: str) -> list[Lead]:
    """Returns the items most likely to explain a benchmark's failed gate, if it has one."""
    if levels.benchmark_level(result, name) not in ("failed", "undecided"):
        return []
    benchmark = result.benchmarks[name]
    rows = {row.item.id: row for row in listing.rows(benchmark)}
    errors = defaultdict(list)
    for item in benchmark.items:
        if item.status == "error":
            errors[item.reason].append(item)
    if any(item.checks for item in benchmark.items):
        others = item_lines.failures_by_cause(benchmark)
    else:
        others = [[row.item] for row in rows.values() if _is_weak(benchmark, row)]

    found = []
    for group in [*errors.values(), *others]:
        listed = [rows[item.id] for item in group if item.id in rows]
        if listed:
            found.append(Lead(listed[0], len(group) - 1))
    return found[:_LISTED_CAUSES]


def _is_weak(benchmark: BenchmarkResult, row: listing.Row) -> bool:
    if benchmark.compares_replies:
        return "parted" in row.moves
    return row.item.evaluated and (not benchmark.change or items.fell(benchmark, row.item))


def start_time(started: str) -> str:
    """Returns `Result.started` as the page shows it. Text that is not a date stays as it is."""
    date = parse_started(started)
    if date is None:
        return started
    return f"{date:%Y-%m-%d %H:%M} UTC"
