"""Reads log-probabilities, in the forms that servers give them."""

import math
from typing import Any

from pytest_evalbench.records.reply import TokenLogprobs
from pytest_evalbench.text import well_formed

_IMPOSSIBLE = -1000  # servers write -9999, or the like, for minus infinity
_DECIMALS = 6


def read_logprobs(given: Any) -> tuple[TokenLogprobs, ...]:
    """Takes a choice's `logprobs`, or a list of tokens. What cannot be read counts as none."""
    try:
        if isinstance(given, dict) and given.get("tokens") and not given.get("content"):
            tops = given.get("top_logprobs") or [None] * len(given["tokens"])  # Together's form
            return tuple(
                (well_formed(token), _likeliest(top))
                for token, top in zip(given["tokens"], tops, strict=True)
            )
        entries = given.get("content") if isinstance(given, dict) else given
        return tuple((_name(each), _likeliest(each.get("top_logprobs"))) for each in entries or ())
    except (AttributeError, LookupError, TypeError, ValueError):
        return ()


def _likeliest(top: Any) -> dict[str, float]:
    if isinstance(top, dict):
        pairs = [(well_formed(token), value) for token, value in top.items()]
    else:
        pairs = [(_name(each), each["logprob"]) for each in top or ()]
    likeliest: dict[str, float] = {}
    for token, value in pairs:
        if value is not None and math.isfinite(value) and value > _IMPOSSIBLE:
            likeliest.setdefault(token, round(min(float(value), 0.0), _DECIMALS))
    return likeliest


def _name(entry: dict[str, Any]) -> str:
    """Tokens that are parts of characters look alike, and only their bytes tell them apart."""
    token = well_formed(entry["token"])
    if entry.get("bytes") and (not token or "\ufffd" in token):
        return bytes(entry["bytes"]).decode(errors="backslashreplace")
    return token
