"""What depends on the machine: its memory, and its quickest matrix product."""

import math
import os
import re
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import torch

# For each version of cgroups: the file with a container's memory limit, the file with its
# statistics, and the name of the statistic for the memory in use.
_CGROUP_FILES = (
    ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory.stat", "anon"),
    ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "/sys/fs/cgroup/memory/memory.stat", "rss"),
)
_GUESSED_FREE_BYTES = 4 * 2**30
_OUT_OF_MEMORY_PHRASES = (
    "out of memory",
    "can't allocate memory",
    "not enough memory",
    "bad_alloc",
)


def placement() -> dict[str, Any]:
    """Returns the arguments of `from_pretrained` that put a model on this process's devices."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if accelerator is None:
        return {"dtype": torch.float32}  # half precision is slow on most CPUs
    if accelerator.type != "cuda":
        return {"dtype": "auto", "device_map": accelerator.type}
    gpus = own_gpus(torch.cuda.device_count())
    if len(gpus) == 1:
        return {"dtype": "auto", "device_map": gpus[0]}
    free_bytes = {gpu: torch.cuda.mem_get_info(gpu)[0] for gpu in gpus}
    return {"dtype": "auto", "device_map": "auto", "max_memory": free_bytes}


def own_gpus(count: int) -> list[int]:
    """Returns this process's share of the GPUs. xdist's workers divide them up."""
    worker = int(re.sub(r"\D", "", os.environ.get("PYTEST_XDIST_WORKER", "")) or 0)
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1"))
    return list(range(worker % workers, count, workers)) or [worker % count]


def memory_for_caches(device: Any) -> float:
    """Returns how many bytes one model's attention caches may take.

    A GPU has no limit here, since it says when it is full. The host would swap or kill the process.
    """
    if device.type not in ("cpu", "mps"):
        return math.inf
    # A third each for a model and a judge leaves a third for the passes themselves.
    return _free_memory() / 3


def is_out_of_memory(error: Exception) -> bool:
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return any(phrase in str(error) for phrase in _OUT_OF_MEMORY_PHRASES)


def speed_up(model: Any) -> None:
    """Has oneDNN do the linear layers on AMD processors, where torch's default, MKL, is slow."""
    if model.device.type != "cpu" or not _has_amd_processor():
        return
    if not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        return
    for layer in model.modules():
        if type(layer) is torch.nn.Linear and layer.weight.dtype == torch.float32:
            layer.forward = partial(_onednn_linear, layer)


def _has_amd_processor() -> bool:
    if not hasattr(torch.cpu, "get_capabilities"):
        return False
    return "AMD" in torch.cpu.get_capabilities().get("cpu_name", "")


def _onednn_linear(layer: Any, inputs: Any) -> Any:
    return torch.ops.mkldnn._linear_pointwise(inputs, layer.weight, layer.bias, "none", [], "")


def _free_memory() -> int:
    """Returns the bytes that are free on the host or, if that is less, in the container."""
    amounts = []
    on_host = _free_host_memory()
    if on_host is not None:
        amounts.append(on_host)
    for limit_file, statistics_file, in_use in _CGROUP_FILES:
        with suppress(OSError, LookupError, ValueError):  # "max" is no limit
            limit = int(Path(limit_file).read_text())
            amounts.append(limit - _read_statistic(statistics_file, in_use))
    return min(amounts, default=_GUESSED_FREE_BYTES)


def _free_host_memory() -> int | None:
    """Returns what Linux says is available or, elsewhere, half of the physical memory."""
    with suppress(OSError, LookupError):
        return _read_statistic("/proc/meminfo", "MemAvailable:") * 1024
    with suppress(AttributeError, ValueError):  # Windows has no sysconf
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
    return None


def _read_statistic(path: str, name: str) -> int:
    """Returns the number in a line such as "anon 4096". Raises `LookupError` if there is none."""
    numbers = re.findall(rf"^{name} +(\d+)", Path(path).read_text(), re.MULTILINE)
    return int(numbers[0])
