"""Loads the models that run in this process."""

from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path

from pytest_evalbench.errors import UsageError
from pytest_evalbench.models.base import Model
from pytest_evalbench.models.function import FunctionModel, find_function
from pytest_evalbench.records import Role
from pytest_evalbench.settings import flag_of
from pytest_evalbench.settings.model_spec import ModelKind, ModelSpec, kind_of, without_prefix


def load_models(
    specs: Mapping[Role, ModelSpec], folder: Path, concurrency: int
) -> dict[Role, Model]:
    """Loads each role's model. One that has two roles is loaded once."""
    models: dict[Role, Model] = {}
    for role, spec in specs.items():
        roles_with_this_model = [other for other in models if specs[other] == spec]
        if roles_with_this_model:
            models[role] = models[roles_with_this_model[0]]
            continue
        try:
            models[role] = _load(spec, folder, concurrency)
        except (Exception, SystemExit) as error:
            cause = f"{type(error).__name__}: {error}"
            raise UsageError(f"{flag_of(role)}: cannot load {spec}: {cause}") from None
    return models


def _load(spec: ModelSpec, folder: Path, concurrency: int) -> Model:
    if callable(spec):
        return FunctionModel(spec, concurrency)
    target = without_prefix(spec)
    if kind_of(spec) is ModelKind.FUNCTION:
        return FunctionModel(find_function(target, folder), concurrency)
    if not (find_spec("torch") and find_spec("transformers")):
        raise ImportError("hf: models need torch and transformers; install the `local` extra")
    from pytest_evalbench.models.local import LocalModel

    path = folder / Path(target).expanduser()
    return LocalModel(str(path) if path.is_dir() else target)
