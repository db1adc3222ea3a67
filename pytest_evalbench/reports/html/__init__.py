"""The HTML report: one block of markup, style and script that needs nothing else."""

from pytest_evalbench.reports.html.page import anchor, render

__all__ = ["anchor", "render"]
