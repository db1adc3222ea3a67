"""A report says each thing once, in plain words, and leads from the verdict to its cause."""

import re
import shlex

import pytest

from pytest_evalbench.cli import main
from pytest_evalbench.models.messages import last_user_turn, transcript
from tests.support import data

BASELINE = "--eval-baseline=b.json"


@pytest.fixture
def show(capsys):
    def call(*words):
        capsys.readouterr()
        assert main(list(words)) == 0
        return capsys.readouterr().out

    return call


def summary(run):
    return run.stdout.str().partition("= evalbench: ")[2].splitlines()


def test_failures_with_one_cause_take_one_line(run_pytest, endpoint, here):
    endpoint.behave = lambda call: f"No {call.number}." if call.number <= 20 else None
    cases = f"--eval-cases={data.cases(here, 22)}"
    (line,) = [line for line in summary(run_pytest(cases)) if line.startswith("  failed")]
    assert "likewise 19 more cases" in line
    assert sum(line.startswith("  failed") for line in summary(run_pytest(cases, "-v"))) == 20


def test_only_the_users_own_gates_are_listed_when_all_pass(run_pytest):
    run_pytest(BASELINE, "--eval-update-baseline")
    for options, count in (((), 2), (("-v",), 8)):
        lines = summary(run_pytest(BASELINE, *options))
        assert sum(line.startswith("gate passed") for line in lines) == count


def test_a_title_is_the_users_last_message():
    turns = [("system", "Be kind."), ("user", "Hi"), ("assistant", "Yes?"), ("user", "A\n\nB")]
    messages = [{"role": role, "content": text} for role, text in turns]
    assert last_user_turn(transcript(messages, [{"name": "refund"}])) == "A\n\nB"
    assert last_user_turn("Go on:\n\nUser: Hi") == "Go on:\n\nUser: Hi"


def test_a_failed_test_has_its_statement_and_a_command_that_runs_it_alone(pytester, show):
    pytester.makepyfile(
        test_shop="""
        import pytest
        @pytest.mark.evalbench("shop", min=10)
        @pytest.mark.parametrize("order", [1042, 1043], ids=["it's right", "it's wrong"])
        def test_it(order):
            assert [*range(40), order] == [*range(40), 1042]
        """
    )
    pytester.runpytest("--eval-json=result.json")
    shown = show("show", "result.json", "test_shop.py::test_it[it's wrong]")
    assert "assert [*range(40), order] == [*range(40), 1042]" in shown
    assert "At index 40 diff: 1043 != 1042" in shown
    _, *words = shlex.split(shown.splitlines()[-1])
    pytester.runpytest(*words).assert_outcomes(failed=1)


def test_each_repeat_is_marked_and_a_pass_says_what_was_expected(run_pytest, endpoint, here, show):
    cases = f"--eval-cases={data.cases(here, 2)}"
    endpoint.behave = lambda call: "No." if call.number == 2 else None
    run_pytest(cases, BASELINE, "--eval-update-baseline")
    endpoint.calls.clear()
    endpoint.behave = lambda call: "No." if call.number == 1 and len(endpoint.calls) < 3 else None
    run = run_pytest(
        cases, BASELINE, "--eval-repeats=5", "--eval-concurrency=1", "--eval-order=file"
    )
    assert "3 of 5 passed" in run.stdout.str()
    shown = show("show", "result.json", "evalbench::support[p1]")
    assert (shown.count(": passed\n"), shown.count(": failed\n")) == (3, 2)
    shown = show("show", "result.json", "evalbench::support[p2]")
    assert "passed; expected" in shown and "baseline failed" in shown


def test_a_reply_that_rates_twice_says_so(run_pytest, endpoint, here, show):
    later = data.ratings(Joy=21, Fear=15)
    endpoint.behave = lambda call: f"{data.ratings()}\nOr rather:\n{later}"
    run_pytest(f"--eval-datasets={data.questions(here, 1)}")
    shown = show("show", "result.json", "evalbench::eq_bench[1]")
    assert ("its later ratings count" in shown, shown.count("the largest miss")) == (True, 2)


def test_the_headline_has_figures_that_the_report_shows(evaluate, endpoint, here):
    questions = data.questions(here, 40)
    evaluate(questions, model="old", baseline="b.json", update_baseline=True)
    endpoint.behave = lambda call: data.ratings(Joy=90)
    result = evaluate(questions, baseline="b.json", rule_out=10)
    found = result.benchmarks["eq_bench"]
    assert found.is_change_adjusted
    assert f"{found.score:.1f} on eq_bench, against 100.0 for old" in result.headline
    assert result.headline.endswith("worse by more than the limit of 10 points.")


def test_a_judge_is_not_shipped(evaluate, endpoint):
    endpoint.behave = lambda call: "[[A>B]]"
    headline = evaluate("judge_agreement", min="judge_agreement=75").headline
    assert headline.startswith("Do not rely on my-model as a judge. It agreed with people 50.0% of")
    assert "100% of its wins to the answer shown first" in headline


@pytest.mark.parametrize(
    ("nights", "verdict"),
    [("ggggbbbb", "is still down"), ("gggbgggg", "has recovered"), ("ggg", "No fall is shown")],
)
def test_history_leads_to_what_fell(evaluate, endpoint, here, show, nights, verdict):
    cases = data.cases(here, 40)
    for day, night in enumerate(nights, start=1):
        endpoint.behave = lambda call, n=night: "No." if n == "b" and call.number <= 20 else None
        started = evaluate(cases=cases, json=f"runs/{day}.json").started
        file = here / f"runs/{day}.json"
        file.write_text(file.read_text().replace(started, f"2025-03-0{day}T00:00:00+00:00"))
    main(["history", "runs", "-o", "history.html"])
    for text in (show("history", "runs"), (here / "history.html").read_text(encoding="utf-8")):
        assert verdict in text
        assert "a drift beyond" not in text and "best" not in text
        assert ("20 items fell" in text) == ("support[p1]" in text) == ("b" in nights)


def test_a_large_run_keeps_its_page_small(run_pytest, endpoint, here, monkeypatch):
    monkeypatch.setattr("pytest_evalbench.reports.html.listing.MOST_ROWS", 3)
    monkeypatch.setattr("pytest_evalbench.hooks.html_plugin.MOST_PASSES_IN_TABLE", 2)
    endpoint.behave = lambda call: "No." if call.number == 6 else None
    run_pytest(f"--eval-cases={data.cases(here, 6)}", "--eval-order=file", "--html=r.html")
    page = (here / "r.html").read_text(encoding="utf-8")
    assert page.count('class="eb-item"') == 3
    in_table = set(re.findall(r"href=\\&#34;#item-support-(p\d)", page))
    assert in_table == {"p1", "p2", "p6"}
    assert "the first 3 of 6 items" in page and 'id="item-support-p6"' in page
    assert "It lists only some items of support" in page and "from another run" not in page
