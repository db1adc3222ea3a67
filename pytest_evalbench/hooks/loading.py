"""Loads libraries quickly: until they are there, no request goes out."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import pytest


@contextmanager
def quick_imports(config: pytest.Config) -> Iterator[None]:
    """Switches off two things that only slow the import of a library.

    pytest's import hook would look at each of them, and compile ours anew to rewrite asserts. The
    garbage collector would walk their classes again and again, up to the process's exit.
    """
    hook: object = config.pluginmanager.rewrite_hook
    finders = list(sys.meta_path)
    collecting = gc.isenabled()
    sys.meta_path[:] = [finder for finder in finders if finder is not hook]
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        if collecting:
            gc.enable()
        sys.meta_path[:0] = [finder for finder in finders if finder is hook]
