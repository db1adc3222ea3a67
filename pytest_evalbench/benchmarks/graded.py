"""GSM8K, MMLU-Pro and AIME: public questions, each graded by one of the checks of cases."""

import math
import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from pytest_evalbench.benchmarks.asking import USUAL_MAX_TOKENS
from pytest_evalbench.benchmarks.base import Ask, Benchmark, Dataset, Item
from pytest_evalbench.benchmarks.checks.choice import Choice
from pytest_evalbench.benchmarks.checks.common import PlainCheck
from pytest_evalbench.benchmarks.checks.number import Number
from pytest_evalbench.datasets import DataStore, Row, only_file, read_rows, rows_by_id
from pytest_evalbench.models.base import HIGHEST_CAP
from pytest_evalbench.records import ItemResult, Role
from pytest_evalbench.stats.intervals import Observation
from pytest_evalbench.text import CHARACTERS_PER_TOKEN, one_line

_BOX_THE_NUMBER = r"Reason step by step, and then put the final number in \boxed{}."


@dataclass(frozen=True, kw_only=True)
class GradedQuestion(Item):
    check: PlainCheck


class Graded(Benchmark[GradedQuestion]):
    """Scores the share of right answers. A wrong one is a score of 0, and fails no test."""

    needs_judge = False
    score_range = (0, 100)
    max_weight = 1
    cap_rises = "always"
    columns: ClassVar[Sequence[str]]  # the question's is the first, and the answer's the last
    deviations: ClassVar[Sequence[str]]
    answer_tokens: ClassVar[int]  # a guess, for the forecast
    # Two similar models differ on about this share of the items on which unrelated ones would.
    share_that_differs: ClassVar[float]

    def load(self, path: Path | None, store: DataStore) -> Dataset[GradedQuestion]:
        files = [only_file(path)] if path else store.files(self.official_files)
        needs = [[column] for column in self.columns]
        rows = [row for file in files for row in read_rows(file, *needs)]
        questions = []
        for question_id, row in rows_by_id(rows, "question_id", "id").items():
            question = row.text(self.columns[0], row.get(self.columns[0])).strip()
            try:
                prompt, check = self.pose(question, row)
            except ValueError as error:
                raise row.error(f"{self.columns[-1]}: {error}") from None
            topic = self.topic_of(row)
            questions.append(
                GradedQuestion(question_id, prompt, check.expected, topic, check=check)
            )
        return Dataset(questions, files, deviations=self.deviations)

    def topic_of(self, row: Row) -> str | None:
        category = row.get("category")
        return one_line(str(category)) if category else None

    @abstractmethod
    def pose(self, question: str, row: Row) -> tuple[str, PlainCheck]:
        """Returns what is sent for a question, and the check of the reply."""

    def parameters(self, role: Role) -> dict[str, Any]:
        return {"temperature": 0, "max_tokens": USUAL_MAX_TOKENS}

    def forecast(self, item: GradedQuestion) -> list[tuple[Role, float, float]]:
        return [("model", len(item.prompt) / CHARACTERS_PER_TOKEN, self.answer_tokens)]

    async def evaluate(self, item: GradedQuestion, ask: Ask) -> ItemResult:
        reply = await ask.model(item.prompt)
        problem = reply.why_unfinished or item.check.problem_with(reply.output)
        return ItemResult(item.id, "scored", 0 if problem else 100, reason=problem)

    def is_pass_fail(self, sample: Sequence[Observation]) -> bool:
        return True

    def spread_of_changes(self, score: float | None) -> float:
        if score is None:
            return self.usual_spread
        return math.sqrt(self.share_that_differs * 2 * score * (100 - score))


class GSM8K(Graded):
    """Word problems of school arithmetic (Cobbe and others, arXiv 2110.14168)."""

    title = "GSM8K"
    official_files: ClassVar[Sequence[str]] = ("gsm8k/test.jsonl",)
    columns = ("question", "answer")
    deviations = ("the prompt is our own, so other tools' scores are close to this, and not equal",)
    usual_spread = 27
    answer_tokens = 250
    share_that_differs = 0.33

    def pose(self, question: str, row: Row) -> tuple[str, PlainCheck]:
        return f"{question}\n\n{_BOX_THE_NUMBER}", Number(row.cells.get(self.columns[-1]))


class AIME(GSM8K):
    """The 60 problems of the American Invitational Mathematics Examination, 2024 and 2025."""

    title = "AIME"
    official_files = ("aime/aime24.jsonl", "aime/aime25.jsonl")
    columns = ("problem", "expected_answer")
    usual_spread = 45
    answer_tokens = 12_000
    share_that_differs = 0.4

    def load(self, path: Path | None, store: DataStore) -> Dataset[GradedQuestion]:
        advice = "one try of so few problems sees only a large drop; --eval-repeats=8 sees more"
        warnings = [advice] if self.settings.repeats == 1 else []
        return replace(super().load(path, store), warnings=warnings)

    def topic_of(self, row: Row) -> str | None:
        year = re.match(r"aime(\d\d)-", str(row.get("id")))
        return f"20{year[1]}" if year else None

    def parameters(self, role: Role) -> dict[str, Any]:
        return {"max_tokens": HIGHEST_CAP}  # makers set a temperature for reasoning, and not 0


class MMLUPro(Graded):
    """Questions with up to ten options, in 14 subjects (Wang and others, arXiv 2406.01574)."""

    title = "MMLU-Pro"
    official_files = ("mmlu-pro/model_outputs_jamba-1.5-large_5shots.zip",)
    columns = ("question", "options", "answer")
    deviations = ("no examples are shown, the last stated answer counts, and none is guessed",)
    usual_spread = 47
    answer_tokens = 450
    share_that_differs = 0.45

    def pose(self, question: str, row: Row) -> tuple[str, PlainCheck]:
        choice = Choice(row.cells.get("answer"), row.cells.get("options"))
        return choice.posed(question), choice
