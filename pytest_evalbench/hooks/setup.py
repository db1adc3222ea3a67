"""Checks all that it can before collection, and registers the plugins of the main process."""

import os
from collections.abc import Sequence
from pathlib import Path

import pytest

from pytest_evalbench.engine.planning.plan import Plan, make_plan
from pytest_evalbench.errors import UsageError, suggest
from pytest_evalbench.hooks.arguments import take_node_ids
from pytest_evalbench.hooks.collection import Catalog, Collection
from pytest_evalbench.hooks.options import read_settings, set_old_files_aside
from pytest_evalbench.hooks.session import Session, usage_errors
from pytest_evalbench.hooks.terminal import Terminal
from pytest_evalbench.reports.files import check_paths
from pytest_evalbench.results import item_node_id


def register(config: pytest.Config) -> None:
    set_old_files_aside(config, config.option)
    with usage_errors():
        settings = read_settings(config)
        check_paths(settings, _other_reports(config))
        plan = make_plan(settings, config.invocation_params.dir, _default_cache(config))
        catalog = _catalog(plan, take_node_ids(config))
    session = Session(plan)
    plugins = [session, Collection(catalog, session.wait_for), Terminal(session)]
    if config.getoption("dist", "no") != "no" and config.getoption("tx", None):
        from pytest_evalbench.hooks.controller import Controller

        plugins.append(Controller(config, session, catalog))
    if config.getoption("htmlpath", None):
        from pytest_evalbench.hooks.html import HtmlReport

        plugins.append(HtmlReport(config, session))
    for plugin in plugins:
        config.pluginmanager.register(plugin)


def _other_reports(config: pytest.Config) -> dict[str, Path]:
    typed = {"--html": "htmlpath", "--junitxml": "xmlpath"}
    return {
        flag: Path(os.path.expandvars(path)).expanduser().absolute()
        for flag, name in typed.items()
        if (path := config.getoption(name, None))
    }


def _default_cache(config: pytest.Config) -> Path | None:
    if not config.pluginmanager.has_plugin("cacheprovider"):
        return None
    # `config.cache` is not there yet. This is the folder that its `mkdir` would give.
    folder = Path(os.path.expandvars(config.getini("cache_dir"))).expanduser()
    return config.rootpath / folder / "d" / "evalbench"


def _catalog(plan: Plan, node_ids: Sequence[str]) -> Catalog:
    """The sample or, with node ids, the items that they name, from outside the sample too."""
    samples = {task.name: [(task.name, item.id) for item in task.sample] for task in plan.tasks}
    named = {f"evalbench::{name}": keys for name, keys in samples.items()}
    named["evalbench"] = [key for keys in samples.values() for key in keys]
    for task in plan.tasks if node_ids else ():
        for item in task.ordered:
            typed = f"evalbench::{task.name}[{item.id}]"
            named[typed] = named[item_node_id(task.name, item.id)] = [(task.name, item.id)]
    chosen = set()
    for node_id in node_ids or ["evalbench"]:
        name = "evalbench" if node_id.startswith("evalbench::gate[") else node_id
        if name not in named:
            hint = suggest(name, named) if len(named) < 2000 else "see --collect-only"
            raise UsageError(f"there is no test {name}; {hint}")
        chosen.update(named[name])
    ids = {t.name: [i.id for i in t.ordered if (t.name, i.id) in chosen] for t in plan.tasks}
    return {name: found for name, found in ids.items() if found}
