"""The HTML report: markup, style and script that need nothing else."""

from pytest_evalbench.reports.html.links import anchor
from pytest_evalbench.reports.html.page import document, history_document, render

__all__ = ["anchor", "document", "history_document", "render"]
