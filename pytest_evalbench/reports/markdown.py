"""Lays out a result as a Markdown summary for a pull request."""

import re
from collections.abc import Iterable, Sequence

from pytest_evalbench.records import BenchmarkResult
from pytest_evalbench.reports import figures, item_lines, levels
from pytest_evalbench.reports.accept_command import INTRODUCTION, accept_command
from pytest_evalbench.reports.labelled_facts import Fact, benchmark_facts, run_facts
from pytest_evalbench.results import Result
from pytest_evalbench.text import one_line, printable

# What Markdown could read as markup. The group `harmless` matches look-alikes that need no escape.
_MARKUP = re.compile(
    r"""
    (?P<harmless>
        \[[-+\w.]{1,12},[ ][-+\w.]{1,12}\](?![(\[:])  # "[-1.5, +2.0]", unless it starts a link
      | (?<=[^\W_])_(?=[^\W_])                        # the underscore within "eq_bench"
    )
    | [\\`*_~\[\]|$]                                  # code, emphasis, links, tables and maths
    | (?<![^ ])\#(?!\w)                               # a heading's "#", as in "# Title"
    """,
    re.VERBOSE,
)
# The character after which a zero-width space stops GitHub from making something of plain text.
_AUTOMATIC_LINK = re.compile(
    r"""
      :(?=//)         # a link: "https://example.com"
    | (?<=www)\.      # a link: "www.example.com"
    | [@\#](?=\w)     # a mention or a reference: "@name", "#12"
    | :(?=[\w+-]+:)   # an emoji: ":smile:"
    """,
    re.VERBOSE | re.IGNORECASE,
)
_MOST_CAUSES = 50
_ZERO_WIDTH_SPACE = "\u200b"
_ICONS: dict[levels.Level, str] = {
    "passed": "\N{WHITE HEAVY CHECK MARK}",
    "inconclusive": "\N{WARNING SIGN}\N{VARIATION SELECTOR-16}",
    "ungated": "\N{BALLOT BOX WITH CHECK}\N{VARIATION SELECTOR-16}",
    "undecided": "\N{BLACK QUESTION MARK ORNAMENT}",
    "failed": "\N{CROSS MARK}",
}


def render(result: Result) -> str:
    banner = levels.banner(result)
    blocks = [
        f"## {_ICONS[banner.level]} {escape(result.label)}: {banner.title.lower()}",
        escape(result.headline),
        escape(" ".join(banner.not_shown)),
        table(figures.score_table(result)),
        _gate_list(result),
    ]
    command = accept_command(result)
    if command:
        blocks += [f"{escape(INTRODUCTION)}:", _code_block(command)]
    for name, benchmark in result.benchmarks.items():
        blocks += _benchmark_blocks(name, benchmark)
    if result.command:
        blocks += ["### This run", _fact_list(run_facts(result)), _code_block(result.command)]
    return "\n\n".join(block for block in blocks if block) + "\n"


def _gate_list(result: Result) -> str:
    """Returns a list of the gates, with those that failed first."""
    lines = []
    for gate in sorted(levels.notable_gates(result), key=lambda gate: gate.passed):
        icon = _ICONS[levels.level_of(gate, result)]
        lines.append(f"- {icon} **{escape(gate.name)}**: {escape(gate.message)}")
    return "\n".join(lines)


def _benchmark_blocks(name: str, benchmark: BenchmarkResult) -> list[str]:
    blocks = []
    all_facts = benchmark_facts(benchmark)
    details = [fact for fact in all_facts if fact.detail]
    facts = [fact for fact in all_facts if not fact.detail]
    if facts:
        blocks += [f"### {escape(name)}: {escape(benchmark.title)}", _fact_list(facts)]
    topics = figures.topic_table(benchmark)
    if topics:
        blocks.append(table(topics))
    failed = item_lines.failed_cases(name, benchmark, _MOST_CAUSES)
    if failed:
        blocks += ["The cases that failed:", _code_block("\n".join(failed))]
    wrong = item_lines.wrong_answers(name, benchmark)
    if wrong:
        title = "Where it disagreed:" if benchmark.measures_a_judge else "Some wrong answers:"
        blocks += [title, _code_block("\n".join(wrong))]
    falls = item_lines.largest_falls(name, benchmark)
    if falls:
        blocks += ["The items that fell most:", _code_block("\n".join(falls))]
    partings = item_lines.partings(name, benchmark)
    if partings:
        blocks += ["The replies that parted most:", _code_block("\n".join(partings))]
    if details:
        blocks += ["Details:", _fact_list(details)]
    return blocks


def table(rows: Sequence[Sequence[str]]) -> str:
    """Returns a table whose outer columns align left, and whose other columns align right."""
    header, *body = rows
    inner_columns = ["--:"] * (len(header) - 2)
    alignment = " | ".join([":--", *inner_columns, ":--"])
    lines = [_table_row(header), f"| {alignment} |"]
    lines += [_table_row(row) for row in body]
    return "\n".join(lines)


def _table_row(cells: Sequence[str]) -> str:
    joined = " | ".join(escape(cell) for cell in cells)
    return f"| {joined} |"


def _fact_list(facts: Iterable[Fact]) -> str:
    return "\n".join(f"- **{escape(fact.label)}**: {escape(fact.text)}" for fact in facts)


def escape(text: str) -> str:
    """Returns the text made safe for use within a line.

    What cannot be markup is left alone, so that the Markdown source reads well too.
    """
    line = one_line(text, limit=figures.LONGEST_LINE)
    line = _AUTOMATIC_LINK.sub(lambda match: match[0] + _ZERO_WIDTH_SPACE, line)
    line = _MARKUP.sub(_add_backslash, line)
    return line.replace("&", "&amp;").replace("<", "&lt;")


def _add_backslash(match: re.Match[str]) -> str:
    if match["harmless"]:
        return match[0]
    return "\\" + match[0]


def _code_block(text: str) -> str:
    """Returns the text within a fence that is longer than any run of backticks in it."""
    fence_length = 3
    for backticks in re.findall("`+", text):
        fence_length = max(fence_length, len(backticks) + 1)
    fence = "`" * fence_length
    return f"{fence}text\n{printable(text)}\n{fence}"
