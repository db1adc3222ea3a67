"""The HTML report: one page that holds its own markup, style and script."""

from pytest_evalbench.reports.html.clipping import MOST_PASSES_IN_TABLE
from pytest_evalbench.reports.html.links import anchor
from pytest_evalbench.reports.html.page import document, history_document, render

__all__ = ["MOST_PASSES_IN_TABLE", "anchor", "document", "history_document", "render"]
