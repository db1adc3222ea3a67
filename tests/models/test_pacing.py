"""The limiter and the backoff, on a fake clock."""

import asyncio
import itertools
import threading

import pytest

from pytest_evalbench.models import retry
from pytest_evalbench.models.accounts import Budget
from pytest_evalbench.models.base import Fault, Request
from pytest_evalbench.models.function import FunctionModel
from pytest_evalbench.models.limiter import Limiter
from pytest_evalbench.models.participant import Participant
from pytest_evalbench.models.setup import model_setup
from pytest_evalbench.records import Reply
from pytest_evalbench.redaction import Redactor
from pytest_evalbench.settings import Settings
from tests.support import clock

REQUEST = Request([{"role": "user", "content": "Hi"}], {})
PAUSES = {name: getattr(retry, name) for name in ("_FIRST_PAUSE", "_FIRST_RATE_LIMIT_PAUSE")}


@pytest.fixture(autouse=True)
def _real_pauses(_isolated, monkeypatch):
    for name, seconds in PAUSES.items():
        monkeypatch.setattr(retry, name, seconds)


class Server:
    """Takes a second for a reply, unless `refuse` gives the kind of a fault."""

    def __init__(self, refuse):
        self.refuse, self.busy, self.times, self.loads = refuse, 0, [], []

    async def complete(self, request):
        self.times.append(clock.now())
        if kind := self.refuse(self):
            raise Fault(kind, "no")
        self.busy += 1
        self.loads.append((clock.now(), self.busy))
        await asyncio.sleep(1)
        self.busy -= 1
        return Reply("Hello")

    def ask(self, count=1, concurrency=16, **options):
        async def work():
            settings = Settings(model="m", **options)
            account = Budget({}, None).open(model_setup(Settings(model="py:app:chat")))
            parts = (Limiter(concurrency), account, Redactor([]), settings)
            participant = Participant(model_setup(settings), self, *parts)
            asked = (participant.ask(REQUEST, rank) for rank in range(count))
            return await asyncio.gather(*asked, return_exceptions=True)

        return clock.run(work())


@pytest.mark.parametrize(
    ("kind", "pauses"),
    [("temporary", [0.5, 1, 2, 4, 8, 16, 32, 60]), ("rate_limit", [3, 6, 12, 24, 48, 60, 60, 60])],
)
def test_pauses_double_up_to_a_minute(kind, pauses):
    (fault,) = (server := Server(lambda _: kind)).ask(retries=8)
    taken = [later - earlier for earlier, later in itertools.pairwise(server.times)]
    assert fault.kind == kind
    assert all(0.7 * full <= real <= full for real, full in zip(taken, pauses, strict=True))


def test_the_limit_falls_to_what_the_server_takes_and_fails_nothing():
    server = Server(lambda server: server.busy >= 4 and "rate_limit")
    assert server.ask(200, concurrency=64, retries=0) == [Reply("Hello")] * 200
    assert len(server.times) < 200 + 120


def test_the_limit_recovers_once_the_429s_end():
    server = Server(lambda server: clock.now() < 10 and server.busy >= 1 and "rate_limit")
    server.ask(400)
    assert max(busy for time, busy in server.loads if time < 10) == 1
    assert max(busy for _, busy in server.loads) == 16


def test_the_lowest_rank_gets_the_next_place():
    async def work():
        limiter, order = Limiter(1), []

        async def hold(rank):
            async with limiter.slot(rank):
                order.append(rank)
                await asyncio.sleep(1)

        await asyncio.gather(*map(hold, [5, 9, 1, 7]))
        return order

    assert clock.run(work()) == [5, 1, 7, 9]


@pytest.mark.parametrize(("minutes", "ready"), [(8, True), (60, False)])
def test_loading_is_waited_for_but_not_for_ever(minutes, ready):
    server = Server(lambda _: clock.now() < 60 * minutes and "loading")
    (outcome,) = server.ask(retries=0)
    assert (outcome == Reply("Hello")) if ready else outcome.kind == "permanent"
    assert server.times[-1] < 60 * min(minutes, 15) + 10


def test_a_sync_call_that_times_out_keeps_its_place(monkeypatch):
    monkeypatch.setattr("pytest_evalbench.models.function._SHORTEST_WAIT_FOR_PLACE", 0.05)
    release, calls = threading.Event(), []

    def hangs(messages):
        calls.append(messages)
        release.wait(60)
        return "Late."

    async def work():
        model, request = FunctionModel(hangs, 2), Request(REQUEST.messages, {}, timeout=0.01)
        faults = await asyncio.gather(
            *(model.complete(request) for _ in range(6)), return_exceptions=True
        )
        release.set()
        return [fault.kind for fault in faults], await model.complete(REQUEST)

    kinds, later = asyncio.run(work())
    assert (kinds, later.text, len(calls)) == (
        ["temporary"] * 2 + ["permanent"] * 4,
        "Late.",
        2 + 1,
    )
