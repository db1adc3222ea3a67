"""Checks all that it can before collection, and registers the plugins of the main process."""

import os
from pathlib import Path

import pytest

from pytest_evalbench.engine.planning.plan import make_plan
from pytest_evalbench.hooks.arguments import take_node_ids
from pytest_evalbench.hooks.catalog import make_catalog
from pytest_evalbench.hooks.collection import Collection
from pytest_evalbench.hooks.options import read_settings, set_old_files_aside
from pytest_evalbench.hooks.session import Session, usage_errors
from pytest_evalbench.hooks.terminal import Terminal
from pytest_evalbench.reports.paths import check_paths


def register(config: pytest.Config) -> None:
    set_old_files_aside(config, config.option)
    with usage_errors():
        settings = read_settings(config)
        check_paths(settings, _other_reports(config))
        plan = make_plan(settings, config.invocation_params.dir, _default_cache(config))
        catalog = make_catalog(plan, take_node_ids(config))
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
    """Returns the paths of the reports that other plugins write, by their flags."""
    paths = {}
    for flag, option in (("--html", "htmlpath"), ("--junitxml", "xmlpath")):
        path = config.getoption(option, None)
        if path:
            paths[flag] = Path(os.path.expandvars(path)).expanduser().absolute()
    return paths


def _default_cache(config: pytest.Config) -> Path | None:
    if not config.pluginmanager.has_plugin("cacheprovider"):
        return None
    # `config.cache` is not there yet. This is the folder that its `mkdir` would give.
    folder = Path(os.path.expandvars(config.getini("cache_dir"))).expanduser()
    return config.rootpath / folder / "d" / "evalbench"
