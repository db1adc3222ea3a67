"""Saves the time that Python would spend on loading libraries, and on taking them apart."""

import atexit
import gc
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def quick_imports(config: pytest.Config) -> Iterator[None]:
    """Switches off two things that only slow the import of a library.

    pytest's import hook would look at each of them, and compile ours anew to rewrite asserts. The
    garbage collector would walk their classes again and again.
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
        # The user's objects are frozen too, and a file that one holds would never be flushed.
        atexit.register(gc.unfreeze)
        if collecting:
            gc.enable()
        sys.meta_path[:0] = [finder for finder in finders if finder is hook]


def has_loaded_only_libraries() -> bool:
    """Says whether every module is installed: none is a project's test, plugin or script."""
    installed = map(sysconfig.get_path, ("stdlib", "purelib", "platlib", "scripts"))
    our_package = Path(__file__).parents[1]
    prefixes = tuple(f"{folder}{os.sep}" for folder in (*installed, our_package))
    # Asking a lazy module for an attribute that it lacks could import more.
    files = (getattr(each, "__dict__", {}).get("__file__") for each in list(sys.modules.values()))
    return all(file.startswith(prefixes) for file in files if isinstance(file, str))


def skip_collection_at_exit() -> None:
    """Saves about a second, but closes nothing. It is for a process with no code of the user's."""
    atexit.unregister(gc.unfreeze)
    gc.freeze()
