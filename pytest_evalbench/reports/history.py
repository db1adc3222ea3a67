"""Runs in order of date, and whether they drift, for `evalbench history`."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pytest_evalbench.gates.change import Scale
from pytest_evalbench.reports import wording
from pytest_evalbench.reports.series import Entry, benchmark_names, difference, sort_out
from pytest_evalbench.reports.terminal import columns
from pytest_evalbench.results import Result
from pytest_evalbench.stats.drift import FEWEST_RUNS, Drift, drift, levels
from pytest_evalbench.text import counted, one_line


class Series(NamedTuple):
    runs: list[Entry]  # by date
    drift: Drift
    apart: str | None = None  # what keeps it from the main series

    @property
    def finding(self) -> str:
        runs = counted(len(self.runs), "run")
        if len(self.runs) < FEWEST_RUNS:
            return f"no drift can be told from {runs}; it takes {FEWEST_RUNS}"
        way = "no drift" if self.drift == "none" else f"{self.drift}, a drift"
        return f"{way} beyond noise over {runs}"


class History(NamedTuple):
    series: list[Series]  # the longest first
    left_out: dict[str, str]  # by file, why


def trace(results: Mapping[str, Result]) -> dict[str, History]:
    """By benchmark. `results` are by file name, and a copy of a run counts once."""
    dates = {file: date for file, each in results.items() if (date := _date(each))}
    distinct = {
        (r.started, r.seconds, r.label, str(_scores(r))): f
        for f, r in results.items()
        if f in dates
    }
    dated = {file: results[file] for file in sorted(distinct.values(), key=dates.__getitem__)}
    undated = dict.fromkeys(
        sorted(results.keys() - dates), "it has no date, as a baseline has none"
    )
    found = {}
    for name in benchmark_names(results):
        groups, left_out = sort_out(name, dated)
        series = [
            Series(
                runs,
                _drift(runs),
                None if runs is groups[0] else difference(groups[0], runs[-1]) or "other items",
            )
            for runs in groups
        ]
        found[name] = History(series, left_out | undated)
    return found


def as_json(histories: Mapping[str, History]) -> dict[str, Any]:
    def described(series: Series) -> dict[str, Any]:
        runs = [
            {
                "file": file,
                **{key: getattr(result, key) for key in ("label", "started", "commit")},
                **{key: getattr(benchmark, key) for key in ("score", "ci_low", "ci_high")},
            }
            for file, result, benchmark in series.runs
        ]
        return {"runs": runs, "drift": series.drift}

    return {
        name: {
            **described(series[0] if series else Series([], "none")),
            "apart": [{**described(each), "reason": each.apart} for each in series[1:]],
            "left_out": left_out,
        }
        for name, (series, left_out) in histories.items()
    }


def render(histories: Mapping[str, History]) -> str:
    return "\n\n".join("\n".join(_lines(name, each)) for name, each in histories.items()) + "\n"


def _date(result: Result) -> datetime | None:
    try:
        return datetime.fromisoformat(result.started).astimezone(UTC)
    except ValueError:
        return None


def _scores(result: Result) -> list[float | None]:
    return [benchmark.score for benchmark in result.benchmarks.values()]


def _drift(runs: Sequence[Entry]) -> Drift:
    """Each run is measured against its items' own means, so that other items are no drift."""
    scale = Scale.of(runs[0].benchmark, runs[0].benchmark.items)
    tables = [
        {item.key: seen for item in run.benchmark.items if (seen := scale.observe(item))}
        for run in runs
    ]
    return drift(*levels(tables))


def _lines(name: str, history: History) -> Iterator[str]:
    for series in history.series:
        apart = f", kept apart ({series.apart})" if series.apart else ""
        yield one_line(f"{name}{apart}: {series.finding}", limit=2000)
        rows = [["started", "score", "95% interval", "scored", "commit", "run"]]
        for _, result, run in series.runs:
            figures = [wording.number(run.score), wording.interval(run.ci_low, run.ci_high)]
            commit, label = (result.commit or "-")[:8], wording.labelled(result.label, run)
            rows.append([result.started, *figures, str(run.scored), commit, label])
        yield from columns(rows)
    for file, why in history.left_out.items():
        yield one_line(f"{name}, left out: {file}: {why}", limit=2000)
