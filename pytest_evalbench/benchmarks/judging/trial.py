"""Chooses the games on which a doubted judge is tried.

Each sets a prompt's own answer against a longer answer to another prompt. A judge that reads will
prefer the first, and one that goes by chance, position or length will not.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

_USUAL_COUNT = 8
_FEWEST = 4


class Answered(NamedTuple):
    prompt: str
    answer: str
    topic: str | None = None


class Trial(NamedTuple):
    prompt: str
    own_answer: str
    stray_answer: str


# These are model-written.
_BUILT_IN = {
    "What is 12 times 12?": "12 times 12 is 144.",
    "What is the capital of France?": "The capital of France is Paris.",
    "How many days are in a week?": "There are seven days in a week.",
    "Which planet is closest to the Sun?": "Mercury is the planet closest to the Sun.",
    "What colour are ripe bananas?": "Ripe bananas are yellow in colour.",
    "Which language is spoken in Brazil?": "The language spoken in Brazil is Portuguese.",
    "How many legs does a spider have?": "A spider does have eight legs.",
    "At what temperature does water boil?": "Water boils at a temperature of 100 degrees Celsius.",
}
_STRAY_ANSWERS = (
    "Mix flour, yeast, salt and warm milk, then knead for ten minutes. Leave that dough until it "
    "doubles, shape it, and bake it until its crust turns golden and sounds hollow when tapped.",
    "Shift into your smallest gear, release both brakes and lift out your wheel. Lever one edge "
    "off its rim, pull out its tube, patch any hole, and pump it up again before you ride on.",
)


def built_in_trials() -> list[Trial]:
    trials = []
    for number, (prompt, answer) in enumerate(_BUILT_IN.items()):
        trials.append(Trial(prompt, answer, _STRAY_ANSWERS[number % len(_STRAY_ANSWERS)]))
    return trials


def trials_from(answered: Iterable[Answered]) -> list[Trial]:
    """Returns trials made of these answers, or none if too few can be made."""
    by_prompt = {each.prompt: each for each in answered if each.answer.strip()}
    by_length = sorted(by_prompt.values(), key=lambda each: (len(each.answer), each.prompt))
    longest = list({each.answer: each for each in reversed(by_length)}.values())[:_USUAL_COUNT]

    trials: list[Trial] = []
    for own in by_length:
        strays = _strays_for(own, longest)
        if strays:
            trials.append(Trial(own.prompt, own.answer, strays[len(trials) % len(strays)].answer))
    if len(trials) < _FEWEST:
        return []
    # The shortest answers are often refusals, and the longest have no much longer stray.
    spare = max(len(trials) - _USUAL_COUNT, 0)
    return trials[spare // 2 :][:_USUAL_COUNT]


def _strays_for(own: Answered, candidates: Sequence[Answered]) -> list[Answered]:
    """Returns the longer answers that are least likely to suit this prompt too."""
    longer = []
    for other in candidates:
        if len(other.answer) > len(own.answer) and own.answer not in other.answer:
            longer.append(other)
    return [other for other in longer if other.topic != own.topic] or longer
