"""EQ-Bench v2 (Paech, arXiv 2312.06281): rate four emotions at the end of a dialogue."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

from pytest_evalbench.benchmarks.base import Ask, Benchmark, Dataset, Findings
from pytest_evalbench.benchmarks.eq_bench.data import UNKNOWN_REVISE_FORM, Question, read_questions
from pytest_evalbench.benchmarks.eq_bench.language import ENGLISH, GERMAN, Language
from pytest_evalbench.benchmarks.eq_bench.ratings import read_ratings
from pytest_evalbench.benchmarks.eq_bench.scoring import full_scale_score, normalised_score
from pytest_evalbench.datasets import DataStore, only_file
from pytest_evalbench.results import ItemResult, Role
from pytest_evalbench.stats.intervals import Estimate
from pytest_evalbench.text import counted

_ATTEMPTS = 3
_WARMER = 0.15
_FIRST, _REVISED = "first_pass_score", "revised_score"


class EQBench(Benchmark[Question]):
    title = "EQ-Bench v2"
    official_files: ClassVar[Sequence[str]] = ("eq-bench/eq_bench_v2_questions_171.json",)
    needs_judge = False
    score_range = (-100, 100)
    usual_spread = 27
    language: ClassVar[Language] = ENGLISH

    def load(self, path: Path | None, store: DataStore) -> Dataset[Question]:
        file = only_file(path) if path else store.file(self.official_files[0])
        questions = read_questions(file, self.language, self.settings.revise)
        older = sum(not question.full_scale for question in questions)
        deviations = [f"v1 scoring for {counted(older, 'question')} without a v2 reference"]
        protocol = {"revise": self.settings.revise, "v1_questions": older}
        warnings = []
        if foreign := sum(question.asks_twice for question in questions):
            warnings.append(f"{counted(foreign, 'prompt')} sent whole: {UNKNOWN_REVISE_FORM}")
        return Dataset(
            questions,
            [file],
            protocol,
            deviations if older else [],
            warnings=warnings,
            wording=[self._prompt(each) for each in questions] if self.settings.revise else (),
        )

    def parameters(self, role: Role) -> dict[str, Any]:
        return {"temperature": 0.01, "max_tokens": 1000 if self.settings.revise else 60}

    def forecast(self, item: Question) -> list[tuple[Role, float, float]]:
        return [("model", len(self._prompt(item)) / 4, 200 if self.settings.revise else 25)]

    async def evaluate(self, item: Question, ask: Ask) -> ItemResult:
        attempts = []
        for attempt in range(1, _ATTEMPTS + 1):
            warmer = _WARMER * (attempt - 1)
            reply = await ask.model(self._prompt(item), attempt=attempt, warmer=warmer)
            attempts.append(self._read(item, reply.text))
            if attempts[-1].status == "scored" and None not in attempts[-1].properties.values():
                return attempts[-1]
        # In revise mode, a reply with one readable pass still counts for that pass.
        best = max(reversed(attempts), key=lambda result: len(result.ratings))
        if best.status == "scored":
            return best
        cut_off = "; the last was cut off at max_tokens" if reply.cut_off else ""
        return replace(
            best, reason=f"none of {_ATTEMPTS} replies has four ratings, not all 0{cut_off}"
        )

    def settle(self, results: Sequence[ItemResult]) -> Sequence[ItemResult]:
        if not self.settings.revise:
            return results
        taken = _better_pass(results)
        return [_on_pass(each, taken) if each.status == "scored" else each for each in results]

    def findings(self, evaluated: Sequence[ItemResult], score: Estimate | None) -> Findings:
        notes, warnings = [], []
        if self.settings.revise and score:
            taken = "revised ratings" if _better_pass(evaluated) == _REVISED else "first pass"
            notes.append(f"revise mode: the score is that of the {taken}")
        if wild := [each.id for each in evaluated if _is_off_the_scale(each)]:
            warnings.append(
                f"{counted(len(wild), 'question')} rated off the scale of 0 to 10 "
                f"({', '.join(wild[:5])}): the score counts such ratings as they stand"
            )
        return Findings(warnings=warnings, notes=notes)

    def _prompt(self, item: Question) -> str:
        return item.revise_prompt if self.settings.revise and item.revise_prompt else item.prompt

    def _read(self, item: Question, reply: str) -> ItemResult:
        passes = {"Model": reply}
        if self.settings.revise:
            texts = self.language.split_passes(reply)
            passes = dict(zip(("First pass", "Revised"), texts, strict=True))
        score_of = full_scale_score if item.full_scale else normalised_score
        shown, scores = {"Reference": item.reference}, []
        for name, text in passes.items():
            ratings = read_ratings(text, item.reference)
            if ratings and not (any(ratings.values()) or self.settings.revise):
                ratings = None  # as the authors have it
            scores.append(score_of(ratings, item.reference) if ratings else None)
            if scores[-1] is not None:
                shown[name] = ratings
        score = next((each for each in reversed(scores) if each is not None), None)
        return ItemResult(
            item.id,
            "unreadable" if score is None else "scored",
            score,
            properties={_FIRST: scores[0], _REVISED: scores[1]} if self.settings.revise else {},
            prompt=self._prompt(item),
            ratings=shown,
            counted=None if score is None else list(shown)[-1],
        )


class GermanEQBench(EQBench):
    title = "EQ-Bench v2, German"
    official_files = ("eq-bench/eq_bench_v2_questions_171_de.json",)
    language = GERMAN


def _is_off_the_scale(result: ItemResult) -> bool:
    return any(rating > 10 for series in result.ratings.values() for rating in series.values())


def _better_pass(results: Sequence[ItemResult]) -> str:
    first, revised = (
        [score for each in results if (score := each.properties.get(name)) is not None]
        for name in (_FIRST, _REVISED)
    )
    as_high = fmean(revised or [0]) >= fmean(first or [0])
    return _REVISED if as_high and len(revised) >= 0.95 * len(first) else _FIRST


def _on_pass(result: ItemResult, taken: str) -> ItemResult:
    if (score := result.properties[taken]) is not None:
        return replace(
            result, score=score, counted="Revised" if taken == _REVISED else "First pass"
        )
    reason = "the pass that the run is scored on is unreadable"
    return replace(result, status="unreadable", score=None, reason=reason, counted=None)
