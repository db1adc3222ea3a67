"""The object through which a benchmark asks the model and the judge."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from pytest_evalbench.models.messages import Messages
from pytest_evalbench.records import Reply, Role

USUAL_MAX_TOKENS = 4096  # for a reply whose length no protocol sets


class Ask(Protocol):
    """Sends one item's requests to the model and the judge, with retries, cache and budget.

    A request that fails for good raises, and fails the item even if the benchmark catches that.
    """

    @property
    def role(self) -> Role:
        """Whom `model` asks: the "model", or the model that it is held "against"."""

    @property
    def parameters(self) -> Mapping[str, Any]:
        """The model's request parameters: the benchmark's, except where the user set others."""

    async def model(
        self,
        prompt: str | Messages,
        *,
        attempt: int = 1,
        warmer: float = 0,
        label: str = "",
        choices: Sequence[str] = (),
        **parameters: Any,
    ) -> Reply:
        """Sends one user message, or a conversation as a list of `role` and `content`.

        `parameters` override the benchmark's own, and the user's override both. `attempt` numbers
        a question that is asked again, and `warmer` is then added to the temperature. `label` and
        `choices` are as for `judge`.
        """

    async def judge(
        self,
        messages: str | Messages,
        *,
        label: str = "",
        is_final: Callable[[str], object] | None = None,
        choices: Sequence[str] = (),
    ) -> Reply:
        """Asks the judge. `label` heads the reply in reports.

        A reply whose text `is_final` is reused by later runs. An `hf:` judge picks from `choices`.
        """

    async def judge_is_sound(self) -> bool:
        """Says whether the judge passes `Benchmark.check_judge`, which is called once in a run.

        If it does not, the benchmark is invalid.
        """
