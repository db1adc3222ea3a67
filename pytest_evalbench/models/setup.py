"""How the model, the judge and the model to beat are each set up, according to the settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.base import CAP_NAMES
from pytest_evalbench.models.endpoint.responses import why_untranslatable
from pytest_evalbench.records import Role
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.access import Access, model_access, other_access
from pytest_evalbench.settings.model_spec import ModelKind, ModelSpec, kind_of, model_name
from pytest_evalbench.text import digest

TITLES: dict[Role, str] = {"model": "model", "judge": "judge", "against": "model to beat"}

_NEW_JUDGE = (
    "Name another with --eval-judge; --eval-datasets=judge_agreement measures a judge. To move a "
    "baseline to it, run pytest --model=BASELINE.json --eval-judge=NEW_JUDGE "
    "--eval-baseline=BASELINE.json --eval-update-baseline"
)
_NEW_MODEL_TO_BEAT = "Name another with --eval-against, or a .json file that has its answers"


@dataclass(frozen=True, repr=False)
class Setup:
    """Says which model has a role, where that model is, and what is sent with its requests."""

    role: Role
    spec: ModelSpec
    access: Access | None  # None for a model in this process, or if no endpoint was given
    config: Mapping[str, Any]  # the user's request parameters
    system_prompt: str | None
    is_stored: bool = False  # its answers come from a file, and `spec` is only its name

    @cached_property
    def name(self) -> str:
        return model_name(self.spec)

    @cached_property
    def kind(self) -> ModelKind:
        return kind_of(self.spec)

    @property
    def url(self) -> str | None:
        return self.access.url if self.access else None

    @property
    def in_process(self) -> bool:
        return self.is_stored or runs_in_process(self.spec)

    @property
    def protocol_role(self) -> Role:
        """The role as a benchmark knows it. To a benchmark, the model to beat is just a model."""
        return "judge" if self.role == "judge" else "model"

    @property
    def takes_parameters(self) -> bool:
        return not self.is_stored and self.kind is not ModelKind.FUNCTION

    @property
    def has_own_cap(self) -> bool:
        """Whether the length of its replies is the user's choice, and not ours."""
        return not self.takes_parameters or any(name in self.config for name in CAP_NAMES)

    @cached_property
    def identity(self) -> str:
        """A hash of everything that shapes this model's replies. It is a part of cache keys."""
        if self.is_stored:
            return digest(["stored", self.name])
        routing = self.access.routing() if self.access else None
        return digest([self.url, routing, self.name, self.system_prompt, self.config])

    @property
    def options(self) -> dict[str, str]:
        """The command-line options that configure this role, for messages to name."""
        if self.role == "model":
            return {
                "name": "--model",
                "url": "--eval-api-url",
                "key": "--eval-api-key",
                "config": "--eval-generation-config",
                "successor": "Name another with --model",
            }
        return {
            "name": f"--eval-{self.role}",
            "url": f"--eval-{self.role}-api-url",
            "key": f"--eval-{self.role}-api-key",
            "config": f"--eval-{self.role}-config",
            "successor": _NEW_JUDGE if self.role == "judge" else _NEW_MODEL_TO_BEAT,
        }


def runs_in_process(spec: ModelSpec) -> bool:
    return kind_of(spec) is not ModelKind.ENDPOINT


def model_setup(settings: Settings) -> Setup:
    spec = settings.model
    if isinstance(spec, Path):  # planning gives it the name that the file records
        return Setup("model", spec.stem, None, {}, None, is_stored=True)
    access = None if runs_in_process(spec) else model_access(settings)
    return _validated(
        Setup("model", spec, access, settings.generation_config, settings.system_prompt)
    )


def judge_setup(settings: Settings, spec: ModelSpec) -> Setup:
    access = None if runs_in_process(spec) else other_access(settings, "judge")
    return _validated(Setup("judge", spec, access, settings.judge_config, None))


def against_setup(settings: Settings) -> Setup | None:
    """Returns the set-up of the model to beat, or `None` if there is no such model to ask.

    It has the model's parameters and system prompt unless the user gave it its own.
    """
    spec = settings.against
    if spec is None or isinstance(spec, Path):
        return None
    access = None if runs_in_process(spec) else other_access(settings, "against")
    config = settings.against_config
    if config is None:
        config = settings.generation_config
    system_prompt = settings.against_system_prompt
    if system_prompt is None:
        system_prompt = settings.system_prompt
    return _validated(Setup("against", spec, access, config, system_prompt or None))


def _validated(setup: Setup) -> Setup:
    if setup.access and setup.access.through_responses:
        problem = why_untranslatable(setup.config)
        if problem:
            raise UsageError(f"{setup.options['config']}: {problem}; leave it out")
    return setup
