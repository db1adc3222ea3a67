"""What a task is compared with: a baseline's scores, stored answers, or a model to beat."""

import os
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.base import PairwiseBenchmark
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.errors import UsageError
from pytest_evalbench.gates.pairing import counterparts, edits, mismatch, too_few_pair
from pytest_evalbench.gates.validity import unusable_as_baseline
from pytest_evalbench.models.reasoning import split_reasoning
from pytest_evalbench.models.setup import Setup
from pytest_evalbench.results import BenchmarkResult, Result
from pytest_evalbench.results.baseline import answers_path, with_answers
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.command import short_path
from pytest_evalbench.text import counted


@dataclass(frozen=True, repr=False)
class StoredRun:
    """The file of `--eval-baseline` or `--eval-against`."""

    option: str
    path: Path
    result: Result
    trouble: str | None = None  # with the file of its answers, which a gate can do without

    @classmethod
    def load(cls, settings: Settings) -> "tuple[StoredRun | None, StoredRun | None]":
        """The run to compare with, and the baseline that is to be replaced."""
        compared = replaced = None
        if isinstance(settings.against, Path):
            compared = cls._read("--eval-against", settings.against)
        if path := settings.baseline:
            exists = os.access(path, os.F_OK)
            if not settings.update_baseline:
                hint = "" if exists else "; --eval-update-baseline creates it"
                compared = cls._read("--eval-baseline", path, hint)
            elif exists and path.stat().st_size:
                replaced = cls._read("--eval-baseline", path, "; delete it if it is to be replaced")
        return compared, replaced

    @property
    def scored(self) -> dict[str, BenchmarkResult]:
        return {name: each for name, each in self.result.benchmarks.items() if each.scored}

    def pair(self, task: Task) -> Task:
        task = replace(task, compared_with=self.result.label)
        if isinstance(task.benchmark, PairwiseBenchmark) and task.head_to_head:
            return self._pair_answers(task, task.benchmark)
        return self._pair_scores(task)

    def check_comparable(self, task: Task, outline: BenchmarkResult) -> None:
        """Apart from `pair`, since the judge must be known."""
        if not task.head_to_head and (problem := mismatch(self._usable(task), outline)):
            raise self._refusal(task, problem)

    def check_replaceable(self, tasks: Sequence[Task]) -> None:
        """What leaves the baseline unnoticed is never gated again."""
        if lost := self._lacking(tasks):
            raise UsageError(
                f"--eval-update-baseline: the baseline would lose {' and '.join(lost)}; "
                "run that too, or delete the file first"
            )
        for task in tasks:
            old = self.scored.get(task.name, BenchmarkResult())
            other_data = old.data and old.data.source != task.data.source
            fewer = len(task.sample) + len(task.excluded) < len(old.items)
            if fewer and (len(task.sample) < len(task.ordered) or other_data):
                raise UsageError(
                    f"--eval-update-baseline: {len(task.sample)} items of {task.name} would "
                    f"replace the baseline's {len(old.items)}; run as many, or delete the file "
                    "first"
                )

    def warnings(self, tasks: Sequence[Task]) -> Iterator[str]:
        for name in self._lacking(tasks):
            yield f"{self.option} has {name}, which this run lacks, so that is not gated"
        if self.trouble:
            yield f"the earlier run's answers are not shown: {self.trouble}"

    @classmethod
    def _read(cls, option: str, path: Path, hint: str = "") -> "StoredRun":
        try:
            result = Result.load(path)
        except UsageError as error:
            raise UsageError(f"{option}: {error}{hint}") from None
        try:
            return cls(option, path, with_answers(result, path))
        except UsageError as error:
            return cls(option, path, result, str(error))

    def _pair_scores(self, task: Task) -> Task:
        if not (before := self.result.benchmarks.get(task.name)):
            return task
        paired = counterparts(before.items, [*map(task.blank, task.ordered)])
        task = replace(task, before=before, counterparts=paired)
        if task.benchmark.pairs_by_content and not before.sample:
            task = replace(task, edits=edits(before.items, [*map(task.blank, task.dataset.items)]))
        if task.stops_at_drop and not too_few_pair(len(paired), before, len(task.ordered)):
            return _only(paired, task)
        return task

    def _pair_answers(self, task: Task, benchmark: PairwiseBenchmark[Any]) -> Task:
        before = self._usable(task)
        by_prompt = {item.prompt: item for item in before.items if item.answer is not None}
        if not by_prompt:
            lack = f"its answers were not kept; they belong in {answers_path(self.path).name}"
            raise self._refusal(task, self.trouble or lack)
        by_id = {(item.id, item.prompt): item for item in before.items}
        answers = {}
        for item in task.ordered:
            stored = by_id.get((item.id, item.prompt)) or by_prompt.get(item.prompt)
            answer, _ = split_reasoning(stored.answer or "") if stored else ("", None)
            if benchmark.pairwise_can_oppose(answer):
                answers[item.id] = answer
        if problem := too_few_pair(len(answers), before, len(task.ordered)):
            raise self._refusal(task, problem)
        if lacking := len(task.ordered) - len(answers):
            left_out = f"left out: {counted(lacking, 'item')} with no answer in {self.path.name}"
            task = replace(task, warnings=[left_out])
        return _only(answers, replace(task, stored_answers=answers))

    def _usable(self, task: Task) -> BenchmarkResult:
        if not (before := self.result.benchmarks.get(task.name)):
            raise self._refusal(task, "it is missing")
        if problem := unusable_as_baseline(before):
            raise self._refusal(task, problem)
        return before

    def _lacking(self, tasks: Sequence[Task]) -> list[str]:
        return sorted(self.scored.keys() - {task.name for task in tasks})

    def _refusal(self, task: Task, problem: str) -> UsageError:
        file = short_path(self.path)
        return UsageError(f"{self.option}: {file} cannot be used for {task.name}: {problem}")


def opposed_by(against: Setup, task: Task) -> Task:
    """Where both models have one name, the other is known by what else differs."""
    name, aspects = against.name, ("system_prompt", "url", "config")
    other = [each for each in aspects if getattr(against, each) != getattr(task.model, each)]
    if name == task.model.name and other:
        name += f" with another {other[0].replace('_', ' ')}"
    return replace(task, against=against, compared_with=name)


def _only(ids: Container[str], task: Task) -> Task:
    sample = [item for item in task.ordered if item.id in ids]
    return replace(task, sample=sample[: task.settings.limit])
