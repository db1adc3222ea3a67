"""What a reader makes of a log, whichever tool wrote it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pytest_evalbench.records import Reply


class NoMean(Exception):
    """Raised for a task whose figure is not a mean of its items' scores. It says why."""


class Sample(NamedTuple):
    """One try of one item. The repeats of an item share their `id`."""

    id: str
    content: Any  # what the item is known by from run to run, as a JSON value
    prompt: str | None
    reference: str | None
    reply: Reply | None
    value: Any  # of the chosen metric, or None if the tool did not score it
    error: str | None = None
    topic: str | None = None


@dataclass(frozen=True)
class Figure:
    """A score as the tool itself reports it."""

    name: str
    value: float | None  # None if the run did not get as far
    other_names: tuple[str, ...] = ()
    rounding: float = 1e-6
    is_mean: bool = True  # whether the tool says so. If it does not, it may be one all the same.
    objection: str | None = None  # why it cannot serve, whatever its value

    def is_called(self, name: str) -> bool:
        return name == self.name or name in self.other_names


@dataclass(frozen=True)
class Task:
    """What becomes one benchmark."""

    name: str
    figures: Sequence[Figure]  # the chosen one is the first
    samples: Callable[[], Iterator[Sample]]
    examples: Any = 0  # the number of solved examples in each prompt
    available: int | None = None  # the items in its data, if the log says
    unlogged_errors: int = 0  # samples that failed, and that the tool left out of its log
    members: tuple[str, ...] = ()  # the tasks of a group

    @property
    def offer_of_other_metrics(self) -> str:
        others = [figure.name for figure in self.figures[1:]]
        return f"; --metric can choose {' or '.join(others)}" if others else ""


@dataclass(frozen=True)
class Log:
    """One run of a tool."""

    path: Path
    tool: str
    version: str
    model: str
    started: str  # in ISO format
    tasks: Sequence[Task]
    settings: Any  # the run's configuration, which is only searched for secrets
    unfinished: str | None = None  # why the tool did not finish it
    other_files: Sequence[Path] = ()


def chosen_first(figures: Sequence[Figure], metric: str | None) -> list[Figure]:
    """Puts the figure that `metric` names before the others, which start with the headline."""
    return sorted(figures, key=lambda figure: not (metric and figure.is_called(metric)))


def text_in(content: Any, kind: str = "text") -> str:
    """Returns the text, or the "reasoning", of a chat message's content."""
    if not isinstance(content, list):
        return str(content or "") if kind == "text" else ""
    return "\n".join(str(part.get(kind) or "") for part in content if part.get("type") == kind)
