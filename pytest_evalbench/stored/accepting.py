"""Writes chosen results of a run into its baseline."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pytest_evalbench.decision.acceptance import (
    Difference,
    differences,
    have_same_marks,
    is_on_a_fall,
    misses_limit_on_tokens,
)
from pytest_evalbench.decision.comparison.pairing import Conditions
from pytest_evalbench.errors import UsageError
from pytest_evalbench.records import ItemResult
from pytest_evalbench.results import Result
from pytest_evalbench.results.baseline import answer_line, read_answer_lines
from pytest_evalbench.settings.command import short_path
from pytest_evalbench.stored.baseline_file import editing, write_baseline
from pytest_evalbench.stored.ids import TestIds
from pytest_evalbench.text import listed

_ONLY_CASES = (
    "only cases and marked tests can be accepted, since choosing among the items of a public "
    "benchmark or a suite would bias its average; store those with --eval-update-baseline"
)


class Acceptance(NamedTuple):
    taken: list[Difference]
    left: list[Difference]


def accept(run: Result, path: Path, test_ids: Sequence[str], everything: bool) -> Acceptance:
    """Takes the cases with these ids, or everything, or else the gains.

    Raises `UsageError`, and changes nothing, if one of those cannot be taken.
    """
    if not any(benchmark.has_cases for benchmark in run.benchmarks.values()):
        raise UsageError(_ONLY_CASES)
    with editing(path) as stored:
        baseline = _baseline_to_edit(run, stored, path)
        found: list[Difference] = []
        for name, benchmark in run.benchmarks.items():
            before = baseline.benchmarks.get(name)
            if benchmark.has_cases:
                found += differences(name, benchmark, before.items if before else ())

        if test_ids:
            taken = _named(run, found, test_ids)
        elif everything:
            taken = _everything(run, found)
        else:
            taken = [each for each in map(_gain, found) if each]
        _validate(run, baseline, taken, path)
        if taken:
            _write(run, baseline, taken, path)

    done = {(each.benchmark, each.id) for each in taken if not each.keeps_marks}
    left = [each for each in found if each.is_news and (each.benchmark, each.id) not in done]
    return Acceptance(taken, [each for each in left if each.now is None or each.now.was_started])


def _baseline_to_edit(run: Result, stored: Result | None, path: Path) -> Result:
    if stored is None and run.setup.get("baseline_file"):
        raise UsageError(f"there is no baseline {short_path(path)}; name its file with --baseline")
    if stored and stored.started:
        raise UsageError(
            f"{short_path(path)} is a whole result, which would lose its details; store a baseline "
            "with --eval-update-baseline"
        )
    return stored or Result(model=run.model, label=run.label, passed=True)


def _named(run: Result, found: Sequence[Difference], test_ids: Sequence[str]) -> list[Difference]:
    known: TestIds[Difference | None] = TestIds()
    for name, benchmark in run.benchmarks.items():
        for old in benchmark.gone:  # unless it is added below, the baseline has lost it since
            known.add(name, benchmark, old.id, None)
    for each in found:
        known.add(each.benchmark, run.benchmarks[each.benchmark], each.id, each)

    named = {}
    for test_id in test_ids:
        name = known.benchmark_named_in(test_id)
        if name in run.benchmarks and not run.benchmarks[name].has_cases:
            raise UsageError(f"{test_id}: {_ONLY_CASES}")
        difference = known.find(test_id, "the run")
        if difference:
            named[difference.benchmark, difference.id] = difference
    return list(named.values())


def _everything(run: Result, found: Sequence[Difference]) -> list[Difference]:
    """Leaves what has no score. Tokens and chance are taken only where they missed a gate."""
    over_limit, fallen = set(), set()
    for name in run.benchmarks:
        missed = [gate for gate in run.gates if gate.benchmark == name and not gate.passed]
        if misses_limit_on_tokens(missed):
            over_limit.add(name)
        if any(map(is_on_a_fall, missed)):
            fallen.add(name)
    taken = []
    for each in found:
        benchmark = run.benchmarks[each.benchmark]
        if each.now is None:
            is_taken = not (benchmark.partial or benchmark.sample)
        elif each.obstacle:
            is_taken = each.now.critical and each.now.failed  # which is then refused
        else:
            is_taken = each.is_news or each.benchmark in over_limit
            is_taken = is_taken or (each.kind != "same" and each.benchmark in fallen)
        if is_taken:
            taken.append(each)
    return taken


def _gain(difference: Difference) -> Difference | None:
    """A case that has moved and got worse keeps its old marks, under its new id."""
    if difference.is_gain:
        return difference
    if difference.kind == "moved" and difference.old:
        return difference._replace(keeps_marks=True)
    return None


def _validate(run: Result, baseline: Result, taken: Sequence[Difference], path: Path) -> None:
    for each in taken:
        if each.obstacle and not each.keeps_marks:
            raise UsageError(f"{each.id} cannot be accepted: {each.obstacle}")
    for name in {each.benchmark for each in taken}:
        benchmark, before = run.benchmarks[name], baseline.benchmarks.get(name)
        problem = benchmark.invalid
        if before and not problem:
            problem = Conditions.of(benchmark).difference_from(Conditions.of(before))
        if problem:
            raise UsageError(
                f"nothing of {name} can be accepted into {short_path(path)}: {problem}"
            )

    if run.setup.get("baseline_file") and not run.setup.get("against"):
        gone = {(name, old.id): old for name, each in run.benchmarks.items() for old in each.gone}
        changed = []
        for each in taken:
            then = each.now.baseline if each.now else gone.get((each.benchmark, each.id))
            if then and each.old is None and then.id != each.id:
                continue  # a part took it for a move
            is_known = then is not None or run.format >= 5  # before, an edited case had none
            if is_known and each.kind != "same" and not _is_same_line(then, each.old):
                changed.append(each.id)
        if changed:
            raise UsageError(
                f"{short_path(path)} has changed since the run, in {listed(changed)}; run again, "
                "and then accept"
            )


def _is_same_line(then: ItemResult | None, now: ItemResult | None) -> bool:
    if then is None or now is None:
        return then is now
    return then.content_hash in (None, now.content_hash) and have_same_marks(then, now)


def _write(run: Result, baseline: Result, taken: Sequence[Difference], path: Path) -> None:
    old_answers = read_answer_lines(path, baseline.model)
    answers = dict(old_answers)
    items: dict[str, dict[str, ItemResult]] = defaultdict(dict)
    for name, benchmark in baseline.benchmarks.items():
        items[name] = {item.id: item for item in benchmark.items}

    for each in taken:  # first, since one case can take another's id
        if each.old:
            del items[each.benchmark][each.old.id]
            answers.pop((each.benchmark, each.old.id), None)
    for name, now, old, keeps_marks in taken:
        if now and now.id in items[name]:
            raise UsageError(
                f"the baseline has another case under the id {now.id}; accept both, or --all"
            )
        if now and old and keeps_marks:
            items[name][now.id] = old.with_fields(id=now.id, content_hash=now.content_hash)
            if (name, old.id) in old_answers:
                answers[name, now.id] = old_answers[name, old.id] | {"id": now.id}
        elif now:
            # Whether it counts in the average is for the baseline's own sample to say.
            items[name][now.id] = now.with_fields(outside_sample=bool(old and old.outside_sample))
            answers[name, now.id] = answer_line(name, now)

    benchmarks = dict(baseline.benchmarks)
    for name in {each.benchmark for each in taken}:
        conditions = benchmarks.get(name, run.benchmarks[name])
        judge = conditions.judge or run.benchmarks[name].judge  # its first judged case may be new
        benchmarks[name] = replace(conditions, judge=judge, items=tuple(items[name].values()))
    write_baseline(path, replace(baseline, benchmarks=benchmarks), answers)
