"""Loads a benchmark's items, and puts them in the order of work."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.base import Benchmark, Dataset, Item
from pytest_evalbench.benchmarks.marked_tests import MarkedTests
from pytest_evalbench.benchmarks.scoring import Scoring
from pytest_evalbench.datasets.store import BUNDLED, STARTER, DataStore, file_hash, manifest
from pytest_evalbench.decision.usable import MOST_EXCLUDED
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.setup import model_setup
from pytest_evalbench.records import Data, item_node_id
from pytest_evalbench.settings import Settings
from pytest_evalbench.text import digest


def load_task(name: str, benchmark: Scoring, path: Path | None) -> Task:
    """Reads a benchmark's data, and returns its task without a comparison or a judge."""
    settings = benchmark.settings
    dataset = _load_dataset(name, benchmark, path)
    excluded = _excluded_ids(name, dataset, settings)
    ordered = list(dataset.items)
    if settings.order == "shuffled":
        ordered = shuffled(ordered, settings.seed)
    all_ids = [item.id for item in ordered]
    ordered = [item for item in ordered if item.id not in excluded]
    data = _identify_data(name, dataset)
    task = Task(
        name=name,
        benchmark=benchmark,
        dataset=dataset,
        data=data,
        all_ids=all_ids,
        copies=_find_copies(dataset.items),
        excluded=sorted(excluded),
        ordered=ordered,
        sample=ordered,
        model=model_setup(settings),
    )
    return task.sampled_from(ordered)


def shuffled(items: Sequence[Item], seed: int) -> list[Item]:
    """Sorts items by a hash of their prompts, which is the same on any machine, from any file."""
    copies: Counter[str] = Counter()
    positions = {}
    for item in items:
        copies[item.prompt] += 1  # so that copies of one prompt do not stay together
        text = f"{seed} {copies[item.prompt]} {item.prompt}"
        positions[item.id] = hashlib.sha256(text.encode()).digest()
    return sorted(items, key=lambda item: positions[item.id])


def _find_copies(items: Sequence[Item]) -> dict[str, str]:
    """Maps the id of each item that repeats an earlier one to that one's id."""
    prompt_counts = Counter(item.prompt for item in items)
    first_ids: dict[str, str] = {}
    copies = {}
    for item in items:
        if prompt_counts[item.prompt] == 1:
            continue
        fields = {name: value for name, value in vars(item).items() if name not in ("id", "topic")}
        first_id = first_ids.setdefault(repr(fields), item.id)
        if first_id != item.id:
            copies[item.id] = first_id
    return copies


def _load_dataset(name: str, benchmark: Scoring, path: Path | None) -> Dataset[Any]:
    if isinstance(benchmark, MarkedTests):
        return benchmark.dataset()
    assert isinstance(benchmark, Benchmark)
    try:
        dataset = benchmark.load(path, DataStore(benchmark.settings.data))
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"--eval-datasets: {name}: {type(error).__name__}: {error}") from None
    ids = {item.id for item in dataset.items}
    if not ids or len(ids) < len(dataset.items):
        raise UsageError(f"--eval-datasets: {name} has no items, or two with one id")
    return dataset


def _excluded_ids(name: str, dataset: Dataset[Any], settings: Settings) -> set[str]:
    items = dataset.items
    typed_ids = [item_id for benchmark, item_id in settings.exclude if benchmark == name]
    if not typed_ids:
        return set()
    # An id may be typed as it is, or with the escapes that pytest shows it with.
    ids_by_node_id = {item_node_id(name, item.id): item.id for item in items}
    ids_by_node_id |= {f"evalbench::{name}[{item.id}]": item.id for item in items}

    excluded = set()
    for typed in typed_ids:
        node_id = f"evalbench::{name}[{typed}]"
        if node_id not in ids_by_node_id:
            raise UsageError(f"--eval-exclude: there is no test {node_id}")
        if ids_by_node_id[node_id] in dataset.critical:
            raise UsageError(f"--eval-exclude: {node_id} is critical, so it cannot be left out")
        excluded.add(ids_by_node_id[node_id])
    most = int(MOST_EXCLUDED * len(items))
    if len(excluded) > most:
        raise UsageError(
            f"--eval-exclude: at most {MOST_EXCLUDED:.0%} of {name}'s {len(items)} items can be "
            f"left out, which is {most}, not {len(excluded)}"
        )
    return excluded


def _identify_data(name: str, dataset: Dataset[Any]) -> Data:
    """Hashes the items, and finds out whether they are the benchmark's official ones."""
    content = digest(sorted([item.id, item.prompt, item.reference] for item in dataset.items))
    wording = digest(sorted(dataset.wording)) if dataset.wording else None
    files = {path.name: file_hash(path) for path in dataset.files}
    official = manifest()["fingerprints"]
    if content == official.get(name) and wording in (None, official.get(f"{name} wording")):
        return Data("official", content, files, wording)
    if dataset.files and dataset.files[0].resolve().is_relative_to(STARTER.resolve()):
        return Data("starter", content, files, wording)
    if dataset.files and dataset.files[0].resolve().is_relative_to(BUNDLED.resolve()):
        return Data("official", content, files, wording)
    return Data("custom", content, files, wording)
