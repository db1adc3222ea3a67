"""Compares marked tests with a baseline. What a test asks is known only once it has run."""

from collections.abc import Sequence
from dataclasses import replace

from pytest_evalbench.benchmarks.scoring import Scoring
from pytest_evalbench.comparisons.forms import Baseline
from pytest_evalbench.comparisons.pairing import too_few_paired, with_baseline
from pytest_evalbench.records import BenchmarkResult, ItemResult
from pytest_evalbench.records.marked_runs import is_edited


class BaselineOfTests(Baseline):
    """Pairs tests by their ids, except those whose recorded prompt has changed."""

    def pair(self, result: ItemResult) -> ItemResult:
        if self._is_edited(result):
            return result
        return with_baseline(result, self.counterparts.get(result.id))

    def describe(self, result: BenchmarkResult) -> BenchmarkResult:
        if self._edits is None:
            return result
        edited = sum(self._is_edited(item) for item in result.items)
        return replace(result, edits=replace(self._edits, edited=edited))

    def why_invalid(self, scoring: Scoring, results: Sequence[ItemResult]) -> str | None:
        edited = sum(self._is_edited(result) for result in results)
        paired = sum(result.id in self.counterparts for result in results) - edited
        if edited and too_few_paired(paired, len(self._before.items), len(results)):
            return (
                f"{edited} tests have another prompt than in the baseline, so too few can be "
                "compared; store the baseline again with --eval-update-baseline"
            )
        return super().why_invalid(scoring, results)

    def _is_edited(self, result: ItemResult) -> bool:
        old = self.counterparts.get(result.id)
        return old is not None and is_edited(old.content_hash, result.content_hash)
