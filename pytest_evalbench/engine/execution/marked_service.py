"""Serves marked tests while pytest runs them, and makes their results.

The engine does not start these items, because their fixtures belong to pytest's thread.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pytest_evalbench.benchmarks.judging import rubric
from pytest_evalbench.decision.guard import (
    is_worth_trying_more,
    needs_another_try,
    with_further_try,
    with_guard,
)
from pytest_evalbench.decision.repeats import merge_repeats, result_of_run
from pytest_evalbench.engine.execution.ask import AHEAD_OF_ALL, ItemAsk
from pytest_evalbench.engine.execution.evaluator import Evaluator
from pytest_evalbench.engine.execution.worklist import Worklist
from pytest_evalbench.models.accounts import OverBudget
from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.flaws import flaws_of, why_malformed
from pytest_evalbench.models.participants import WorkerModels
from pytest_evalbench.records import ItemResult, Output, Reply
from pytest_evalbench.records.item import MISSING
from pytest_evalbench.records.marked_runs import MarkedRun, subject_hash
from pytest_evalbench.text import Redactor, one_line


class MarkedService:
    """Answers the requests of one benchmark's tests, and records what became of each."""

    def __init__(
        self,
        worklist: Worklist,
        evaluator: Evaluator,
        redactor: Redactor,
        stop_run: Callable[[str], None],
    ) -> None:
        self._worklist = worklist
        self._evaluator = evaluator
        self._redactor = redactor
        self._stop_run = stop_run
        self._asks: dict[str, dict[int, ItemAsk]] = defaultdict(dict)  # by test, and by repeat
        self._faults: dict[tuple[str, int], Fault] = {}  # the first of each test's each repeat
        self._broken = 0
        self.gave_scores = False  # whether any test has called `score`
        for test in worklist.task.tests:
            if test.missing and test.id in worklist.items:
                blank = worklist.task.blank(worklist.items[test.id])
                worklist.record(replace(blank, reason=test.missing, properties={MISSING: True}))

    async def answer(
        self, test_id: str, repeat: int, question: dict[str, Any], workers: WorkerModels
    ) -> dict[str, Any]:
        """Answers a test's call of `ask` or `judge` with a "reply", a "ruling" or a "fault"."""
        ask = self._ask_for(test_id, repeat, workers)
        try:
            if "rubric" in question:
                parts = (question["rubric"], question["prompt"], question["answer"])
                return {"ruling": await rubric.rule_on(ask, "rubric", *parts)}
            reply = await ask.model(question["messages"], **question["parameters"])
            return {"reply": reply.to_json()}
        except OverBudget as spent:
            self._stop_run(str(spent))
            return {"stopped": str(spent)}
        except Fault as fault:
            self._faults.setdefault((test_id, repeat), fault)
            if fault.kind == "permanent":
                self._stop_run(f"{fault}. {fault.advice}".strip())
            elif fault is not ask.failure:
                ask.discard_unfinished_verdicts()
            return {"fault": "\n\n".join(filter(None, (str(fault), fault.traceback)))}
        except rubric.JudgeIsBroken as broken:
            return {"fault": f"{broken}; check --eval-judge"}
        except Exception as error:  # a worker would wait for ever for the answer
            return {"fault": self._redactor.redact_to_line(f"the request failed: {error!r}")}

    def result_so_far(self, test_id: str, runs: Sequence[MarkedRun]) -> tuple[ItemResult, bool]:
        """Returns a test's result after these runs, and whether it is to run again."""
        task = self._worklist.task
        result = self._result(test_id, runs)
        repeats = task.repeats_of(test_id)
        if len(runs) < repeats:
            return result, True
        has_begun = len(runs) > repeats
        may_try = has_begun or is_worth_trying_more(self._broken, task.rules)
        return result, may_try and needs_another_try(result)

    def record(self, test_id: str, runs: Sequence[MarkedRun]) -> None:
        result = self._result(test_id, runs)
        self._worklist.record(result)
        self._evaluator.note_spending(list(self._asks.pop(test_id, {}).values()))
        self._broken += result.broken
        self.gave_scores |= any(run.points is not None for run in runs)

    def _result(self, test_id: str, runs: Sequence[MarkedRun]) -> ItemResult:
        task = self._worklist.task
        results = [self._result_of_run(test_id, n, run) for n, run in enumerate(runs, start=1)]
        count = task.repeats_of(test_id)
        repeats, further_tries = results[:count], results[count:]
        has_own_xfail = any(run.xfailed for run in runs[:count])
        item = task.comparison.pair(merge_repeats(repeats))
        item = with_guard(item, repeats, task.rules, has_own_xfail)
        for result in further_tries:
            if item.status == "scored":
                item = with_further_try(item, result, task.rules)
        return item

    def _ask_for(self, test_id: str, repeat: int, workers: WorkerModels) -> ItemAsk:
        asks = self._asks[test_id]
        if repeat not in asks:
            model, item = self._worklist.task.model, self._worklist.items[test_id]
            # A test holds up a whole process while it waits, so its requests go first.
            asks[repeat] = self._evaluator.new_ask(model, item, AHEAD_OF_ALL, workers, repeat)
        return asks[repeat]

    def _result_of_run(self, test_id: str, number: int, run: MarkedRun) -> ItemResult:
        """Returns one run's result, with its evidence and without secrets."""
        redact = self._redactor.redact_reply
        traceback = redact(run.traceback) if run.traceback else None
        result = result_of_run(
            test_id, run._replace(reason=redact(run.reason), traceback=traceback)
        )

        fault = self._faults.get((test_id, number))
        if fault:
            cause = one_line(fault.what, limit=600)
            result = replace(result, cause=cause, blamed=fault.role, advice=fault.advice or None)
            result = replace(result, traceback=result.traceback if fault.traceback else None)

        ask = self._asks.get(test_id, {}).get(number)
        asked = ask.replies if ask else []
        replies, output = asked, None
        if run.answer is not None or run.notes:
            notes = tuple(redact(note) for note in run.notes)
            recorded = Reply(redact(run.answer or ""), label="as recorded", notes=notes)
            malformed = why_malformed(recorded, run.prompt or "", has_tools=False)
            replies = [*asked, replace(recorded, malformed=malformed)]
            answers = [reply.output for reply in replies if reply.role == "model"]
            output = Output(recorded.text) if run.answer is not None else answers[0]
        old = self._worklist.task.comparison.counterparts.get(test_id)
        asked_the_model = any(reply.role == "model" for reply in asked)
        result = replace(
            result,
            latency=None if asked_the_model else run.seconds,
            prompt=None if run.prompt is None else redact(run.prompt),
            output=output,
            content_hash=subject_hash(test_id, run.subjects, old.content_hash if old else None),
        )
        result = self._evaluator.with_evidence(result, self._worklist.items[test_id], replies)
        if run.answer is None:  # notes that were recorded alone are no empty reply
            result = replace(result, flaws=flaws_of(asked))
        return result
