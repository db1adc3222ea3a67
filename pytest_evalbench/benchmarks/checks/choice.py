"""The check that a model chose the right one of several options. Nothing is guessed."""

import re
from collections.abc import Iterator
from string import ascii_uppercase
from typing import Any

from pytest_evalbench.benchmarks.checks.choice_cells import read_letter, read_options
from pytest_evalbench.benchmarks.checks.common import PlainCheck, quoted
from pytest_evalbench.benchmarks.checks.numerals import last_box, last_tagged_answer
from pytest_evalbench.benchmarks.checks.reading import FULL_WIDTH, INVISIBLE
from pytest_evalbench.benchmarks.checks.texts import bare
from pytest_evalbench.records import Output

# A change here makes every stored case with options count as edited.
_REQUEST = (
    'Reason step by step, and end with "The answer is (X)", where X is the letter of your choice.'
)

_LONGEST_OPTION = 2000
_ANY_LETTER = dict.fromkeys(ascii_uppercase, "")
_DECORATION = re.compile(r"\\(?:text|textbf|mathrm|mathbf|boxed|fbox)\b|\\[()\[\]]|[*`${}]|__")
_IS = r"(?:is|(?:would|should|must|will|(?:seems|appears|has)[ ]to)[ ]be)\b"
_ADVERB = (
    r"(?:therefore|thus|clearly|actually|indeed|probably|(?:most[ ])?likely(?:[ ]to[ ]be)?|"
    r"definitely|(?:almost[ ])?certainly|perhaps|maybe)"
)
_I_THINK = (
    r"(?:I(?:[ ]would|['’]d)?[ ](?:think|believe|guess|say)|"
    r"I(?:[ ]am|['’]m)[ ](?:(?:fairly|pretty|quite)[ ])?(?:sure|confident))"
)
_LEAD_IN = re.compile(
    rf"""
    (?:
      (?: \banswers? | \b(?:correct|best|right|final|my)[ ](?:option|choice|guess) | 答案 )
      (?:[ ]to[ ](?:this|the|your)[ ]question|[ ]here)?
      (?: "?[ ]?: | [是为]:? | [ ]{_IS} (?:[ ]{_ADVERB})? :? )
      # A heading, with the choice on the next line.
    | ^[^\w\n]{{0,12}} (?:(?:step[ ])?\d+[.:][ ])?
      (?:(?:the|final|correct|my)[ ]){{0,2}} (?:answer|choice|conclusion) :?[ ]*$
    )
    \s{{0,6}} (?:[->][ ])?
    (?:{_I_THINK},?[ ](?:that[ ])?)? (?:(?:it[ ]{_IS}|it['’]s)[ ])? (?:{_ADVERB},?[ ])?
    | \bI(?:[ ]would|['’]d|[ ]will|['’]ll)?[ ]
      (?:choose|pick|select|go[ ]with|say|guess|lean[ ]towards?)[ ]
    | \bbut[ ](?:it[ ]is[ ]|it['’]s[ ])?(?:probably|most[ ]likely)[ ]
    | \b{_I_THINK}[ ](?:that[ ])?(?:it[ ]{_IS}|it['’]s)[ ](?:{_ADVERB}[ ])?
    """,
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
# Words before a lead-in that take the statement back, as in "I doubt that the answer is".
_NOT_ASSERTED = re.compile(
    r"(?:\b(?:if|whether|suppose|assume)|(?:n't|n’t|\bnot) (?:think|believe|say|sure)|\bdoubt)"
    r"(?: that)? (?:the )?(?:correct )?\Z|"
    r"\b(?:wrong|incorrect|other|each|possible|remaining) \Z",
    re.IGNORECASE,
)
_LETTER = re.compile(
    r"""["'“]?(?i:(?:option|choice|letter)[ ])?"""
    r"""(?:[(\[][ ]?(?P<enclosed>[A-Za-z])[ ]?[)\]]|(?P<bare>[A-Za-z])(?![A-Za-z\d'’])\)?)["”]?"""
)
# What shows that a bare letter is not the start of "A city", "B cells" or "E. coli".
_AFTER_A_LETTER = re.compile(
    r"[ ]*(?:\Z|[,;:!(。]|\.(?![ ]?[a-z])|[-–—][ ]|(?:because|since|as|here)\b)"
)
_ANOTHER_LETTER = re.compile(
    r"[ ]?(?:,?[ ]?(?:or|and|/|&)[ ]?(?:(?:maybe|possibly|perhaps|option)[ ])?"
    r"(?:\([A-Z]\)|[A-Z]\b(?![ ][a-z]|'))"
    r"|,[ ]?\(?[A-Z]\)?(?:[.,]|\Z|[ ](?:or|and)\b))"
)
_CALLED_CORRECT = re.compile(
    r"(?:\(|\b[Oo]ption \(?|^)([A-Z])\)? is (?:the )?(?:correct|right)\b", re.MULTILINE
)
_BOLD = re.compile(r"\*\*([^*\n]{1,300})\*\*")
# The start of an option in a list: "A.", "(b)", "[C]", "D -" or "1. A."
_LABELLED_LINE = re.compile(
    r"(?m)^(?:\d+[.)])?[^\w\n]{0,4}(?:Option )?([A-Z](?=[.):\]]| [-–] )|[a-z](?=\)))"
)
_LETTER_IN_BRACKETS_WITH_TEXT = re.compile(r"\(([A-Z])[.:] (.*)\)\.?")  # "(B. Iron)"
_TEXT_WITH_LETTER_IN_BRACKETS = re.compile(r"(.+) \((?:[Oo]ption )?([A-Z])\)\.?")  # "Iron (B)"
_REJECTS = re.compile(
    r"n['’]t\b|\b(?:not|no|never|cannot|wrong|incorrect|false|but|eliminat\w+|rule[sd]? out|if)\b",
    re.IGNORECASE,
)


class Choice(PlainCheck):
    def __init__(self, cell: Any, options: Any) -> None:
        """Without `options`, they are in the prompt, and only a letter is read."""
        self._has_texts = options is not None
        self._options = read_options(options) if self._has_texts else _ANY_LETTER
        self.expectation = read_letter(cell, list(self._options) if self._has_texts else None)

    @property
    def expected(self) -> str:
        letter = f"({self.expectation})"
        return f"{letter} {self._options[self.expectation]}" if self._has_texts else letter

    def posed(self, question: str) -> str:
        """Returns the question with its options, as it is sent."""
        if not self._has_texts:
            return f"{question}\n\n{_REQUEST}"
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
        return self._as_first_line(reply) or self._as_last_line(reply) or self._in_bold(reply)

    def _as_first_line(self, reply: str) -> str | None:
        """A line such as "C) Oslo" may be followed by its reasons, but not by the other options."""
        first_line, _, rest = _plain(reply).strip().partition("\n")
        if rest and (_LABELLED_LINE.search(rest) or not _LETTER.match(first_line)):
            return None
        return self._alone(first_line)

    def _as_last_line(self, reply: str) -> str | None:
        """Reasons may end with an option, on a line of its own or in bold. A list may not."""
        reasons, _, last_line = reply.rstrip().rpartition("\n")
        line = _plain(last_line).strip()
        spans = [line] if _LETTER.match(line) else []
        if not _REJECTS.search(_BOLD.sub("", last_line)):
            spans += [span for span in _BOLD.findall(last_line) if _LETTER.match(_plain(span))]
        letters = {self._alone(_plain(span)) for span in spans} - {None}
        if len(letters) != 1:
            return None
        letter = letters.pop()
        listed = _LABELLED_LINE.findall(_plain(reasons))
        goes_on = letter and listed and ord(listed[-1].upper()) + 1 == ord(letter)
        return None if goes_on and _LABELLED_LINE.match(line) else letter

    def _in_bold(self, reply: str) -> str | None:
        """Returns the option that a sentence has in bold, if no other option is in bold."""
        found = []
        for line in reply.splitlines():
            spans = [_plain(span) for span in _BOLD.findall(line)]
            letters = [self._alone(span) for span in spans if _LABELLED_LINE.match(span)]
            is_asserted = not (
                _REJECTS.search(_BOLD.sub("", line)) or _LABELLED_LINE.match(_plain(line))
            )
            found += [letter if is_asserted else None for letter in letters if letter]
        return found[0] if len(set(found)) == 1 else None

    def _statements(self, reply: str) -> Iterator[tuple[int, str | None]]:
        """Yields the place and the letter of each. One that hedges has no letter."""
        text = _plain(reply)
        for lead_in in _LEAD_IN.finditer(text):
            if _NOT_ASSERTED.search(text[max(lead_in.start() - 40, 0) : lead_in.start()]):
                continue
            line, _, rest = text[lead_in.end() : lead_in.end() + _LONGEST_OPTION].partition("\n")
            if "\n" in lead_in[0] and self._starts_a_list(line, rest):
                continue
            for letter in self._opening(line):
                yield lead_in.end(), letter
        for statement in _CALLED_CORRECT.finditer(text):
            before = text[max(statement.start() - 40, 0) : statement.start()]
            is_asserted = not (
                re.search(r"\b(?:nor|or|and|that) \Z", before) or _NOT_ASSERTED.search(before)
            )
            if is_asserted and statement[1] in self._options:
                yield statement.start(), statement[1]
        box = last_box(reply)
        if box:
            place, content = box
            for letter in self._opening(_plain(content).replace("\\", " ").strip()):
                yield len(_plain(reply[:place])), letter
        tagged = last_tagged_answer(reply)
        if tagged:
            place, content = tagged
            letter = self.chosen_in(content) or next(self._opening(_plain(content)), None)
            if letter:  # it outranks what is said within it
                yield len(_plain(reply[:place] + content)) + len("<answer>"), letter

    def _starts_a_list(self, line: str, rest: str) -> bool:
        first, second = _LABELLED_LINE.match(line), _LABELLED_LINE.match(rest.lstrip())
        return bool(first and second and ord(first[1]) + 1 == ord(second[1]))

    def _opening(self, line: str) -> Iterator[str | None]:
        """Yields the choice that a line opens with, if it opens with one."""
        alone = self._alone(line)
        match = _LETTER.match(line)
        if alone:
            yield alone
        elif match and self._is_a_letter(match, line[match.end() :]):
            letter, rest = (match["enclosed"] or match["bare"]).upper(), line[match.end() :]
            contradicts = self._with_text(rest.lstrip(".:,- ")) not in (None, letter)
            after_text = rest.lstrip(".:- ").removeprefix(self._options.get(letter, ""))
            hedges = _ANOTHER_LETTER.match(rest) or _ANOTHER_LETTER.match(after_text)
            yield None if contradicts or hedges else letter

    def _is_a_letter(self, match: re.Match[str], rest: str) -> bool:
        if (match["enclosed"] or match["bare"]) == "X" and not self._options.get("X"):
            return False  # it only repeats the request
        if match["enclosed"]:
            return True
        is_set_off = (
            match[0].endswith(")") or _AFTER_A_LETTER.match(rest) or _ANOTHER_LETTER.match(rest)
        )
        return match["bare"].isupper() and bool(is_set_off)

    def _alone(self, text: str) -> str | None:
        """Returns the choice if the text is nothing but a letter, an option, or both."""
        text = text.strip()
        bracketed = _LETTER_IN_BRACKETS_WITH_TEXT.fullmatch(text)
        if bracketed:
            return self._alone(f"{bracketed[1]}. {bracketed[2]}")
        named = _TEXT_WITH_LETTER_IN_BRACKETS.fullmatch(text)
        if named and self._with_text(named[1]) == named[2]:
            return named[2]
        match = _LETTER.match(text)
        if match:
            letter, rest = (match["enclosed"] or match["bare"]).upper(), text[match.end() :]
            if self._is_rest_of_option(letter, rest) or self._could_be_labelled(text):
                return letter if letter != "X" or self._options.get("X") else None
        return self._with_text(text)

    def _is_rest_of_option(self, letter: str, rest: str) -> bool:
        rest = _comparable(rest.lstrip(".:,-– "))
        return letter in self._options and rest in ("", _comparable(self._options[letter]))

    def _could_be_labelled(self, text: str) -> bool:
        """Where the options' texts are not known, any text may follow one letter."""
        label = re.match(r"\(?[A-Z](?:\)|[.:] (?![a-z]))", text)
        if self._has_texts or not label:
            return False
        rest = text[label.end() :]
        others = _ANOTHER_LETTER.match(rest) or re.search(r"(?<!\w)\(?[A-Z][).] ", rest)
        return not (others or re.match(r" ?(?:is|are|was) ", rest))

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
