"""Compares a benchmark's results with another model's. `forms.py` has the three ways to do so."""

from pytest_evalbench.comparisons.forms import Baseline, Comparison, HeadToHead, SecondModel

__all__ = ["Baseline", "Comparison", "HeadToHead", "SecondModel"]
