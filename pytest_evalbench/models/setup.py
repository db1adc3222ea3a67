"""Each role's share of the settings: who it is, where it is, and what it is told."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pytest_evalbench.results import Role
from pytest_evalbench.settings import Settings
from pytest_evalbench.settings.access import Access, model_access, other_access
from pytest_evalbench.settings.command import model_name
from pytest_evalbench.settings.values import ModelSpec
from pytest_evalbench.text import digest

TITLES: dict[Role, str] = {"model": "model", "judge": "judge", "against": "model to beat"}


@dataclass(frozen=True, repr=False)
class Setup:
    role: Role
    spec: ModelSpec
    access: Access | None  # None in process, and where no endpoint is given
    config: Mapping[str, Any]  # the user's request parameters
    system_prompt: str | None

    @cached_property
    def name(self) -> str:
        return model_name(self.spec)

    @property
    def url(self) -> str | None:
        return self.access.url if self.access else None

    @property
    def in_process(self) -> bool:
        return runs_in_process(self.spec)

    @property
    def protocol_role(self) -> Role:
        """A benchmark knows two roles: to it, the model to beat is a model like the other."""
        return "judge" if self.role == "judge" else "model"

    @property
    def takes_parameters(self) -> bool:
        return not self.name.startswith("py:")

    @cached_property
    def identity(self) -> str:
        """A hash of all that shapes its replies."""
        routing = self.access and self.access.routing()
        return digest([self.url, routing, self.name, self.system_prompt, self.config])

    @property
    def options(self) -> dict[str, str]:
        """This role's options, for a message to name."""
        own = "--eval" if self.role == "model" else f"--eval-{self.role}"
        return {
            "name": "--model" if self.role == "model" else own,
            "url": f"{own}-api-url",
            "key": f"{own}-api-key",
            "config": "--eval-generation-config" if self.role == "model" else f"{own}-config",
        }


def runs_in_process(spec: ModelSpec) -> bool:
    return callable(spec) or spec.startswith(("hf:", "py:"))


def model_setup(settings: Settings) -> Setup:
    access = None if runs_in_process(settings.model) else model_access(settings)
    config, prompt = settings.generation_config, settings.system_prompt
    return Setup("model", settings.model, access, config, prompt)


def judge_setup(settings: Settings, spec: ModelSpec) -> Setup:
    access = None if runs_in_process(spec) else other_access(settings, "judge")
    return Setup("judge", spec, access, settings.judge_config, None)


def against_setup(settings: Settings) -> Setup | None:
    """`None` unless there is a model to beat that must be asked."""
    spec, config, prompt = settings.against, settings.against_config, settings.against_system_prompt
    if spec is None or isinstance(spec, Path):
        return None
    return Setup(
        "against",
        spec,
        None if runs_in_process(spec) else other_access(settings, "against"),
        settings.generation_config if config is None else config,
        settings.system_prompt if prompt is None else prompt or None,
    )
