"""Ranks several runs and compares each with the best, for `evalbench compare`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pytest_evalbench.decision.comparison.change import compare, unbounded
from pytest_evalbench.decision.observations import observations
from pytest_evalbench.records import BenchmarkResult
from pytest_evalbench.reports import figures
from pytest_evalbench.reports.labelled_facts import benchmark_facts
from pytest_evalbench.reports.series import Entry, benchmark_names, difference, group_into_series
from pytest_evalbench.reports.terminal import columns
from pytest_evalbench.results import Result
from pytest_evalbench.stats.intervals import Estimate, pooled, sign_test, widened
from pytest_evalbench.text import counted, one_line

_FALSE_ALARM_RATE = 0.05


class Place(NamedTuple):
    """One run's place in a ranking."""

    entry: Entry
    from_best: Estimate | None  # with an interval that allows for the number of runs
    tied_with_best: bool


class Ranking(NamedTuple):
    """All the runs of one benchmark."""

    places: list[Place]  # best first
    unranked: list[str]  # for each run that has no place, a sentence on why


def rank(results: Mapping[str, Result]) -> dict[str, Ranking]:
    """Returns each benchmark's ranking. `results` are by file name."""
    return {name: _rank_benchmark(name, results) for name in benchmark_names(results)}


def as_json(rankings: Mapping[str, Ranking]) -> dict[str, list[dict[str, Any]]]:
    content = {}
    for name, ranking in rankings.items():
        content[name] = [place_as_json(place) for place in ranking.places]
    return content


def render(rankings: Mapping[str, Ranking]) -> str:
    blocks = [_render_ranking(name, ranking) for name, ranking in rankings.items()]
    return "\n\n".join(blocks) + "\n"


def _rank_benchmark(name: str, results: Mapping[str, Result]) -> Ranking:
    """Ranks the largest group of runs that can be compared with one another."""
    all_series, left_out = group_into_series(name, results)
    comparable = all_series[0] if all_series else []
    for series in all_series[1:]:
        for entry in series:
            left_out[entry.file] = difference(comparable, entry) or "it does not compare"
    unranked = [f"{results[file].label} in {file}: {reason}" for file, reason in left_out.items()]
    return Ranking(places_of(comparable), unranked)


def places_of(entries: list[Entry]) -> list[Place]:
    if not entries:
        return []
    shared = _shared_item_keys(entries)
    ranked = sorted(entries, key=lambda entry: _score_on(shared, entry.benchmark), reverse=True)
    best = ranked[0]
    # The best was picked by its score, so any run could have been compared with any other.
    comparisons = max(len(ranked) * (len(ranked) - 1), 1)
    significance = _FALSE_ALARM_RATE / comparisons

    places = []
    for entry in ranked:
        change = compare(best.benchmark, entry.benchmark, best.result.label).change
        assert change
        from_best = None
        if change.mean is not None:
            from_best = widened(unbounded(change), change.paired, significance)
        scores_lower = from_best is not None and from_best.high < 0
        p_readability = sign_test(change.became_unreadable, change.became_readable)
        places.append(Place(entry, from_best, not scores_lower and p_readability > significance))
    return places


def _shared_item_keys(entries: list[Entry]) -> set[str]:
    """Returns the keys of the items that all runs have. Different samples are ranked on these."""
    keys = {item.key for item in entries[0].benchmark.items}
    for entry in entries[1:]:
        keys &= {item.key for item in entry.benchmark.items}
    return keys


def _score_on(keys: set[str], benchmark: BenchmarkResult) -> float:
    """Returns the score on these items, or the run's own score if none of them is scored."""
    if len(keys) != len(benchmark.items):
        scored = observations(item for item in benchmark.items if item.key in keys)
        if scored:
            return pooled(scored)
    return benchmark.score or 0


def place_as_json(place: Place) -> dict[str, Any]:
    entry = place.entry
    return {
        "label": entry.result.label,
        "file": entry.file,
        "score": entry.benchmark.score,
        "ci_low": entry.benchmark.ci_low,
        "ci_high": entry.benchmark.ci_high,
        "tied_with_best": place.tied_with_best,
    }


def _render_ranking(name: str, ranking: Ranking) -> str:
    if ranking.places:
        best = ranking.places[0].entry.benchmark
        lines = [one_line(f"{name}: {best.title}")]
        lines += columns(_table(ranking.places))
        lines += _footnotes(ranking.places)
    else:
        lines = [one_line(name)]
    for reason in ranking.unranked:
        lines.append(one_line(f"not ranked: {reason}", limit=figures.LONGEST_LINE))
    return "\n".join(lines)


def _table(places: list[Place]) -> list[list[str]]:
    rows = [["run", "score", "95% interval", "scored", "from the best", "verdict"]]
    for position, place in enumerate(places, start=1):
        entry = place.entry
        benchmark = entry.benchmark
        row = [
            figures.with_caveats(f"{position}. {entry.result.label} in {entry.file}", benchmark),
            figures.number(benchmark.score),
            figures.interval(benchmark.ci_low, benchmark.ci_high),
            f"{benchmark.scored}/{benchmark.available or benchmark.selected}",
        ]
        if position == 1:
            row += [figures.MISSING, "the best"]
        else:
            row += _distance_and_verdict(place)
        rows.append(row)
    return rows


def _distance_and_verdict(place: Place) -> list[str]:
    verdict = "cannot be told from the best" if place.tied_with_best else "behind"
    if place.from_best is None:
        return [figures.MISSING, verdict]
    mean, low, high = place.from_best
    if not place.tied_with_best and high >= 0:
        verdict = "behind, for its unreadable replies"
    return [f"{mean:+.1f} {figures.interval(low, high, '+.1f')}", verdict]


def _footnotes(places: list[Place]) -> list[str]:
    lines = [f"The distances and verdicts allow for there being {counted(len(places), 'run')}."]
    entries = [place.entry for place in places]
    shared = len(_shared_item_keys(entries))
    most_items = max(len(entry.benchmark.items) for entry in entries)
    if 0 < shared < most_items:
        lines.append(f"The order goes by the {counted(shared, 'item')} that all of them have.")
    for fact in benchmark_facts(entries[0].benchmark):
        if fact.label in ("data", "judge"):
            lines.append(one_line(f"{fact.label}: {fact.text}"))
    return lines
