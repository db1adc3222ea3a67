"""One benchmark's part in a run: its items, their order, and what each is compared with."""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.arena_hard.data import FAILED_REQUEST
from pytest_evalbench.benchmarks.base import Benchmark, Dataset, Item, PairwiseBenchmark
from pytest_evalbench.datasets.store import STARTER, DataStore, file_hash, manifest
from pytest_evalbench.engine.earlier import Earlier
from pytest_evalbench.errors import UsageError
from pytest_evalbench.gates.pairing import counterparts, edits, too_few_pair
from pytest_evalbench.gates.validity import MOST_EXCLUDED, unusable_as_baseline
from pytest_evalbench.models.reasoning import split_reasoning
from pytest_evalbench.results import BenchmarkResult, Data, Edits, ItemResult, item_node_id
from pytest_evalbench.results.baseline import answers_path
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.values import Threshold
from pytest_evalbench.text import counted, digest


@dataclass(frozen=True, repr=False)
class Task:
    name: str
    benchmark: Benchmark[Any]
    dataset: Dataset[Any]
    data: Data
    excluded: Sequence[str]
    ordered: Sequence[Item]  # all the other items, in the order of work
    sample: Sequence[Item]  # those that a run takes
    before: BenchmarkResult | None = None  # a stored run whose scores are compared with
    counterparts: Mapping[str, ItemResult] = field(default_factory=dict)  # its items, by our ids
    edits: Edits | None = None
    stored_answers: Mapping[str, str] | None = None  # to be beaten head to head, by id
    warnings: Sequence[str] = ()

    @property
    def settings(self) -> Settings:
        return self.benchmark.settings

    @property
    def needs_judge(self) -> bool:
        return bool(self.benchmark.needs_judge or self.benchmark.official_judge)

    @property
    def may_judge(self) -> bool:
        return self.needs_judge or self.benchmark.needs_judge is None

    @property
    def head_to_head(self) -> bool:
        """A benchmark with an `evaluate` of its own is run for each of the two models."""
        pairwise = getattr(self.benchmark.evaluate, "__func__", None) is PairwiseBenchmark.evaluate
        return bool(self.settings.against) and pairwise

    @property
    def thresholds(self) -> list[Threshold]:
        return [each for each in self.settings.thresholds if each.benchmark == self.name]

    @property
    def stops_at_drop(self) -> float | None:
        """The drop whose test ends this benchmark. One with a threshold runs all its items."""
        return None if self.thresholds else self.settings.drop_to_rule_out

    @property
    def gated(self) -> bool:
        return bool(self.thresholds or self.settings.compares or self.settings.baseline)

    def blank(self, item: Item) -> ItemResult:
        """The result of an item that has not run."""
        by_content = self.benchmark.pairs_by_content
        content = digest([item.prompt, item.reference])[:16] if by_content else None
        return ItemResult(item.id, "skipped", content_hash=content)


def make_task(
    name: str, benchmark: Benchmark[Any], path: Path | None, earlier: Earlier | None
) -> Task:
    settings = benchmark.settings
    try:
        dataset = benchmark.load(path, DataStore(settings.data))
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"--eval-datasets: {name}: {type(error).__name__}: {error}") from None
    items = dataset.items
    if not items or len({item.id for item in items}) < len(items):
        raise UsageError(f"--eval-datasets: {name} has no items, or two with one id")
    excluded = _excluded(name, items, settings)
    ordered = shuffled(items, settings.seed) if settings.order == "shuffled" else items
    ordered = [item for item in ordered if item.id not in excluded]
    sample = ordered[: settings.limit]
    task = Task(name, benchmark, dataset, _describe(name, dataset), excluded, ordered, sample)
    if not earlier:
        return task
    return _with_answers(task, earlier) if task.head_to_head else _with_scores(task, earlier)


def shuffled(items: Sequence[Item], seed: int) -> list[Item]:
    """Ordered by a hash of the prompt: the same on every machine, and in every file layout."""
    seen: Counter[str] = Counter()

    def place(item: Item) -> bytes:
        seen[item.prompt] += 1
        return hashlib.sha256(f"{seed} {seen[item.prompt]} {item.prompt}".encode()).digest()

    return sorted(items, key=place)


def _excluded(name: str, items: Sequence[Item], settings: Settings) -> list[str]:
    named = [item for benchmark, item in settings.exclude if benchmark == name]
    ids = {item_node_id(name, item.id): item.id for item in items if named}
    ids |= {f"evalbench::{name}[{each}]": each for each in ids.values()}
    try:
        found = sorted({ids[f"evalbench::{name}[{each}]"] for each in named})
    except KeyError as error:
        raise UsageError(f"--eval-exclude: there is no test {error.args[0]}") from None
    if len(found) > (most := int(MOST_EXCLUDED * len(items))):
        raise UsageError(
            f"--eval-exclude: at most {MOST_EXCLUDED:.0%} of {name}'s {len(items)} items can be "
            f"left out, which is {most}, not {len(found)}"
        )
    return found


def _describe(name: str, dataset: Dataset[Any]) -> Data:
    content = digest(sorted([item.id, item.prompt, item.reference] for item in dataset.items))
    wording = digest(sorted(dataset.wording)) if dataset.wording else None
    files = {path.name: file_hash(path) for path in dataset.files}
    known = manifest()["fingerprints"]
    if content == known.get(name) and wording in (None, known.get(f"{name} wording")):
        return Data("official", content, files, wording)
    starter = dataset.files and dataset.files[0].resolve().is_relative_to(STARTER.resolve())
    return Data("starter" if starter else "custom", content, files, wording)


def _with_scores(task: Task, earlier: Earlier) -> Task:
    """Whether the runs can be compared is checked later, once the judge is known."""
    if not (before := earlier.result.benchmarks.get(task.name)):
        return task
    paired = counterparts(before.items, [task.blank(item) for item in task.ordered])
    task = replace(task, before=before, counterparts=paired)
    if task.benchmark.pairs_by_content and not before.sample:
        task = replace(task, edits=edits(before.items, [*map(task.blank, task.dataset.items)]))
    if task.stops_at_drop and not too_few_pair(len(paired), before, len(task.ordered)):
        sample = [item for item in task.ordered if item.id in paired][: task.settings.limit]
        task = replace(task, sample=sample)
    return task


def _with_answers(task: Task, earlier: Earlier) -> Task:
    before = earlier.result.benchmarks.get(task.name)
    if not before or (problem := unusable_as_baseline(before)):
        raise earlier.refusal(task.name, problem if before and problem else "it is missing")
    by_prompt = {item.prompt: item for item in before.items if item.answer is not None}
    if not by_prompt:
        lack = f"its answers were not kept; they belong in {answers_path(earlier.path).name}"
        raise earlier.refusal(task.name, earlier.trouble or lack)
    by_id = {(item.id, item.prompt): item for item in before.items}
    answers = {}
    for item in task.ordered:
        stored = by_id.get((item.id, item.prompt)) or by_prompt.get(item.prompt)
        answer, _ = split_reasoning(stored.answer or "") if stored else ("", None)
        if answer.strip() not in ("", FAILED_REQUEST):  # to beat a failure would prove nothing
            answers[item.id] = answer
    if problem := too_few_pair(len(answers), before, len(task.ordered)):
        raise earlier.refusal(task.name, problem)
    lacking = len(task.ordered) - len(answers)
    warnings = [f"left out: {counted(lacking, 'item')} with no answer in {earlier.path.name}"]
    sample = [item for item in task.ordered if item.id in answers][: task.settings.limit]
    return replace(task, sample=sample, stored_answers=answers, warnings=warnings * bool(lacking))
