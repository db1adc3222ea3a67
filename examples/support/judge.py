"""A stand-in for a judge, so that the example needs no language model and no key.

It prefers the answer that is the right policy for the question. A real project names a model here.
"""

import re

import app


def judge(messages):
    shown = messages[-1]["content"]
    question, answer_a, answer_b = re.findall(r"<\w+>\n(.*?)\n</\w+>", shown, re.DOTALL)
    right = app.production([{"role": "user", "content": question}]).get("text")
    if (answer_a == right) == (answer_b == right):
        return "Neither answer is better. [[A=B]]"
    if answer_a == right:
        return "Only A gives the right policy. [[A>>B]]"
    return "Only B gives the right policy. [[B>>A]]"
