"""The check that an answer comes to the right number."""

import re
from decimal import Decimal
from fractions import Fraction
from typing import Any

from pytest_evalbench.benchmarks.checks.common import PlainCheck, quoted
from pytest_evalbench.benchmarks.checks.numerals import (
    Numeral,
    last_box,
    last_tagged_answer,
    numerals_in,
    spelt_plainly,
)
from pytest_evalbench.datasets.cells import cell_text
from pytest_evalbench.records import Output
from pytest_evalbench.text import one_line

_DECIMAL_COMMA = re.compile(r"\D*\d[\d. ]*,(?:\d{1,2}|\d{4,})\D*")  # "3,5" or "1.250,00 €"
_SPACED_THOUSANDS = re.compile(r"\D*\d{1,3}(?:[\s'’]\d{3})+(?:[.,]\d+)?\D*")  # "1 250" or "1'250"
_SCALE_AT_THE_END = re.compile(
    r"\d(?:[kKMB]\b|\s?(?i:hundred|thousand|[mb]illion|trillion|[mb]n\b|lakh|crore|[千万亿億]))\D*\Z"
)
_WORDS_OF_A_SENTENCE = 4
_BOLD = re.compile(r"(\*\*|__)(?=\S)(.{1,200}?)\1( (?:thousand|[mb]illion|trillion))?")
_LIST_NUMBER = re.compile(r"\A\s*\*\*\d+[.)](?:\*\*| [^*]{1,100}\*\*)(?=:? *\S)")  # "**3.** So"
_STARTS_WITH_NUMBER = re.compile(r"(?:[-−+~≈$€£¥₹ ]|\\[$(])*(?:\.?\d|\\[dt]?frac)")
# A letter on its own is a variable, unless it follows the number and is a common unit.
_VARIABLE = re.compile(r"(?<![^\W\d]|['’/°])[A-Za-z\u0391-\u03c9](?![^\W\d]|\.[a-z])")
_UNIT = re.compile(r"\A\s*[mgshlLVWANJCFKΩ](?![^\W\d])|\ba (?=[a-z]{2})")
_MATHEMATICS = re.compile(
    r"\\[A-Za-z]|[<>≤≥+*^_|∞±√∛∜]|!\s*\Z|(?<![\w°]) /[a-cxyzn]\b|"
    rf"\b(?:sqrt|pi|ln|log|exp|sin|cos|tan|[xyz]{{2,3}}|abc?)\b|{_VARIABLE.pattern}"
)


class Number(PlainCheck):
    def __init__(self, cell: Any, tolerance: Any = None) -> None:
        self.as_typed = cell_text(cell)
        wanted = _read_cell(self.as_typed)
        assert wanted.value is not None
        self._value, self._is_percentage = wanted.value, wanted.is_percentage
        self._tolerance = Fraction(0)
        self.expectation = _spelled(self._value) + "%" * self._is_percentage
        if tolerance is not None:
            self._tolerance = _read_tolerance(cell_text(tolerance), self._value)
            self.expectation += f" ± {_spelled(self._tolerance)}"

    def problem_with(self, output: Output) -> str | None:
        given = _answer_in(output.text)
        values = self._values_of(given) if given else []
        if any(abs(value - self._value) <= self._tolerance for value in values):
            return None
        found = one_line(given.text, 40) if given else "no number"
        return f"expected {self.expectation}, got {found} in {quoted(output.as_text())}"

    def _values_of(self, given: Numeral) -> list[Fraction]:
        """Returns what the answer can mean in the cell's unit: 12.5% is both 12.5 and 0.125."""
        if given.value is None:
            return []
        if given.is_percentage == self._is_percentage:
            return [given.value]
        return [given.value, given.value / 100 if given.is_percentage else given.value * 100]


def _answer_in(text: str) -> Numeral | None:
    """Returns the number in the last box or tag, or in the last line's bold, or else the last."""
    box, tagged = last_box(text), last_tagged_answer(text)
    if tagged and not (box and box[0] > tagged[0]):
        return _answer_in_tag(tagged[1])
    if box:
        numerals = numerals_in(_last_side(box[1]))
        if len({numeral.value for numeral in numerals}) > 1:  # "3 or 5" answers neither
            return Numeral(box[1], None)
        return numerals[0] if numerals else None

    last_line = _LIST_NUMBER.sub("", text.rstrip().rpartition("\n")[2])
    bold = [span + size for _, span, size in _BOLD.findall(last_line)]
    bold = [span for span in bold if _STARTS_WITH_NUMBER.match(span)]
    in_bold = numerals_in(_last_side(bold[0])) if len(bold) == 1 else []
    if in_bold:
        return in_bold[0]
    numerals = numerals_in(text)
    return numerals[-1] if numerals else None


def _answer_in_tag(content: str) -> Numeral | None:
    if "\n" in content or last_box(content) or not _STARTS_WITH_NUMBER.match(content):
        return _answer_in(content)
    if re.search(r"\d or \W?\d", content):
        return Numeral(content, None)
    return next(iter(numerals_in(_last_side(content))), None)


def _last_side(equation: str) -> str:
    return re.split(r"=|\\approx|≈", equation)[-1]


def _is_formula(cell: str) -> bool:
    """Says whether a cell has more mathematics than a number, its unit, and a sum before it."""
    box = last_box(cell)
    text = spelt_plainly(box[1] if box else cell)
    if _is_prose(text):
        return False
    *working, result = text.split("=")
    for side in working:
        is_a_name = re.fullmatch(r"[\s$]*\w+\s*", side)
        if not is_a_name and _VARIABLE.search(re.sub(r"(?<=\d) ?x ?(?=\d)", "*", side)):
            return True
    numerals = numerals_in(result)
    if not numerals:
        return False
    before, _, after = result.rpartition(numerals[-1].text)
    before = re.sub(r"\A\s*(?:\+|[A-Z]\$)", "", before)  # "+5" or "R$ 20"
    after = _UNIT.sub("", after, count=1)
    is_in_brackets = re.search(r"[(\[]", before) and "," in result
    return bool(is_in_brackets or _MATHEMATICS.search(f"{before} {after}"))


def _is_prose(text: str) -> bool:
    return len(re.findall(r"(?<![\\\w])[^\W\d]{2,}", text)) >= _WORDS_OF_A_SENTENCE


def _read_cell(cell: str) -> Numeral:
    """Returns the cell's one number, or the one that a worked solution ends on."""
    text = cell.rpartition("####")[2]
    if _DECIMAL_COMMA.fullmatch(text):
        raise ValueError(f"{quoted(text)} seems to have a decimal comma; write it with a point")
    if _SCALE_AT_THE_END.search(text):
        raise ValueError(f"{quoted(text)} has a word for its size; write only digits")
    if _is_formula(text) and numerals_in(text):
        raise ValueError(
            f"{quoted(text)} is a formula, and not one number; write its value, or grade such "
            "answers with another tool and read its run with evalbench import"
        )
    is_solution = "=" in text or _is_prose(text)
    has_several = len(numerals_in(text)) > 1 and not is_solution and not last_box(text)
    if has_several or _SPACED_THOUSANDS.fullmatch(text):
        raise ValueError(f"{quoted(text)} could be one number or several; write only digits")
    wanted = _answer_in(text)
    if wanted is None:
        raise ValueError(f"{quoted(text)} has no number")
    if wanted.value is None:
        raise ValueError(
            f"{quoted(wanted.text)} is a time, a date or a formula, and not one number; write its "
            "value, or use the column contains. Other tools grade formulas, and evalbench import "
            "reads their runs"
        )
    return wanted


def _read_tolerance(text: str, wanted: Fraction) -> Fraction:
    match = re.fullmatch(r"(?:±|\+/-)?\s*(\d*\.?\d+(?:[eE][-+]?\d\d?)?)\s*(%?)", text)
    if not match:
        raise ValueError(f"its tolerance is {quoted(text)}; write it as 0.05 or 1%")
    size = Fraction(Decimal(match[1]))
    return size * abs(wanted) / 100 if match[2] else size


def _spelled(value: Fraction) -> str:
    decimal = Decimal(value.numerator) / value.denominator
    return f"{decimal.normalize():f}" if decimal == value else str(value)
