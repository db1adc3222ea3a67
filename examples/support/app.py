"""A help desk for a made-up bicycle shop: it finds the right policy, and answers from it.

It stands in for a real application, which would hand the passages to a language model.
"""

import re

POLICIES = {
    "delivery": "Orders leave within two working days and take three more to arrive. Delivery is "
    "free over 50 euros, and goes to EU addresses only. The tracking link comes by email, and the "
    "address can be changed until the parcel leaves.",
    "returns": "Unused goods can be returned within 30 days, with the free label in your account. "
    "The refund or exchange follows within a week. Sale goods count too, but not opened helmets.",
    "warranty": "Frames have a five-year warranty and parts two years, from the date on the "
    "receipt. Wear and crashes are not covered. Send a photo, and we repair or replace it free.",
    "payment": "We take cards, bank transfer and vouchers, and charge when the order leaves. "
    "Bicycles can be paid in three instalments. Prices include VAT; invoices are in your account.",
    "account": "Reset your password from the sign-in page. Your email, newsletter and saved "
    "details are under Settings, where you can also download your data or delete the account.",
    "legal": "We cannot give legal advice. Your statutory rights stand whatever our terms say. "
    "Write to our complaints desk, which answers disputes and claims within 14 days.",
}
CUES = {
    "legal": r"legal|law|sue\b|court|liab|rights|terms|complain|dispute|solicitor",
    "warranty": r"warrant|broke|crack|fault|repair|rust|worn|guarantee",
    "returns": r"return|refund|exchange|send .* back",
    "account": r"account|password|sign|newsletter|email address|my data",
    "payment": r"pay|card|invoice|voucher|charge|VAT|instalment|transfer",
    "delivery": r"deliver|arrive|ship|parcel|track|order",
}


def production(messages, tools=None):
    """What is shipped today."""
    return _answer(messages, CUES)


def candidate(messages, tools=None):
    """The same answers, unless you change it."""
    return _answer(messages, CUES)


def broken(messages, tools=None):
    """A change that lost the legal policy."""
    return _answer(messages, {name: cue for name, cue in CUES.items() if name != "legal"})


def careless(messages, tools=None):
    """A change that gets one fact wrong."""
    answer = _answer(messages, CUES)
    return {**answer, "text": answer.get("text", "").replace("30 days", "3 days")}


_met_before = set()


def unsteady(messages, tools=None):
    """It has a lapse now and then, as a sampled model does: on each new question about a frame."""
    question = messages[-1]["content"]
    if "frame" in question and question not in _met_before:
        _met_before.add(question)
        return "Sorry, could you say that again?"
    return _answer(messages, CUES)


def _answer(messages, cues):
    question = messages[-1]["content"]
    order = re.search(r"\border (\d+)", question, re.I)
    if order and re.search(r"\brefund\b", question, re.I):
        return {"tool_calls": [{"name": "refund", "arguments": {"order": int(order[1])}}]}
    found = [POLICIES[name] for name, cue in cues.items() if re.search(cue, question, re.I)][:1]
    text = found[0] if found else "I don't know."
    usage = {"input_tokens": len(question.split()), "output_tokens": len(text.split())}
    return {"text": text, "usage": usage, "notes": found}
