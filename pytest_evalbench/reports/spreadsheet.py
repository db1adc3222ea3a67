"""A result's items as CSV."""

from pytest_evalbench.results import Result
from pytest_evalbench.text import printable

_FORMULA_STARTS = ("=", "+", "-", "@")


def render(result: Result) -> str:
    frame = result.to_frame().map(_cell).rename(columns=_cell)
    return frame.to_csv(index=False, lineterminator="\n")


def _cell(value: object) -> object:
    """Text that a spreadsheet would run gets the apostrophe that marks it as text."""
    if isinstance(value, list):
        value = " ".join("none" if each is None else str(each) for each in value)
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
