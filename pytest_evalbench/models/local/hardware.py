"""What depends on the machine: its memory, and its quickest matrix product."""

import math
import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch

_CONTAINER = (  # the limit, and the statistics with the name of what is in use
    ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.stat", "anon"),
    ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "/sys/fs/cgroup/memory/memory.stat", "rss"),
)
_GUESSED_BYTES = 4 * 2**30


def memory_for_caches(device: Any) -> float:
    """In bytes. A GPU says when it is full, but the host would swap or kill the process."""
    # A third each for a model and a judge leaves a third for the passes themselves.
    return _free_memory() / 3 if device.type in ("cpu", "mps") else math.inf


def is_out_of_memory(error: Exception) -> bool:
    said = re.search("out of memory|can't allocate memory|not enough memory|bad_alloc", str(error))
    return bool(said) or isinstance(error, MemoryError | torch.OutOfMemoryError)


def speed_up(model: Any) -> None:
    """Has oneDNN do the linear layers on AMD processors, where torch's default, MKL, is slow."""
    capabilities: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()
    on_amd = model.device.type == "cpu" and "AMD" in capabilities.get("cpu_name", "")
    if on_amd and hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        for layer in model.modules():
            if type(layer) is torch.nn.Linear and layer.weight.dtype == torch.float32:
                layer.forward = partial(_linear, layer)


def _linear(layer: Any, given: Any) -> Any:
    return torch.ops.mkldnn._linear_pointwise(given, layer.weight, layer.bias, "none", [], "")


def _free_memory() -> int:
    known = []
    with suppress(AttributeError, ValueError):  # Windows has no sysconf
        known.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2)
    with suppress(OSError, LookupError):
        known = [_figure("/proc/meminfo", "MemAvailable:") * 1024]
    for limit, statistics, used in _CONTAINER:
        with suppress(OSError, LookupError, ValueError):  # "max" is no limit
            known.append(int(Path(limit).read_text()) - _figure(statistics, used))
    return min(known, default=_GUESSED_BYTES)


def _figure(path: str, name: str) -> int:
    return int(re.findall(rf"^{name} +(\d+)", Path(path).read_text(), re.MULTILINE)[0])
