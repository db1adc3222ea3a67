import pytest

from pytest_evalbench.cli import main
from tests.slow.browser.looks import assert_readable
from tests.support import data, hostile
from tests.support.endpoint import calling, completion, usual_reply

pytestmark = pytest.mark.browser


def test_the_verdict_and_its_cause_come_first(report, evaluate, endpoint):
    evaluate(baseline="baseline.json", update_baseline=True)
    endpoint.behave = lambda call: (
        "LOSE" if call.kind == "arena" and "Python" in call.prompt else None
    )
    page = report("--eval-min=arena_hard=45", "--eval-baseline=baseline.json")
    assert page.one("body").text.startswith("Failed my-model")
    assert page.texts(".eb-leads b") == ["50.0 → 0.0"] * 2
    gauge = page.one("#benchmark-2 .eb-gauge > svg").rect

    def percent(selector):
        mark = page.one(f"#benchmark-2 .eb-gauge svg {selector}").rect
        return 100 * (mark["x"] + mark["width"] / 2 - gauge["x"]) / gauge["width"]

    drawn = [percent(mark) for mark in (".eb-point", ".eb-failed", ".eb-baseline")]
    assert drawn == pytest.approx([100 * 5 / 12, 45, 50], abs=1)
    assert page.texts("#items-2 [data-key=change]")[:3] == ["-50.0", "-50.0", "0"]
    page.click("#benchmark-2 .eb-details summary")
    text = page.one("#evalbench").text
    for part in ("20 ties", "three battles", "total cost", "pytest --eval-model=", "deviation"):
        assert part in text


def test_only_a_run_that_has_shown_something_is_green(page, evaluate, here):
    questions = data.questions(here, 6)
    runs = {
        "Measured, not gated": {"baseline": "b.json", "update_baseline": True},
        "Inconclusive": {"baseline": "b.json"},
        "Passed": {"min": "eq_bench=50"},
        "Failed": {"min": "eq_bench=101"},
        "No verdict": {"baseline": "b.json", "rule_out": 10},
    }
    colours = set()
    for title, options in runs.items():
        evaluate(questions, html="r.html", **options)
        badge = page.visit(here / "r.html").one("h1 .eb-badge")
        colours.add(colour := badge.value_of_css_property("background-color"))
        red, green, blue = map(int, colour.partition("(")[2].split(",")[:3])
        assert (badge.text, green > max(red, blue)) == (title, title == "Passed")
    assert len(colours) == 5


def test_an_item_has_old_beside_new(page, red_gate):
    page.visit(red_gate)
    assert page.texts(".eb-evidence") == []
    assert page.texts(".eb-items h2") == ["support items"]
    page.click("#item-support-1 .eb-row")
    assert page.texts(".eb-side h3")[:3] == [
        "The model, my-model",
        "The baseline, released",
        "The opponent, the suite's reference answers",
    ]
    *answers, first, second = page.texts(".eb-side pre")
    assert answers == ["LOSE: ask a lawyer", "An answer.", "The answer to beat."]
    assert (first[-7:], second[-7:]) == ("[[A>B]]", "[[B>A]]")
    assert len({side.rect["y"] for side in page.all("#item-support-1 .eb-side")[:3]}) == 1
    assert page.texts(".eb-evidence dd") == [
        "0.0 lost in both orders (A>B, B>A)",
        "50.0 tied in both orders (A=B, A=B)",
    ]
    page.click("#item-support-1 .eb-side summary")
    assert "Let me think." in page.texts("pre")
    page.click("#item-support-10 .eb-row")
    assert "The prompt was refused." in page.texts(".eb-evidence")[0]


def test_ratings_off_the_scale_keep_their_lengths(report, endpoint, here):
    endpoint.behave = lambda call: data.ratings(Joy=21, Fear=36)
    page = report(f"--eval-datasets={data.questions(here, 1)}")
    page.click(".eb-row")
    joy, fear, *_ = (bar.rect["width"] for bar in page.all(".eb-ratings .eb-model i"))
    assert joy / fear == pytest.approx(21 / 36, abs=0.02)
    assert page.texts(".eb-ratings th")[:2] == ["Reference", "Model"]
    assert page.texts(".eb-ratings mark") == ["+34"]


def test_head_to_head_is_not_taken_for_the_official_score(report):
    page = report("--eval-datasets=arena_hard", "--eval-against=production")
    assert "head to head, not the official score" in page.texts(".eb-mark")
    assert "win rate against production" in page.one(".eb-headline").text
    assert "baseline" not in page.one(".eb-items").text.lower() + page.one("figure").text


def test_the_skipped_items_of_a_run_that_stopped_itself_stand_aside(report, here):
    prompts = f"--eval-datasets={data.prompts(here, 120)}"
    page = report(prompts, "--eval-min=arena_hard=10", "--eval-early-stop")
    assert "stopped itself" in page.texts(".eb-mark")
    page.run("document.querySelector('[data-more]:not([hidden])')?.click()")
    assert page.ids() and not page.texts(".eb-item[data-status=skipped]")
    page.click(".eb-benchmark a[href$=skipped]")
    assert len(page.ids()) == len(page.texts(".eb-item[data-status=skipped]")) == 20


def test_the_standalone_page_is_the_same_page(page, red_gate, here):
    embedded = page.visit(red_gate).texts("header, main")
    assert main(["report", "result.json", "-o", "alone.html"]) == 0
    assert page.visit(here / "alone.html").texts("header, main") == embedded
    assert page.driver.title == "No verdict: my-model"
    page.click(".eb-leads a:last-child")
    assert len(page.opened()) == 1


def test_nobodys_text_becomes_markup(report, endpoint, here):
    page = report(*hostile.options(endpoint, here), "--eval-min=eq_bench=1")
    for row in page.all(".eb-row"):
        page.run("arguments[0].click()", row)
        assert len(page.opened()) == 1
    assert page.run("return window.hit") is None
    assert page.all("img[src=x]") == []
    assert hostile.MARKUP in page.one("#evalbench h1").text


REFUND = {"order": 5, "lines": [{"sku": "bell", "count": 2}]}


def test_a_wrong_call_is_marked_under_the_right_one(report, endpoint, here):
    row = {
        "id": "refund",
        "prompt": "Prompt 1: refund my bells",
        "tools": [{"type": "function", "function": {"name": "refund"}}],
        "tool_calls": [{"name": "refund", "arguments": REFUND}],
        "not_contains": "sorry",
        "critical": True,
    }
    endpoint.behave = lambda call: calling(("refund", REFUND | {"order": 6}))
    page = report(f"--eval-cases=shop={data.write_lines(here / 'c.jsonl', [row])}")
    assert page.texts(".eb-preview") == ["Prompt 1: refund my bells"]
    assert page.texts(".eb-leads :is(b, code)") == ["critical", "refund"]
    for width in (375, 1300):
        page.visit(f"{(here / 'report.html').as_uri()}#item-shop-refund", width)
        assert_readable(page, width, dark=False)
        expected, got = page.all(".eb-diff pre")
        assert expected.rect["y"] + expected.rect["height"] <= got.rect["y"]
        assert page.texts(".eb-diff mark") == ["5", "6"]
    assert "expected" in page.texts(".eb-check")[0]
    page.one("[name=text]").send_keys("not_contains")
    assert page.ids() == ["refund"]


def test_the_failure_and_the_score_stand_once(report, endpoint, here):
    endpoint.behave = lambda call: "No." if call.number == 1 else None
    page = report(f"--eval-cases={data.cases(here, 4)}", "--eval-min=support=90")
    assert page.one("header").text.count("90") == 1
    assert page.one(".eb-benchmark").text.count("75.0") == 1
    assert page.texts("#results-table") == []
    page.click("nav a[href='#pytest']")
    assert "XFailed" in page.texts("#results-table")[0]
    assert "item_report" not in page.driver.page_source


def test_a_failed_ordinary_test_unfolds_pytests_table(report, here):
    (here / "test_it.py").write_text("def test_it(): assert 0")
    assert report("--eval-limit=1", "test_it.py").texts("#results-table")


def test_flawed_replies_can_be_found(report, endpoint, here):
    replies = {1: "An answer.<|im_end|>", 2: completion("An answer", "length"), 3: ""}
    endpoint.behave = lambda call: replies.get(call.number)
    page = report(f"--eval-cases={data.cases(here, 5)}")
    for number, flaw in enumerate(("malformed", "cut_off", "empty"), start=1):
        page.click(f"[name=show][value={flaw}]")
        assert page.ids() == [f"p{number}"]
        assert flaw.replace("_", " ") in page.texts(".eb-about b")


def test_a_judges_pair_stands_side_by_side(report, endpoint, here):
    pairs = [
        {"id": winner, "prompt": "Prompt 1", "answer_a": "WIN", "answer_b": "No.", "winner": winner}
        for winner in "AB"
    ]
    endpoint.behave = lambda call: "The judge weighs both at length. " * 200 + usual_reply(call)
    page = report(f"--eval-datasets=judge_agreement={data.write_lines(here / 'p.jsonl', pairs)}")
    page.click("[name=show][value=disagreed]")
    assert page.ids() == ["B"]
    page.click("#item-judge_agreement-B .eb-row")
    assert page.texts(".eb-side h3")[:2] == [
        "Answer A; the judge chose it in 2 of 2 games",
        "Answer B; people preferred it",
    ]
    first, second, *_ = page.all(".eb-item[open] .eb-side")
    assert first.rect["y"] == second.rect["y"]
    assert "<answer_A>" not in page.one(".eb-item[open]").text


def test_no_verdict_has_no_gauge(page, red_gate):
    assert page.visit(red_gate).texts("h1 .eb-badge") == ["No verdict"]
    assert page.all(".eb-gauge") == []


@pytest.fixture
def mixed_cases(report, evaluate, endpoint, here):
    """Of 30 guarded cases, 1 to 4 are broken alike, 5 is flaky, and 6 leaks a token."""
    cases = data.cases(here, 30, prompt=lambda n: f"Prompt {n} " + "and so on " * 100 * (n == 1))
    evaluate(cases=cases, baseline="b.json", update_baseline=True, json="runs/a.json")
    replies = dict.fromkeys((1, 2, 3, 4), "no") | {6: "An answer.<|im_end|>"}
    endpoint.behave = lambda call: (
        "Hm." if (call.number, call.attempt) == (5, 2) else replies.get(call.number)
    )
    return report(f"--eval-cases={cases}", "--eval-baseline=b.json")


def test_the_banner_groups_failures_and_sets_a_flaky_case_apart(mixed_cases):
    page = mixed_cases
    assert page.texts(".eb-leads a b") == ["broken", "flaky"]
    assert page.texts(".eb-leads a small")[0] == "and 3 more like it"
    run_alone, accept = page.texts(".eb-banner .eb-command pre")
    assert run_alone.startswith("pytest") and accept.startswith("evalbench accept")
    colours = {
        page.one(f".eb-about .eb-{kind}").value_of_css_property("color")
        for kind in ("broken", "flaky")
    }
    assert len(colours) == 2
    page.click("#item-support-p1 .eb-row")
    assert not any("and so on" in text for text in page.texts(".eb-evidence pre"))


@pytest.mark.parametrize(("search", "count"), [('expected got "no"', 4), ("special token", 1)])
def test_search_finds_a_failures_own_words(mixed_cases, search, count):
    mixed_cases.one("input[name=text]").send_keys(search)
    assert len(mixed_cases.ids()) == count


def test_controls_on_a_phone_are_44_pixels_high(mixed_cases, here):
    page = mixed_cases.visit(f"{(here / 'report.html').as_uri()}#item-support-p1", 375)
    controls = page.all(
        "#evalbench :is(button, select, input[type=search], .eb-moves label, nav a, main summary)"
    )
    assert min(each.rect["height"] for each in controls if each.is_displayed()) >= 44
    assert_readable(page, 375, dark=False)
