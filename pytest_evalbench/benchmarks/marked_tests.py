"""The benchmark that the user's own tests make up, when they are marked with one name."""

from collections.abc import Sequence
from typing import Any

from pytest_evalbench.benchmarks.asking import USUAL_MAX_TOKENS
from pytest_evalbench.benchmarks.base import Ask, Dataset, Item
from pytest_evalbench.benchmarks.judging import rubric
from pytest_evalbench.benchmarks.scoring import Scoring
from pytest_evalbench.records import ItemResult, Role
from pytest_evalbench.records.marked_runs import MarkedTest
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.values import normal_name
from pytest_evalbench.stats.intervals import Observation


class MarkedTests(Scoring):
    """Sums up tests as it would cases. pytest runs them, so the engine never evaluates an item."""

    title = "Your tests"
    score_range = (0, 100)
    judge_failure = rubric.JUDGE_FAILURE

    def __init__(self, settings: Settings, tests: Sequence[MarkedTest]) -> None:
        super().__init__(settings)
        self.tests = tests

    def dataset(self) -> Dataset[Item]:
        items = []
        spellings: dict[str, str] = {}  # letter case and spacing do not tell topics apart
        for test in self.tests:
            topic = (
                spellings.setdefault(normal_name(test.topic), test.topic) if test.topic else None
            )
            items.append(Item(test.id, test.id, topic=topic))
        notes = []
        if self.settings.against:
            notes.append("--eval-against does not apply to marked tests")
        warnings = []
        positional = [test.id for test in self.tests if test.has_positional_id]
        if positional and self.settings.baseline:
            warnings.append(
                f"ids by position, such as {positional[0]}, pair the wrong tests once a case is "
                "inserted; give each case an id of its own, with ids= or pytest.param(id=)"
            )
        critical = {test.id for test in self.tests if test.critical}
        return Dataset(items, notes=notes, warnings=warnings, critical=critical, kind="tests")

    def parameters(self, role: Role) -> dict[str, Any]:
        return {"temperature": 0, "max_tokens": USUAL_MAX_TOKENS}

    def is_pass_fail(self, sample: Sequence[Observation]) -> bool:
        return True

    async def check_judge(self, evaluated: Sequence[ItemResult], ask: Ask) -> bool:
        return await rubric.judge_works(ask)
