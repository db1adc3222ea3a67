"""Works out where the runs of a series go on its chart, in percent of its width and height."""

from datetime import datetime, timedelta
from typing import NamedTuple

from pytest_evalbench.reports.history import Series
from pytest_evalbench.reports.html.axis import Axis
from pytest_evalbench.reports.series import Entry, parse_started
from pytest_evalbench.text import one_line

_MIDDLE = 50
_MOST_LABELS = 12
_LONGEST_LABEL = 24  # characters
_SPAN_FOR_WHOLE_DAYS = timedelta(days=2)  # a shorter chart shows the time of day


class Point(NamedTuple):
    """A run's score on the chart. `top` and `bottom` are the ends of its interval."""

    run: Entry
    x: float
    y: float
    top: float
    bottom: float
    label: str


class Timeline(NamedTuple):
    points: list[Point]
    scores: dict[float, float]  # the ticks of the vertical axis, by y
    dates: dict[float, str]  # the ticks of the horizontal axis, by x


def timeline(series: Series) -> Timeline:
    dates = [_start_date(run) for run in series.runs]
    first = min(dates)
    span = max(dates) - first
    values = []
    for run in series.runs:
        values += [run.benchmark.score, run.benchmark.ci_high, run.benchmark.ci_low]
    axis = Axis.close_to(values)

    points = []
    for run, date in zip(series.runs, dates, strict=True):
        benchmark = run.benchmark
        if benchmark.score is None:
            continue
        x = round(100 * (date - first) / span, 2) if span else _MIDDLE
        y = _y(axis, benchmark.score)
        top = y if benchmark.ci_high is None else _y(axis, benchmark.ci_high)
        bottom = y if benchmark.ci_low is None else _y(axis, benchmark.ci_low)
        points.append(Point(run, x, y, top, bottom, _label(series, run)))
    score_ticks = {_y(axis, tick): tick for tick in axis.ticks()}
    return Timeline(points, score_ticks, _date_ticks(first, span))


def _label(series: Series, run: Entry) -> str:
    """Returns a point's label. In a long series, only the notable runs have room for one."""
    marks = series.marks(run)
    label = one_line(run.result.label, _LONGEST_LABEL)
    if marks:
        return f"{label} ({', '.join(marks)})"
    return label if len(series.runs) <= _MOST_LABELS else ""


def _start_date(run: Entry) -> datetime:
    date = parse_started(run.result.started)
    assert date is not None  # a history leaves out the runs that have no date
    return date


def _y(axis: Axis, score: float) -> float:
    """Returns a score's distance from the top of the chart."""
    return round(100 - axis.at(score), 2)


def _date_ticks(first: datetime, span: timedelta) -> dict[float, str]:
    form = "%Y-%m-%d" if span >= _SPAN_FOR_WHOLE_DAYS else "%m-%d %H:%M"
    positions: list[float] = [0.0, _MIDDLE, 100] if span else [_MIDDLE]
    return {x: format(first + span * x / 100, form) for x in positions}
