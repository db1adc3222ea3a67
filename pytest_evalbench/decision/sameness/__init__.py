"""Decides whether a model still behaves as a reference did, from the starts of its replies.

`replies.py` compares two replies, `rule.py` a whole run, and `gate.py` gives the verdict.
"""
