"""Forward passes: a prompt alone, or the next token of many replies at once.

Each reply keeps the cache that the model made for it, and attends to that alone. The rest of a
layer is shared. So nothing is padded, and a reply joins or leaves without touching the others.
"""

import copy
import inspect
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import torch
import transformers
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

from pytest_evalbench.models.local.hardware import memory_for_caches

_BY_ROW = "evalbench_by_row_"
_ATTENTIONS = ("sdpa", "eager")


class Network:
    def __init__(self, model: Any) -> None:
        self._model = model
        self._config = model.config.get_text_config()
        takes = inspect.signature(model.forward).parameters
        self._cache_name = "cache" if "cache" in takes else "past_key_values"  # renamed within v5
        self._takes_cache_position = "cache_position" in takes  # dropped within v5
        try:
            # A thread that has computed keeps OpenMP workers for life. With more of those than
            # cores, all of them sleep between operations, which slows every later step.
            with ThreadPoolExecutor(1) as passing:
                self._token_bytes = passing.submit(self._try_batching).result()
        except Exception:  # an architecture that does more with its cache than attend to it
            self._token_bytes = None
        self.batches = bool(self._token_bytes)

    @cached_property
    def room(self) -> float:
        """The tokens that the caches may hold. Measured late, once the judge is loaded too."""
        return memory_for_caches(self._model.device) / (self._token_bytes or 1)

    def before_each_layer(self, check: Callable[[], None]) -> None:
        """By raising, `check` breaks off a pass, which over a long prompt can take minutes."""
        stacks = [each for each in self._model.modules() if isinstance(each, torch.nn.ModuleList)]
        for module in [self._model, *(layer for stack in stacks for layer in stack)]:
            module.register_forward_pre_hook(lambda *_: check())

    def read(self, tokens: Any) -> tuple[Any, Any]:
        """The logits for the next token, and the cache."""
        output = self._model(tokens, use_cache=True, logits_to_keep=1)
        return output.logits[0, -1], output[self._cache_name]

    def read_on(self, tokens: Any, cache: Any) -> Any:
        """The logits after each of `tokens`, which follow those in the cache."""
        return self._model(tokens, **{self._cache_name: cache}).logits

    def step(self, texts: Sequence[Any], caches: Sequence[Any]) -> Any:
        """The next logits for each text, whose cache holds all but its last token."""
        tokens = torch.cat([text[:, -1:] for text in texts])
        positions = torch.tensor([[text.shape[1] - 1] for text in texts], device=tokens.device)
        given = {self._cache_name: _Rows(caches), "position_ids": positions}
        if self._takes_cache_position:
            given["cache_position"] = positions[:, 0]
        usual = self._config._attn_implementation
        self._config._attn_implementation = _BY_ROW + usual
        try:
            return self._model(tokens, use_cache=True, **given).logits[:, -1]
        finally:
            self._config._attn_implementation = usual

    def _try_batching(self) -> int | None:
        """The bytes of cache for a token, if a shared step gives what separate steps do."""
        config = self._config
        # These kinds of RoPE scale by the longest text in the batch.
        rope = str(getattr(config, "rope_parameters", ""))
        if "dynamic" in rope or "longrope" in rope or getattr(config, "attention_chunk_size", None):
            return None
        with torch.inference_mode():
            texts = torch.arange(10, 19, device=self._model.device)[None].split([3, 6], dim=1)
            caches = [self.read(text[:, :-1])[1] for text in texts]
            layers = caches[0].layers
            if not {type(each) for each in layers} <= {DynamicLayer, DynamicSlidingWindowLayer}:
                return None
            shared = self.step(texts, copy.deepcopy(caches)).float()
            pairs = zip(texts, caches, strict=True)
            apart = torch.cat([self.read_on(text[:, -1:], cache)[0] for text, cache in pairs])
            rounding = max(1e-3, 8 * torch.finfo(self._model.dtype).eps)
            if not (shared - apart).norm() <= rounding * apart.float().norm():
                return None
            return sum(each.keys[:, :, 0].nbytes + each.values[:, :, 0].nbytes for each in layers)


class _Rows:
    """Stands in for the cache in a shared step. It lacks whatever would differ between rows."""

    def __init__(self, caches: Sequence[Any]) -> None:
        self._caches = caches

    def update(self, keys: Any, values: Any, *arguments: Any, **named: Any) -> tuple[Any, ...]:
        rows = zip(self._caches, keys.split(1), values.split(1), strict=True)
        held = [cache.update(key, value, *arguments, **named) for cache, key, value in rows]
        return tuple(zip(*held, strict=True))


def _attend_by_row(
    module: Any, queries: Any, keys: Any, values: Any, *arguments: Any, **named: Any
) -> tuple[Any, None]:
    """No mask is needed: a cache gives just what its newest token may see."""
    usual = module.config._attn_implementation.removeprefix(_BY_ROW)
    home: Any = inspect.getmodule(type(module))  # each architecture has its own eager attention
    attend = ALL_ATTENTION_FUNCTIONS.get(usual) or home.eager_attention_forward
    rows = zip(queries.split(1), keys, values, strict=True)
    return torch.cat([attend(module, *row, *arguments, **named)[0] for row in rows]), None


for _usual in _ATTENTIONS:
    transformers.AttentionInterface.register(_BY_ROW + _usual, _attend_by_row)
