"""A small agent that handles a refund in several steps: the order, the policy, and then the money.

`next_step` stands in for the language model that a real agent would ask.
"""

import re

DAYS_SINCE_DELIVERY = {1042: 12, 77: 3, 5: 45}
MOST_STEPS = 12
TOKENS_PER_STEP = {"input_tokens": 100, "output_tokens": 20}


class OutOfSteps(Exception):
    """The agent did not come to an answer."""


class Agent:
    def __init__(self):
        self.refunded = []
        self.order = None  # the one that the conversation is about

    def chat(self, text):
        """Returns the answer, with the calls that led to it and what they cost."""
        number = re.search(r"\d+", text)
        self.order = int(number[0]) if number else self.order
        calls, results = [], {}
        for step in range(1, MOST_STEPS + 1):
            tool, answer = next_step(self.order, results)
            if answer:
                usage = {name: step * count for name, count in TOKENS_PER_STEP.items()}
                return {"text": answer, "tool_calls": calls, "usage": usage}
            calls.append({"name": tool, "arguments": {"order": self.order}})
            results.setdefault(tool, []).append(getattr(self, tool)())
        raise OutOfSteps(f"no answer after {MOST_STEPS} steps")

    def look_up(self):
        return self.order in DAYS_SINCE_DELIVERY

    def check_policy(self):
        return DAYS_SINCE_DELIVERY[self.order] <= 30

    def refund(self):
        self.refunded.append(self.order)


def next_step(order, results):
    """Returns the tool to call next, or else the answer. `results` are those so far, by tool."""
    if order is None:
        return None, "Which order is it about?"
    if "look_up" not in results:
        return "look_up", None
    if not results["look_up"][-1]:
        return None, "I cannot find that order."
    if "check_policy" not in results:
        return "check_policy", None
    if not results["check_policy"][-1]:
        return None, "That order is past the 30 days for a refund."
    if "refund" not in results:
        return "refund", None
    return None, "Your refund is on its way."


def answer(messages):
    """The agent as a model, for a file of cases."""
    return Agent().chat(messages[-1]["content"])
