"""A whole run's result, and its form as JSON and as a table."""

import json
import math
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pytest_evalbench.errors import UsageError
from pytest_evalbench.results.records import BenchmarkResult, Gate, ItemResult, Usage
from pytest_evalbench.text import well_formed

if TYPE_CHECKING:
    import pandas

FORMAT = 1
_ITEM_FIELDS = {each.name for each in fields(ItemResult)} - {"properties"}
_ALWAYS_WRITTEN = ("id", "status", "score", "text")


@dataclass(frozen=True)
class Result:
    model: str
    passed: bool
    gates: tuple[Gate, ...] = ()
    stopped: str | None = None  # why the run ended before its items did
    resumable: bool = False
    warnings: tuple[str, ...] = ()
    usage: dict[str, Usage] = field(default_factory=dict)
    command: str = ""
    started: str = ""
    seconds: float = 0.0
    versions: dict[str, str] = field(default_factory=dict)
    setup: dict[str, Any] = field(default_factory=dict)
    benchmarks: dict[str, BenchmarkResult] = field(default_factory=dict, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The result file's content."""
        return {"format": FORMAT, **_plain(self)}

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each item."""
        import pandas

        columns = ["benchmark", "id", "status", "score", "weight", "change", "reason"]
        rows = [
            {"benchmark": name, **{c: getattr(item, c) for c in columns[1:]}, **item.properties}
            for name, benchmark in self.benchmarks.items()
            for item in benchmark.items
        ]
        frame = pandas.DataFrame(rows, columns=None if rows else columns)
        return frame.astype({"score": float, "change": float})

    @classmethod
    def load(cls, path: str | Path) -> "Result":
        """Reads a result file or a baseline."""
        import pydantic

        try:
            text = Path(path).read_text(encoding="utf-8-sig")
            content = json.loads(text, parse_constant=_refuse, object_hook=_well_formed_values)
        except OSError as error:
            raise UsageError(f"{path}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{path}: not valid JSON in UTF-8: {error}") from None
        if not isinstance(content, dict) or not {"format", "benchmarks"} <= content.keys():
            raise UsageError(f"{path}: not a result file: it has no format or no benchmarks")
        if content["format"] != FORMAT:
            raise UsageError(
                f"{path}: has format {content['format']!r}, and this release reads format {FORMAT}"
            )
        try:
            for benchmark in content["benchmarks"].values():
                benchmark["items"] = [_nest_properties(item) for item in benchmark["items"]]
            return pydantic.TypeAdapter(cls).validate_python(content)
        except (AttributeError, KeyError, TypeError):
            raise UsageError(f"{path}: not a result file: a benchmark lacks its items") from None
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise UsageError(f"{path}: not a result file: {where}: {first['msg']}") from None


def _plain(value: Any) -> Any:
    """Records as strict JSON values."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if not is_dataclass(value):
        return value
    content = dict(vars(value))
    if isinstance(value, BenchmarkResult):
        content = {**value.numbers(), **content}
        if value.change is None:
            del content["change"]
    elif isinstance(value, ItemResult):
        content["replies"] = [_without_blanks(vars(reply)) for reply in value.replies]
        properties = content.pop("properties")
        content = {**_without_blanks(content), **properties}
    return _plain(content)


def _without_blanks(content: dict[str, Any]) -> dict[str, Any]:
    return {
        key: value
        for key, value in content.items()
        if key in _ALWAYS_WRITTEN or value not in (None, (), [], {})
    }


def _nest_properties(item: dict[str, Any]) -> dict[str, Any]:
    return {**item, "properties": {key: item[key] for key in item if key not in _ITEM_FIELDS}}


def _well_formed_values(content: dict[str, Any]) -> dict[str, Any]:
    return {k: well_formed(v) if isinstance(v, str) else v for k, v in content.items()}


def _refuse(constant: str) -> None:
    raise ValueError(f"it holds {constant}")
