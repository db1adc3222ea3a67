"""Reads the run that `--eval-baseline` or `--eval-against` names, and pairs tasks with it."""

import os
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.base import PairwiseBenchmark
from pytest_evalbench.decision.comparison.pairing import (
    Conditions,
    pair_items,
    too_few_paired,
)
from pytest_evalbench.decision.scope import is_addition
from pytest_evalbench.decision.usable import why_unusable_as_baseline
from pytest_evalbench.engine.planning.comparisons import (
    Baseline,
    HeadToHeadWithStored,
    runs_head_to_head,
)
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.reasoning import split_reasoning
from pytest_evalbench.records import BenchmarkResult, ItemResult
from pytest_evalbench.records.marked_runs import Listing
from pytest_evalbench.results.baseline import answers_path
from pytest_evalbench.results.stored_run import StoredRun
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.command import rejudge_command, short_path
from pytest_evalbench.stored.reading import read_run
from pytest_evalbench.text import counted


@dataclass(frozen=True, repr=False)
class NamedRun(StoredRun):
    """The stored run that an option names."""

    option: str = "--eval-baseline"

    @classmethod
    def read(cls, option: str, path: Path, hint: str = "") -> "NamedRun":
        """Reads the file. If it cannot, `hint` ends the error's message."""
        try:
            return cls(**vars(read_run(path)), option=option)
        except UsageError as error:
            raise UsageError(f"{option}: {error}{hint}") from None

    def pair(self, task: Task) -> Task:
        """Returns the task with this run as its comparison."""
        if task.settings.against and runs_head_to_head(task.benchmark):
            assert isinstance(task.benchmark, PairwiseBenchmark)
            return self._pair_answers(task, task.benchmark)
        return self._pair_scores(task)

    def validate_comparable(self, task: Task, names: Container[str]) -> None:
        """Raises if this run's data, protocol or judge differs.

        Call it once the judge is chosen. `names` are those of all the run's benchmarks.
        """
        if not isinstance(task.comparison, Baseline):
            return  # only its answers are used, and they are judged afresh
        if task.is_marked and task.partial:
            return  # no gate applies
        if is_addition(task.name, task.has_cases, names, self.scored_benchmarks):
            return
        before = self._usable_result(task)
        judge = task.judge_record(was_asked=False)
        conditions = Conditions(task.kind, task.data, task.dataset.protocol, judge)
        problem = conditions.difference_from(Conditions.of(before))
        if problem and judge and before.judge and replace(before.judge, served=()) != judge:
            command = rejudge_command(task.settings, self.path, judge.name)
            problem += f". To have its answers judged by this judge, run: {command}"
        if not problem and not task.partial and not task.has_cases:
            paired = task.comparison.count_comparable(task.items)
            problem = _too_few_paired(paired, before, task, len(task.items))
        if problem:
            raise self._refusal(task, problem)

    def validate_replaceable(self, tasks: Sequence[Task]) -> None:
        """Raises if storing these tasks' results here would lose a benchmark, or many of its items.

        What leaves the baseline unnoticed is never gated again.
        """
        lost = self.benchmarks_not_in(task.name for task in tasks)
        if lost:
            raise UsageError(
                f"--eval-update-baseline: the baseline would lose {' and '.join(lost)}; "
                "run that too, or delete the file first"
            )
        for task in tasks:
            old = self.scored_benchmarks.get(task.name)
            if old is None:
                continue
            has_fewer_items = len(task.sample) + len(task.excluded) < len(old.items)
            has_other_data = old.data and old.data.source != task.data.source
            if has_fewer_items and (task.is_sample or has_other_data):
                raise UsageError(
                    f"--eval-update-baseline: {len(task.sample)} items of {task.name} would "
                    f"replace the baseline's {len(old.items)}; run as many, or delete the file "
                    "first"
                )

    def has_tests_outside(self, name: str, listing: Listing) -> bool:
        """Says whether this run has tests in files that exist, and that the user left out."""
        before = self.result.benchmarks.get(name)
        if before is None or not before.is_run_by_pytest:
            return False
        files = {item.id.partition("::")[0] for item in before.items} - set(listing.files)
        return any(
            Path(listing.root, file).is_file() and not listing.reaches(file) for file in files
        )

    def benchmarks_outside(self, listing: Listing) -> list[str]:
        """Returns the benchmarks of marked tests of which the user left out every test."""
        names = []
        for name, benchmark in self.scored_benchmarks.items():
            if benchmark.is_run_by_pytest and not any(
                listing.reaches(i.id) for i in benchmark.items
            ):
                names.append(name)
        return names

    def _pair_scores(self, task: Task) -> Task:
        before = self.result.benchmarks.get(task.name)
        if before is None:  # `validate_comparable` refuses that, unless the task does not run
            return replace(task, comparison=Baseline(self.result.label, BenchmarkResult(), {}))
        paired, edited, _ = pair_items(
            before.items, [task.identify(item) for item in task.dataset.items]
        )
        paired = {item_id: old for item_id, old in paired.items() if item_id not in task.excluded}
        comparison = Baseline(self.result.label, before, paired, edited if task.has_cases else {})
        task = replace(task, comparison=comparison)

        enough_are_paired = not too_few_paired(len(paired), len(before.items), len(task.ordered))
        if not task.stops_at_drop or not (enough_are_paired or task.has_cases):
            return task
        if task.has_cases and not (before.sample and enough_are_paired):
            # New and edited cases cannot help to decide, but each must pass, so each must run.
            unpaired = {item.id for item in task.sample if item.id not in paired}
            return replace(task, required=unpaired.union(task.required))
        return _restricted_to({key for key, old in paired.items() if not old.outside_sample}, task)

    def _pair_answers(self, task: Task, benchmark: PairwiseBenchmark[Any]) -> Task:
        before = self._usable_result(task)
        by_prompt = {old.prompt: old for old in before.items if old.output}
        if not by_prompt:
            missing = f"its answers were not kept; they belong in {answers_path(self.path).name}"
            raise self._refusal(task, self.answers_problem or missing)
        by_id_and_prompt = {(old.id, old.prompt): old for old in before.items}

        answers = {}
        flaws = {}
        for item in task.ordered:
            old = by_id_and_prompt.get((item.id, item.prompt)) or by_prompt.get(item.prompt)
            answer = _answer_of(old) if old else ""
            if old and benchmark.pairwise_can_oppose(answer):
                answers[item.id] = answer
                flaws[item.id] = old.flaws
        problem = _too_few_paired(len(answers), before, task, len(task.ordered))
        if problem:
            raise self._refusal(task, problem)

        warnings = []
        unanswered = len(task.ordered) - len(answers)
        if unanswered:
            items = counted(unanswered, "item")
            warnings.append(f"left out: {items} with no answer in {self.path.name}")
        comparison = HeadToHeadWithStored(self.result.label, before, answers, flaws, warnings)
        return _restricted_to(answers, replace(task, comparison=comparison))

    def _usable_result(self, task: Task) -> BenchmarkResult:
        before = self.result.benchmarks.get(task.name)
        if before is None:
            raise self._refusal(task, "it is missing")
        problem = why_unusable_as_baseline(before)
        if problem:
            raise self._refusal(task, problem)
        return before

    def _refusal(self, task: Task, problem: str) -> UsageError:
        file = short_path(self.path)
        return UsageError(f"{self.option}: {file} cannot be used for {task.name}: {problem}")


def run_to_compare_with(settings: Settings) -> NamedRun | None:
    if settings.baseline and not settings.update_baseline:
        exists = os.access(settings.baseline, os.F_OK)
        hint = "" if exists else "; --eval-update-baseline creates it"
        return NamedRun.read("--eval-baseline", settings.baseline, hint)
    if isinstance(settings.against, Path):
        return NamedRun.read("--eval-against", settings.against)
    return None


def baseline_to_replace(settings: Settings) -> NamedRun | None:
    path = settings.baseline
    if not (path and settings.update_baseline):
        return None
    if not os.access(path, os.F_OK) or path.stat().st_size == 0:
        return None
    return NamedRun.read("--eval-baseline", path, "; delete it if it is to be replaced")


def _too_few_paired(paired: int, before: BenchmarkResult, task: Task, count: int) -> str | None:
    problem = too_few_paired(paired, len(before.items), count)
    if problem and task.benchmark.pairs_by_content:
        problem += (
            ". An edited row does not pair, nor does one whose system or tools column was ignored "
            "by release 0.2; in that case, store the baseline again with --eval-update-baseline"
        )
    return problem


def _answer_of(stored: ItemResult) -> str:
    """Returns a stored item's answer as a judge is shown it, or "" if it is not all there."""
    if stored.output is None or any(reply.lost_its_calls for reply in stored.replies_of("model")):
        return ""
    text, _ = split_reasoning(stored.output.text)
    return replace(stored.output, text=text).as_text()


def _restricted_to(ids: Container[str], task: Task) -> Task:
    """Returns the task with its sample drawn only from the items that have these ids."""
    items = [item for item in task.ordered if item.id in ids]
    return task.sampled_from(items)
