"""Takes secrets and CI commands out of our tests' reports, before any other plugin sees them.

It runs in the main process, since an xdist worker need not have the keys.
"""

import pytest

from pytest_evalbench.redaction import Redactor, with_texts_changed
from pytest_evalbench.text import without_ci_commands

_SHOWN = ("longrepr", "sections", "wasxfail", "user_properties")


class SafeReports:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        is_ours = "evalbench" in report.keywords or report.nodeid.startswith("evalbench::")
        if not is_ours or (report.passed and not report.sections):
            return
        for name in _SHOWN:
            if getattr(report, name, None):
                setattr(report, name, with_texts_changed(getattr(report, name), self._made_safe))

    def _made_safe(self, text: str) -> str:
        return without_ci_commands(self._redactor.redact_reply(text))
