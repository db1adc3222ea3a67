"""The check that a model chose the right one of several options. Nothing is guessed."""

import re
from collections.abc import Iterator
from string import ascii_uppercase
from typing import Any

from pytest_evalbench.benchmarks.checks.common import PlainCheck, quoted
from pytest_evalbench.benchmarks.checks.numerals import last_box
from pytest_evalbench.benchmarks.checks.reading import FULL_WIDTH, INVISIBLE
from pytest_evalbench.benchmarks.checks.texts import bare
from pytest_evalbench.datasets.cells import cell_text, structured
from pytest_evalbench.records import Output
from pytest_evalbench.text import well_formed

# A change here makes every stored case with options count as edited.
_REQUEST = (
    'Reason step by step, and end with "The answer is (X)", where X is the letter of your choice.'
)

_LONGEST_OPTION = 2000
_DECORATION = re.compile(r"\\(?:text|textbf|mathrm|mathbf|boxed)\b|\\[()\[\]]|[*`${}]|__")
_LEAD_IN = re.compile(
    r"""
    (?: \banswers? | \b(?:correct|best|right|final|my)[ ](?:option|choice) | 答案 )
    (?:[ ]to[ ](?:this|the|your)[ ]question)?
    (?: "?[ ]?: | [是为]:? | [ ](?:is|(?:would|should|must|will)[ ]be)\b
        (?:[ ](?:therefore|thus|clearly|actually|indeed|probably|(?:most[ ])?likely))? :? )
    \s{0,4}
    | \bI(?:[ ]would|'d|[ ]will|'ll)?[ ](?:choose|pick|select|go[ ]with)[ ]
    """,
    re.IGNORECASE | re.VERBOSE,
)
# Words before a lead-in that take the statement back, as in "I doubt that the answer is".
_NOT_ASSERTED = re.compile(
    r"(?:\b(?:if|whether|suppose|assume)|(?:n't|n’t|\bnot) (?:think|believe|say|sure)|\bdoubt)"
    r"(?: that)? (?:the )?(?:correct )?\Z|\b(?:wrong|incorrect) \Z",
    re.IGNORECASE,
)
_LETTER = re.compile(
    r"""["'“]?(?i:(?:option|choice|letter)[ ])?"""
    r"""(?:[(\[][ ]?(?P<enclosed>[A-Za-z])[ ]?[)\]]|(?P<bare>[A-Za-z])(?![A-Za-z\d'’])\)?)["”]?"""
)
# What shows that a bare letter is not the start of "A city", "B cells" or "E. coli".
_AFTER_A_LETTER = re.compile(
    r"[ ]*(?:\Z|[,;:!(。]|\.(?![ ]?[a-z])|[-–—][ ]|(?:because|since|as)\b)"
)
_ANOTHER_LETTER = re.compile(
    r"[ ]?(?:,?[ ]?(?:or|and|/|&)[ ]?(?:(?:maybe|possibly|perhaps|option)[ ])?"
    r"(?:\([A-Z]\)|[A-Z]\b(?![ ][a-z]|'))"
    r"|,[ ]?\(?[A-Z]\)?(?:[.,]|\Z|[ ](?:or|and)\b))"
)
_CALLED_CORRECT = re.compile(
    r"(?:\(|\b[Oo]ption \(?|^)([A-Z])\)? is (?:the )?(?:correct|right)\b", re.MULTILINE
)


class Choice(PlainCheck):
    def __init__(self, cell: Any, options: Any) -> None:
        self._options = _read_options(options)
        self.expectation = _read_letter(cell, list(self._options))

    @property
    def expected(self) -> str:
        return f"({self.expectation}) {self._options[self.expectation]}"

    def posed(self, question: str) -> str:
        """Returns the question with its options, as it is sent."""
        lines = [f"{letter}. {text}" for letter, text in self._options.items()]
        return "\n\n".join([question, "\n".join(lines), _REQUEST])

    def problem_with(self, output: Output) -> str | None:
        chosen = self.chosen_in(output.text)
        if chosen == self.expectation:
            return None
        found = f"({chosen})" if chosen else "no one choice"
        return f"expected ({self.expectation}), got {found} in {quoted(output.as_text())}"

    def chosen_in(self, reply: str) -> str | None:
        """Returns the letter that the reply states last, or that is all there is to it."""
        reply = reply.translate(FULL_WIDTH | INVISIBLE)
        statements = sorted(self._statements(reply), key=lambda statement: statement[0])
        if statements:
            return statements[-1][1]
        first_line, _, rest = _plain(reply).strip().partition("\n")
        if not rest:
            return self._alone(first_line)
        # "C) Oslo" may be followed by its reasons, but not by the other options.
        lists_others = re.search(r"(?m)^\W{0,4}[A-Z][.):]", rest)
        return self._alone(first_line) if _LETTER.match(first_line) and not lists_others else None

    def _statements(self, reply: str) -> Iterator[tuple[int, str | None]]:
        """Yields the place and the letter of each. One that hedges has no letter."""
        text = _plain(reply)
        for lead_in in _LEAD_IN.finditer(text):
            if _NOT_ASSERTED.search(text[max(lead_in.start() - 40, 0) : lead_in.start()]):
                continue
            line = text[lead_in.end() : lead_in.end() + _LONGEST_OPTION].partition("\n")[0]
            for letter in self._opening(line):
                yield lead_in.end(), letter
        for statement in _CALLED_CORRECT.finditer(text):
            if not re.search(r"\b(?:nor|or|and|if|that) \Z", text[: statement.start()][-8:]):
                yield statement.start(), statement[1]
        box = last_box(reply)
        if box:
            place, content = box
            for letter in self._opening(_plain(content).replace("\\", " ").strip()):
                yield len(_plain(reply[:place])), letter

    def _opening(self, line: str) -> Iterator[str | None]:
        """Yields the choice that a line opens with, if it opens with one."""
        alone = self._alone(line)
        match = _LETTER.match(line)
        if alone:
            yield alone
        elif match and self._is_a_letter(match, line[match.end() :]):
            letter, rest = (match["enclosed"] or match["bare"]).upper(), line[match.end() :]
            contradicts = self._with_text(rest.lstrip(".:,- ")) not in (None, letter)
            yield None if contradicts or _ANOTHER_LETTER.match(rest) else letter

    def _is_a_letter(self, match: re.Match[str], rest: str) -> bool:
        if (match["enclosed"] or match["bare"]) == "X" and "X" not in self._options:
            return False  # it only repeats the request
        if match["enclosed"]:
            return True
        is_set_off = (
            match[0].endswith(")") or _AFTER_A_LETTER.match(rest) or _ANOTHER_LETTER.match(rest)
        )
        return match["bare"].isupper() and bool(is_set_off)

    def _alone(self, text: str) -> str | None:
        """Returns the choice if the text is nothing but a letter, an option, or both."""
        match = _LETTER.match(text.strip())
        if match:
            letter = (match["enclosed"] or match["bare"]).upper()
            rest = _comparable(text.strip()[match.end() :].lstrip(".:,-– "))
            if letter in self._options and rest in ("", _comparable(self._options[letter])):
                return letter
        return self._with_text(text)

    def _with_text(self, text: str) -> str | None:
        """Returns the letter of the one option that has this text."""
        wanted = _comparable(text)
        letters = [
            letter for letter, option in self._options.items() if _comparable(option) == wanted
        ]
        return letters[0] if wanted and len(letters) == 1 else None


def _plain(text: str) -> str:
    return _DECORATION.sub("", text)


def _comparable(text: str) -> str:
    return bare(_plain(text))


def _read_options(cell: Any) -> dict[str, str]:
    options = structured(cell) if isinstance(cell, str) else cell
    if not isinstance(options, list) or not 2 <= len(options) <= len(ascii_uppercase):
        raise ValueError(
            'its choices are not a list of 2 to 26 options, such as ["Oslo", "Bergen"]'
        )
    if any(isinstance(option, dict | list) for option in options):
        raise ValueError("one of its choices is not a text; put quotes around each")
    texts = [well_formed(cell_text(option)) for option in options]
    return dict(zip(ascii_uppercase, texts, strict=False))


def _read_letter(cell: Any, letters: list[str]) -> str:
    typed = cell_text(cell).removesuffix(".0").strip("().").upper()
    if typed in letters:
        return typed
    if typed.isascii() and typed.isdigit() and int(typed) < len(letters):
        return letters[int(typed)]
    raise ValueError(
        f"{quoted(cell_text(cell))} is none of its {len(letters)} choices; write a letter from "
        f"A to {letters[-1]}, or an index from 0 to {len(letters) - 1}"
    )
