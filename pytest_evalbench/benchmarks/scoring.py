"""The half of a benchmark that has its protocol, and turns its items' results into one score.

It does not care where the results came from, so it serves marked tests too.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

from pytest_evalbench.benchmarks.asking import Ask
from pytest_evalbench.decision.comparison.pairing import with_baseline
from pytest_evalbench.decision.repeats import each_repeat, merge_repeats
from pytest_evalbench.models.base import CapRise
from pytest_evalbench.records import ItemResult, Metric, Role
from pytest_evalbench.records.item import evaluated_only
from pytest_evalbench.settings import Settings
from pytest_evalbench.stats.intervals import (
    Estimate,
    Observation,
    mean_interval,
    pass_rate_interval,
)


@dataclass(frozen=True)
class Findings:
    """What a benchmark reports beside its score. `metrics` has a key for each of `metric_names`."""

    metrics: dict[str, Metric] = field(default_factory=dict)
    battles: dict[str, int] = field(default_factory=dict)
    judge_health: dict[str, float | None] = field(default_factory=dict)
    warnings: Sequence[str] = ()
    notes: Sequence[str] = ()


class Doubt(NamedTuple):
    """A reason to suspect that the judge is broken. A `strong` one also discards its verdicts."""

    reason: str
    strong: bool = False

    @property
    def unresolved(self) -> str:
        """What a result says of a judge that was never tested."""
        return f"{self.reason}, and was not checked; check --eval-judge"


class Scoring:
    """Sums up a benchmark's item results. By default the score is the items' weighted mean."""

    title: ClassVar[str]
    metric_names: ClassVar[Sequence[str]] = ()  # the keys of `Findings.metrics`
    # Comparisons clip item scores to this, so that no wild item drowns the rest. Without it they
    # take -100 to 100, widened to hold the bulk of the baseline's scores.
    score_range: ClassVar[tuple[float, float] | None] = None
    max_weight: ClassVar[float | None] = None  # with scores within 0-100, this allows early stop
    usual_spread: ClassVar[float] = 40  # of item scores, for advice on the size of a sample
    # Whether items come and go between runs, so that a baseline pairs those that are unchanged.
    pairs_by_content: ClassVar[bool] = False
    # Whether a comparison is of the replies themselves, and the scores say nothing.
    compares_replies: ClassVar[bool] = False
    # What a judge did if it failed `check_judge`, for the message.
    judge_failure: ClassVar[str] = "did not prefer a full answer to a useless one"

    # The cap in `parameters` is taken as a part of the protocol, which only reasoning may exceed.
    cap_rises: ClassVar[CapRise] = "for reasoning"

    official_files: ClassVar[Sequence[str]] = ()  # names in the data manifest
    # If True, the run is refused without a judge. If None, a judge is used if the user named one.
    needs_judge: ClassVar[bool | None] = None
    official_judge: ClassVar[str | None] = None  # the default judge; it implies `needs_judge`

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def parameters(self, role: Role) -> dict[str, Any]:
        """The request parameters of the protocol, for the "model" or the "judge"."""
        return {"temperature": 0}

    def settle(self, results: Sequence[ItemResult]) -> Sequence[ItemResult]:
        """Returns the results with their final scores, where those depend on the whole run."""
        return results

    def estimate(self, sample: Sequence[Observation]) -> Estimate:
        """Returns the score of these items, with its interval."""
        if self.is_pass_fail(sample):
            return pass_rate_interval(sample)
        return mean_interval(sample)

    def is_pass_fail(self, sample: Sequence[Observation]) -> bool:
        """Says whether these scores are passes and failures, which need a rate's intervals."""
        # The mean of several passes and failures is a whole number of these steps.
        step = 100 / self.settings.repeats
        for score, _ in sample:
            if not (0 <= score <= 100 and math.isclose(score / step, round(score / step))):
                return False
        return True

    def spread_of_changes(self, score: float | None) -> float:
        """Guesses how widely two equally good models' scores on an item differ, for the forecast.

        `score` is the baseline's, if there is one.
        """
        return self.usual_spread

    def invalid(self, evaluated: Sequence[ItemResult]) -> str | None:
        """Returns why these scored and unreadable items do not make a score, or `None`."""
        readable = sum(result.status == "scored" for result in evaluated)
        if 6 * readable < 5 * len(evaluated):
            return f"only {readable} of {len(evaluated)} replies are readable; it takes 5 in 6"
        return None

    def stays_valid(self, evaluated: Sequence[ItemResult]) -> bool:
        """Says whether these first items show that the whole run would be valid.

        An early stop waits for that before it lets a run pass.
        """
        return not self.invalid(evaluated)

    def findings(self, evaluated: Sequence[ItemResult], score: Estimate | None) -> Findings:
        """Returns further figures and remarks. `score` is `None` if nothing was scored."""
        return Findings()

    def doubt_judge(self, evaluated: Sequence[ItemResult]) -> Doubt | None:
        """Returns a reason to doubt the judge of these items, or `None`.

        A gated benchmark whose judge is in doubt is invalid unless the judge passes `check_judge`.
        """
        return None

    async def check_judge(self, evaluated: Sequence[ItemResult], ask: Ask) -> bool:
        """Whether the judge gets a case right that no working judge could miss."""
        return False


def settled(
    scoring: Scoring, results: Sequence[ItemResult], has_second_model: bool = False
) -> list[ItemResult]:
    """Returns the results with their final scores, and those of a second model with theirs."""
    ours = _settled_side(scoring, results)
    their_results = _baselines_of(ours) if has_second_model else []
    if not their_results:
        return ours
    theirs = {result.id: result for result in _settled_side(scoring, their_results)}
    paired = []
    for result in ours:
        if result.baseline is not theirs.get(result.id):
            result = with_baseline(result, theirs[result.id])
        paired.append(result)
    return paired


def why_invalid(
    scoring: Scoring, results: Sequence[ItemResult], has_second_model: bool = False
) -> str | None:
    """Returns why the benchmark holds either model's results to be invalid, or `None`."""
    our_problem = scoring.invalid(evaluated_only(each_repeat(results)))
    their_results = _baselines_of(results) if has_second_model else []
    if our_problem or not their_results:
        return our_problem
    their_problem = scoring.invalid(each_repeat(their_results))
    return f"for the model to beat, {their_problem}" if their_problem else None


def _baselines_of(results: Sequence[ItemResult]) -> list[ItemResult]:
    return [result.baseline for result in results if result.baseline]


def _settled_side(scoring: Scoring, results: Sequence[ItemResult]) -> list[ItemResult]:
    """Has the benchmark give every repeat its final score, and merges the repeats again."""
    repeats = iter(scoring.settle(each_repeat(results)))
    items = []
    for result in results:
        if not result.sample_results:
            items.append(next(repeats))
            continue
        own = tuple(itertools.islice(repeats, len(result.sample_results)))
        if own != result.sample_results:
            result = replace(
                merge_repeats(own),
                baseline=result.baseline,
                baseline_score=result.baseline_score,
                outside_sample=result.outside_sample,
                opponent_flaws=result.opponent_flaws,
            )
        items.append(result)
    return items
