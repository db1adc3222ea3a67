"""Loads a benchmark's items, and puts them in the order of work."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pytest_evalbench.benchmarks.base import Benchmark, Dataset, Item
from pytest_evalbench.datasets.store import STARTER, DataStore, file_hash, manifest
from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.errors import UsageError
from pytest_evalbench.gates.validity import MOST_EXCLUDED
from pytest_evalbench.models.setup import model_setup
from pytest_evalbench.results import Data, item_node_id
from pytest_evalbench.settings import Settings
from pytest_evalbench.text import digest


def load_task(name: str, benchmark: Benchmark[Any], path: Path | None) -> Task:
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
    data, sample = _describe(name, dataset), ordered[: settings.limit]
    return Task(name, benchmark, dataset, data, excluded, ordered, sample, model_setup(settings))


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
