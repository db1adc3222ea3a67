"""Reads a case's checks as they were read for baselines of format 3, which know it by those."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

from pytest_evalbench.benchmarks.cases.data import Case
from pytest_evalbench.benchmarks.checks.common import PlainCheck
from pytest_evalbench.benchmarks.checks.number import Number
from pytest_evalbench.benchmarks.checks.texts import Equals

_COLUMNS = ("equals", "contains", "not_contains", "regex", "number", "json_schema", "tool_calls")
_NUMBER = re.compile(
    r"((?<![\w)%])[-−][$€£]?)?"
    r"((?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?(?:[eE][-+]?\d{1,3}\b)?|(?<![\w.])\.\d+)"
)


def former_references(cases: Iterable[Case]) -> dict[str, Any]:
    """Returns the reference that each case had then, by its id, if it has another now."""
    references = {}
    for case in cases:
        checks = {name: check for name, check in case.plain_checks.items() if name in _COLUMNS}
        expectations = {name: _expectation(check) for name, check in checks.items()}
        reference = {name: each for name, each in expectations.items() if each is not None}
        reference.update(case.judged_checks)
        if reference != case.reference:
            references[case.id] = reference
    return references


def _expectation(check: PlainCheck) -> Any:
    if isinstance(check, Equals):
        return check.as_typed
    if not isinstance(check, Number):
        return check.expectation
    found = _NUMBER.findall(check.as_typed)
    if not found:
        return None
    minus, digits = found[-1]
    return f"{Decimal('-' * bool(minus) + digits.replace(',', '')).normalize():f}"
