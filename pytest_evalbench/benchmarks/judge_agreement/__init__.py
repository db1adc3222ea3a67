"""Measures a judge against people's labels, by default those of LLMBar (arXiv 2310.07641)."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

from pytest_evalbench.benchmarks.asking import USUAL_MAX_TOKENS
from pytest_evalbench.benchmarks.base import Ask, Benchmark, Dataset, Findings, gather_all
from pytest_evalbench.benchmarks.judge_agreement import leanings
from pytest_evalbench.benchmarks.judge_agreement.data import (
    COLUMNS,
    NEEDED_COLUMNS,
    LabelledPair,
    Winner,
    read_labelled_pairs,
    read_llmbar,
)
from pytest_evalbench.benchmarks.judging.criteria import judge_prompt
from pytest_evalbench.benchmarks.judging.one_game import play_game
from pytest_evalbench.benchmarks.judging.verdicts import MARGINS
from pytest_evalbench.datasets import DataStore, only_file
from pytest_evalbench.datasets.user_file import UserFile
from pytest_evalbench.errors import UsageError
from pytest_evalbench.records import ItemResult, Role
from pytest_evalbench.stats.intervals import Estimate, Observation, pass_rate_interval
from pytest_evalbench.text import CHARACTERS_PER_TOKEN, counted, digest

NAME = "judge_agreement"

_SUBSETS = ("Natural", "Neighbor", "GPTInst", "GPTOut", "Manual")
_INSTRUCTION_TOKENS = 250
_JUDGMENT_TOKENS = 300
_CHOICES = {
    "A": "chose answer A",
    "B": "chose answer B",
    "tie": "saw a tie",
    None: "gave no verdict",
}


class JudgeAgreement(Benchmark[LabelledPair]):
    """Has the model judge each pair in both orders, as it would for a suite. 50 is chance."""

    title = "Agreement with labels"
    official_files = tuple(f"llmbar/{subset}.json" for subset in _SUBSETS)
    metric_names = ("consistency", "position_a", "longer_wins")
    needs_judge = False
    score_range = (0, 100)
    max_weight = 1

    def load(self, path: Path | None, store: DataStore) -> Dataset[LabelledPair]:
        dataset = self._load_own(only_file(path)) if path else self._load_llmbar(store)
        criteria = self.settings.criteria.get(NAME)
        self._judge_prompt, prompt_file = judge_prompt(dataset.files[0], criteria)
        if prompt_file:
            note = f"the judge goes by {prompt_file.name}"
            dataset = replace(
                dataset, files=[*dataset.files, prompt_file], notes=[*dataset.notes, note]
            )
        return replace(dataset, protocol={"judge_prompt": digest(astuple(self._judge_prompt))})

    def parameters(self, role: Role) -> dict[str, Any]:
        return {"temperature": 0, "max_tokens": USUAL_MAX_TOKENS}

    def forecast(self, item: LabelledPair) -> list[tuple[Role, float, float]]:
        shown = len(item.prompt + item.answer_a + item.answer_b) / CHARACTERS_PER_TOKEN
        game: tuple[Role, float, float] = ("model", _INSTRUCTION_TOKENS + shown, _JUDGMENT_TOKENS)
        return [game, game]

    async def evaluate(self, item: LabelledPair, ask: Ask) -> ItemResult:
        play = partial(play_game, ask.model, self._judge_prompt, item.prompt)
        first, second = await gather_all(
            play("Game 1: as shown", item.answer_a, item.answer_b),
            play("Game 2: A and B swapped", item.answer_b, item.answer_a),
        )
        chosen = [_chosen(first, "A", "B"), _chosen(second, "B", "A")]
        score = fmean(_score(each, item.winner) for each in chosen)

        return ItemResult(
            item.id,
            "scored",
            score,
            reason=None if score == 100 else _disagreement(item.winner, chosen),
            properties={"winner": item.winner, "chosen": chosen, "longer": _longer(item)},
            pair=(item.answer_a, item.answer_b),
        )

    def estimate(self, sample: Sequence[Observation]) -> Estimate:
        return pass_rate_interval(sample)

    def is_pass_fail(self, sample: Sequence[Observation]) -> bool:
        return False

    def findings(self, evaluated: Sequence[ItemResult], score: Estimate | None) -> Findings:
        metrics = leanings.metrics(evaluated)
        return Findings(metrics=metrics, warnings=list(leanings.warnings(evaluated, metrics)))

    def _load_llmbar(self, store: DataStore) -> Dataset[LabelledPair]:
        if self.settings.data == "starter":
            file = store.file(self.official_files[0])
            return Dataset(read_llmbar(file, topic=None), [file])
        files = [store.file(name) for name in self.official_files]
        pairs = []
        for subset, file in zip(_SUBSETS, files, strict=True):
            pairs += read_llmbar(file, subset)
        deviation = "the judge gets the prompt that it gets for a suite, and not LLMBar's"
        return Dataset(pairs, files, deviations=[deviation])

    def _load_own(self, path: Path) -> Dataset[LabelledPair]:
        file = UserFile(path, NAME, self.settings.column.get(NAME, {}), NEEDED_COLUMNS, COLUMNS)
        pairs, unlabelled = read_labelled_pairs(file)
        if not pairs:
            raise UsageError(f"{path}: no row has a winner; write A, B or tie in that column")
        notes = [f"left out: {counted(unlabelled, 'row')} with no winner"] if unlabelled else []
        return Dataset(pairs, [path], notes=notes, warnings=file.warnings())


def _chosen(verdict: str | None, in_position_a: Winner, in_position_b: Winner) -> Winner | None:
    if verdict is None:
        return None
    if MARGINS[verdict] == 0:
        return "tie"
    return in_position_a if MARGINS[verdict] > 0 else in_position_b


def _score(chosen: Winner | None, label: Winner) -> float:
    if chosen == label:
        return 100
    if chosen is not None and "tie" in (chosen, label):
        return 50
    return 0


def _disagreement(label: Winner, chosen: Sequence[Winner | None]) -> str:
    people = "people called it a tie" if label == "tie" else f"people preferred answer {label}"
    first, second = (_CHOICES[each] for each in chosen)
    if first == second:
        return f"{people}, and the judge {first} in both orders"
    return f"{people}, and the judge {first} in one order and {second} in the other"


def _longer(pair: LabelledPair) -> Winner | None:
    if len(pair.answer_a) == len(pair.answer_b):
        return None
    return "A" if len(pair.answer_a) > len(pair.answer_b) else "B"
