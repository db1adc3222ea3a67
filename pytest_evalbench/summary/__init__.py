"""Sums up a benchmark's item results, wherever they came from, into the result that is gated."""

from pytest_evalbench.summary.benchmark import summarize
from pytest_evalbench.summary.judge import JudgeCheck

__all__ = ["JudgeCheck", "summarize"]
