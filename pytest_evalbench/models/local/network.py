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

_BY_ROW_PREFIX = "evalbench_by_row_"  # of the names under which `_attend_by_row` is registered
_ATTENTION_NAMES = ("sdpa", "eager")
_PLAIN_CACHE_LAYERS = (DynamicLayer, DynamicSlidingWindowLayer)


class Network:
    """Runs a model's forward passes, and knows whether replies can share them."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._config = model.config.get_text_config()
        # Within transformers 5, the cache's parameter was renamed and `cache_position` was dropped.
        parameters = inspect.signature(model.forward).parameters
        self._cache_name = "cache" if "cache" in parameters else "past_key_values"
        self._takes_cache_position = "cache_position" in parameters
        try:
            # The trial gets a short-lived thread, because a thread that has computed keeps OpenMP
            # workers for life. With more of those than cores, all of them sleep between
            # operations, which slows every later step.
            with ThreadPoolExecutor(1) as executor:
                self._bytes_per_token = executor.submit(self._try_batching).result()
        except Exception:  # an architecture that does more with its cache than attend to it
            self._bytes_per_token = None
        self.can_batch = bool(self._bytes_per_token)

    @cached_property
    def token_capacity(self) -> float:
        """How many tokens the caches may hold. Measured late, once the judge is loaded too."""
        return memory_for_caches(self._model.device) / (self._bytes_per_token or 1)

    def before_each_layer(self, check: Callable[[], None]) -> None:
        """Has `check` called before each layer of every pass.

        By raising, `check` breaks off a pass, which over a long prompt can take minutes.
        """
        modules = [self._model]
        for module in self._model.modules():
            if isinstance(module, torch.nn.ModuleList):
                modules.extend(module)
        for module in modules:
            module.register_forward_pre_hook(lambda *_: check())

    def read(self, tokens: Any) -> tuple[Any, Any]:
        """Runs the model on a prompt. Returns the logits for the next token, and the cache."""
        output = self._model(tokens, use_cache=True, logits_to_keep=1)
        return output.logits[0, -1], output[self._cache_name]

    def read_more(self, tokens: Any, cache: Any) -> Any:
        """Returns the logits after each of `tokens`, which follow those in the cache."""
        return self._model(tokens, **{self._cache_name: cache}).logits

    def step(self, texts: Sequence[Any], caches: Sequence[Any]) -> Any:
        """Returns the next logits for each text, whose cache holds all but its last token."""
        tokens = torch.cat([text[:, -1:] for text in texts])
        positions = torch.tensor([[text.shape[1] - 1] for text in texts], device=tokens.device)
        arguments = {self._cache_name: _RowCaches(caches), "position_ids": positions}
        if self._takes_cache_position:
            arguments["cache_position"] = positions[:, 0]
        attention_name = self._config._attn_implementation
        self._config._attn_implementation = _BY_ROW_PREFIX + attention_name
        try:
            return self._model(tokens, use_cache=True, **arguments).logits[:, -1]
        finally:
            self._config._attn_implementation = attention_name

    def _try_batching(self) -> int | None:
        """Returns the bytes of cache that a token takes, or `None` if replies cannot be batched."""
        if self._config_forbids_batching():
            return None
        with torch.inference_mode():
            # Any two texts of different lengths will do.
            tokens = torch.arange(10, 19, device=self._model.device)[None]
            texts = tokens.split([3, 6], dim=1)
            caches = []
            for text in texts:
                _, cache = self.read(text[:, :-1])
                caches.append(cache)

            layers = caches[0].layers
            if any(type(layer) not in _PLAIN_CACHE_LAYERS for layer in layers):
                return None
            if not self._shared_step_matches_separate_steps(texts, caches):
                return None
            return sum(
                layer.keys[:, :, 0].nbytes + layer.values[:, :, 0].nbytes for layer in layers
            )

    def _config_forbids_batching(self) -> bool:
        rope = str(getattr(self._config, "rope_parameters", ""))
        # These kinds of RoPE scale by the longest text in the batch.
        if "dynamic" in rope or "longrope" in rope:
            return True
        return bool(getattr(self._config, "attention_chunk_size", None))

    def _shared_step_matches_separate_steps(
        self, texts: Sequence[Any], caches: Sequence[Any]
    ) -> bool:
        shared = self.step(texts, copy.deepcopy(caches)).float()
        rows = []
        for text, cache in zip(texts, caches, strict=True):
            logits = self.read_more(text[:, -1:], cache)
            rows.append(logits[0])
        separate = torch.cat(rows)
        tolerance = max(1e-3, 8 * torch.finfo(self._model.dtype).eps)  # allows for rounding
        return bool((shared - separate).norm() <= tolerance * separate.float().norm())


class _RowCaches:
    """Stands in for the cache in a shared step. It lacks whatever would differ between rows."""

    def __init__(self, caches: Sequence[Any]) -> None:
        self._caches = caches

    def update(self, keys: Any, values: Any, *args: Any, **kwargs: Any) -> tuple[Any, Any]:
        """Adds each row's new key and value to its cache. Returns all keys and values, by row."""
        keys_by_row = []
        values_by_row = []
        for cache, key, value in zip(self._caches, keys.split(1), values.split(1), strict=True):
            row_keys, row_values = cache.update(key, value, *args, **kwargs)
            keys_by_row.append(row_keys)
            values_by_row.append(row_values)
        return tuple(keys_by_row), tuple(values_by_row)


def _attend_by_row(
    module: Any, queries: Any, keys: Any, values: Any, *args: Any, **kwargs: Any
) -> tuple[Any, None]:
    """Runs the model's usual attention for each row, on that row's own keys and values.

    No mask is needed: a cache gives just what its newest token may see.
    """
    attention_name = module.config._attn_implementation.removeprefix(_BY_ROW_PREFIX)
    attend = ALL_ATTENTION_FUNCTIONS.get(attention_name)
    if attend is None:  # each architecture has its own eager attention
        architecture: Any = inspect.getmodule(type(module))
        attend = architecture.eager_attention_forward

    outputs = []
    for query, row_keys, row_values in zip(queries.split(1), keys, values, strict=True):
        result = attend(module, query, row_keys, row_values, *args, **kwargs)
        outputs.append(result[0])
    return torch.cat(outputs), None


for _name in _ATTENTION_NAMES:
    transformers.AttentionInterface.register(_BY_ROW_PREFIX + _name, _attend_by_row)
