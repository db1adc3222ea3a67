"""A result as a summary for a pull request."""

import re
from collections.abc import Iterable, Sequence

from pytest_evalbench.reports import items, outcome, wording
from pytest_evalbench.results import Result
from pytest_evalbench.text import one_line, printable

_NUMBERS_IN_BRACKETS = r"\[[-+\w.]{1,12}, [-+\w.]{1,12}\](?![(\[:])"
_MARKUP = re.compile(
    rf"({_NUMBERS_IN_BRACKETS}|(?<=[^\W_])_(?=[^\W_]))|[\\`*_~\[\]|$]|(?<![^ ])#(?!\w)"
)
# What GitHub would turn into a link, a mention, a reference or an emoji.
_MAGIC = re.compile(r"(:(?=//)|(?<=www)\.|[@#](?=\w)|:(?=[\w+-]+:))", re.IGNORECASE)
_ZERO_WIDTH_SPACE = "\u200b"


_MARKS: dict[outcome.Level, str] = {
    "passed": "\N{WHITE HEAVY CHECK MARK}",
    "inconclusive": "\N{WARNING SIGN}\N{VARIATION SELECTOR-16}",
    "ungated": "\N{BALLOT BOX WITH CHECK}\N{VARIATION SELECTOR-16}",
    "failed": "\N{CROSS MARK}",
}


def render(result: Result) -> str:
    banner = outcome.banner(result)
    blocks = [f"## {_MARKS[banner.level]} {_text(result.label)}: {banner.title.lower()}"]
    blocks += [_text(" ".join(banner.not_shown)), _table(wording.score_table(result))]
    gates = (
        f"- {_MARKS[outcome.level_of(gate, result)]} **{_text(gate.name)}**: {_text(gate.message)}"
        for gate in sorted(result.gates, key=lambda gate: gate.passed)
    )
    blocks.append("\n".join(gates))
    if hint := wording.resume_hint(result):
        blocks.append(_text(hint))
    for name, benchmark in result.benchmarks.items():
        if facts := wording.facts(benchmark):
            blocks += [f"### {_text(name)}: {_text(benchmark.title)}", _facts(facts)]
        if topics := wording.topic_table(benchmark):
            blocks.append(_table(topics))
        if falls := items.falls(name, benchmark):
            blocks += ["The items that fell most:", _code("\n".join(falls))]
    if result.command:
        blocks += ["### This run", _facts(wording.run_facts(result)), _code(result.command)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _table(rows: Sequence[Sequence[str]]) -> str:
    header, *body = ([_text(cell) for cell in row] for row in rows)
    alignment = [":--", *["--:"] * (len(header) - 2), ":--"]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, alignment, *body))


def _facts(facts: Iterable[wording.Fact]) -> str:
    return "\n".join(f"- **{_text(fact.label)}**: {_text(fact.text)}" for fact in facts)


def _text(text: str) -> str:
    """For use within a line. What cannot be markup is left alone, so the source reads well too."""
    line = _MAGIC.sub(rf"\1{_ZERO_WIDTH_SPACE}", one_line(text, limit=2000))
    line = _MARKUP.sub(lambda found: found[1] or f"\\{found[0]}", line)
    return line.replace("&", "&amp;").replace("<", "&lt;")


def _code(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{printable(text)}\n{fence}"
