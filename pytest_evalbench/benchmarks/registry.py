"""Finds benchmarks by name, among ours and those that other packages add."""

import inspect
from collections.abc import Container, Iterable
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, NamedTuple

from pytest_evalbench.benchmarks import judge_agreement, same_model
from pytest_evalbench.benchmarks.arena_hard import ArenaHard, ArenaHardV2
from pytest_evalbench.benchmarks.base import Benchmark
from pytest_evalbench.benchmarks.cases import Cases
from pytest_evalbench.benchmarks.cases.serving import Serving
from pytest_evalbench.benchmarks.eq_bench import EQBench, GermanEQBench
from pytest_evalbench.benchmarks.graded import AIME, GSM8K, MMLUPro
from pytest_evalbench.benchmarks.scoring import Scoring
from pytest_evalbench.benchmarks.suite import Suite
from pytest_evalbench.errors import UsageError, suggest
from pytest_evalbench.settings import Settings

ENTRY_POINT_GROUP = "pytest_evalbench.benchmarks"
DEFAULT_BENCHMARKS = ("eq_bench", "arena_hard")
BUILT_IN: dict[str, type[Benchmark[Any]]] = {
    "eq_bench": EQBench,
    "eq_bench_de": GermanEQBench,
    "arena_hard": ArenaHard,
    "arena_hard_v2": ArenaHardV2,
    judge_agreement.NAME: judge_agreement.JudgeAgreement,
    "gsm8k": GSM8K,
    "mmlu_pro": MMLUPro,
    "aime": AIME,
    "serving": Serving,
    same_model.NAME: same_model.SameModel,
}
RESERVED_NAME = "gate"  # evalbench::gate[...] is the id of a gate's test


class Chosen(NamedTuple):
    """A benchmark that the run includes, with the user's data file if there is one."""

    benchmark: Scoring
    path: Path | None


def choose(
    settings: Settings,
    implied: Iterable[str] | None = None,
    default: Iterable[str] = DEFAULT_BENCHMARKS,
    marked_names: Container[str] = (),
) -> dict[str, Chosen]:
    """Returns the benchmarks, suites and cases that the settings ask for, by name.

    A run with marked tests has no default benchmarks. It passes those that its gates imply.
    """
    paths = dict(settings.datasets or {})
    if implied is not None:
        paths = dict.fromkeys(implied) | paths
    elif not (settings.datasets or settings.own_names):
        paths = dict.fromkeys(default)

    chosen = {}
    for name, path in paths.items():
        is_own = name in settings.own_names or name in marked_names
        if is_own and path is None:  # the user's own is meant, and not ours of that name
            continue
        benchmark_class = find(name, "--eval-datasets")
        chosen[name] = Chosen(benchmark_class(settings), path)
    own_files = (("--eval-suite", Suite, settings.suite), ("--eval-cases", Cases, settings.cases))
    for option, own_class, own_paths in own_files:
        for name, path in own_paths.items():
            if name == RESERVED_NAME or name in chosen:
                raise UsageError(
                    f"{option}: the name {name} is taken by a benchmark or a suite, perhaps in "
                    "the ini file; choose another"
                )
            chosen[name] = Chosen(own_class(settings, name), path)
    for name in settings.criteria:
        if name not in (*settings.suite, judge_agreement.NAME):
            raise UsageError(f"--eval-criteria: {name} is not among --eval-suite")
    for name in settings.column:
        if name not in (*settings.own_names, judge_agreement.NAME):
            raise UsageError(f"--eval-column: {name} is not among --eval-cases or --eval-suite")
    return chosen


def find(name: str, option: str, other_names: Iterable[str] = ()) -> type[Benchmark[Any]]:
    """Returns the class of the benchmark that the user named in `option`.

    One that another package adds wins over ours of that name. If there is none, the error
    suggests the nearest name, which may be one of `other_names`.
    """
    added = {}
    for entry_point in entry_points(group=ENTRY_POINT_GROUP):
        added[entry_point.name.lower().replace("-", "_")] = entry_point
    if name in added:
        return _load(added[name], option)
    if name in BUILT_IN:
        return BUILT_IN[name]
    hint = suggest(name, [*BUILT_IN, *added, *other_names])
    if option in ("--eval-min", "--eval-max"):
        hint += " (for marked tests, give pytest their path)"
    raise UsageError(f"{option}: there is no benchmark {name!r}; {hint}")


def _load(entry_point: EntryPoint, option: str) -> type[Benchmark[Any]]:
    try:
        loaded = entry_point.load()
    except Exception as error:
        raise UsageError(f"{option}: {entry_point.value} does not load: {error!r}") from None
    if not (isinstance(loaded, type) and issubclass(loaded, Benchmark)):
        raise UsageError(f"{option}: {entry_point.value} is not a subclass of Benchmark")
    if inspect.isabstract(loaded) or not hasattr(loaded, "title"):
        raise UsageError(f"{option}: {entry_point.value} needs a title, load and evaluate")
    return loaded
