"""The fixed phrases of EQ-Bench's prompts, and the plain form that is cut from the revise form."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Language:
    instruction: str  # how the sentence that asks for the ratings starts
    first_heading: str
    critique_line: str
    end_marker: str
    answer_cue: str
    revised_heading: str  # a pattern
    loose_revised_heading: str  # a pattern for the word that starts it, in any letter case

    def asks_to_revise(self, prompt: str) -> bool:
        return self.end_marker in prompt.partition(self.critique_line)[2]

    def plain(self, prompt: str) -> str:
        """The prompt without the critique and the second rating."""
        if not self.asks_to_revise(prompt):
            return prompt
        head, _, rest = prompt.partition(self.critique_line)
        before, instruction, after = head.rpartition(self.instruction)
        if instruction:
            head = before + instruction + re.sub(r"\..*", ".", after, count=1)
        head = head.replace(f"{self.first_heading}\n", "")
        return f"{head}\n{rest[rest.index(self.end_marker) :]}\n{self.answer_cue}\n"

    def split_passes(self, reply: str) -> tuple[str, str]:
        """A reply's text before its revised heading, and after it."""
        heading = re.search(self.revised_heading, reply) or re.search(
            rf"(?im)^[ \t#*_>\d.)-]{{0,12}}{self.loose_revised_heading}", reply
        )
        return (reply[: heading.start()], reply[heading.end() :]) if heading else (reply, "")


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
