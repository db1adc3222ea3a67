"""Loads pytester, and the plugin for a checkout that is not installed."""

from pytest_evalbench import plugin

pytest_plugins = ["pytester", "pytest_evalbench.plugin"]


def pytest_addoption(parser):
    # A plugin that is loaded from here comes too late for the hook that adds --model.
    plugin.add_model_alias(parser)
