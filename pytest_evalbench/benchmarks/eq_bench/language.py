"""The fixed phrases of EQ-Bench's prompts, and the plain form that is cut from the revise form."""

import re
from dataclasses import dataclass

# The start of a line, and any markdown or numbering there, such as "### 3. ". It also makes the
# pattern that follows it ignore letter case.
_HEADING_START = r"(?im)^[ \t#*_>\d.)-]{0,12}"


@dataclass(frozen=True)
class Language:
    """The phrases that mark the parts of a prompt, and of a reply, in one language."""

    instruction: str  # how the sentence that asks for the ratings starts
    first_heading: str
    critique_line: str
    end_marker: str
    answer_cue: str
    revised_heading: str  # a pattern
    loose_revised_heading: str  # a pattern for the word that starts it, in any letter case

    def asks_to_revise(self, prompt: str) -> bool:
        """Returns whether the prompt is in the revise form: rate, criticise, and rate again."""
        _, _, after_critique = prompt.partition(self.critique_line)
        return self.end_marker in after_critique

    def plain(self, prompt: str) -> str:
        """Returns the prompt without the critique and the second rating."""
        if not self.asks_to_revise(prompt):
            return prompt
        head, _, after_critique = prompt.partition(self.critique_line)
        head = self._shorten_instruction(head)
        head = head.replace(f"{self.first_heading}\n", "")
        ending = after_critique[after_critique.index(self.end_marker) :]
        return f"{head}\n{ending}\n{self.answer_cue}\n"

    def split_passes(self, reply: str) -> tuple[str, str]:
        """Returns a reply's text before its revised heading, and the text after it."""
        heading = re.search(self.revised_heading, reply)
        if heading is None:
            heading = re.search(_HEADING_START + self.loose_revised_heading, reply)
        if heading is None:
            return reply, ""
        return reply[: heading.start()], reply[heading.end() :]

    def _shorten_instruction(self, text: str) -> str:
        """Cuts the instruction's line after its first sentence. The rest asks for the critique."""
        before, instruction, after = text.rpartition(self.instruction)
        if not instruction:
            return text
        after = re.sub(r"\..*", ".", after, count=1)  # from the full stop to the end of the line
        return before + instruction + after


ENGLISH = Language(
    instruction="Give each of",
    first_heading="First pass scores:",
    critique_line="Critique: <your critique here>",
    end_marker="[End of answer]",
    answer_cue="Your answer:",
    revised_heading="Revised scores:",
    loose_revised_heading=r"revised\b",
)
GERMAN = Language(
    instruction="Geben Sie jeder",
    first_heading="Erste Bewertung:",
    critique_line="Kritik: <Ihre Kritik hier>",
    end_marker="[Ende der Antwort]",
    answer_cue="Ihre Antwort:",
    # One official question asks for "Revidierte Bewertung:".
    revised_heading=r"(?:Überarbeitete|Revidierte)[\w ]{0,30}:",
    loose_revised_heading="(?:überarbeitete|revidierte)",
)
