"""One reply on its way, token by token, under the rules that `generate` would apply to it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from pytest_evalbench.results import Reply

# Options that only the loop in `generate` honours.
_UNBATCHED = ("max_time", "prefill_chunk_size", "token_healing")


class Rules(NamedTuple):
    adjust: Any  # the logits processors: temperature, top_p, penalties and the like
    is_done: Any  # the stopping criteria
    config: Any


def decoding_rules(model: Any, tokens: Any, arguments: dict[str, Any]) -> Rules | None:
    """Has `generate` check the arguments and prepare its loop. `None` if only it can run that."""

    def hand_over(
        model: Any,
        input_ids: Any,
        logits_processor: Any,
        stopping_criteria: Any,
        generation_config: Any,
        **model_kwargs: Any,
    ) -> Rules:
        return Rules(logits_processor, stopping_criteria, generation_config)

    rules: Rules = model.generate(tokens, custom_generate=hand_over, **arguments)
    plain = (
        rules.config.get_generation_mode() in ("greedy_search", "sample")
        and rules.config.cache_implementation in (None, "dynamic", "hybrid", "static")
        and not any(getattr(rules.config, name, None) for name in _UNBATCHED)
    )
    return rules if plain else None


class Writing:
    def __init__(
        self, prompt: Any, rules: Rules, seed: int, reply: Callable[[list[int]], Reply]
    ) -> None:
        self.tokens = prompt  # and then the reply so far
        self.max_length: int = rules.config.max_length
        self._rules, self._reply = rules, reply
        self._chance = torch.Generator(prompt.device).manual_seed(seed)

    def __len__(self) -> int:
        return int(self.tokens.shape[1])

    def extend(self, logits: Any) -> Reply | None:
        """Chooses the next token. Gives the reply if that was its last."""
        scores = self._rules.adjust(self.tokens, logits[None].to(torch.float32, copy=True))
        if self._rules.config.do_sample:
            token = torch.multinomial(scores.softmax(-1), 1, generator=self._chance)
        else:
            token = scores.argmax(-1, keepdim=True)
        self.tokens = torch.cat([self.tokens, token], dim=1)
        done = self._rules.is_done(self.tokens, None).item()
        return self._reply(self.tokens[0].tolist()) if done else None
