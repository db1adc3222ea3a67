"""Finds the header of a table, which can have a title above it."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from pytest_evalbench.datasets.cells import MissingColumn, column_name
from pytest_evalbench.errors import UsageError

MAX_HEADER_LINE = 30  # how far down a table's header may be
_PLAIN_NAME = re.compile(r"[\w .#/()-]{0,60}")  # what headers look like, and sentences do not
_MOST_WORDS_IN_A_NAME = 6

Lines = Sequence[Sequence[str]]  # the cells of a table's first lines


class Columns(NamedTuple):
    """The columns that a reader looks for."""

    keys: Sequence[str]  # a header has one of these
    known: Collection[str]  # all that mean something to the reader


class Header(NamedTuple):
    line: int  # from 1
    names: list[str]  # normalised, with "" for a column that has none
    layout: int  # which of the ways to split the lines gave it

    @property
    def is_single_column(self) -> bool:
        return len(_filled(self.names)) == 1


def find_header(path: Path, layouts: Sequence[Lines], columns: Columns) -> Header:
    """Returns the header, or raises `MissingColumn`.

    `layouts` holds the table's first lines as split in each possible way, such as by each
    delimiter. A row of data can hold a word like "question" too, and must not be taken for the
    header.
    """
    single_column = None
    for index in range(len(layouts[0])):
        for layout, lines in enumerate(layouts):
            header = Header(index + 1, [column_name(cell) for cell in lines[index]], layout)
            if not any(name in columns.keys for name in header.names):
                continue
            if sum(name in columns.known for name in header.names) >= 2:
                return _validated(path, header)
            if header.is_single_column:
                # A lone name may be the title of a wider table, so the search goes on.
                if single_column is None and _has_only_title_above(lines, index):
                    single_column = header
            elif single_column:
                if _starts_wider_table(lines, index, single_column):
                    return _validated(path, header)
            elif _has_only_title_above(lines, index):
                return _validated(path, header)
    if single_column:
        return single_column
    names = _likeliest_header(layouts)
    if any(map(_looks_like_data, names)):
        raise UsageError(
            f"{path}: its header is missing, since its first line looks like a row of data; add a "
            f"line above it that names the columns, one of them {columns.keys[0]}"
        )
    raise MissingColumn(path, columns.keys, [column_name(name) for name in names])


def _looks_like_data(cell: str) -> bool:
    """A column's name is not a number, and not a sentence."""
    is_sentence = len(cell.split()) > _MOST_WORDS_IN_A_NAME or re.search(r"[?\uff1f。]", cell)
    return bool(is_sentence or re.fullmatch(r"\s*-?[\d.,]+\s*", cell))


def _has_only_title_above(lines: Lines, index: int) -> bool:
    """Says whether the lines above this one are a title, and not a table that began earlier."""
    above = [line for line in lines[:index] if _filled(line)]
    if not above:
        return True
    has_gap_above = not _filled(lines[index - 1])
    has_gap_below = index + 1 < len(lines) and not _filled(lines[index + 1])
    if has_gap_above and not has_gap_below:  # gaps on both sides are just double spacing
        return True
    width = len(_filled(lines[index]))
    if width == 1:
        return len(above) == 1
    return all(len(_filled(line)) < width for line in above)


def _starts_wider_table(lines: Lines, index: int, lone_name: Header) -> bool:
    """Says whether this line is the real header below a title, and not a prompt with a comma."""
    follows_title = index == lone_name.line or not _filled(lines[index - 1])
    rows_below = [line for line in lines[index + 1 :] if _filled(line)]
    if not follows_title or not rows_below or len(rows_below[0]) != len(lines[index]):
        return False
    return all(_PLAIN_NAME.fullmatch(cell) for cell in lines[index])


def _likeliest_header(layouts: Sequence[Lines]) -> list[str]:
    """Returns the names in the first line that has several, or else in the first line of all."""
    candidates = []
    for splits_of_line in zip(*layouts, strict=True):
        names = _filled(max(splits_of_line, key=len))
        if names:
            candidates.append(names)
    for names in candidates:
        if len(names) > 1 and all(_PLAIN_NAME.fullmatch(name.strip()) for name in names):
            return names
    return candidates[0] if candidates else []


def _validated(path: Path, header: Header) -> Header:
    for name in header.names:
        if name and header.names.count(name) > 1:
            raise UsageError(f"{path}, line {header.line}: two columns are named {name}")
    return header


def _filled(cells: Sequence[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def column_keys(header: Header) -> list[str]:
    """Returns a key for each column. One without a name goes by its number, as "column_3"."""
    return [name or f"column_{number}" for number, name in enumerate(header.names, start=1)]
