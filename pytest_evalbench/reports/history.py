"""Puts runs in order of date and finds where the score changed, for `evalbench history`."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from pytest_evalbench.decision.comparison.change import compare
from pytest_evalbench.decision.comparison.scale import Scale
from pytest_evalbench.records import BenchmarkResult
from pytest_evalbench.reports import figures, items
from pytest_evalbench.reports.item_lines import fall_lines
from pytest_evalbench.reports.series import (
    Entry,
    benchmark_names,
    difference,
    group_into_series,
    parse_started,
)
from pytest_evalbench.reports.terminal import columns
from pytest_evalbench.results import Result
from pytest_evalbench.stats.drift import FEWEST_RUNS, Drift, drift, levels
from pytest_evalbench.stats.steps import Step, steps, without_step
from pytest_evalbench.text import counted, one_line

_SHORT_COMMIT = 8  # characters
_LISTED_ITEMS = 5


class Fall(NamedTuple):
    """A run at which the score fell."""

    before: Entry
    run: Entry
    compared: BenchmarkResult  # the run's items, paired with those of the run before

    @property
    def fallen_count(self) -> int:
        return len(items.largest_falls_first(self.compared))

    @property
    def result_without_command(self) -> Result:
        """An old run's command would not repeat that run today."""
        return replace(self.run.result, command="")

    @property
    def command(self) -> str:
        files = [self.run.file, "--baseline", self.before.file]
        return shlex.join(["evalbench", "gate", *files, "--html", "report.html"])


class Uncompared(NamedTuple):
    """The latest run of a benchmark, where the main series lacks it."""

    file: str
    result: Result
    reason: str

    @property
    def verdict(self) -> str:
        return (
            f"The latest run, in {self.file}, was not compared: {self.reason}. Its own outcome was "
            f"{self.result.outcome}. {self.result.headline}"
        )


class Series(NamedTuple):
    """Runs of one benchmark whose scores can be compared."""

    runs: list[Entry]  # by date
    drift: Drift
    steps: Sequence[Step] = ()
    apart: str | None = None  # why it is kept apart from the main series
    has_latest: bool = True  # whether it ends with the benchmark's latest run

    @property
    def finding(self) -> str:
        """What the tests for steps and for drift found, in words."""
        runs = counted(len(self.runs), "run")
        found = []
        for index, change in self.steps:
            size = f"{'fell' if change.value < 0 else 'rose'} by {abs(change.value):.1f}"
            found.append(f"{size} at {self._name_of(self.runs[index])}")
        if self.drift != "none":
            found.append(f"{self.drift}, a drift beyond noise over {runs}")
        if found:
            return "; ".join(found)
        if len(self.runs) < FEWEST_RUNS:
            return f"no step, and no drift can be told from {runs}; it takes {FEWEST_RUNS}"
        return f"no step and no drift beyond noise over {runs}"

    @property
    def is_down(self) -> bool:
        """Whether the score drifts down, or has not come back from a fall."""
        before = self._run_before_first_fall
        if before is None:
            return self.drift == "falling"
        change = _compared(before, self.runs[-1]).change
        has_risen = self.steps[-1].change.value > 0
        return not has_risen or (change is not None and change.verdict == "regressed")

    @property
    def verdict(self) -> str:
        """Says in one sentence how the latest run stands."""
        score = f"{self.runs[-1].benchmark.score:.1f}"
        before = self._run_before_first_fall
        if not self.has_latest:
            state = "down" if self.is_down else "not down"
            return f"The last of these earlier runs scores {score}, and is {state}."
        if before:
            state = "is still down" if self.is_down else "has recovered"
            earlier = f"{before.benchmark.score:.1f} before the fall"
            return f"The latest run {state}: it scores {score}, against {earlier}."
        if self.is_down:
            earlier = f"{self.runs[0].benchmark.score:.1f} in the first"
            return f"The score is drifting down: {score} in the latest run, against {earlier}."
        return f"No fall is shown. The latest run scores {score}."

    def falls(self) -> list[Fall]:
        pairs = [
            self.runs[index - 1 : index + 1] for index, change in self.steps if change.value < 0
        ]
        return [Fall(before, run, _compared(before, run)) for before, run in pairs]

    def marks(self, run: Entry) -> list[str]:
        """Returns what makes one of the runs notable."""
        marks = []
        for index, change in self.steps:
            if self.runs[index] is run:
                marks.append(f"{'fell' if change.value < 0 else 'rose'} {abs(change.value):.1f}")
        score = run.benchmark.score or 0
        others = [each.benchmark.score or 0 for each in self.runs if each is not run]
        if others and round(score - max(others), 2) > 0:
            marks.append("best")
        elif others and round(score - min(others), 2) < 0:
            marks.append("worst")
        return marks

    @property
    def _run_before_first_fall(self) -> Entry | None:
        falls = [index for index, change in self.steps if change.value < 0]
        return self.runs[falls[0] - 1] if falls else None

    def _name_of(self, run: Entry) -> str:
        """Returns a run's label and, if others have it too, its file."""
        label = run.result.label
        is_shared = sum(each.result.label == label for each in self.runs) > 1
        return f"{label} in {run.file}" if is_shared else label


class History(NamedTuple):
    """All the runs of one benchmark."""

    series: list[Series]  # the longest, which is the main one, first
    left_out: dict[str, str]  # the reason, by file name
    latest: Uncompared | None


def by_benchmark(results: Mapping[str, Result]) -> dict[str, History]:
    """Returns each benchmark's history. `results` are by file name."""
    dated = _in_order_of_date(results)
    undated = {}
    for file in sorted(results):
        if parse_started(results[file].started) is None:
            undated[file] = "it has no date, as a baseline has none"

    histories = {}
    for name in benchmark_names(results):
        groups, left_out = group_into_series(name, dated)
        files = [file for file, result in dated.items() if name in result.benchmarks]
        reasons = dict(left_out)
        series = []
        for runs in groups:
            apart = None
            if runs is not groups[0]:
                apart = difference(groups[0], runs[-1]) or "other items"
                reasons[runs[-1].file] = apart
            series.append(_analyse(runs, apart)._replace(has_latest=runs[-1].file == files[-1]))
        latest = None
        if files and files[-1] in reasons:
            latest = Uncompared(files[-1], dated[files[-1]], reasons[files[-1]])
        histories[name] = History(series, left_out | undated, latest)
    return histories


def as_json(histories: Mapping[str, History]) -> dict[str, Any]:
    content = {}
    for name, history in histories.items():
        main = history.series[0] if history.series else Series([], "none")
        apart = []
        for series in history.series[1:]:
            apart.append({**_series_as_json(series), "reason": series.apart})
        content[name] = {**_series_as_json(main), "apart": apart, "left_out": history.left_out}
        if history.latest:
            file, result, reason = history.latest
            content[name]["not_compared"] = {
                "file": file,
                "outcome": result.outcome,
                "reason": reason,
            }
    return content


def render(histories: Mapping[str, History]) -> str:
    blocks = [_render_history(name, history) for name, history in histories.items()]
    return "\n\n".join(blocks) + "\n"


def _in_order_of_date(results: Mapping[str, Result]) -> dict[str, Result]:
    """Returns the results that have a date, oldest first. Of copies of a run, the last is kept."""
    dates = {}
    file_by_run = {}
    for file, result in results.items():
        date = parse_started(result.started)
        if date is None:
            continue
        dates[file] = date
        scores = [benchmark.score for benchmark in result.benchmarks.values()]
        run = (result.started, result.seconds, result.label, str(scores))
        file_by_run[run] = file
    files = sorted(file_by_run.values(), key=lambda file: dates[file])
    return {file: results[file] for file in files}


def _analyse(runs: list[Entry], apart: str | None) -> Series:
    """Returns the runs as a series, with its drift and its steps.

    Each run is measured against its items' own means, so that a change of items is not a drift.
    """
    first = runs[0].benchmark
    scale = Scale.of(first, first.items)
    observations_by_run = []
    for run in runs:
        observations = {}
        for item in run.benchmark.items:
            observation = scale.observe(item)
            if observation is not None:
                observations[item.key] = observation
        observations_by_run.append(observations)
    run_levels, standard_error = levels(observations_by_run)
    pass_fail = all(run.benchmark.pass_fail for run in runs)
    found = steps(observations_by_run, pass_fail)
    if len(found) == 1 and len(run_levels) == len(runs):
        run_levels = without_step(run_levels, found[0])
    return Series(runs, drift(run_levels, standard_error), found, apart)


def _compared(before: Entry, after: Entry) -> BenchmarkResult:
    # Runs that were each head to head are compared with one another here.
    own = replace(after.benchmark, head_to_head=False)
    return compare(before.benchmark, own, before.result.label)


def _series_as_json(series: Series) -> dict[str, Any]:
    found = []
    for index, (mean, low, high) in series.steps:
        run = series.runs[index]
        where = {"label": run.result.label, "file": run.file}
        found.append({**where, "mean": mean, "ci_low": low, "ci_high": high})
    runs = [_run_as_json(run) for run in series.runs]
    return {"runs": runs, "drift": series.drift, "steps": found}


def _run_as_json(run: Entry) -> dict[str, Any]:
    return {
        "file": run.file,
        "label": run.result.label,
        "started": run.result.started,
        "commit": run.result.commit,
        "score": run.benchmark.score,
        "ci_low": run.benchmark.ci_low,
        "ci_high": run.benchmark.ci_high,
    }


def _render_history(name: str, history: History) -> str:
    lines = []
    if history.latest:
        lines.append(one_line(f"{name}: {history.latest.verdict}", figures.LONGEST_LINE))
    for series in history.series:
        title = name
        if series.apart:
            title += f", kept apart ({series.apart})"
        lines.append(one_line(f"{title}: {series.finding}", limit=figures.LONGEST_LINE))
        lines.append(series.verdict)
        for fall in series.falls():
            fallen = items.largest_falls_first(fall.compared)[:_LISTED_ITEMS]
            described = [f"In {fall.run.file}, {items.movement(fall.compared)}"]
            described += fall_lines(name, fall.compared, fallen)
            if fall.fallen_count > len(fallen):
                described.append(
                    f"The page of -o history.html has the other {fall.fallen_count - len(fallen):,}"
                )
            lines += [f"  {one_line(line, figures.LONGEST_LINE)}" for line in described]
        header = ["started", "score", "95% interval", "scored", "commit", "run"]
        rows = [_table_row(run, series.marks(run)) for run in series.runs]
        lines += columns([header, *rows])
    for file, reason in history.left_out.items():
        lines.append(one_line(f"{name}, left out: {file}: {reason}", limit=figures.LONGEST_LINE))
    return "\n".join(lines)


def _table_row(run: Entry, marks: list[str]) -> list[str]:
    commit = run.result.commit or "-"
    return [
        run.result.started,
        figures.number(run.benchmark.score),
        figures.interval(run.benchmark.ci_low, run.benchmark.ci_high),
        str(run.benchmark.scored),
        commit[:_SHORT_COMMIT],
        "  ".join([figures.with_caveats(run.result.label, run.benchmark), *marks]),
    ]
