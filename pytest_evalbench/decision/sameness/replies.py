"""Measures how far two replies to one prompt are apart."""

import math
from statistics import fmean
from typing import NamedTuple

from pytest_evalbench.records import ItemResult, Reply

_LEAST_REST = 1e-6  # rounding leaves a smaller share unknown


class Pair(NamedTuple):
    """A reply, and the reference's reply that it is held against."""

    reference: Reply
    reply: Reply

    @property
    def is_identical(self) -> bool:
        return written(self.reference) == written(self.reply)

    @property
    def prompt_tokens_differ(self) -> bool:
        before, now = self.reference.input_tokens, self.reply.input_tokens
        return bool(before and now and before != now)

    @property
    def divergence(self) -> float | None:
        """The mean over the tokens, up to and including the first at which the replies part."""
        divergences = []
        for (old, old_top), (new, new_top) in zip(
            self.reference.logprobs, self.reply.logprobs, strict=False
        ):
            # A speculated token has no list, and a list of one says only which token was chosen.
            if len(old_top) > 1 and len(new_top) > 1:
                divergences.append(_kullback_leibler(old_top, new_top))
            if old != new:
                break
        return fmean(divergences) if divergences else None


def written(reply: Reply) -> str:
    """Returns all that the model wrote, wherever its server has put it."""
    parts = (reply.reasoning, reply.commentary, reply.output.as_text())
    return "\n".join(part.strip() for part in parts if part and part.strip())


def pair_of(item: ItemResult) -> Pair | None:
    """Returns an item's first reply with the reference's first, if there are both."""
    ours, theirs = (
        item.replies_of("model"),
        item.baseline.replies_of("model") if item.baseline else [],
    )
    return Pair(theirs[0], ours[0]) if ours and theirs and item.evaluated else None


def own_pair_of(item: ItemResult) -> Pair | None:
    """Returns the two replies of an item that was asked twice."""
    replies = item.replies_of("model")
    return Pair(*replies[:2]) if len(replies) > 1 else None


def _kullback_leibler(old: dict[str, float], new: dict[str, float]) -> float:
    """Goes over the tokens that both lists have, and one bucket for all the others."""
    shares = [(math.exp(old[token]), math.exp(new[token])) for token in old if token in new]
    old_rest = max(1 - math.fsum(share for share, _ in shares), _LEAST_REST)
    new_rest = max(1 - math.fsum(share for _, share in shares), _LEAST_REST)
    terms = [p * math.log(p / max(q, 1e-300)) for p, q in (*shares, (old_rest, new_rest)) if p]
    return max(math.fsum(terms), 0.0)
