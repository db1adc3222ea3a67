"""The user's own tests as evals."""

import sys

import pytest

from pytest_evalbench.cli import main
from tests.support.endpoint import JUDGE, calling, error

WORKERS = pytest.mark.parametrize("workers", ["-n0", "-n2"])


@WORKERS
@pytest.mark.parametrize(
    ("marker", "outcomes", "code"),
    [
        ("min=90", {"passed": 11, "xfailed": 1}, 0),
        ("min=91", {"passed": 10, "xfailed": 1, "failed": 1}, 1),
        ("", {"passed": 10, "failed": 2}, 1),
    ],
)
def test_a_plain_run_gates_them(ten, plain, workers, marker, outcomes, code):
    ten(marker=marker)
    run = plain(workers)
    run.assert_outcomes(**outcomes)
    assert (run.ret, run.shop["score"], run.shop["kind"]) == (code, 90, "tests")
    assert run.shop["ci_low"] == pytest.approx(55.5, abs=0.1)


def test_every_report_has_pytests_explanation(ten, plain, here, capsys):
    ten(body='assert f"order {n}" != "order 3"')
    run = plain("--eval-markdown=r.md", "--html=r.html", "--junitxml=r.xml")
    capsys.readouterr()
    assert main(["show", "result.json", "test_shop.py::test_it[3]"]) == 0
    texts = [(here / f"r.{kind}").read_text(encoding="utf-8") for kind in ("md", "html", "xml")]
    for text in (*texts, run.stdout.str(), capsys.readouterr().out):
        assert "order 3" in text
    assert '<property name="score" value="0.0"' in texts[2]


@WORKERS
@pytest.mark.parametrize("body", ["assert 1 / (n - 3)", "request.getfixturevalue('db')"])
def test_another_exception_is_no_score(write, plain, workers, body):
    write(f"""
        @pytest.fixture
        def db(n):
            if n == 3:
                raise OSError("down")
        @pytest.mark.evalbench("shop", min=10)
        @pytest.mark.parametrize("n", range(10))
        def test_it(n, request):
            {body}
    """)
    run = plain(workers)
    assert (run.ret, run.shop["errors"], run.shop["score"]) == (1, 1, 100)
    assert "shop is complete and valid" in run.missed


@pytest.mark.parametrize("fixture", ["assert n != 3; yield", "yield; assert n != 3"])
def test_an_assert_in_a_fixture_is_a_fault(write, plain, fixture):
    write(f"""
        @pytest.fixture
        def db(n):
            {fixture}
        @pytest.mark.evalbench("shop", min=10)
        @pytest.mark.parametrize("n", range(10))
        def test_it(n, db): pass
    """)
    run = plain()
    assert (run.ret, run.shop["errors"]) == (1, 1)


def test_classes_async_tests_xfail_scores_and_merged_markers(write, plain):
    write("""
        @pytest.mark.evalbench("shop", min=50)
        class TestShop:
            @pytest.mark.asyncio
            async def test_async(self, evalbench):
                evalbench.score(40)
                evalbench.record(prompt="Hi", answer="Hello", notes=["policy"])
            @pytest.mark.xfail(reason="known")
            def test_known(self):
                assert False
            @pytest.mark.parametrize(
                "n", [1, pytest.param(2, marks=pytest.mark.evalbench(critical=True, topic="law"))]
            )
            def test_more(self, n): pass
        def test_unmarked(): pass
    """)
    run = plain("--strict-markers")
    items = {item["id"].rpartition("::")[2]: item for item in run.shop["items"]}
    assert {name: item["score"] for name, item in items.items()} == {
        "test_async": 40,
        "test_known": 0,
        "test_more[1]": 100,
        "test_more[2]": 100,
    }
    assert (items["test_more[2]"]["critical"], items["test_more[2]"]["topic"]) == (True, "law")
    assert (run.ret, items["test_async"]["replies"][0]["text"]) == (0, "Hello")


@pytest.mark.parametrize(
    ("body", "marker", "code"),
    [
        ("if n == 3: pytest.skip()", "min=90", 0),
        ("if n in (3, 4): pytest.skip()", "min=90", 1),
        ("if n == 3: pytest.skip()", "min=90, critical=True", 1),
        ("pytest.skip()", "min=90", 0),
        ("evalbench.ask('Hi')", "min=90", 0),
    ],
)
def test_skips(ten, plain, body, marker, code):
    ten(body, marker)
    assert plain().ret == code


@WORKERS
def test_a_tests_own_xfail_scores_0_and_does_not_fail_the_run(write, plain, workers):
    write("""
        pytestmark = pytest.mark.evalbench("shop")
        @pytest.mark.xfail(reason="known")
        def test_known(): assert False
        def test_other(): pass
    """)
    run = plain(workers)
    assert (run.ret, run.missed, run.shop["score"]) == (0, [], 50)


def test_a_typed_gate_on_tests_that_were_all_skipped_is_missed(ten, plain):
    ten("evalbench.ask('Hi')")
    assert "no gate was applied" in plain().stdout.str()
    assert plain("--eval-min=shop=1").missed == ["shop.score >= 1"]


@WORKERS
@pytest.mark.parametrize(
    "part",
    [["-k", "3 or 4"], ["test_shop.py::test_it[3]"], ["--deselect=test_shop.py::test_it[5]"]],
)
def test_a_part_passes_or_fails_as_ordinary_tests(ten, plain, workers, part):
    ten()
    run = plain(*part, workers)
    assert (run.ret, run.parseoutcomes()["failed"]) == (1, 1)
    assert "no gate was applied" in run.stdout.str()
    ten("pass")
    assert plain(*part, workers).ret == 0
    assert plain(*part, workers, "--eval-min=shop=1").ret == 1


def test_last_failed_and_exit_first(ten, plain):
    ten(marker="")
    run = plain("-x")
    assert (run.ret, run.shop["scored"], run.shop["score"]) == (1, 4, 75)
    ten("pass", marker="")
    run = plain("--lf")
    assert (run.ret, run.shop["scored"]) == (0, 1)


def test_pdb_stops_at_a_failure(ten, pytester):
    ten(marker="")
    run = pytester.run(sys.executable, "-m", "pytest", "--pdb", stdin=b"p n * 111\nc\n")
    assert "333" in run.stdout.str()


@WORKERS
def test_a_baseline_survives_added_removed_and_edited_tests(ten, plain, workers):
    ten("evalbench.record(prompt=f'Q{n}'); assert n != 3", "", count=40)
    assert plain("--eval-baseline=b.json", "--eval-update-baseline", workers).ret == 0
    ten("evalbench.record(prompt=f'Q{n or 99}'); assert n != 3", "", count=41)
    run = plain("--eval-baseline=b.json", workers)
    assert (run.ret, run.shop["edits"]) == (0, {"new": 1, "edited": 1, "gone": 0})
    ten("evalbench.record(prompt=f'Q{n}'); assert n > 15", "", count=38)
    run = plain("--eval-baseline=b.json", workers)
    assert run.missed == ["shop loses no case", "shop breaks no case", "shop does not regress"]
    assert run.shop["change"]["newly_failing"] == 15
    ten("evalbench.record(prompt=f'Q{n}'); assert n not in (3, 40)", "", count=41)
    assert plain("--eval-baseline=b.json", workers).missed == ["shop passes its new cases"]


def test_a_drop_is_ruled_out_once_all_have_run(ten, plain):
    ten(marker="", count=150)
    plain("--eval-baseline=b.json", "--eval-update-baseline")
    run = plain("--eval-baseline=b.json", "--eval-rule-out=10")
    assert (run.ret, run.shop["scored"], run.shop["change"]["verdict"]) == (0, 150, "cleared")


def test_ids_by_position_are_warned_of(write, plain):
    write("""
        @pytest.mark.evalbench("shop")
        @pytest.mark.parametrize("case", [{}, {}])
        def test_it(case): pass
    """)
    assert not plain().shop["warnings"]
    run = plain("--eval-baseline=b.json", "--eval-update-baseline")
    assert "ids by position" in run.shop["warnings"][0]


@WORKERS
def test_a_limit_takes_a_sample(ten, plain, workers):
    ten("pass")
    run = plain("--eval-limit=4", workers)
    assert (run.ret, run.shop["scored"], run.shop["sample"]) == (0, 4, True)


def test_the_ini_files_other_gates_stay_idle(ten, plain, pytester, evaluate):
    evaluate("eq_bench", limit=3, baseline="b.json", update_baseline=True)
    pytester.makeini(
        "[pytest]\neval_baseline = b.json\neval_rule_out = 10\neval_min =\n eq_bench=99\n"
        " shop.change=-1"
    )
    ten()
    run = plain()
    assert (run.ret, list(run.json["benchmarks"])) == (0, ["shop"])


@WORKERS
def test_ask_and_judge_share_the_runs_limit_and_cache(ten, served, endpoint, workers):
    def behave(call):
        if call.kind == "arena":
            return calling(("refund", {"order": call.number}), content="GOOD" * (call.number != 3))
        return None

    endpoint.behave = behave
    ten(
        "reply = evalbench.ask(f'Prompt {n}', tools=[{'type': 'function'}]); "
        "assert reply.tool_calls[0].arguments == {'order': n}; "
        "assert evalbench.judge(reply, 'It is polite.')"
    )
    options = (f"--eval-judge={JUDGE}", "--eval-concurrency=1", workers)
    run = served(*options)
    assert (run.ret, run.shop["score"], list(run.json["benchmarks"])) == (0, 90, ["shop"])
    assert (endpoint.peak, run.json["usage"]["model"]["requests"]) == (1, 10)
    assert "It is wrong." in run.stdout.str()
    assert served(*options, "--eval-resume").json["usage"]["model"]["requests"] == 0


@WORKERS
def test_a_budget_stops_them(ten, served, endpoint, workers):
    ten("evalbench.ask(f'Prompt {n}', max_tokens=10)")
    # One at a time, since a budget lets through what is already in flight.
    run = served("--eval-price=m=0,10000", "--eval-max-cost=0.35", "--eval-concurrency=1", workers)
    assert (run.ret, "the run finishes" in run.missed) == (1, True)
    assert len(endpoint.calls) == 4


def test_a_failed_request_is_a_fault_even_if_the_test_hides_it(write, served, endpoint):
    endpoint.behave = lambda call: error(400)
    write("""
        @pytest.mark.evalbench("shop", min=0)
        def test_it(evalbench):
            try:
                evalbench.ask("Hi")
            except Exception:
                assert False
    """)
    run = served()
    assert (run.ret, run.shop["errors"], run.shop["score"]) == (1, 1, None)


def test_a_judge_that_is_not_named_is_an_error_beside_a_model(ten, served):
    ten("evalbench.judge('Hi', 'It greets.')")
    assert served().shop["errors"] == 10


def test_a_judge_needs_no_model(ten, plain, endpoint):
    ten("assert evalbench.judge('GOOD', 'It is good.')")
    run = plain(f"--eval-judge={JUDGE}", f"--eval-api-url={endpoint.url}")
    assert (run.ret, run.shop["score"]) == (0, 100)


@WORKERS
def test_a_function_answers_them(ten, plain, pytester, workers):
    pytester.makepyfile(bot="def chat(messages): return messages[-1]['content'].upper()")
    ten("assert evalbench.ask('hi').text == 'HI'")
    assert plain("--model=py:bot:chat", ".", workers).shop["score"] == 100


def test_what_a_threshold_names_still_runs_beside_them(ten, served, plain, endpoint):
    ten("pass")
    run = served("--eval-min=eq_bench=-99", "--eval-data=starter", "--eval-against=other")
    assert (run.ret, set(run.json["benchmarks"])) == (0, {"eq_bench", "shop"})
    assert "does not apply to marked tests" in run.stdout.str()
    no_path = plain("--model=m", f"--eval-api-url={endpoint.url}", "--eval-data=starter")
    assert set(no_path.json["benchmarks"]) == {"eq_bench", "arena_hard"}


@WORKERS
def test_each_repeat_gets_fresh_function_fixtures(write, plain, workers):
    write("""
        @pytest.fixture(scope="module")
        def opened():
            return []
        @pytest.fixture
        def basket():
            return []
        class TestShop:
            @pytest.mark.evalbench("shop", min=50, repeats=4)
            def test_it(self, basket, opened):
                assert not basket and not vars(self)
                basket.append(1)
                self.used = True
                opened.append(1)
                assert len(opened) != 2
    """)
    run = plain(workers)
    (item,) = run.shop["items"]
    assert (item["samples"], run.shop["flaky"]) == ([100, 0, 100, 100], [item["id"]])
    assert (run.ret, run.shop["score"], run.parseoutcomes()["xfailed"]) == (0, 75, 1)


@WORKERS
@pytest.mark.parametrize("marker", ["mni=90", "min='high'", "repeats=0", "90"])
def test_a_wrong_marker_is_a_usage_error(ten, plain, workers, marker):
    ten(marker=marker)
    run = plain(workers)
    assert (run.ret, "the marker evalbench" in run.stderr.str()) == (4, True)


def test_a_worker_that_dies_is_a_fault(ten, plain):
    ten("if n == 3: import os; os._exit(1)", "min=10")
    run = plain("-n2")
    assert (run.ret, run.shop["errors"], run.shop["scored"]) == (1, 1, 9)


def test_a_critical_test_may_not_skip_in_a_part(ten, plain):
    ten("n == 3 and pytest.skip('no database')", "critical=True")
    assert plain("-k", "2 or 3").json["outcome"] == "no verdict"
    assert plain("-k", "2 or 4").ret == 0


def test_a_moved_test_stays_in_the_average(ten, plain, here):
    ten("evalbench.record(prompt=f'Q{n}')", "")
    plain("--eval-baseline=b.json", "--eval-update-baseline")
    ten("evalbench.record(prompt=f'Q{n}'); evalbench.score(0)", "")
    (here / "test_shop.py").rename(here / "test_moved.py")
    run = plain("--eval-baseline=b.json", "--eval-max-drop=5")
    assert (run.missed, run.shop["change"]["paired"]) == (["shop does not regress"], 10)
