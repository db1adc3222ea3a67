"""Reads a file whose columns the user chose: renames them as asked, and names those not read."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from pytest_evalbench.datasets.cells import MissingColumn, cell_text, column_name, is_blank, literal
from pytest_evalbench.datasets.files import TABLE_SUFFIXES, WORKBOOK_SUFFIXES, format_suffix
from pytest_evalbench.datasets.headers import Columns
from pytest_evalbench.datasets.rows import Row, read_all_rows, validate_columns
from pytest_evalbench.datasets.workbooks import other_sheets_with_rows
from pytest_evalbench.errors import UsageError, suggest
from pytest_evalbench.text import listed

_FIELD = re.compile(r"\{([\w .-]+)\}")
_NEAR_MISS = 0.82  # this likeness takes in "critcal" and "rubirc", and leaves out "toxic"


class UserFile:
    """The rows of a suite, a file of cases or the like.

    A reader takes each cell that it uses with `Row.take`. Whatever is left was not read.
    """

    def __init__(
        self,
        path: Path,
        name: str,
        renames: Mapping[str, str],
        needs: Sequence[Sequence[str]],
        known: Collection[str],
    ) -> None:
        """Reads the file of the benchmark `name`.

        `renames` maps our columns to the file's. Each of `needs` lists columns of which the file
        must have one, and `known` has every column that means something.
        """
        self.path = path
        self._name = name
        self._known = known
        self._renames = renames
        self._displaced: set[str] = set()  # columns whose name a renamed column took
        for ours in renames:
            if ours not in known:
                hint = suggest(ours, known)
                raise UsageError(f"--eval-column: {name} has no use for a column {ours!r}; {hint}")
        try:
            self.rows = read_all_rows(path, self._columns_to_look_for(needs[0]))
            self._short_rows = [row.place for row in self.rows if _is_short(row)]
            self._rename_columns(needs[0])
            validate_columns(path, self.rows, needs)
        except MissingColumn as missing:
            ours = missing.wanted[0] if missing.wanted[0] in known else needs[0][0]
            advice = f"name the right one with --eval-column={name}.{ours}=COLUMN"
            raise UsageError(f"{missing}; {advice}") from None

    def source_of(self, ours: str) -> str:
        """Returns what the user called one of our columns."""
        return self._renames.get(ours, ours)

    def unread_columns(self) -> list[str]:
        """Returns the columns that still hold values. Call it once the rows have been read."""
        unread = dict.fromkeys(sorted(self._displaced))
        for row in self.rows:
            for column, cell in row.cells.items():
                if not is_blank(cell) and cell not in ([], {}):
                    unread[column] = None
        return list(unread)

    def warnings(self) -> list[str]:
        """Returns what the user should know was not read. Call it once the rows have been read."""
        warnings = []
        unread = self.unread_columns()
        if unread:
            warnings.append(
                f"these columns of {self.path.name} have values and were not read: "
                f"{', '.join(unread)}; --eval-column={self._name}.OURS=THEIRS reads a column "
                "under another name"
            )
        if self._short_rows:
            warnings.append(
                f"{self.path.name} has fewer cells than its header in {listed(self._short_rows)}; "
                "a text with a line break needs quotes around it"
            )
        if format_suffix(self.path) in WORKBOOK_SUFFIXES:
            for sheet in other_sheets_with_rows(self.path):
                warnings.append(
                    f"only the first sheet of {self.path.name} is read, and not the sheet {sheet}"
                )
        return warnings

    def advice_on_unread(self, ours: str) -> str:
        """Returns advice that offers the file's unknown columns in place of `ours`."""
        unknown = [column for column in self.unread_columns() if column not in self._known]
        if not unknown:
            return ""
        option = f"--eval-column={self._name}.{ours}=COLUMN"
        return f". Its other columns are {', '.join(unknown)}; to use one, add {option}"

    def refuse_misspelt_columns(self) -> None:
        """Raises `UsageError` for a column that is nearly one of ours, but not quite."""
        for column in self.unread_columns():
            if column in self._known:
                continue
            # A longer name such as question_id is another column, however alike it looks.
            candidates = [name for name in self._known if abs(len(name) - len(column)) <= 2]
            nearest = difflib.get_close_matches(column, candidates, n=1, cutoff=_NEAR_MISS)
            if nearest:
                raise UsageError(
                    f"{self.path}: the column {column} is not known; did you mean {nearest[0]}? "
                    f"Rename it, or add --eval-column={self._name}.{nearest[0]}={column}"
                )

    def _columns_to_look_for(self, keys: Sequence[str]) -> Columns:
        """Returns the columns by the names that they have in the file."""
        theirs = {}
        for ours, source in self._renames.items():
            theirs[ours] = [name for path in _paths_in(source) for name in _outer_names(path)]
        renamed_keys = [name for ours in keys for name in theirs.get(ours, ())]
        known = {*self._known, *(name for names in theirs.values() for name in names)}
        return Columns(list(dict.fromkeys(renamed_keys)) or keys, known)

    def _rename_columns(self, keys: Sequence[str]) -> None:
        paths = [path for source in self._renames.values() for path in _paths_in(source)]
        for row in self.rows:
            for path in paths:
                _unpack_path(row.cells, path)
        validate_columns(self.path, self.rows, [[path] for path in paths])

        # If the user named the prompt's column, no other column may be taken for the prompt.
        overruled = set(self._renames)
        if overruled & set(keys):
            overruled.update(keys)
        # A column of ours that is only quoted in a template, such as topic, keeps its own use.
        moved = {_normal_path(source) for source in self._renames.values()}
        used_up = [path for path in paths if path in moved | overruled or path not in self._known]
        for row in self.rows:
            renamed = {ours: _value_of(source, row) for ours, source in self._renames.items()}
            for path in used_up:
                row.cells.pop(path, None)
            for column in overruled:
                if row.take(column) is not None:
                    self._displaced.add(column)
                row.cells.pop(column, None)
            row.cells.update(renamed)


def _paths_in(source: str) -> list[str]:
    """Returns the columns that a template such as "{passage} {question}" or a plain name reads."""
    return [_normal_path(name) for name in _FIELD.findall(source) or [source]]


def _value_of(source: str, row: Row) -> Any:
    if not _FIELD.search(source):
        return row.cells.get(_normal_path(source))
    if row.get(*_paths_in(source)) is None:
        return None

    def text_of(field: re.Match[str]) -> str:
        cell = row.get(_normal_path(field[1]))
        return "" if cell is None else cell_text(cell)

    # In one pass, so that braces in the cells stay text. A shell makes a line break hard to type.
    return _FIELD.sub(text_of, source.replace("\\n", "\n"))


def _is_short(row: Row) -> bool:
    return format_suffix(row.path) in TABLE_SUFFIXES and None in row.cells.values()


def _normal_path(source: str) -> str:
    return ".".join(column_name(step) for step in source.split("."))


def _outer_names(source: str) -> list[str]:
    """Returns the columns that a path can start in. A column's own name can hold dots too."""
    steps = _normal_path(source).split(".")
    return [".".join(steps[:length]) for length in range(1, len(steps) + 1)]


def _unpack_path(cells: dict[str, Any], source: str) -> None:
    """Turns nested values along a path into cells of their own, such as "inputs.question".

    Their siblings become cells too, so that they are named if nothing reads them.
    """
    for outer in _outer_names(source)[:-1]:
        nested = cells.get(outer)
        if isinstance(nested, str):
            nested = literal(nested)
        if isinstance(nested, list):
            nested = dict(enumerate(nested))
        if isinstance(nested, dict):
            del cells[outer]
            for key, value in nested.items():
                cells[f"{outer}.{column_name(str(key))}"] = value
