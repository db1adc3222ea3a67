"""Says in plain words what a model did. Each phrase can follow the model's name or "It"."""

from collections import Counter
from collections.abc import Sequence

from pytest_evalbench.decision.guard import has_failed_a_try, needs_another_try
from pytest_evalbench.records.benchmark import BenchmarkResult
from pytest_evalbench.records.change import Change
from pytest_evalbench.records.gate import Gate
from pytest_evalbench.records.item import ItemResult
from pytest_evalbench.records.observed import TOKEN_COUNTS
from pytest_evalbench.text import counted, listed
from pytest_evalbench.wording import sameness

FIELDS_OF_A_FALL = ("change", "change.mean", "change.newly_failing")
_FIELD_NAMES = {
    "paired": "compared items",
    "scored": "scored items",
    "ci_low": "lowest likely score",
    "ci_high": "highest likely score",
    "change": "change",
    "mean": "change",
    "elo": "rating",
    "latency_p50": "usual seconds for a reply",
    "latency_p95": "seconds for a slow reply",
    "newly_failing": "newly failing cases",
    "broken": "broken cases",
    "input_tokens": "input tokens per item",
    "output_tokens": "output tokens per item",
    "malformed": "malformed replies",
    "unreadable": "unreadable replies",
    "cut_off": "cut-off replies",
    "empty": "empty replies",
}


class Phrases:
    """The phrases for one benchmark of a run."""

    def __init__(self, name: str, benchmark: BenchmarkResult, label: str, is_only: bool) -> None:
        self._name = name
        self._benchmark = benchmark
        self._in_benchmark = "" if is_only else f" in {name}"
        other = benchmark.change.baseline_model if benchmark.change else ""
        self._other = "its earlier run" if other == label else other

    def score(self) -> str:
        """Such as "scored 84.8 on eq_bench"."""
        benchmark = self._benchmark
        if benchmark.compares_replies:
            return sameness.finding(benchmark, self._other)
        if benchmark.measures_a_judge:
            return f"{self._agreement()}, and {self.leanings()}"
        if benchmark.pass_fail and all(_is_pass_or_failure(item) for item in self._scored()):
            passed = sum(bool(item.passed) for item in self._scored())
            return f"passed {passed} of {self._count(len(self._scored()))}{self._in_benchmark}"
        return f"scored {benchmark.score or 0:.1f} on {self._name}"

    def leanings(self) -> str:
        """Says how a judge leans, by the shares of its wins."""
        metrics = self._benchmark.metrics
        first, longer = metrics["position_a"].value, metrics["longer_wins"].value
        if first is None:
            return "named no winner"
        phrase = f"gave {first:.0f}% of its wins to the answer shown first"
        return phrase if longer is None else f"{phrase} and {longer:.0f}% to the longer one"

    def still_passing(self) -> str:
        """A whole clause, such as "the 38 guarded cases still pass, though 2 are flaky"."""
        guarded = [item for item in self._benchmark.items if item.guarded and item.evaluated]
        cases = counted(len(guarded), f"guarded {noun_for_items(self._benchmark)}")
        clause = (
            f"the {cases}{self._in_benchmark} still {'passes' if len(guarded) == 1 else 'pass'}"
        )
        flaky = [item.id for item in guarded if has_failed_a_try(item)]
        if flaky:
            return f"{clause}, though {_so_many_are(len(flaky))} flaky ({listed(flaky, most=3)})"
        lower = sum((item.change or 0) < 0 for item in guarded)  # a test can give its own score
        return f"{clause}, though {lower} scored lower than before" if lower else clause

    def not_guarded(self) -> list[str]:
        """Whole clauses on the cases of which a pass says nothing."""
        benchmark = self._benchmark
        clauses = []
        others = [item for item in benchmark.items if not item.guarded]
        if others:
            failing = sum(bool(item.failed_checks) for item in others)
            clause = f"{self._count(len(others))}{self._in_benchmark} "
            clause += f"{'is' if len(others) == 1 else 'are'} not guarded"
            clauses.append(f"{clause}, of which {failing} failed" if failing else clause)
        left_out = benchmark.available - benchmark.selected
        if left_out:
            chooser = "the sample" if benchmark.sample else "--eval-exclude"
            chooser = "the selection" if benchmark.partial else chooser
            clauses.append(f"{chooser} left out {self._count(left_out)}{self._in_benchmark}")
        skipped = sum(item.guarded and not item.evaluated for item in benchmark.items)
        if skipped:
            clauses.append(
                f"{self._count(skipped)}{self._in_benchmark} could not run without a model"
            )
        if benchmark.edits and benchmark.edits.gone and not benchmark.partial:
            clauses.append(f"{_so_many_are(benchmark.edits.gone)} gone since the baseline")
        return clauses

    def change(self) -> str:
        """Gives one size for the change, or the score if there is none."""
        benchmark, change = self._benchmark, self._benchmark.change
        if change is None or change.mean is None:
            return self.score()
        if benchmark.head_to_head:
            return self._wins_and_losses()
        if benchmark.pass_fail and not benchmark.has_cases:
            return self._both_scores(change) + self._marks_that_changed(change)
        if change.newly_failing:
            return self._newly_failing(change.paired)
        if benchmark.is_change_adjusted:
            return self._both_scores(change)
        size = f"{abs(change.mean):.1f}"
        if size == "0.0":
            return f"scored the same as {self._other} on {self._name}"
        direction = "lower" if change.mean < 0 else "higher"
        return f"scored {size} points {direction} than {self._other} on {self._name}"

    def miss(self, gate: Gate) -> str:
        """Says what happened to make a gate fail, and by how much."""
        benchmark, change = self._benchmark, self._benchmark.change
        if gate.cases == "guarded" or (gate.field == "change.broken" and gate.value):
            return self.broken_cases()
        if gate.kind == "cases":
            return self._failed_cases(gate)
        if gate.kind == "form":
            count = self._count(benchmark.malformed or 0)
            return f"gave malformed replies to {count}{self._in_benchmark}, as a broken server does"
        if gate.kind == "readability" and change:
            count = f"{self._count(change.became_unreadable)}{self._in_benchmark}"
            return f"gave unreadable replies to {count} that were readable before"
        if gate.kind == "threshold":
            return self._missed_threshold(gate)
        return self.change()

    def _scored(self) -> list[ItemResult]:
        """Returns the items that the score is of."""
        items = self._benchmark.items
        return [item for item in items if item.score is not None and not item.outside_sample]

    def _count(self, number: int) -> str:
        return counted(number, noun_for_items(self._benchmark))

    def _agreement(self) -> str:
        return f"agreed with people {self._benchmark.score or 0:.1f}% of the time"

    def _both_scores(self, change: Change) -> str:
        phrase = (
            f"scored {self._benchmark.score:.1f} on {self._name}, "
            f"against {change.baseline_score:.1f} for {self._other}"
        )
        if change.paired < self._benchmark.scored:
            phrase += f" on the {self._count(change.paired)} that both have"
        if change.became_unreadable:
            phrase += (
                f", and newly gave unreadable replies to {self._count(change.became_unreadable)}"
            )
        return phrase

    def _marks_that_changed(self, change: Change) -> str:
        failing = [item for item in self._benchmark.items if item.newly_failing]
        if not failing:
            return ""
        phrase = f", and newly failed {len(failing)} of {self._count(change.paired)}"
        return f"{phrase}{self._main_topic(failing)}, and newly passed {change.newly_passing}"

    def _wins_and_losses(self) -> str:
        judged = [item for item in self._benchmark.items if item.lead is not None]
        lost = [item for item in judged if (item.lead or 0) < 0]
        won = sum((item.lead or 0) > 0 for item in judged)
        total = f"{self._count(len(judged))}{self._in_benchmark}"
        if not lost and not won:
            return f"tied with {self._other} on all {total}"
        if lost:
            phrase = f"lost to {self._other} on {len(lost)} of {total}{self._main_topic(lost)}"
            if won:
                phrase += f", won on {won}"
        else:
            phrase = f"beat {self._other} on {won} of {total}"
        return f"{phrase}, and tied on the rest" if len(lost) + won < len(judged) else phrase

    def _newly_failing(self, paired: int) -> str:
        failing = [item for item in self._benchmark.items if item.newly_failing and not item.edited]
        mended = sum(item.newly_passing and not item.edited for item in self._benchmark.items)
        total = self._count(max(paired, len(failing)))
        phrase = f"newly failed {len(failing)} of {total}{self._in_benchmark}"
        phrase += f", which {self._other} passed{self._main_topic(failing)}"
        return f"{phrase}, and newly passed {mended}" if mended else phrase

    def broken_cases(self) -> str:
        items = self._benchmark.items
        broken = [item.id for item in items if item.broken]
        count = self._count(len(broken))
        if any(needs_another_try(item) and not item.broken for item in items):
            count = f"at least {count}"
        phrase = f"broke {count}{self._in_benchmark} that passed before ({listed(broken, most=3)})"
        flaky = [item.id for item in items if item.guarded and item.is_flaky]
        if flaky:
            phrase += f", and {_so_many_are(len(flaky))} only flaky ({listed(flaky, most=3)})"
        return phrase

    def _failed_cases(self, gate: Gate) -> str:
        """Counts only the cases that the gate is about."""
        items = self._benchmark.items
        failed = [item for item in items if item.id in gate.failed_ids]
        noun = noun_for_items(self._benchmark)
        names = listed([item.id for item in failed], most=2)
        if gate.cases == "critical":
            return (
                f"failed {counted(len(failed), f'critical {noun}')}{self._in_benchmark} ({names})"
            )
        if self._benchmark.change:
            kind = "new or edited" if any(item.edited for item in failed) else "new"
            return f"failed {counted(len(failed), f'{kind} {noun}')}{self._in_benchmark} ({names})"
        total = self._count(self._benchmark.scored)
        return f"failed {len(failed)} of {total}{self._in_benchmark}{self._main_topic(failed)}"

    def _missed_threshold(self, gate: Gate) -> str:
        field, benchmark = gate.field or "", self._benchmark
        if benchmark.compares_replies and field == "change.divergence":
            return f"{self.score()}; the most divergence that is allowed is {gate.maximum}"
        if field in FIELDS_OF_A_FALL and (benchmark.head_to_head or benchmark.pass_fail):
            return f"{self.change()}, which is more than is allowed"
        if gate.minimum is None:
            limit = f"above the maximum of {gate.maximum:g}"
        else:
            limit = f"below the minimum of {gate.minimum:g}"
        value = benchmark.score if field == "score" else gate.value
        bound = gate.minimum if gate.maximum is None else gate.maximum
        if value is None or bound is None or benchmark.early_stop:
            return f"was {limit} for {field} on {self._name}"

        steps = field.split(".")
        place = f"the topic {steps[1]} of {self._name}" if steps[0] == "topics" else self._name
        shown = f"{value:.1f}" if round(value, 1) != bound else f"{value:.10g}"
        if field == "score" and benchmark.measures_a_judge:
            return f"{self._agreement()}, {limit}%"
        if steps[-1] == "score" or (steps[0] == "topics" and len(steps) == 2):
            return f"scored {shown} on {place}, {limit}"
        if "change" in steps[:-1] and steps[-1] in TOKEN_COUNTS:
            return (
                f"changed its {steps[-1].replace('_', ' ')} by {value:+,.0f}% on {place}, {limit}%"
            )
        figure = _FIELD_NAMES.get(steps[-1], steps[-1])
        if "change" in steps[:-1]:
            figure = figure.replace("score", "change")
        return f"had {shown.removesuffix('.0')} for {figure} on {place}, {limit}"

    def _main_topic(self, items: Sequence[ItemResult]) -> str:
        """Returns ", all in legal" or the like, if one topic of several stands out."""
        if len({item.topic for item in self._benchmark.items}) < 2 or not items:
            return ""
        topic, count = Counter(item.topic for item in items).most_common(1)[0]
        if topic is None:
            return ""
        if len(items) == 1:
            return f", in {topic}"
        if count == len(items):
            return f", all in {topic}"
        return f", mostly in {topic}" if 3 * count >= 2 * len(items) else ""


def noun_for_items(benchmark: BenchmarkResult) -> str:
    if benchmark.has_cases:
        return benchmark.kind.removesuffix("s")
    return "prompt" if benchmark.opponent else "item"


def _is_pass_or_failure(item: ItemResult) -> bool:
    """A count of passes would hide a test's own score, and an item that passes only sometimes."""
    return item.passed is not None and item.score == (100 if item.passed else 0)


def _so_many_are(count: int) -> str:
    return "1 is" if count == 1 else f"{count:,} are"
