"""Several results side by side, for `evalbench compare`."""

from collections.abc import Iterator, Mapping

from pytest_evalbench.gates.regression import compare, mismatch, unfit_baseline, unreadable_rose
from pytest_evalbench.reports import wording
from pytest_evalbench.reports.terminal import columns
from pytest_evalbench.results import Change, Result
from pytest_evalbench.text import one_line


def render(results: Mapping[str, Result]) -> str:
    """`results` are by file name. Each is paired with the first that can be ranked."""
    names = (name for result in results.values() for name in result.benchmarks)
    blocks = ("\n".join(_ranking(name, results)) for name in dict.fromkeys(names))
    return "\n\n".join(blocks) + "\n"


def _ranking(name: str, results: Mapping[str, Result]) -> Iterator[str]:
    runs = {
        file: each.benchmarks[name] for file, each in results.items() if name in each.benchmarks
    }
    problems = {file: unfit_baseline(run) for file, run in runs.items()}
    first = next((file for file in runs if not problems[file]), None)
    yield one_line(f"{name}: {next(iter(runs.values())).title}")
    if first:
        problems = {file: problems[file] or mismatch(runs[first], runs[file]) for file in runs}
        rows = [["run", "score", "95% interval", "scored", "paired change", "verdict"]]
        ranked = sorted((f for f in runs if not problems[f]), key=lambda f: -(runs[f].score or 0))
        for place, file in enumerate(ranked, start=1):
            run = compare(runs[first], runs[file], results[first].model)
            paired = [wording.change_of(run), _verdict(run.change)]
            rows.append([
                wording.labelled(f"{place}. {results[file].model} in {file}", run),
                wording.number(run.score),
                wording.interval(run.ci_low, run.ci_high),
                f"{run.scored}/{run.available or run.selected}",
                *(["-", "the reference"] if file == first else paired),
            ])  # fmt: skip
        yield from columns(rows)
        shared = [fact for fact in wording.facts(runs[first]) if fact.label in ("data", "judge")]
        yield from (one_line(f"{fact.label}: {fact.text}") for fact in shared)
    for file in results:
        if problem := problems.get(file, "it did not run this benchmark"):
            yield one_line(f"not ranked: {results[file].model} in {file}: {problem}", limit=2000)


def _verdict(change: Change | None) -> str:
    if change and unreadable_rose(change):
        return f"regressed: {change.became_unreadable} became unreadable"
    return change.verdict if change and change.verdict else "-"
