"""Pairs each run with a reference, for `evalbench compare --reference`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pytest_evalbench.decision.comparison.change import compare
from pytest_evalbench.errors import UsageError
from pytest_evalbench.records import BenchmarkResult, Change
from pytest_evalbench.reports import figures, markdown
from pytest_evalbench.reports.ranking import Place, place_as_json, places_of
from pytest_evalbench.reports.series import Entry, benchmark_names, difference, why_not_comparable
from pytest_evalbench.reports.terminal import columns
from pytest_evalbench.results import Result
from pytest_evalbench.text import one_line

_FOOTNOTE = (
    "Recovery is the score as a percentage of the reference's. It and the change are taken on the "
    "items that both runs have."
)


class Row(NamedTuple):
    place: Place
    recovery: float | None
    change: Change
    is_reference: bool


class Table(NamedTuple):
    """One benchmark's runs."""

    rows: list[Row]  # best first
    unpaired: list[str]  # for each other run, a sentence on why


def against(reference: str, results: Mapping[str, Result]) -> dict[str, Table]:
    """Returns each benchmark's table. `results` are by file name, and hold the reference."""
    tables = {name: _table(name, reference, results) for name in benchmark_names(results)}
    if not any(len(table.rows) > 1 for table in tables.values()):
        causes = [f"{name}: {cause}" for name, table in tables.items() for cause in table.unpaired]
        cause = "; ".join(causes[:3]) or "name another run"
        raise UsageError(f"--reference: no run can be paired with {reference}; {cause}")
    return tables


def as_json(tables: Mapping[str, Table]) -> dict[str, list[dict[str, Any]]]:
    return {name: [_row_as_json(row) for row in table.rows] for name, table in tables.items()}


def render(tables: Mapping[str, Table], as_markdown: bool) -> str:
    rows = [["Benchmark", "Run", "Score", "Recovery", "Change", "95% interval", "Items", "Finding"]]
    notes = [_FOOTNOTE]
    for name, table in tables.items():
        in_order = sorted(table.rows, key=lambda row: not row.is_reference)
        labels = [row.place.entry.result.label for row in in_order]
        for row, label in zip(in_order, labels, strict=True):
            title = label if labels.count(label) == 1 else f"{label} in {row.place.entry.file}"
            rows.append([name, *_cells(title, row)])
        notes += [f"Not compared on {name}: {cause}." for cause in table.unpaired]
    if as_markdown:
        return "\n\n".join([markdown.table(rows), *map(markdown.escape, notes)]) + "\n"
    lines = [*columns(rows), *(one_line(note, figures.LONGEST_LINE) for note in notes)]
    return "\n".join(lines) + "\n"


def _table(name: str, reference: str, results: Mapping[str, Result]) -> Table:
    problem = _why_unusable(results[reference].benchmarks.get(name))
    if problem:
        return Table([], [f"the reference, since {problem}"])
    original = Entry(reference, results[reference], results[reference].benchmarks[name])
    entries, unpaired = [], []
    for file, result in results.items():
        problem = _why_unusable(result.benchmarks.get(name))
        if not problem:
            entry = Entry(file, result, result.benchmarks[name])
            problem = difference([original], entry)
        if problem:
            unpaired.append(f"{result.label} in {file}, since {problem}")
        else:
            entries.append(entry)
    return Table([_row(place, original) for place in places_of(entries)], unpaired)


def _why_unusable(benchmark: BenchmarkResult | None) -> str | None:
    if benchmark is None or benchmark.not_run:
        return "it did not run this benchmark"
    return why_not_comparable(benchmark)


def _row(place: Place, original: Entry) -> Row:
    benchmark = place.entry.benchmark
    if place.entry.file == original.file:
        return Row(place, 100.0, Change(0.0, 0.0, 0.0, benchmark.scored), is_reference=True)
    change = compare(original.benchmark, benchmark, original.result.label).change
    assert change
    score, whole = benchmark.score, original.benchmark.score
    has_other_items = {i.key for i in benchmark.items} != {i.key for i in original.benchmark.items}
    if has_other_items and change.mean is not None and change.baseline_score is not None:
        score, whole = change.baseline_score + change.mean, change.baseline_score
    recovery = 100 * score / whole if score is not None and whole and whole > 0 else None
    return Row(place, recovery, change, is_reference=False)


def _row_as_json(row: Row) -> dict[str, Any]:
    change = {key: getattr(row.change, key) for key in ("mean", "ci_low", "ci_high", "paired")}
    more = {"reference": row.is_reference, "recovery": row.recovery, "change": change}
    return place_as_json(row.place) | more


def _cells(title: str, row: Row) -> list[str]:
    benchmark, change = row.place.entry.benchmark, row.change
    cells = [figures.with_caveats(title, benchmark), figures.number(benchmark.score)]
    if row.is_reference:
        return [*cells, *[figures.MISSING] * 3, f"{change.paired:,}", "the reference"]
    return [
        *cells,
        figures.MISSING if row.recovery is None else f"{row.recovery:.1f}%",
        figures.number(change.mean, "+.2f"),
        figures.interval(change.ci_low, change.ci_high, "+.1f"),
        f"{change.paired:,}",
        change.verdict or figures.MISSING,
    ]
