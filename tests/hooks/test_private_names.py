"""We rely on these private names of pytest and unittest, whose loss would otherwise be silent."""

import unittest

import _pytest.python

from pytest_evalbench.hooks.marked import phases, uncollected


def test_pytest_lists_the_unknown_ini_keys(pytester):
    pytester.makeini("[pytest]\neval_mni = 1")
    assert "eval_mni" in pytester.parseconfig()._get_unknown_ini_keys()


def test_the_plugin_that_skips_files_for_lf_has_its_name(pytester):
    pytester.makepyfile(test_it="def test_it(): assert False")
    pytester.makeconftest(f"""
        def pytest_collection_finish(session):
            print("skips:", session.config.pluginmanager.has_plugin("{uncollected.SKIPS_FILES}"))
    """)
    pytester.runpytest("-s").stdout.fnmatch_lines(["*skips: False"])
    pytester.runpytest("-s", "--lf").stdout.fnmatch_lines(["*skips: True"])


def test_pytest_has_a_function_that_ends_a_test_which_nothing_awaited():
    assert any(hasattr(_pytest.python, name) for name in phases.ENDS_UNAWAITED_TESTS)


def test_unittest_has_the_functions_that_run_its_fixtures():
    assert all(hasattr(unittest.TestCase, name) for name in phases.UNITTEST_FIXTURES)
