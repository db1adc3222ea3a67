"""Models that run in this process, through transformers."""

from pytest_evalbench.models.local.model import LocalModel

__all__ = ["LocalModel"]
