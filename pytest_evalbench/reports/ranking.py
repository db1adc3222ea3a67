"""Which of several runs is best, for `evalbench compare`."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pytest_evalbench.benchmarks.base import observations
from pytest_evalbench.gates.change import chance_of_fall, compare
from pytest_evalbench.reports import wording
from pytest_evalbench.reports.series import Entry, benchmark_names, difference, sort_out
from pytest_evalbench.reports.terminal import columns
from pytest_evalbench.results import BenchmarkResult, Result
from pytest_evalbench.stats.intervals import pooled, sign_test
from pytest_evalbench.text import counted, one_line

_FALSE_ALARMS = 0.05


class Place(NamedTuple):
    entry: Entry
    against_best: BenchmarkResult
    tied_with_best: bool


class Ranking(NamedTuple):
    places: list[Place]  # best first
    unranked: list[str]  # a sentence for each


def rank(results: Mapping[str, Result]) -> dict[str, Ranking]:
    """By benchmark. `results` are by file name."""
    found = {}
    for name in benchmark_names(results):
        series, left_out = sort_out(name, results)
        ranked, *others = series or [[]]
        left_out |= {
            e.file: difference(ranked, e) or "it does not compare" for each in others for e in each
        }
        unranked = [f"{results[file].label} in {file}: {why}" for file, why in left_out.items()]
        found[name] = Ranking(list(_places(ranked)), unranked)
    return found


def as_json(rankings: Mapping[str, Ranking]) -> dict[str, list[dict[str, Any]]]:
    return {
        name: [
            {
                "label": entry.result.label,
                "file": entry.file,
                **{key: getattr(entry.benchmark, key) for key in ("score", "ci_low", "ci_high")},
                "tied_with_best": tied,
            }
            for entry, _, tied in ranking.places
        ]
        for name, ranking in rankings.items()
    }


def render(rankings: Mapping[str, Ranking]) -> str:
    return "\n\n".join("\n".join(_lines(name, each)) for name, each in rankings.items()) + "\n"


def _places(entries: list[Entry]) -> Iterator[Place]:
    shared = _shared_items(entries)

    def standing(entry: Entry) -> float:
        items = entry.benchmark.items
        if len(shared) == len(items) or not (
            on_shared := observations(i for i in items if i.key in shared)
        ):
            return entry.benchmark.score or 0
        return pooled(on_shared)

    ranked = sorted(entries, key=standing, reverse=True)
    # The leader was picked by its score, so any run could have been held against any other.
    level = _FALSE_ALARMS / max(len(ranked) * (len(ranked) - 1), 1)
    for entry in ranked:
        paired = compare(ranked[0].benchmark, entry.benchmark, ranked[0].result.label)
        change = paired.change
        assert change
        chances = (
            chance_of_fall(change),
            sign_test(change.became_unreadable, change.became_readable),
        )
        yield Place(entry, paired, min(chances) > level)


def _shared_items(entries: list[Entry]) -> set[str]:
    """Runs of different samples are ranked on what they have in common."""
    taken = [{item.key for item in entry.benchmark.items} for entry in entries]
    return set.intersection(*taken) if taken else set()


def _lines(name: str, ranking: Ranking) -> Iterator[str]:
    yield one_line(": ".join([name, *(each.entry.benchmark.title for each in ranking.places[:1])]))
    rows = [["run", "score", "95% interval", "scored", "from the best, 95% interval", "verdict"]]
    for number, (entry, paired, tied) in enumerate(ranking.places, start=1):
        run = entry.benchmark
        standing = [wording.change_of(paired), "cannot be told from the best" if tied else "behind"]
        rows.append([
            wording.labelled(f"{number}. {entry.result.label} in {entry.file}", run),
            wording.number(run.score),
            wording.interval(run.ci_low, run.ci_high),
            f"{run.scored}/{run.available or run.selected}",
            *(["-", "the best"] if number == 1 else standing),
        ])  # fmt: skip
    if ranking.places:
        yield from columns(rows)
        yield f"The verdicts allow for there being {counted(len(ranking.places), 'run')}."
        entries = [place.entry for place in ranking.places]
        if (
            0
            < (shared := len(_shared_items(entries)))
            < max(len(e.benchmark.items) for e in entries)
        ):
            yield f"The order goes by the {counted(shared, 'item')} that all of them have."
        facts = wording.facts(ranking.places[0].entry.benchmark)
        yield from (one_line(f"{f.label}: {f.text}") for f in facts if f.label in ("data", "judge"))
    yield from (one_line(f"not ranked: {each}", limit=2000) for each in ranking.unranked)
