"""Decides whether a gated benchmark is invalid because of its judge."""

from collections.abc import Sequence
from typing import Literal

from pytest_evalbench.benchmarks.scoring import Scoring
from pytest_evalbench.results import ItemResult

# How a test of the judge ended. "stale" means that today's judge works, but that the verdicts
# from the cache were given when it did not.
JudgeCheck = Literal["passed", "failed", "stale"]


def judge_problem(
    scoring: Scoring, evaluated: Sequence[ItemResult], check: JudgeCheck | None
) -> str | None:
    """Returns why the verdicts cannot be trusted, or `None`. `check` is `None` if none was made."""
    if check == "passed":
        return None
    if check == "stale":
        return (
            "verdicts from the cache came from a judge that did not judge as this one does; "
            "they were dropped, so run again with --eval-resume"
        )
    doubt = scoring.doubt_judge(evaluated)
    if check == "failed" and not doubt:
        return f"the judge {scoring.judge_failure}; check --eval-judge"
    if not doubt:
        return None
    outcome = scoring.judge_failure if check == "failed" else "was not checked"
    return f"{doubt.reason}, and {outcome}; check --eval-judge"
