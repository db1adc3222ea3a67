"""The HTML report: one block of markup, style and script that needs nothing else."""

from pytest_evalbench.reports.html.page import anchor, document, history_document, render

__all__ = ["anchor", "document", "history_document", "render"]
