"""Generates one reply token by token, under the rules that `generate` would apply to it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from pytest_evalbench.records import Reply

# Options that only the loop in `generate` honours.
_UNBATCHED_OPTIONS = ("max_time", "prefill_chunk_size", "token_healing")
_BATCHED_MODES = ("greedy_search", "sample")
_BATCHED_CACHES = (None, "dynamic", "hybrid", "static")


class Rules(NamedTuple):
    """How a reply's tokens are chosen, and when it ends."""

    logits_processor: Any  # temperature, top_p, penalties and the like
    stopping_criteria: Any
    config: Any


def decoding_rules(model: Any, tokens: Any, arguments: dict[str, Any]) -> Rules | None:
    """Returns the rules for these arguments, or `None` if only `generate` can follow them.

    `generate` checks the arguments and prepares the rules. It then passes them to a custom loop,
    which here just returns them.
    """

    def return_rules(
        model: Any,
        input_ids: Any,
        logits_processor: Any,
        stopping_criteria: Any,
        generation_config: Any,
        **model_kwargs: Any,
    ) -> Rules:
        return Rules(logits_processor, stopping_criteria, generation_config)

    rules: Rules = model.generate(tokens, custom_generate=return_rules, **arguments)
    return rules if _can_batch(rules.config) else None


def _can_batch(config: Any) -> bool:
    if config.get_generation_mode() not in _BATCHED_MODES:
        return False
    if config.cache_implementation not in _BATCHED_CACHES:
        return False
    return not any(getattr(config, name, None) for name in _UNBATCHED_OPTIONS)


class Generation:
    """A reply that is being generated. Its length is that of the prompt and the reply so far."""

    def __init__(
        self, prompt: Any, rules: Rules, seed: int, make_reply: Callable[[list[int]], Reply]
    ) -> None:
        self.tokens = prompt  # and then the reply so far
        self.max_length: int = rules.config.max_length
        self._rules = rules
        self._make_reply = make_reply
        self._random = torch.Generator(prompt.device).manual_seed(seed)

    def __len__(self) -> int:
        return int(self.tokens.shape[1])

    def extend(self, logits: Any) -> Reply | None:
        """Chooses the next token. Returns the reply if that token was its last."""
        batch_of_one = logits[None].to(torch.float32, copy=True)
        scores = self._rules.logits_processor(self.tokens, batch_of_one)
        if self._rules.config.do_sample:
            token = torch.multinomial(scores.softmax(-1), 1, generator=self._random)
        else:
            token = scores.argmax(-1, keepdim=True)
        self.tokens = torch.cat([self.tokens, token], dim=1)

        is_done = self._rules.stopping_criteria(self.tokens, None).item()
        if is_done:
            return self._make_reply(self.tokens[0].tolist())
        return None
