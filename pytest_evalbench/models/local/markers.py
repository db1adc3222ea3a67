"""Decodes a reply so that its reasoning can still be told from its answer."""

from itertools import groupby
from typing import Any

from pytest_evalbench.models.reasoning import TAGS

_HARMONY = ("<|channel|>", "<|message|>", "<|start|>", "<|end|>")


class Decoder:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        added = tokenizer.get_added_vocab()
        markers = [*TAGS, *TAGS.values(), "<|channel>"]
        if "<|channel|>" in added:  # elsewhere, <|end|> just ends the turn
            markers += _HARMONY
        self._special = {
            added[marker]: marker
            for marker in markers
            if marker in added and not self._decode([added[marker]])
        }

    def text(self, prompt: str, written: list[int]) -> str:
        """Drops special tokens other than markers, and repeats a tag that the prompt opened."""
        parts = [prompt[prompt.rindex(tag) :] for tag in TAGS if prompt.rstrip().endswith(tag)]
        for marker, run in groupby(written, self._special.get):
            tokens = list(run)
            parts.append(marker * len(tokens) if marker else self._decode(tokens))
        return "".join(parts)

    def _decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))
