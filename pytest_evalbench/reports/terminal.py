"""A result as lines of plain text."""

import textwrap
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from pytest_evalbench.reports import items, outcome, wording
from pytest_evalbench.results import Forecast, ItemResult, Result, item_node_id
from pytest_evalbench.text import counted, one_line, printable

Style = Literal["bold", "green", "red", "yellow"] | None
_LABEL_WIDTH = 17


class Line(NamedTuple):
    text: str = ""
    style: Style = None


_GATES: dict[outcome.Level, tuple[str, Style]] = {
    "passed": ("passed", "green"),
    "ungated": ("passed", None),
    "inconclusive": ("passed, but inconclusive", "yellow"),
    "failed": ("FAILED", "red"),
}


def summary(result: Result) -> list[Line]:
    """The details come first, so that the output ends on the verdicts."""
    lines: list[Line] = []
    for name, benchmark in result.benchmarks.items():
        falls = [wording.Fact("fell", each) for each in items.falls(name, benchmark)]
        lines += _block(f"{name}: {benchmark.title}", [*wording.facts(benchmark), *falls])
        lines += [Line(f"  {row}") for row in columns(wording.topic_table(benchmark))]
    lines += _block("this run", wording.run_facts(result))
    header, *rows = columns(wording.score_table(result))
    lines += [Line(), Line(header, "bold"), *map(Line, rows), Line()]
    for gate in result.gates:
        word, style = _GATES[outcome.level_of(gate, result)]
        lines.append(Line(f"gate {word}  {_flat(gate.name)}: {_flat(gate.message)}", style))
    if hint := wording.resume_hint(result):
        lines.append(Line(hint, "yellow"))
    return lines


def forecast(coming: Forecast, verb: str = "will") -> list[Line]:
    """One line, and any warnings."""
    usages = coming.usage.values()
    requests = counted(sum(usage.requests for usage in usages), "request")
    if cached := sum(usage.cached for usage in usages):
        requests += f" ({cached:,} more are in the cache)"
    parts = [f"evalbench {verb} make {requests}", f"estimated cost: {wording.total_cost(usages)}"]
    if coming.measured_by:
        parts[-1] += f", by the token counts of {' and '.join(coming.measured_by)}"
    if coming.guessed:
        parts.append("reasoning is not counted")
    if coming.usual_share is not None:
        parts.append(f"--eval-rule-out usually takes {coming.usual_share:.0%} of that")
    warnings = [Line(f"evalbench warning: {_flat(each)}", "yellow") for each in coming.warnings]
    return [Line("; ".join(parts), "bold"), *warnings]


def forecast_details(coming: Forecast) -> list[Line]:
    parts = [
        Line(f"  {_flat(name)}: {wording.spending(each)}") for name, each in coming.usage.items()
    ]
    return [*forecast(coming, "would"), *parts, Line("  Re-asks and retries add to this.")]


def item(result: Result, name: str, shown: ItemResult) -> list[Line]:
    """One item with all its evidence."""
    benchmark = result.benchmarks[name]
    lines = [Line(_flat(item_node_id(name, shown.id)), "bold")]
    lines += [
        Line(f"  {_flat(k):<{_LABEL_WIDTH}} {_flat(v)}") for k, v in items.facts(benchmark, shown)
    ]
    for passage in items.passages(result, benchmark, shown):
        # Indented, so that no line of a model's can pass for one of ours.
        text = textwrap.indent(printable(passage.text or "(empty)"), "  ")
        lines += [Line(), Line(_flat(passage.title), "bold"), Line(text)]
    return lines


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines up a table: words to the left in the outer columns, figures to the right between."""
    cells = [[_flat(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "  ".join([first.ljust(widths[0]), *map(str.rjust, figures, widths[1:]), last]).rstrip()
        for first, *figures, last in cells
    ]


def _block(title: str, facts: Sequence[wording.Fact]) -> Iterator[Line]:
    if facts:
        yield Line(_flat(title), "bold")
    for label, text, caution in facts:
        yield Line(f"  {_flat(label):<{_LABEL_WIDTH}} {_flat(text)}", "yellow" if caution else None)


def _flat(text: str) -> str:
    return one_line(text, limit=2000) if "\n" in text or not text.isprintable() else text
