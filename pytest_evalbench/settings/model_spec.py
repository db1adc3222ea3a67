"""The forms in which a user names a model. This is the only module that reads their prefixes."""

import hashlib
import re
from collections.abc import Callable
from enum import Enum
from functools import partial
from typing import Any

# A name such as "my-model", "hf:REPO" or "py:MODULE:FUNCTION", or a function passed to `run()`.
ModelSpec = str | Callable[..., Any]


class ModelKind(Enum):
    """Where a model runs."""

    ENDPOINT = "endpoint"
    LOCAL = "local"  # in this process, through transformers
    FUNCTION = "function"  # the user's own code


def kind_of(spec: ModelSpec) -> ModelKind:
    if callable(spec) or spec.startswith("py:"):
        return ModelKind.FUNCTION
    if spec.startswith("hf:"):
        return ModelKind.LOCAL
    return ModelKind.ENDPOINT


def without_prefix(spec: str) -> str:
    """Returns what follows "hf:" or "py:" in the name of a model that runs in this process."""
    _, _, target = spec.partition(":")
    return target


def model_name(spec: ModelSpec) -> str:
    """Returns the name by which reports, baselines and the cache know a model."""
    if isinstance(spec, str):
        return spec
    if isinstance(spec, partial):
        arguments = _short_hash(spec.args, sorted(spec.keywords.items()))
        return f"{model_name(spec.func)}#{arguments}"
    # A callable object has no name of its own, so it goes by its class.
    named = spec if hasattr(spec, "__qualname__") else type(spec)
    name = f"py:{named.__module__}:{named.__qualname__}"
    if name.endswith("<lambda>"):
        code = spec.__code__
        return f"{name}#{_short_hash(code.co_code, code.co_consts, code.co_names)}"
    return name


def _short_hash(*parts: object) -> str:
    """Tells apart functions of one name without showing their arguments, which can be keys."""
    without_addresses = re.sub(r" at 0x\w+", "", ascii(parts))
    return hashlib.sha256(without_addresses.encode()).hexdigest()[:8]
