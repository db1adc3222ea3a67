"""Writes the two or three plain sentences with which every report gives a run's outcome."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pytest_evalbench.decision.gates.output import PYTEST_GATE
from pytest_evalbench.decision.guard import ENOUGH_BROKEN
from pytest_evalbench.decision.outcome import Outcome, outcome_of
from pytest_evalbench.decision.usable import why_unusable
from pytest_evalbench.records import NO_MODEL, Change
from pytest_evalbench.records.benchmark import BenchmarkResult
from pytest_evalbench.records.gate import QUALITY_GATES, Gate
from pytest_evalbench.records.item import FEATURE
from pytest_evalbench.text import counted, listed, one_line
from pytest_evalbench.wording.mentions import advice_on_cap, mentions
from pytest_evalbench.wording.phrases import FIELDS_OF_A_FALL, Phrases, noun_for_items

_MOST_TELLING_FIRST = ("cases", "form", "readability", "regression", "threshold")
_LONGEST_CAUSE = 400  # characters
_WHOSE_ERROR = {"judge": "The judge", "against": "The model to beat", "model": "It"}


@dataclass(frozen=True)
class Wording:
    """Puts one run into words."""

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
    def headline(self) -> str:
        if self.outcome == "passed":
            sentences = self._passed()
        elif self.outcome == "failed":
            sentences = self._failed()
        else:
            sentences = [f"{self._subject} has no verdict", *self._cause_and_next_step()]
        sentences += self._gates_missed_for_cut_off_replies()
        sentences += mentions(self.benchmarks)
        return one_line(" ".join(f"{sentence}." for sentence in sentences if sentence), 2000)

    @property
    def _subject(self) -> str:
        name = self.label.capitalize() if self.label == NO_MODEL else self.label
        return f"{name}, on its stored answers," if self.has_stored_answers else name

    @property
    def _scored(self) -> dict[str, BenchmarkResult]:
        return {name: each for name, each in self.benchmarks.items() if each.score is not None}

    @property
    def _on_a_sample(self) -> str:
        return " on a sample" if any(each.sample for each in self._scored.values()) else ""

    def _phrases(self, name: str) -> Phrases:
        return Phrases(name, self.benchmarks[name], self.label, len(self._scored) <= 1)

    def _passed(self) -> list[str]:
        if not self._scored:
            return [f"{self._subject} was not measured", "No item was scored"]
        gated = {gate.benchmark for gate in self.gates if gate.kind in QUALITY_GATES}
        changes = [each.change for each in self._scored.values() if each.change]
        if any(gate.kind == "baseline" for gate in self.gates) and not changes:
            return [
                f"{self._subject} was stored as the baseline{self._on_a_sample}",
                self._findings(),
                self._replaced(),
            ]
        if not gated:
            return [
                f"{self._subject} was measured{self._on_a_sample}, and not gated",
                self._findings(),
                "Any score would have passed; to add a gate, use --eval-min or --eval-baseline",
            ]

        opening = f"{self._subject} passed{self._on_a_sample}"
        if any(each.critical_left_out or each.partial for each in self.benchmarks.values()):
            opening += " only what was selected"
        elif any(change.inconclusive for change in changes):
            opening += ", but is not shown to be safe"
        return [opening, self._findings(), _sentence(self._limits_of_a_pass(changes))]

    @property
    def _with_no_broken_case(self) -> list[str]:
        """The names of the benchmarks whose guarded cases all still pass."""
        changes = {name: each.change for name, each in self._scored.items() if each.change}
        return [name for name, change in changes.items() if change.guarded and not change.broken]

    def _findings(self) -> str:
        unbroken = self._with_no_broken_case
        clauses = [self._phrases(name).still_passing() for name in unbroken]
        others = [self._phrases(name).change() for name in self._scored if name not in unbroken]
        if others:
            clauses.insert(0, f"it {_joined(others)}")
        return _sentence(clauses)

    def _limits_of_a_pass(self, changes: Sequence[Change]) -> list[str]:
        """Returns clauses on what the run has not shown."""
        clauses = []
        unchecked = [*self.baseline_only, *(n for n in self.benchmarks if n not in self._scored)]
        if unchecked:
            clauses.append(f"it says nothing of {listed(unchecked, most=3)}, which did not run")
        inconclusive = [change for change in changes if change.inconclusive]
        ruled_out = [change.rule_out for change in changes if change.rule_out]
        if inconclusive:
            weakest = max(inconclusive, key=lambda change: change.detectable_drop or 0)
            clauses.append(f"{weakest.missable_drop} could have been missed")
        elif ruled_out:
            clauses.append(
                f"a drop of {ruled_out[0]:g} points is ruled out, but a smaller one is not"
            )
        elif not changes:
            clauses.append(
                "it was compared with no other run, so it could still be worse than before"
            )
        elif not self._with_no_broken_case and any(change.mean is not None for change in changes):
            clauses.append("this does not show that it is better on every kind of item")

        for name in self._with_no_broken_case:
            clauses += self._phrases(name).not_guarded()
        for name, benchmark in self._scored.items():
            change = benchmark.change
            if benchmark.has_cases and change and change.newly_failing and change.broken is None:
                clauses.append(
                    "the newly failing cases were not tried again, as "
                    f"--eval-max={name}.change.broken=0 would do"
                )
        return clauses

    def _replaced(self) -> str:
        """Says what a run that was stored as the baseline has lost since the old one."""
        lost = sum(len(each.no_longer_passing) for each in self.benchmarks.values())
        if not lost:
            return "It was compared with no other run, and later runs can be compared with it"
        fail = "fails" if lost == 1 else "fail"
        return f"{counted(lost, 'case')} passed in the old baseline, and now {fail}"

    def _failed(self) -> list[str]:
        opening = f"Do not ship {self.label}"
        if self._scored and all(each.measures_a_judge for each in self._scored.values()):
            opening = f"Do not rely on {self.label} as a judge"
        if self._scored and all(each.compares_replies for each in self._scored.values()):
            opening = f"Do not take {self.label} for the same model"
        if self.has_stored_answers:
            opening += ", going by its stored answers"
        elif self._on_a_sample:
            opening += ", going by a sample"
        missed = [gate for gate in self.gates if not gate.passed and not gate.undecided]
        by_benchmark: dict[str, Gate] = {}
        for kind in _MOST_TELLING_FIRST:
            for gate in missed:
                if gate.kind == kind and gate.benchmark and gate.benchmark in self.benchmarks:
                    by_benchmark.setdefault(gate.benchmark, gate)
        if not by_benchmark:
            return [opening, self._other_failure(missed)]

        findings = [self._phrases(name).miss(gate) for name, gate in by_benchmark.items()]
        name, gate = next(iter(by_benchmark.items()))
        cause = self._why_that_fails(name, gate)
        if all(each.but_for_cut_off for each in missed):
            opening = f"{self._subject} failed, but only because replies were cut off"
            cause = advice_on_cap(self.benchmarks[name]) or ""
        elif all(self._features_missed_at(each) for each in missed):
            features = dict.fromkeys(
                each for gate in missed for each in self._features_missed_at(gate)
            )
            passed = sum(bool(item.passed) for item in self.benchmarks[name].items)
            return [
                f"{self._subject} failed, since its server lacks {' and '.join(features)}",
                f"The rest is sound: it passed the other {counted(passed, 'case')}",
                "If you do not need that, store this run as the baseline, and compare with it",
            ]
        elif all(self._is_for_want_of_a_gate(each) for each in missed):
            rate = f"{self.benchmarks[name].score or 0:.1f}%"
            return [
                f"{self._subject} failed{self._on_a_sample}, with a pass rate of {rate} in {name}",
                f"It {_joined(findings)}",
                "Every case had to pass, because no gate was set; to allow some failures, add "
                f"--eval-min={name}=PERCENT or --eval-baseline",
            ]
        return [opening, f"It {_joined(findings)}", cause]

    def _features_missed_at(self, gate: Gate) -> list[str]:
        """Returns what a server lacks, if that is all that went wrong in the gate's benchmark."""
        benchmark = self.benchmarks.get(gate.benchmark or "")
        if benchmark is None or gate.cases != "uncovered" or why_unusable(benchmark):
            return []
        failed = [item for item in benchmark.items if item.failed]
        features = [item.properties[FEATURE] for item in failed if FEATURE in item.properties]
        return features if len(features) == len(failed) else []

    def _is_for_want_of_a_gate(self, gate: Gate) -> bool:
        benchmark = self.benchmarks.get(gate.benchmark or "")
        if benchmark is None or benchmark.kind != "cases" or gate.cases != "uncovered":
            return False
        has_advice = any(item.advice for item in benchmark.items if item.failed)
        return not (benchmark.change or benchmark.partial or has_advice)

    def _gates_missed_for_cut_off_replies(self) -> list[str]:
        """Where all the missed gates were, the headline has opened with that."""
        missed = [gate for gate in self.gates if not gate.passed and not gate.undecided]
        if missed and all(gate.but_for_cut_off for gate in missed):
            return []
        for gate in self.gates:
            if gate.but_for_cut_off and gate.benchmark:
                advice = advice_on_cap(self.benchmarks[gate.benchmark])
                return [
                    f'The gate "{gate.name}" would hold but for replies that were cut off',
                    advice or "",
                ]
        return []

    def _other_failure(self, missed: Sequence[Gate]) -> str:
        """Says why a run failed whose gates on the scores all hold."""
        for name, benchmark in self._scored.items():
            if benchmark.is_ungated_part and any(item.broken for item in benchmark.items):
                return f"It {self._phrases(name).broken_cases()}"
            if benchmark.is_ungated_part and any(item.failed_checks for item in benchmark.items):
                return f"It {self._phrases(name).score()}, which ran as ordinary tests"
        if not missed:
            return "Its result does not record why it failed"
        if missed[0].name == PYTEST_GATE:
            return f"It met its gates, but pytest failed: {_clause(missed[0].message)}"
        cause = _clause(missed[0].message)
        return f'It met its gates on scores, but not the gate "{missed[0].name}": {cause}'

    def _why_that_fails(self, name: str, gate: Gate) -> str:
        change = self.benchmarks[name].change
        items = self.benchmarks[name].items
        advice = Counter(item.advice for item in items if item.failed_checks and item.advice)
        if advice:
            return advice.most_common(1)[0][0]
        if self.benchmarks[name].measures_a_judge:
            return f"It {self._phrases(name).leanings()}"
        if gate.cases == "guarded":
            is_another_model = change and change.baseline_model != self.label
            if not (is_another_model and len(gate.failed_ids) >= ENOUGH_BROKEN):
                return ""
            return (
                "To compare two different models by their averages instead, add "
                "--eval-rule-out=POINTS or --eval-max-drop=POINTS"
            )
        gave_the_change = gate.kind == "regression" or gate.field in (
            *FIELDS_OF_A_FALL,
            "change.broken",
        )
        if change and change.newly_failing and not gave_the_change:
            return f"It {self._phrases(name).change()}"
        if gate.kind != "regression" or not change or not change.rule_out:
            return ""
        drop = f"{change.rule_out:g} points"
        if change.ci_low is not None and change.ci_low > -change.rule_out:
            return f"It is worse by less than {drop}, but too nearly that much to be cleared"
        if change.ci_high is not None and change.ci_high < -change.rule_out:
            return f"It is shown to be worse by more than the limit of {drop}"
        return f"It is shown to be worse, and a drop of {drop} is not ruled out"

    def _cause_and_next_step(self) -> list[str]:
        # Once the user has mended code that raised, its old answers must not be reused.
        code_raised = any(
            item.traceback for each in self.benchmarks.values() for item in each.items
        )
        again = "run it again"
        if self.resumable and not code_raised:
            again += " with --eval-resume"
        if self.stopped:
            return [f"Its run ended early: {_clause(self.stopped)}", f"See to that, and {again}"]
        for name, benchmark in self.benchmarks.items():
            if benchmark.errors:
                return self._errors(name, again)
            if benchmark.invalid:
                cause = f"Its run of {name} is invalid: {_clause(benchmark.invalid)}"
                if benchmark.invalid == benchmark.judge_doubt:
                    return [cause, f"To have the judge tested, {again} and with a gate"]
                advice = advice_on_cap(benchmark, benchmark.blamed or "model")
                if advice:
                    return [cause, advice]
                if benchmark.blamed == "judge":
                    return [cause, f"Repair or replace the judge, and {again}"]
                return [cause, "Look at its replies in the report, and see to the cause"]

        for gate in self.gates:
            if gate.cases == "lost" and gate.benchmark:
                return self._lost_cases(gate.benchmark, gate.failed_ids)
        gate = next(gate for gate in self.gates if not gate.passed)
        gated = self.benchmarks.get(gate.benchmark or "")
        if gated and gate.kind == "regression" and not gate.cause and not why_unusable(gated):
            return self._too_few_items(gate.benchmark or "")
        cause = _clause(gate.cause or gate.message)
        if gate.kind == "baseline":
            return [f"The baseline was {cause}", f"See to that, and {again}"]
        if gated and gated.compares_replies and not why_unusable(gated):
            return [f"It could not be compared: {cause}", "Compare scores instead, as on gsm8k"]
        return [f"Its gates could not be checked: {cause}", "See to that, and run it again in full"]

    def _lost_cases(self, name: str, ids: Sequence[str]) -> list[str]:
        benchmark = self.benchmarks[name]
        cases = counted(len(ids), noun_for_items(benchmark))
        way_back = "Bring back what is lost"
        if not benchmark.items:
            where = "give pytest their path" if benchmark.is_run_by_pytest else "name their file"
            way_back = f"If they still exist, {where}"
        return [
            f"It has lost {cases} of {name} that passed in the baseline ({listed(ids, most=3)})",
            f"{way_back}, or accept the loss",
        ]

    def _errors(self, name: str, again: str) -> list[str]:
        benchmark = self.benchmarks[name]
        failed = [item for item in benchmark.items if item.status == "error"]
        total = counted(benchmark.selected, noun_for_items(benchmark))
        if not failed:
            return [f"{benchmark.errors} of {total} in {name} failed", f"See to that, and {again}"]
        reason, _ = Counter(item.reason for item in failed).most_common(1)[0]
        example = next(item for item in failed if item.reason == reason)
        who = _WHOSE_ERROR.get(example.blamed or "", "Its run")
        cause = example.cause or reason or "no reason is recorded"
        fix = _clause(example.advice) if example.advice else "See to that"
        return [
            f"{who} had an error on {len(failed)} of {total} in {name}: {_clause(cause)}",
            f"{fix}, and then {again}",
        ]

    def _too_few_items(self, name: str) -> list[str]:
        benchmark = self.benchmarks[name]
        change = benchmark.change
        assert change
        noun = noun_for_items(benchmark)
        finding = f"It {self._phrases(name).change()}"
        drop = f"a drop of {change.rule_out or 0:g} points"
        if change.not_cleared_because:
            cause = f"{finding}, but {drop} is not ruled out: {change.not_cleared_because}"
            return [cause, f"Run it again with more {noun}s"]
        more = counted(max((change.items_needed or 0) - change.paired, 1), f"more {noun}")
        return [
            f"{finding}, but there are too few {noun}s to rule out {drop}",
            f"Run it again with about {more}, or name a larger drop in --eval-rule-out",
        ]


def _joined(phrases: Sequence[str]) -> str:
    return "; it ".join(phrases) if any("," in each for each in phrases) else " and ".join(phrases)


def _clause(text: str) -> str:
    """Returns a message of any number of sentences as a part of one."""
    return re.sub(r"[.!?]+\s+", "; ", one_line(text, _LONGEST_CAUSE)).rstrip(".")


def _sentence(clauses: Sequence[str]) -> str:
    text = "; ".join(clauses)
    return text[:1].upper() + text[1:]
