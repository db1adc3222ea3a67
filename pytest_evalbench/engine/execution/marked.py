"""Serves marked tests while pytest runs them, and makes their results.

The engine does not start these items, because their fixtures belong to pytest's thread.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pytest_evalbench.benchmarks import rubric
from pytest_evalbench.benchmarks.repeats import merge_samples
from pytest_evalbench.engine.execution.ask import ItemAsk, Ranks
from pytest_evalbench.engine.execution.evaluator import Evaluator
from pytest_evalbench.engine.execution.worklist import Worklist
from pytest_evalbench.models.accounts import OverBudget
from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.flaws import flaws_of, why_malformed
from pytest_evalbench.models.participants import WorkerModels
from pytest_evalbench.results import Check, ItemResult, Output, Reply
from pytest_evalbench.results.item import SKIPPED_ITSELF, XFAILED
from pytest_evalbench.results.marked import Sample, subject_hash
from pytest_evalbench.text import Redactor

# A test holds up a whole process while it waits, so its requests go ahead of the engine's own.
_AHEAD_OF_ALL: Ranks = {"model": -(10**9), "judge": -(10**9)}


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
        self._asks: dict[str, dict[int, ItemAsk]] = defaultdict(dict)  # by test, and by sample

    async def answer(
        self, test_id: str, sample: int, question: dict[str, Any], workers: WorkerModels
    ) -> dict[str, Any]:
        """Answers a test's call of `ask` or `judge` with a "reply", a "ruling" or a "fault"."""
        ask = self._ask_for(test_id, sample, workers)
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
            if fault.kind == "permanent":
                self._stop_run(f"{fault}. {fault.advice}".strip())
            elif fault is not ask.failure:
                ask.discard_unfinished_verdicts()
            return {"fault": "\n\n".join(filter(None, (str(fault), fault.traceback)))}
        except rubric.JudgeIsBroken as broken:
            return {"fault": f"{broken}; check --eval-judge"}
        except Exception as error:  # a worker would wait for ever for the answer
            return {"fault": self._redactor.redact_to_line(f"the request failed: {error!r}")}

    def record(self, test_id: str, samples: Sequence[Sample]) -> None:
        item = self._worklist.items[test_id]
        asks = self._asks.pop(test_id, {})
        self._evaluator.note_spending(list(asks.values()))
        results = []
        for number, sample in enumerate(samples, start=1):
            replies = asks[number].replies if number in asks else []
            result = self._result_of(test_id, sample, replies)
            result = self._evaluator.with_evidence(result, item, list(result.replies))
            if sample.answer is None:  # notes that were recorded alone are no empty reply
                result = replace(result, flaws=flaws_of([r for r in replies if r.role == "model"]))
            results.append(result)
        # A test that skipped itself in some of its repeats is scored on the others.
        ran = [result for result in results if result.status != "skipped"]
        merged = merge_samples(ran or results[:1])
        self._worklist.record(self._worklist.task.comparison.pair(merged))

    def _ask_for(self, test_id: str, sample: int, workers: WorkerModels) -> ItemAsk:
        asks = self._asks[test_id]
        if sample not in asks:
            model, item = self._worklist.task.model, self._worklist.items[test_id]
            asks[sample] = self._evaluator.new_ask(model, item, _AHEAD_OF_ALL, workers, sample)
        return asks[sample]

    def _result_of(self, test_id: str, sample: Sample, replies: list[Reply]) -> ItemResult:
        redact = self._redactor.redact_reply
        output = None
        if sample.answer is not None or sample.notes:
            notes = tuple(redact(note) for note in sample.notes)
            recorded = Reply(redact(sample.answer or ""), label="as recorded", notes=notes)
            malformed = why_malformed(recorded, sample.prompt or "", has_tools=False)
            replies = [*replies, replace(recorded, malformed=malformed)]
            asked = [reply.output for reply in replies if reply.role == "model"]
            output = Output(recorded.text) if sample.answer is not None else asked[0]
        result = ItemResult(
            test_id,
            "skipped",
            prompt=None if sample.prompt is None else redact(sample.prompt),
            replies=tuple(replies),
            output=output,
            content_hash=subject_hash(test_id, sample.subject),
        )

        reason = redact(sample.reason)
        if sample.outcome == "skipped":
            return replace(result, reason=reason, properties={SKIPPED_ITSELF: True})
        if sample.outcome == "error":
            traceback = redact(sample.traceback) if sample.traceback else None
            return replace(result, status="error", reason=reason, traceback=traceback)
        passed = sample.outcome == "passed"
        return replace(
            result,
            status="scored",
            score=sample.points if passed else 0.0,
            checks=(Check("assert", passed, reason),),
            properties={XFAILED: True} if sample.xfailed else {},
        )
