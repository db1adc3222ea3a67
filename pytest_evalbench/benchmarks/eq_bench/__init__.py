"""EQ-Bench v2 (Paech, arXiv 2312.06281): rate four emotions at the end of a dialogue."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

from pytest_evalbench.benchmarks.base import Ask, Benchmark, Dataset, Findings
from pytest_evalbench.benchmarks.eq_bench.data import UNKNOWN_REVISE_FORM, Question, read_questions
from pytest_evalbench.benchmarks.eq_bench.formulas import (
    MAX_RATING,
    full_scale_score,
    normalised_score,
)
from pytest_evalbench.benchmarks.eq_bench.language import ENGLISH, GERMAN, Language
from pytest_evalbench.benchmarks.eq_bench.ratings import rates_twice, read_ratings
from pytest_evalbench.datasets import DataStore, only_file
from pytest_evalbench.records import ItemResult, Role
from pytest_evalbench.stats.intervals import Estimate, Observation
from pytest_evalbench.text import CHARACTERS_PER_TOKEN, counted

_ATTEMPTS = 3
_TEMPERATURE_STEP = 0.15  # added for each further attempt
_MAX_IDS_SHOWN = 5

# In revise mode a reply has two passes. These are their names in reports, and the properties of a
# result that hold their scores.
_FIRST_PASS = "First pass"
_REVISED_PASS = "Revised"
_SCORE_PROPERTIES = {_FIRST_PASS: "first_pass_score", _REVISED_PASS: "revised_score"}
_MIN_REVISED_SHARE = 0.95  # readable revised passes, as a share of readable first passes


class EQBench(Benchmark[Question]):
    """Scores how near the model's ratings come to the reference. It needs no judge."""

    title = "EQ-Bench v2"
    official_files: ClassVar[Sequence[str]] = ("eq-bench/eq_bench_v2_questions_171.json",)
    needs_judge = False
    score_range = (-100, 100)
    usual_spread = 27
    language: ClassVar[Language] = ENGLISH

    def load(self, path: Path | None, store: DataStore) -> Dataset[Question]:
        file = only_file(path) if path else store.file(self.official_files[0])
        questions = read_questions(file, self.language, self.settings.revise)

        deviations = []
        v1_count = sum(not question.full_scale for question in questions)
        if v1_count:
            v1_questions = counted(v1_count, "question")
            deviations.append(f"v1 scoring for {v1_questions} without a v2 reference")

        warnings = []
        uncut_count = sum(question.asks_twice for question in questions)
        if uncut_count:
            warnings.append(f"{counted(uncut_count, 'prompt')} sent whole: {UNKNOWN_REVISE_FORM}")

        wording: Sequence[str] = ()
        if self.settings.revise:
            wording = [self._prompt(question) for question in questions]

        protocol = {"revise": self.settings.revise, "v1_questions": v1_count}
        return Dataset(questions, [file], protocol, deviations, warnings=warnings, wording=wording)

    def parameters(self, role: Role) -> dict[str, Any]:
        max_tokens = 1000 if self.settings.revise else 60
        return {"temperature": 0.01, "max_tokens": max_tokens}

    def forecast(self, item: Question) -> list[tuple[Role, float, float]]:
        input_tokens = len(self._prompt(item)) / CHARACTERS_PER_TOKEN
        output_tokens = 200 if self.settings.revise else 25
        return [("model", input_tokens, output_tokens)]

    async def evaluate(self, item: Question, ask: Ask) -> ItemResult:
        """Asks the question, and again at a higher temperature while the reply is unreadable."""
        results = []
        for attempt in range(1, _ATTEMPTS + 1):
            warmer = _TEMPERATURE_STEP * (attempt - 1)
            reply = await ask.model(self._prompt(item), attempt=attempt, warmer=warmer)
            result = self._score_reply(item, reply.text)
            if _every_pass_is_readable(result):
                return result
            results.append(result)
        # In revise mode, a reply with one readable pass still counts for that pass. Among equally
        # readable replies, the latest is taken.
        best = max(reversed(results), key=lambda result: len(result.ratings))
        if best.status == "scored":
            return best
        reason = f"none of {_ATTEMPTS} replies has four ratings, not all 0"
        if reply.cut_off:
            reason += "; the last was cut off at max_tokens"
        return replace(best, reason=reason)

    def settle(self, results: Sequence[ItemResult]) -> Sequence[ItemResult]:
        """In revise mode, scores every item on the pass that did better over the whole run."""
        if not self.settings.revise:
            return results
        better_pass = _better_pass(results)
        return [_scored_on_pass(result, better_pass) for result in results]

    def is_pass_fail(self, sample: Sequence[Observation]) -> bool:
        return False  # even if every rating happens to be perfect

    def findings(self, evaluated: Sequence[ItemResult], score: Estimate | None) -> Findings:
        notes = []
        if self.settings.revise and score:
            if _better_pass(evaluated) == _REVISED_PASS:
                notes.append("revise mode: the score is that of the revised ratings")
            else:
                notes.append("revise mode: the score is that of the first pass")
        warnings = []
        off_scale_ids = [result.id for result in evaluated if _is_off_the_scale(result)]
        if off_scale_ids:
            examples = ", ".join(off_scale_ids[:_MAX_IDS_SHOWN])
            warnings.append(
                f"{counted(len(off_scale_ids), 'question')} rated off the scale of 0 to 10 "
                f"({examples}): the score counts such ratings as they stand"
            )
        return Findings(warnings=warnings, notes=notes)

    def _prompt(self, item: Question) -> str:
        if self.settings.revise and item.revise_prompt:
            return item.revise_prompt
        return item.prompt

    def _score_reply(self, item: Question, reply: str) -> ItemResult:
        """Returns the result of one reply, which has the score of its last readable pass."""
        score_ratings = full_scale_score if item.full_scale else normalised_score
        shown_ratings = {"Reference": item.reference}
        scores = {}
        last_readable = None
        for pass_name, text in self._passes(reply).items():
            ratings = self._read_ratings(item, text)
            score = score_ratings(ratings, item.reference) if ratings else None
            if score is not None:
                scores[pass_name] = score
                shown_ratings[pass_name] = ratings
                last_readable = pass_name

        properties: dict[str, Any] = {}
        if self.settings.revise:
            for pass_name, property_name in _SCORE_PROPERTIES.items():
                properties[property_name] = scores.get(pass_name)
        elif last_readable and rates_twice(reply, item.reference):
            properties["ratings_read"] = "the reply rates twice, and its later ratings count"
        return ItemResult(
            item.id,
            "scored" if last_readable else "unreadable",
            scores[last_readable] if last_readable else None,
            properties=properties,
            prompt=self._prompt(item),
            ratings=shown_ratings,
            counted=last_readable,
        )

    def _passes(self, reply: str) -> dict[str, str]:
        """Returns the text of each pass in the reply, by the name that reports give it."""
        if not self.settings.revise:
            return {"Model": reply}
        first, revised = self.language.split_passes(reply)
        return {_FIRST_PASS: first, _REVISED_PASS: revised}

    def _read_ratings(self, item: Question, text: str) -> dict[str, float] | None:
        ratings = read_ratings(text, item.reference)
        if ratings is None or self.settings.revise:
            return ratings
        # Outside revise mode, the benchmark's authors count four zeros as unreadable.
        return ratings if any(ratings.values()) else None


class GermanEQBench(EQBench):
    title = "EQ-Bench v2, German"
    official_files = ("eq-bench/eq_bench_v2_questions_171_de.json",)
    language = GERMAN


def _every_pass_is_readable(result: ItemResult) -> bool:
    return result.status == "scored" and None not in result.properties.values()


def _is_off_the_scale(result: ItemResult) -> bool:
    for ratings in result.ratings.values():
        if any(rating > MAX_RATING for rating in ratings.values()):
            return True
    return False


def _better_pass(results: Sequence[ItemResult]) -> str:
    """Returns the revised pass, unless it scores lower than the first or is often unreadable."""
    first = _scores_of_pass(results, _FIRST_PASS)
    revised = _scores_of_pass(results, _REVISED_PASS)
    scores_as_high = fmean(revised or [0]) >= fmean(first or [0])
    readable_enough = len(revised) >= _MIN_REVISED_SHARE * len(first)
    if scores_as_high and readable_enough:
        return _REVISED_PASS
    return _FIRST_PASS


def _scores_of_pass(results: Sequence[ItemResult], pass_name: str) -> list[float]:
    property_name = _SCORE_PROPERTIES[pass_name]
    scores = [result.properties.get(property_name) for result in results]
    return [score for score in scores if score is not None]


def _scored_on_pass(result: ItemResult, pass_name: str) -> ItemResult:
    """Returns the result with this pass's score. One that has no score stays as it is."""
    if result.status != "scored":
        return result
    score = result.properties[_SCORE_PROPERTIES[pass_name]]
    if score is None:
        reason = "the pass that the run is scored on is unreadable"
        return replace(result, status="unreadable", score=None, reason=reason, counted=None)
    return replace(result, score=score, counted=pass_name)
