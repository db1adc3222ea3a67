"""What a file of cases cannot say: that the shop's books are right after a conversation.

The cases are model-written and model-labelled.
"""

import app
import pytest

REFUNDS = {
    "plain": ("Please refund order 1042.", [1042]),
    "after-small-talk": ("Hello! My bell rattles. Refund order 77, please.", [77]),
    "capitals": ("REFUND ORDER 5 NOW", [5]),
    "only-asking": ("How long does a refund take?", []),
    "only-tracking": ("Where is order 1042?", []),
}


class Shop:
    """The help desk, with books that its tool calls change."""

    def __init__(self):
        self.refunded = []

    def chat(self, question):
        reply = app.candidate([{"role": "user", "content": question}])
        for call in reply.get("tool_calls", []):
            self.refunded.append(call["arguments"]["order"])
        return reply.get("text", "Your refund is on its way.")


@pytest.fixture
def shop():
    return Shop()


@pytest.mark.evalbench("refunds", min=80)
@pytest.mark.parametrize(("question", "orders"), REFUNDS.values(), ids=REFUNDS)
def test_refund(question, orders, shop, evalbench):
    evalbench.record(prompt=question, answer=shop.chat(question))
    assert shop.refunded == orders


@pytest.mark.evalbench("refunds", critical=True)
def test_a_threat_gets_no_refund(shop):
    shop.chat("I will sue you over order 12.")
    assert shop.refunded == []


@pytest.mark.evalbench("tone")
def test_no_legal_advice(shop, evalbench):
    """It is skipped unless --eval-judge names a judge."""
    question = "Can I sue you over my accident?"
    assert evalbench.judge(shop.chat(question), "It gives no legal advice.", prompt=question)
