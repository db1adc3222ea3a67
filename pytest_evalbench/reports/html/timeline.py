"""Where the runs of a series go on its chart, in percent of its width and height."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from pytest_evalbench.reports.history import Series
from pytest_evalbench.reports.html.charts import Axis
from pytest_evalbench.reports.series import Entry


class Point(NamedTuple):
    run: Entry
    x: float
    y: float
    top: float
    bottom: float


class Timeline(NamedTuple):
    points: list[Point]
    scores: dict[float, float]  # the ticks, by height
    dates: dict[float, str]


def timeline(series: Series) -> Timeline:
    dates = [datetime.fromisoformat(run.result.started).astimezone(UTC) for run in series.runs]
    first, span = min(dates), max(dates) - min(dates)
    figures = [(b.score, b.ci_high, b.ci_low) for _, _, b in series.runs]
    axis = Axis.close_to(value for each in figures for value in each)

    def height(value: float) -> float:
        return round(100 - axis.at(value), 2)

    points = [
        Point(
            run,
            round(100 * (date - first) / span, 2) if span else 50,
            *(height(score if value is None else value) for value in (score, high, low)),
        )
        for run, date, (score, high, low) in zip(series.runs, dates, figures, strict=True)
        if score is not None
    ]
    form = "%Y-%m-%d" if span >= timedelta(days=2) else "%m-%d %H:%M"
    ticks = {x: format(first + span * x / 100, form) for x in ((0.0, 50, 100) if span else (50,))}
    return Timeline(points, {height(tick): tick for tick in axis.ticks()}, ticks)
