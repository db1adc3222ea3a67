"""A whole run's result, as the package hands it to its users."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from pytest_evalbench.decision.outcome import Outcome
from pytest_evalbench.decision.usable import is_complete
from pytest_evalbench.errors import UsageError
from pytest_evalbench.records.benchmark import BenchmarkResult
from pytest_evalbench.records.gate import Gate
from pytest_evalbench.records.item import ItemResult
from pytest_evalbench.records.observed import RunFacts
from pytest_evalbench.results.formats import read_result, to_json
from pytest_evalbench.results.migration import FORMAT
from pytest_evalbench.results.totals import with_totals
from pytest_evalbench.wording.headline import headline_of
from pytest_evalbench.wording.run import Wording

if TYPE_CHECKING:
    import pandas

_FIRST_COLUMNS = ("id", "status", "score", "weight", "change", "reason")
_NUMERIC_COLUMNS = ("score", "change")


@dataclass(frozen=True, kw_only=True)
class Result(RunFacts):
    """What a run found, and what was decided on it."""

    __pydantic_config__: ClassVar[dict[str, bool]] = {"allow_inf_nan": False}

    passed: bool
    """Whether every gate holds."""
    gates: tuple[Gate, ...] = ()
    benchmarks: dict[str, BenchmarkResult] = field(default_factory=dict, repr=False)
    """Each benchmark's scores and items, by its name."""
    format: int = FORMAT
    """The format of the file that it was loaded from."""
    stored_headline: str | None = field(default=None, repr=False, compare=False)
    """The headline in that file."""

    @property
    def wording(self) -> Wording:
        return Wording(
            label=self.label,
            passed=self.passed,
            gates=self.gates,
            benchmarks=self.benchmarks,
            stopped=self.stopped,
            resumable=self.resumable,
            has_stored_answers=bool(self.setup.get("stored_answers")),
            baseline_only=self.setup.get("baseline_only", ()),
        )

    @property
    def outcome(self) -> Outcome:
        """It is "no verdict" for a run that is only incomplete, invalid or undecided."""
        return self.wording.outcome

    @property
    def headline(self) -> str:
        """The plain sentences with which every report opens."""
        return self.stored_headline or headline_of(self.wording)

    def failing(self, gate: Gate) -> "Result":
        """Returns this result with one more gate, which was missed."""
        return replace(self, passed=False, gates=(*self.gates, gate), stored_headline=None)

    def to_dict(self) -> dict[str, Any]:
        """The result file's content."""
        opening = {"format": FORMAT, "outcome": self.outcome, "headline": self.headline}
        content = to_json(replace(self, format=FORMAT))
        del content["stored_headline"]
        return {**opening, **content}

    def to_frame(self) -> "pandas.DataFrame":
        """A row for each item. The tokens and the latency are the model's, not the judge's."""
        import pandas

        rows = []
        for name, benchmark in self.benchmarks.items():
            rows += [self._row(name, item) for item in benchmark.items]
        if rows:
            frame = pandas.DataFrame(rows)
        else:
            usual_columns = list(self._row("", ItemResult("", "skipped")))
            frame = pandas.DataFrame(columns=usual_columns)
        return frame.astype(dict.fromkeys(_NUMERIC_COLUMNS, float))

    @classmethod
    def load(cls, path: str | Path) -> "Result":
        """Reads a result file or a baseline, of any release. Raises `UsageError` if it cannot."""
        import pydantic

        content = read_result(path)
        content.setdefault("passed", True)  # a baseline of cases does not record it
        content["stored_headline"] = content.get("headline")  # later releases word it otherwise
        try:
            result = pydantic.TypeAdapter(cls).validate_python(content)
            for benchmark in result.benchmarks.values():
                if len({item.id for item in benchmark.items}) < len(benchmark.items):
                    raise ValueError("two items have one id")
                for item in benchmark.items:
                    item.validate()
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            where = ".".join(map(str, first["loc"]))
            raise UsageError(f"{path}: not a result file: {where}: {first['msg']}") from None
        except ValueError as error:
            raise UsageError(f"{path}: not a result file: {error}") from None
        benchmarks = {}
        for name, benchmark in result.benchmarks.items():
            if benchmark.has_cases and benchmark.items and not benchmark.selected:
                benchmark = with_totals(benchmark)
            benchmarks[name] = replace(benchmark, complete=is_complete(benchmark))
        return replace(result, benchmarks=benchmarks)

    def _row(self, benchmark: str, item: ItemResult) -> dict[str, Any]:
        row: dict[str, Any] = {"benchmark": benchmark}
        for name in _FIRST_COLUMNS:
            row[name] = getattr(item, name)
        row = item.with_properties(row)
        last_columns: dict[str, Any] = {
            "model": self.model,
            "label": self.label,
            "prompt": item.prompt,
            "answer": item.answer,
            "input_tokens": _total(item, "input_tokens"),
            "output_tokens": _total(item, "output_tokens"),
            "latency": _total(item, "latency"),
            "baseline_score": item.baseline_score,
        }
        if item.output and item.output.tool_calls:
            last_columns["tool_calls"] = "\n".join(str(call) for call in item.output.tool_calls)
        if item.samples:
            last_columns["samples"] = list(item.samples)
        if item.checks:
            last_columns["failed_checks"] = item.failure
            last_columns["critical"] = item.critical
        if item.guarded:
            last_columns |= {"broken": item.broken, "tries": item.tries}
        for name, value in last_columns.items():
            row.setdefault(name, value)  # a benchmark's own property keeps its name
        return row


def _total(item: ItemResult, figure: str) -> float | None:
    """Sums a figure over the model's replies. Returns `None` unless every reply has it."""
    values = [getattr(reply, figure) for reply in item.replies_of("model")]
    if not values or None in values:
        return None
    total: float = sum(values)
    return total
