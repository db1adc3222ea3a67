"""Says whether a benchmark's result can be gated, or compared with another."""

from pytest_evalbench.records.benchmark import BenchmarkResult


def why_unusable(result: BenchmarkResult) -> str | None:
    """Returns why a result cannot be held against a threshold or another run, or `None`."""
    if result.partial:
        return "-k, --deselect, --lf or an id chose the items"
    if result.not_run:
        return f"it did not run: {result.not_run}"
    if result.score is None:
        return "nothing was scored"
    if not result.complete:
        return "the run is incomplete"
    if result.invalid:
        return "the run is invalid"
    return None


def why_unusable_as_baseline(result: BenchmarkResult) -> str | None:
    """Returns why later runs cannot be compared with this result, or `None`."""
    if result.early_stop:
        return "the run stopped itself early"
    return why_unusable(result)
