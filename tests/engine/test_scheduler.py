"""The scheduler by itself, on a fake clock. An item is an answer and then a verdict, 1 s each."""

import asyncio
from types import SimpleNamespace

import pytest

from pytest_evalbench.benchmarks import Item, ItemResult
from pytest_evalbench.engine.execution.further_tries import Evaluation
from pytest_evalbench.engine.execution.scheduler import Scheduler
from pytest_evalbench.engine.execution.stopping import StoppingRule
from pytest_evalbench.engine.execution.worklist import Worklist
from pytest_evalbench.models.accounts import OverBudget
from pytest_evalbench.models.base import Fault
from pytest_evalbench.models.limiter import Limiter
from pytest_evalbench.records import EarlyStop
from tests.support import clock


class Evaluator:
    def __init__(self, task, limiter, before, log):
        self.task, self.limiter, self.before = task, limiter, before
        self.started, self.sent = log.started, log.sent

    async def evaluate(self, item, ranks, workers):
        self.started[item.id] = clock.now()
        if self.before and (fault := await self.before(int(item.prompt))):
            return Evaluation(ItemResult(item.id, "error"), fault)
        for role in ("model", "judge") if self.task.judge_use == "needed" else ("model",):
            async with self.limiter.slot(ranks[role]):
                self.sent.append(f"{role} {item.id}")
                await asyncio.sleep(1)
        return Evaluation(ItemResult(item.id, "scored", 50))

    async def test_judge_if_in_doubt(self, results, workers):
        return None


class StopAfter:
    def __init__(self, count, lead):
        self.count, self.lead, self.seen = count, lead, []

    def observe(self, result):
        self.seen.append(result.id)
        return EarlyStop(0, True, self.count) if len(self.seen) == self.count else None

    def allowance(self, seen):
        return seen + self.lead


def worklist(name, count, judged=True, rule=None):
    items = [Item(f"{name}{n}", str(n)) for n in range(count)]
    task = SimpleNamespace(
        name=name, items=items, judge_use="needed" if judged else "never", not_run=None
    )
    task.required = task.outside_sample = ()
    task.blank = lambda item: ItemResult(item.id, "skipped")
    return Worklist(task, rule or StoppingRule(), deliver_in_order=True)


def schedule(*lists, concurrency=2, before=None):
    async def work():
        limiter, log = Limiter(concurrency), SimpleNamespace(started={}, sent=[])
        evaluators = {each.task.name: Evaluator(each.task, limiter, before, log) for each in lists}
        scheduler = Scheduler({each.task.name: each for each in lists}, evaluators, concurrency)
        scheduler.work_ahead()
        for each in lists:
            await asyncio.gather(*map(asyncio.wrap_future, each.futures.values()))
        return SimpleNamespace(**vars(log), seconds=clock.now(), stopped=scheduler.stopped)

    return clock.run(work())


def test_one_round_goes_out_until_an_item_succeeds():
    started = schedule(worklist("a", 40)).started
    assert [time for time in started.values() if time <= 2] == [0, 0] + [2] * 8


def test_items_that_wait_to_retry_leave_no_place_empty():
    async def pause(number):
        await asyncio.sleep(5 if number in (2, 3, 4) else 0)

    assert schedule(worklist("a", 40, judged=False), before=pause).seconds == 40 / 2


def test_an_answer_is_judged_before_more_are_asked_for():
    sent = schedule(worklist("a", 40)).sent
    waiting = [sum(1 if s.startswith("model") else -1 for s in sent[:n]) for n in range(60)]
    assert max(waiting) <= 2 * 2


def test_the_last_answers_jump_ahead_so_that_no_chain_runs_alone():
    assert schedule(worklist("a", 21), concurrency=2).seconds == 21


@pytest.mark.parametrize("judged", [True, False])
def test_no_answer_overtakes_another(judged):
    sent = schedule(worklist("a", 40, judged), concurrency=4).sent
    assert [each for each in sent if "model" in each] == [f"model a{n}" for n in range(40)]


def test_the_first_round_tries_the_judge():
    started = schedule(worklist("e", 9, judged=False), worklist("a", 9)).started
    assert list(started)[:3] == ["a0", "a1", "e0"]


def test_a_rule_sees_the_planned_order_and_holds_work_back():
    async def first_is_slow(number):
        await asyncio.sleep(100 * (number == 0))

    items = worklist("a", 50, rule=(rule := StopAfter(3, lead=6)))
    found = schedule(items, before=first_is_slow)
    assert (rule.seen, len(found.started), found.stopped) == (["a0", "a1", "a2"], 6, None)
    statuses = [outcome.result().status for outcome in items.futures.values()]
    assert statuses == ["scored"] * 3 + ["skipped"] * 47


def test_a_permanent_fault_cancels_what_is_in_flight():
    async def fails(number):
        await asyncio.sleep(1 if number else 0.5)
        return None if number else Fault("permanent", "no key", advice="Give one")

    found = schedule(worklist("a", 50), before=fails)
    assert (found.stopped, found.seconds, found.sent) == ("no key. Give one", 0.5, [])


@pytest.mark.parametrize(("rule", "stopped"), [(StoppingRule(), "spent"), (StopAfter(3, 9), None)])
def test_a_spent_budget_waits_for_what_is_paid_for(rule, stopped):
    async def spends(number):
        if number > 2:
            raise OverBudget("spent")

    items = worklist("a", 50, rule=rule)
    assert schedule(items, before=spends).stopped == stopped
    assert [each.id for each in items.in_order() if each.evaluated] == ["a0", "a1", "a2"]
