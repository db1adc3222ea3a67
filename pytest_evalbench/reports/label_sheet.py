"""Writes a judged run's pairs of answers as a blind sheet, for people to label."""

import csv
import io
from pathlib import Path
from typing import NamedTuple

from pytest_evalbench.datasets import read_rows
from pytest_evalbench.datasets.cells import MissingColumn
from pytest_evalbench.datasets.sheet_text import guarded
from pytest_evalbench.errors import UsageError
from pytest_evalbench.results import Result
from pytest_evalbench.text import digest

LONGEST_CELL = 32_000  # characters; Excel cuts a longer text short


class Row(NamedTuple):
    id: str
    topic: str
    prompt: str
    answer_a: str
    answer_b: str
    winner: str = ""

    @property
    def fits(self) -> bool:
        return all(len(cell) <= LONGEST_CELL for cell in self)


def rows(result: Result) -> list[Row]:
    """Returns a row for each pair of unequal answers. Neither order nor side shows the author."""
    judged = {name: each for name, each in result.benchmarks.items() if each.opponent}
    found = []
    for name, benchmark in judged.items():
        for item in benchmark.items:
            if not (item.prompt and item.output and item.reference):
                continue
            answers = [item.output.as_text(), item.reference]
            if answers[0].strip() == answers[1].strip():
                continue
            # A hash is as good as a coin, and gives the same sheet every time.
            if int(digest([item.id, *answers])[0], 16) < 8:
                answers.reverse()
            row_id = f"{name}-{item.id}" if len(judged) > 1 else item.id
            found.append(Row(row_id, item.topic or "", item.prompt, *answers))
    return sorted(found, key=lambda row: digest(row.id))


def render(sheet: list[Row]) -> str:
    output = io.StringIO()
    output.write("\ufeff")  # without this mark, Excel does not read the file as UTF-8
    writer = csv.writer(output, quoting=csv.QUOTE_ALL, lineterminator="\n")
    output.write(",".join(Row._fields) + "\n")
    for row in sheet:
        writer.writerow(guarded(cell) for cell in row)
    return output.getvalue()


def has_labels(path: Path) -> bool:
    """Says whether a file is a sheet that someone has written in, also in columns of their own."""
    if not path.is_file() or path.suffix.lower() not in (".csv", ".tsv", ".xlsx"):
        return False
    try:
        sheet = read_rows(path, ["winner", "answer_a"])
    except MissingColumn:
        return False
    except UsageError:  # it may be a sheet that a spreadsheet saved in another encoding
        return path.stat().st_size > 0
    if any(row.get("benchmark") and row.get("status") for row in sheet):
        return False  # a report of judge_agreement, which has the column `winner` too
    ours = set(Row._fields) - {"winner"}
    return any(row.get(*(row.cells.keys() - ours)) is not None for row in sheet)
