"""Decodes a reply so that its reasoning can still be told from its answer."""

from itertools import groupby
from typing import Any

from pytest_evalbench.models.reasoning import TAGS

_HARMONY_MARKERS = ("<|channel|>", "<|message|>", "<|start|>", "<|end|>")


class Decoder:
    """Turns tokens into text, and keeps the special tokens that mark reasoning."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        added_tokens = tokenizer.get_added_vocab()
        markers = [*TAGS, *TAGS.values(), "<|channel>"]
        if "<|channel|>" in added_tokens:  # elsewhere, <|end|> just ends the turn
            markers += _HARMONY_MARKERS

        # The markers that plain decoding would drop, by token.
        self._special_markers: dict[int, str] = {}
        for marker in markers:
            token = added_tokens.get(marker)
            if token is not None and not self._decode([token]):
                self._special_markers[token] = marker

    def text(self, prompt: str, written: list[int]) -> str:
        """Returns the text of a reply, without special tokens other than markers.

        If the prompt ends by opening a reasoning tag, the text starts with that tag.
        """
        parts = []
        for tag in TAGS:
            if prompt.rstrip().endswith(tag):
                tag_start = prompt.rindex(tag)
                parts.append(prompt[tag_start:])
        for marker, group in groupby(written, self._special_markers.get):
            tokens = list(group)
            if marker:
                parts.append(marker * len(tokens))
            else:
                parts.append(self._decode(tokens))
        return "".join(parts)

    def _decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens, skip_special_tokens=True))
