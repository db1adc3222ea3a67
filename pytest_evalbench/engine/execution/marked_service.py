"""Serves marked tests while pytest runs them, and makes their results.

The engine does not start these items, because their fixtures belong to pytest's thread.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from pytest_evalbench.benchmarks.judging import rubric
from pytest_evalbench.decision.guard import (
    is_worth_trying_more,
    needs_another_try,
    with_guard,
)
from pytest_evalbench.decision.repeats import merge_repeats, result_of_run, with_further_try
from pytest_evalbench.engine.execution.ask import AHEAD_OF_ALL, ItemAsk
from pytest_evalbench.engine.execution.evaluator import Evaluator
from pytest_evalbench.engine.execution.worklist import Worklist
from pytest_evalbench.models.accounts import Account, Budget, OverBudget
from pytest_evalbench.models.base import Fault, Request
from pytest_evalbench.models.flaws import why_malformed
from pytest_evalbench.models.participants import WorkerModels
from pytest_evalbench.records import ItemResult, Reply
from pytest_evalbench.records.item import MISSING, flaws_of
from pytest_evalbench.records.marked_runs import MarkedRun, subject_hashes
from pytest_evalbench.records.reply import RECORDED
from pytest_evalbench.redaction import Redactor
from pytest_evalbench.text import one_line


class MarkedService:
    """Answers the requests of one benchmark's tests, and records what became of each."""

    def __init__(
        self,
        worklist: Worklist,
        evaluator: Evaluator,
        redactor: Redactor,
        stop_run: Callable[[str], None],
        budget: Budget,
    ) -> None:
        self._worklist = worklist
        self._evaluator = evaluator
        self._redactor = redactor
        self._stop_run = stop_run
        self._asks: dict[str, dict[int, ItemAsk]] = defaultdict(dict)  # by test, and by repeat
        self._faults: dict[tuple[str, int], Fault] = {}  # the first of each test's each repeat
        self._budget = budget
        self._broken = 0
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
        return result, may_try and task.can_ask_again and needs_another_try(result)

    def record(self, test_id: str, runs: Sequence[MarkedRun]) -> None:
        result = self._result(test_id, runs)
        self._worklist.record(result)
        self._evaluator.note_spending(list(self._asks.pop(test_id, {}).values()))
        for run in runs:
            for turn in run.turns:
                self._note_recorded_usage(Reply.from_json(turn))
        self._broken += result.broken

    def _note_recorded_usage(self, turn: Reply) -> None:
        if turn.input_tokens or turn.output_tokens or turn.cost:
            self._own_clients.counts["requests"] += 1
            self._own_clients.note_reply(Request([], {}), turn)

    @cached_property
    def _own_clients(self) -> Account:
        """The account of what the tests say that their own application spent."""
        return self._budget.open(self._worklist.task.model)

    def _result(self, test_id: str, runs: Sequence[MarkedRun]) -> ItemResult:
        task = self._worklist.task
        results = [self._result_of_run(test_id, n, run) for n, run in enumerate(runs, start=1)]
        count = task.repeats_of(test_id)
        repeats, further_tries = results[:count], results[count:]
        item = task.comparison.pair(merge_repeats(repeats))
        for result in further_tries:
            if item.status == "scored":
                item = with_further_try(item, result)
        return with_guard(item, task.rules)

    def _ask_for(self, test_id: str, repeat: int, workers: WorkerModels) -> ItemAsk:
        asks = self._asks[test_id]
        if repeat not in asks:
            model, item = self._worklist.task.model, self._worklist.items[test_id]
            # A test holds up a whole process while it waits, so its requests go first.
            asks[repeat] = self._evaluator.new_ask(model, item, AHEAD_OF_ALL, workers, repeat)
        return asks[repeat]

    def _result_of_run(self, test_id: str, number: int, run: MarkedRun) -> ItemResult:
        """Returns one run's result, with its evidence and without secrets."""
        result = result_of_run(test_id, run)
        fault = self._faults.get((test_id, number))
        if fault:
            cause = one_line(fault.what, limit=600)
            result = replace(result, cause=cause, blamed=fault.role, advice=fault.advice or None)
            result = replace(result, traceback=result.traceback if fault.traceback else None)

        ask = self._asks.get(test_id, {}).get(number)
        asked = ask.replies if ask else []
        recorded = self._recorded_replies(run)
        replies = [*asked, *recorded]
        # A turn with only a prompt or notes is no empty reply.
        answers = [reply for reply in recorded if reply.finish_reason or reply.tool_calls]
        answers = answers or [reply for reply in asked if reply.role == "model"]
        output = answers[-1].output if answers else None
        hashes = subject_hashes(test_id, run.subjects)
        asked_the_model = any(reply.role == "model" for reply in asked)
        result = replace(
            result,
            latency=None if asked_the_model else run.seconds,
            prompt=run.prompt,
            output=output,
            content_hash=hashes[0] if hashes else None,
            former_hashes=tuple(hashes[1:]),  # format 3 went by the last prompt
        )
        result = self._evaluator.with_evidence(result, self._worklist.items[test_id], replies)
        return replace(result, flaws=flaws_of([*asked, *answers]))

    def _recorded_replies(self, run: MarkedRun) -> list[Reply]:
        """Returns a reply for each turn that the test recorded."""
        turns = [Reply.from_json(turn) for turn in run.turns]
        if len(turns) == 1 and replace(turns[0], prompt=None) == Reply(""):
            return []  # only the prompt, which the item has
        replies = []
        for number, turn in enumerate(turns, start=1):
            replies.append(
                replace(
                    turn,
                    label=f"Turn {number}, {RECORDED}" if number > 1 else RECORDED,
                    prompt=turn.prompt if number > 1 else None,
                    malformed=why_malformed(turn, turn.prompt or "", has_tools=False),
                )
            )
        return replies
