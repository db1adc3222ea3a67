"""Finds the run that a task continues, or starts a new one."""

import uuid
from datetime import UTC, datetime

from pytest_evalbench.engine.planning.task import Task
from pytest_evalbench.models.cache import Cache, schema_1
from pytest_evalbench.records import Resumed
from pytest_evalbench.text import digest


class CachedRun:
    """One task's run as the cache knows it, with the scopes that its replies are kept in."""

    def __init__(self, cache: Cache, task: Task) -> None:
        self._cache = cache
        self._benchmark = task.name
        self.tag = task.settings.cache_tag
        self._setup = digest([task.model.identity, self.tag])
        self._selection = digest(sorted(item.id for item in task.items))
        self._entered = False

        self.resumed: Resumed | None = None  # the earlier run that this one continues
        if task.settings.resume:
            schema_1_setup = schema_1.setup_key(task.model)
            self.resumed = cache.run_to_resume(
                self._setup, self._benchmark, self._selection, schema_1_setup
            )
        now = datetime.now(UTC).isoformat(timespec="seconds")
        self._record = self.resumed or Resumed(uuid.uuid4().hex, now, finished=False)
        self.scope = self._record.run  # of the replies that only this run may reuse
        self.answers_scope = f"~tag {digest(self.tag)}" if self.tag else self.scope

    @property
    def can_have_answers(self) -> bool:
        """Whether the cache can hold answers for this run before it has asked for any."""
        return bool(self.resumed or self.tag)

    def enter(self) -> None:
        """Records the run in the cache.

        From then on it is the one that `--eval-resume` continues.
        """
        if not self._entered:
            self._entered = True
            self._cache.record_run(self._record, self._setup, self._benchmark, self._selection)
