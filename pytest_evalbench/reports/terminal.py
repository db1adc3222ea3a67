"""Lays out a result as lines of plain text."""

import textwrap
from collections.abc import Sequence
from typing import Literal, NamedTuple

from pytest_evalbench.records import BenchmarkResult, Forecast, ItemResult
from pytest_evalbench.reports import figures, item_evidence, item_lines, levels
from pytest_evalbench.reports.accept_command import INTRODUCTION, accept_command
from pytest_evalbench.reports.labelled_facts import Fact, benchmark_facts, run_facts
from pytest_evalbench.results import Result
from pytest_evalbench.text import counted, one_line, printable

Style = Literal["bold", "green", "red", "yellow"] | None
_LABEL_WIDTH = 17
_MOST_CAUSES = 5
_GATE_STYLES: dict[levels.Level, tuple[str, Style]] = {
    "passed": ("passed", "green"),
    "ungated": ("passed", None),
    "inconclusive": ("passed, but inconclusive", "yellow"),
    "undecided": ("FAILED", "yellow"),
    "failed": ("FAILED", "red"),
}
_MOST_TOPICS = 8


class Line(NamedTuple):
    text: str = ""
    style: Style = None


def summary(result: Result, verbose: bool = False) -> list[Line]:
    """Returns a run's summary. The details come first, so that the output ends on the headline."""
    lines: list[Line] = []
    for name, benchmark in result.benchmarks.items():
        facts = benchmark_facts(benchmark)
        if not verbose:
            facts = [fact for fact in facts if _is_worth_a_line(fact)]
        facts += _named_items(name, benchmark, verbose)
        lines += _section(f"{name}: {benchmark.title}", facts)
        if verbose or len(benchmark.topics) <= _MOST_TOPICS:  # a fact names any that fell
            lines += [Line(f"  {row}") for row in columns(figures.topic_table(benchmark))]
    lines += _section("this run", run_facts(result))
    header, *rows = columns(figures.score_table(result))
    lines += [Line(), Line(header, "bold")]
    lines += [Line(row) for row in rows]

    gates = result.gates if verbose else levels.notable_gates(result)
    if gates:
        lines.append(Line())
    for gate in gates:
        word, style = _GATE_STYLES[levels.level_of(gate, result)]
        lines.append(Line(f"gate {word}  {_safe(gate.name)}: {_safe(gate.message)}", style))
    command = accept_command(result)
    if command:
        lines += [Line(), Line(f"{INTRODUCTION}:"), Line(f"  {printable(command)}")]
    _, style = _GATE_STYLES[levels.banner(result).level]
    return [*lines, Line(), Line(_safe(result.headline), style or "bold")]


def forecast(coming: Forecast, verb: str = "will") -> list[Line]:
    """Returns one line on the requests and the cost to come, and a line for each warning."""
    usages = coming.usage.values()
    requests = counted(sum(usage.requests for usage in usages), "request")
    cached = sum(usage.cached for usage in usages)
    if cached:
        requests += f" ({cached:,} more are in the cache)"
    cost = f"estimated cost: {figures.total_cost(usages)}"
    if coming.measured_by:
        cost += f", by the token counts of {' and '.join(coming.measured_by)}"

    parts = [f"evalbench {verb} make {requests}", cost]
    if coming.guessed:
        parts.append("reasoning is not counted")
    if coming.usual_share is not None and coming.usual_share < 1:
        parts.append(f"--eval-rule-out usually takes {coming.usual_share:.0%} of that")
    lines = [Line("; ".join(parts), "bold")]
    for warning in coming.warnings:
        lines.append(Line(f"evalbench warning: {_safe(warning)}", "yellow"))
    return lines


def forecast_details(coming: Forecast) -> list[Line]:
    """Returns the forecast of a run that is not made, with a line for each model."""
    lines = forecast(coming, "would")
    for name, usage in coming.usage.items():
        lines.append(Line(f"  {_safe(name)}: {figures.spending(usage)}"))
    lines.append(Line("  Re-asks and retries add to this."))
    return lines


def item(result: Result, name: str, shown: ItemResult) -> list[Line]:
    """Returns one item of the benchmark `name`, with all its evidence."""
    benchmark = result.benchmarks[name]
    lines = [Line(_safe(benchmark.node_id(name, shown.id)), "bold")]
    for label, text in item_evidence.facts(benchmark, shown):
        lines.append(Line(_with_label(label, text)))
    for check in shown.failed_checks:
        if check.name == "assert" and check.expected:
            lines += _block("The statement that failed", f"{check.expected}\n\n{check.reason}")
        elif check.expected and check.got:
            lines += _block(f"{check.name} expected", check.expected)
            lines += _block(f"{check.name} got", check.got)

    has_notes = item_evidence.has_notes(benchmark)
    for side, title, text, reply, _ in item_evidence.passages(result, benchmark, shown):
        lines += _block(title, text)
        if side == "model" and reply and has_notes:
            lines += _block("Its notes", "\n\n".join(reply.notes) or "none")
    command = item_evidence.command(result, name, shown)
    return lines + _block("To run only this", command) if command else lines


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Returns a table as aligned lines.

    The first and last columns hold words and align left. The others hold figures and align right.
    """
    table = []
    for row in rows:
        table.append([_safe(cell) for cell in row])
    widths = []
    for column in zip(*table, strict=True):
        widths.append(max(len(cell) for cell in column))

    lines = []
    for first, *numbers, last in table:
        cells = [first.ljust(widths[0])]
        for index, figure in enumerate(numbers, start=1):
            cells.append(figure.rjust(widths[index]))
        cells.append(last)
        lines.append("  ".join(cells).rstrip())
    return lines


def _is_worth_a_line(fact: Fact) -> bool:
    return fact.label not in ("style-controlled", "opponent")


def _named_items(name: str, benchmark: BenchmarkResult, verbose: bool) -> list[Fact]:
    if verbose:
        failed = item_lines.each_failed_case(name, benchmark)
    else:
        failed = item_lines.failed_cases(name, benchmark, _MOST_CAUSES)
    wrong = "disagreed" if benchmark.measures_a_judge else "wrong"
    return [
        *(Fact("fell", line) for line in item_lines.largest_falls(name, benchmark)),
        *(Fact("parted", line) for line in item_lines.partings(name, benchmark)),
        *(Fact("failed", line) for line in failed),
        *(Fact(wrong, line) for line in item_lines.wrong_answers(name, benchmark)),
    ]


def _block(title: str, text: str) -> list[Line]:
    # Indented, so that no line that a model wrote can pass for one of the report's own.
    indented = textwrap.indent(printable(text or "(empty)"), "  ")
    return [Line(), Line(_safe(title), "bold"), Line(indented)]


def _section(title: str, facts: Sequence[Fact]) -> list[Line]:
    """Returns the facts under their title, or nothing if there are no facts."""
    if not facts:
        return []
    lines = [Line(_safe(title), "bold")]
    for fact in facts:
        style: Style = "yellow" if fact.caution else None
        lines.append(Line(_with_label(fact.label, fact.text), style))
    return lines


def _with_label(label: str, text: str) -> str:
    return f"  {_safe(label):<{_LABEL_WIDTH}} {_safe(text)}"


def _safe(text: str) -> str:
    """Returns the text on one line and without control characters. Other text keeps its spaces."""
    if text.isprintable():
        return text
    return one_line(text, limit=figures.LONGEST_LINE)
