"""A file of cases: the user's own prompts, each with checks that its answer must pass."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

from pytest_evalbench.benchmarks.asking import USUAL_MAX_TOKENS
from pytest_evalbench.benchmarks.base import Ask, Benchmark, Dataset
from pytest_evalbench.benchmarks.cases.data import COLUMNS, Case, read_cases
from pytest_evalbench.benchmarks.cases.format_3 import former_references
from pytest_evalbench.benchmarks.checks.common import quoted
from pytest_evalbench.benchmarks.conversations import PROMPT_COLUMNS
from pytest_evalbench.benchmarks.judging import rubric
from pytest_evalbench.datasets import DataStore, only_file
from pytest_evalbench.datasets.user_file import UserFile
from pytest_evalbench.models.base import CapRise
from pytest_evalbench.records import Check, ItemResult, Reply, Role
from pytest_evalbench.settings import Settings
from pytest_evalbench.stats.intervals import Observation
from pytest_evalbench.text import CHARACTERS_PER_TOKEN

# Guesses at usual lengths in tokens, for the forecast.
_ANSWER_TOKENS = 200
_JUDGE_INSTRUCTION_TOKENS = 150
_JUDGMENT_TOKENS = 120


class Cases(Benchmark[Case]):
    """Scores a case 100 if all its checks hold, or else 0, so the score is the pass rate."""

    title = "Your cases"
    pairs_by_content = True
    score_range = (0, 100)
    max_weight = 1
    cap_rises: ClassVar[CapRise] = "always"
    judge_failure = rubric.JUDGE_FAILURE

    def __init__(self, settings: Settings, name: str) -> None:
        super().__init__(settings)
        self._name = name

    def load(self, path: Path | None, store: DataStore) -> Dataset[Case]:
        assert path
        renames = self.settings.column.get(self._name, {})
        file = UserFile(only_file(path), self._name, renames, [PROMPT_COLUMNS], COLUMNS)
        cases, warnings = read_cases(file, has_judge=bool(self.settings.judge))
        return Dataset(
            cases,
            files=[file.path],
            warnings=[*file.warnings(), *warnings],
            kind="cases",
            needs_judge=any(case.judged_checks for case in cases),
            critical={case.id for case in cases if case.critical},
            former_references=former_references(cases),
        )

    def parameters(self, role: Role) -> dict[str, Any]:
        return {"temperature": 0, "max_tokens": USUAL_MAX_TOKENS}

    def forecast(self, item: Case) -> list[tuple[Role, float, float]]:
        prompt_tokens = len(item.prompt) / CHARACTERS_PER_TOKEN
        requests: list[tuple[Role, float, float]] = [("model", prompt_tokens, _ANSWER_TOKENS)]
        for requirement in item.judged_checks.values():
            shown = prompt_tokens + _ANSWER_TOKENS + len(requirement) / CHARACTERS_PER_TOKEN
            requests.append(("judge", _JUDGE_INSTRUCTION_TOKENS + shown, _JUDGMENT_TOKENS))
        return requests

    async def evaluate(self, item: Case, ask: Ask) -> ItemResult:
        return await self.grade(item, await item.send(ask), ask)

    async def grade(self, item: Case, reply: Reply, ask: Ask) -> ItemResult:
        if reply.invalid_call:
            problem = f"expected a valid tool call, and the server said: {reply.invalid_call}"
            return ItemResult(item.id, "scored", 0, checks=(Check("valid_call", False, problem),))
        if reply.why_unfinished:
            unfinished = Check("not_cut_off", False, reply.why_unfinished)
            return ItemResult(item.id, "scored", 0, checks=(unfinished,))
        try:
            checks = await _run_checks(item, reply, ask)
        except rubric.JudgeIsBroken as broken:
            return ItemResult(item.id, "unreadable", reason=str(broken))
        score = 100 if all(check.passed for check in checks) else 0
        return ItemResult(item.id, "scored", score, checks=tuple(checks))

    def is_pass_fail(self, sample: Sequence[Observation]) -> bool:
        return True

    async def check_judge(self, evaluated: Sequence[ItemResult], ask: Ask) -> bool:
        return await rubric.judge_works(ask)


async def _run_checks(case: Case, reply: Reply, ask: Ask) -> list[Check]:
    output = reply.output
    if output.is_empty:
        expected = ", ".join(case.reference)
        return [Check("not_empty", False, f"expected an answer to check ({expected}), got none")]
    checks = [check.apply(name, output) for name, check in case.plain_checks.items()]
    for name, requirement in case.judged_checks.items():
        if not all(check.passed for check in checks):
            break  # the case has failed already, so a ruling would be paid for in vain
        answer = output.as_text()
        # What the application retrieved is the evidence that `grounded` goes by.
        material = "\n\n".join(reply.notes) if name == "grounded" else requirement
        passed, reason = await rubric.rule_on(ask, name, material, case.prompt, answer)
        if not passed:
            reason = f"expected {quoted(requirement)}, got {quoted(answer)}; the judge: {reason}"
        checks.append(Check(name, passed, reason, expected=requirement))
    return checks
