"""What the sentences of a headline are made from."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pytest_evalbench.decision.outcome import Outcome, outcome_of
from pytest_evalbench.records import NO_MODEL
from pytest_evalbench.records.benchmark import BenchmarkResult
from pytest_evalbench.records.gate import Gate
from pytest_evalbench.text import one_line
from pytest_evalbench.wording.phrases import Phrases

_LONGEST_CAUSE = 400  # characters


@dataclass(frozen=True)
class Wording:
    """One run, as far as its headline speaks of it."""

    label: str
    passed: bool
    gates: Sequence[Gate]
    benchmarks: Mapping[str, BenchmarkResult]
    stopped: str | None
    resumable: bool
    has_stored_answers: bool
    baseline_only: Sequence[str] = ()  # the names of the baseline's benchmarks that this run lacks

    @property
    def outcome(self) -> Outcome:
        return outcome_of(self.passed, self.gates)

    @property
    def subject(self) -> str:
        name = self.label.capitalize() if self.label == NO_MODEL else self.label
        return f"{name}, on its stored answers," if self.has_stored_answers else name

    @property
    def scored(self) -> dict[str, BenchmarkResult]:
        return {name: each for name, each in self.benchmarks.items() if each.score is not None}

    @property
    def on_a_sample(self) -> str:
        return " on a sample" if any(each.sample for each in self.scored.values()) else ""

    def phrases(self, name: str) -> Phrases:
        return Phrases(name, self.benchmarks[name], self.label, len(self.scored) <= 1)


def joined(phrases: Sequence[str]) -> str:
    return "; it ".join(phrases) if any("," in each for each in phrases) else " and ".join(phrases)


def as_clause(text: str) -> str:
    """Returns a message of any number of sentences as a part of one."""
    return re.sub(r"[.!?]+\s+", "; ", one_line(text, _LONGEST_CAUSE)).rstrip(".")


def as_sentence(clauses: Sequence[str]) -> str:
    text = "; ".join(clauses)
    return text[:1].upper() + text[1:]
