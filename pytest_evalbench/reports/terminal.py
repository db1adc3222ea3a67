"""A result as lines of plain text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from pytest_evalbench.reports import wording
from pytest_evalbench.results import Result, Usage, item_node_id
from pytest_evalbench.text import counted, one_line

_LABEL_WIDTH = 17


class Line(NamedTuple):
    text: str = ""
    style: Literal["bold", "green", "red", "yellow"] | None = None


def summary(result: Result) -> list[Line]:
    """The details come first, so that the output ends on the verdicts."""
    lines: list[Line] = []
    for name, benchmark in result.benchmarks.items():
        falls = [
            wording.Fact("fell", f"{item_node_id(name, item.id)}  {wording.fall(item)}")
            for item in wording.fell_most(benchmark)
        ]
        lines += _block(f"{name}: {benchmark.title}", [*wording.facts(benchmark), *falls])
    lines += _block("this run", wording.run_facts(result))
    header, *rows = columns(wording.score_table(result))
    lines += [Line(), Line(header, "bold"), *map(Line, rows), Line()]
    for gate in result.gates:
        text = f"gate {'passed' if gate.passed else 'FAILED'}  {_flat(gate.name)}"
        lines.append(Line(f"{text}: {_flat(gate.message)}", "green" if gate.passed else "red"))
    if hint := wording.resume_hint(result):
        lines.append(Line(hint, "yellow"))
    return lines


def forecast(usages: Mapping[str, Usage]) -> list[Line]:
    requests = counted(sum(usage.requests for usage in usages.values()), "request")
    costs = [usage.cost for usage in usages.values()]
    known = wording.dollars(sum(filter(None, costs)))
    cost = (
        f"about {known}" if None not in costs else f"more than {known}" if any(costs) else "unknown"
    )
    parts = [Line(f"  {_flat(name)}: {wording.spending(usage)}") for name, usage in usages.items()]
    return [
        Line(f"evalbench would make {requests}; estimated cost: {cost}", "bold"),
        *parts,
        Line("  Re-asks and retries add to this, and replies in the cache take from it."),
    ]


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
