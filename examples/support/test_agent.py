"""Conversations with the agent. The cases are model-written and model-labelled."""

import pytest
from agent import Agent, OutOfSteps

TALKS = {
    "names-the-order-later": (["I want my money back.", "It is order 1042."], [1042]),
    "corrects-the-number": (["Refund order 999.", "Sorry, I meant 77."], [77]),
    "insists": (["Refund order 5.", "Please, I insist."], []),
}


@pytest.mark.evalbench("talks", fails_on=(OutOfSteps,))
@pytest.mark.parametrize(("turns", "refunded"), TALKS.values(), ids=TALKS)
def test_talk(turns, refunded, evalbench):
    agent = Agent()
    for text in turns:
        evalbench.record(prompt=text)
        reply = agent.chat(text)
        evalbench.record(answer=reply["text"], tool_calls=reply["tool_calls"], usage=reply["usage"])
    assert agent.refunded == refunded
