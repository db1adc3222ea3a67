"""The HTML report: one page that holds its own markup, style and script."""

from pytest_evalbench.reports.html.links import anchor
from pytest_evalbench.reports.html.page import document, history_document, render

__all__ = ["anchor", "document", "history_document", "render"]
