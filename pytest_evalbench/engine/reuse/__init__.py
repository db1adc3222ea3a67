"""Decides which replies a task takes from the cache, and which runs may have those that it buys.

Every reply in the cache has a scope, which says who may reuse it. An answer belongs to its run or,
under `--eval-cache-tag`, to its tag. A verdict belongs to its run until that has ended, and is then
shared as far as the judge is trusted.
"""

from pytest_evalbench.engine.reuse.keys import Lookup
from pytest_evalbench.engine.reuse.replies import TaskCache
from pytest_evalbench.engine.reuse.verdict_sharing import Trust

__all__ = ["Lookup", "TaskCache", "Trust"]
