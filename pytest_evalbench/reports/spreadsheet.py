"""Lays out a result's items as CSV."""

from pytest_evalbench.datasets.sheet_text import FORMULA_STARTS
from pytest_evalbench.results import Result
from pytest_evalbench.text import printable


def render(result: Result) -> str:
    frame = result.to_frame().map(_safe_cell)
    frame = frame.rename(columns=_safe_cell)
    return frame.to_csv(index=False, lineterminator="\n")


def _safe_cell(value: object) -> object:
    """Returns a value as it goes into a cell.

    Text that a spreadsheet would run as a formula gets the apostrophe that marks it as text.
    """
    if isinstance(value, list):
        words = ["none" if element is None else str(element) for element in value]
        value = " ".join(words)
    if not isinstance(value, str):
        return value
    text = printable(value)
    if text.lstrip().startswith(FORMULA_STARTS):
        return f"'{text}"
    return text
