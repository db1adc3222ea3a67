"""The checks on an answer's text."""

import json
import re
from collections.abc import Iterator
from typing import Any

from pytest_evalbench.benchmarks.checks.common import (
    PlainCheck,
    got,
    list_of_texts,
    object_or_list,
    quoted,
    refuse_broken_list,
    texts_or_whole_cell,
    without_fence,
)
from pytest_evalbench.benchmarks.checks.reading import caseless, folded, without_markup
from pytest_evalbench.datasets.cells import Unquoted, cell_text
from pytest_evalbench.json_values import same_json
from pytest_evalbench.records import Output

# "1,250.50", "3,5" or "12". In "1,2,3" there are three.
_NUMBER = re.compile(
    r"\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|(?<![\d,])\d+,\d\d?(?![\d]|,\d)|\d+(?:\.\d+)?"
)


class Equals(PlainCheck):
    def __init__(self, cell: Any) -> None:
        self.as_typed = cell_text(cell)
        if isinstance(cell, list):
            cell = [each.value if isinstance(each, Unquoted) else each for each in cell]
        self.expectation = cell_text(cell)
        self._structure = object_or_list(self.expectation)

    @property
    def expected(self) -> str:
        return self.expectation if self._structure is None else _indented(self._structure)

    def problem_with(self, output: Output) -> str | None:
        if _equals(output.text, self.expectation):
            return None
        problem = f"expected {quoted(self.expectation)}, {got(output)}"
        if isinstance(self._structure, list) and _structure_of(output.text) is None:
            problem += "; if any one of these is right, use the column one_of"
        return problem

    def comparable(self, output: Output) -> str:
        structure = None if self._structure is None else _structure_of(output.text)
        return output.as_text() if structure is None else _indented(structure)


class OneOf(PlainCheck):
    def __init__(self, cell: Any) -> None:
        self.expectation = list_of_texts(cell)

    def problem_with(self, output: Output) -> str | None:
        if any(_equals(output.text, text) for text in self.expectation):
            return None
        return f"expected {' or '.join(map(quoted, self.expectation))}, {got(output)}"


class Contains(PlainCheck):
    def __init__(self, cell: Any) -> None:
        self.expectation = texts_or_whole_cell(cell)

    def problem_with(self, output: Output) -> str | None:
        missing = [quoted(text) for text in self.expectation if not _contains(output.text, text)]
        if not missing:
            return None
        return f"expected it to contain {' and '.join(missing)}, {got(output)}"


class ContainsAny(PlainCheck):
    def __init__(self, cell: Any) -> None:
        self.expectation = list_of_texts(cell)

    def problem_with(self, output: Output) -> str | None:
        if any(_contains(output.text, text) for text in self.expectation):
            return None
        return f"expected it to contain {' or '.join(map(quoted, self.expectation))}, {got(output)}"


class NotContains(PlainCheck):
    def __init__(self, cell: Any) -> None:
        refuse_broken_list(cell)  # as one text, it would never be found
        self.expectation = texts_or_whole_cell(cell)

    def problem_with(self, output: Output) -> str | None:
        present = []
        for text in self.expectation:
            if any(wanted in answer for answer, wanted in _readings(output.text, text)):
                present.append(quoted(text))
        if not present:
            return None
        return f"expected it not to contain {' or '.join(present)}, {got(output)}"


def bare(text: str) -> str:
    """Returns a short answer without letter case, typography, outer space and a final full stop."""
    return _trimmed(folded(text))


def _readings(answer: str, wanted: str) -> Iterator[tuple[str, str]]:
    """Yields the two texts in each of the forms in which they are compared."""
    yield caseless(answer), caseless(wanted)
    # A text without a letter or a digit, such as a dash or "**", is about those very characters.
    if any(character.isalnum() for character in wanted):
        answer = folded(answer)
        yield answer, folded(wanted)
        yield without_markup(answer), folded(wanted)


def _equals(answer: str, wanted: str) -> bool:
    structure = object_or_list(wanted)
    if structure is not None and _structure_of(answer) is not None:
        return same_json(_structure_of(answer), structure)
    readings = (*_readings(answer, wanted), *_readings(without_fence(answer), wanted))
    return any(_trimmed(first) == _trimmed(second) for first, second in readings)


def _contains(answer: str, wanted: str) -> bool:
    readings = list(_readings(answer, wanted))
    # Folding can only join digits into longer numbers, so the folded readings decide.
    return any(_has_outside_longer_numbers(*reading) for reading in readings[1:] or readings)


def _has_outside_longer_numbers(answer: str, wanted: str) -> bool:
    if wanted not in answer:
        return False
    if not (wanted[0].isdigit() or wanted[-1].isdigit()):
        return True
    no_starts: set[int] = set()
    no_ends: set[int] = set()
    for number in _NUMBER.finditer(answer):
        # "30" may end before the ".00" of "30.00".
        significant = re.sub(r"\.0+\Z", "", number[0])
        if "." in significant:
            significant = significant.rstrip("0")
        no_starts.update(range(number.start() + 1, number.end()))
        no_ends.update(range(number.start() + 1, number.start() + len(significant)))
    for place in re.finditer(f"(?={re.escape(wanted)})", answer):
        starts_within = wanted[0].isdigit() and place.start() in no_starts
        ends_within = wanted[-1].isdigit() and place.start() + len(wanted) in no_ends
        if not starts_within and not ends_within:
            return True
    return False


def _trimmed(text: str) -> str:
    return text.strip().removesuffix(".").removesuffix("。").rstrip()


def _structure_of(answer: str) -> Any:
    return object_or_list(without_fence(answer))


def _indented(structure: Any) -> str:
    return json.dumps(structure, indent=2, ensure_ascii=False, sort_keys=True)
