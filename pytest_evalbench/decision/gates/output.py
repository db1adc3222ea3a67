"""The gate that makes a result agree with pytest's exit code."""

from pytest_evalbench.records import Gate
from pytest_evalbench.text import counted

PYTEST_GATE = "pytest succeeds"
_TESTS_FAILED = 1  # pytest's exit code


def pytest_gate(exit_code: int, failed_tests: int) -> Gate:
    """Returns the gate that is missed when pytest fails though every other gate holds."""
    message = f"it exits with {exit_code}"
    if failed_tests:
        message += f": {counted(failed_tests, 'test')} failed"
    elif exit_code == _TESTS_FAILED:
        message += ", though no test failed; another plugin, such as pytest-cov, failed it"
    return Gate(PYTEST_GATE, False, message, kind="output")
