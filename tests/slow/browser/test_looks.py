import pytest

from pytest_evalbench.cli import main
from tests.slow.browser.looks import assert_readable
from tests.support import data

pytestmark = pytest.mark.browser
SCREENS = [(375, False), (375, True), (1300, False), (1300, True)]


def test_the_whole_file_fits_a_phone_in_both_themes(page, red_gate, here):
    main(["report", "result.json", "-o", "alone.html"])
    for file in (red_gate, here / "alone.html"):
        for width, dark in SCREENS:
            page.visit(f"{file.as_uri()}#item-support-1", width, dark)
            assert page.opened() == ["1"]
            assert_readable(page, width, dark)


def test_ratings_and_several_benchmarks_fit_too(report, evaluate, here):
    evaluate(baseline="b.json", update_baseline=True)
    page = report("--eval-baseline=b.json", "--eval-min=eq_bench=1")
    for width, dark in SCREENS:
        page.visit(f"{(here / 'report.html').as_uri()}#item-eq_bench-1", width, dark)
        assert "Baseline" in page.texts(".eb-ratings th")
        assert_readable(page, width, dark)


def test_print_is_light_and_has_the_open_item_whole(page, red_gate):
    page.visit(f"{red_gate.as_uri()}#item-support-1", 700, dark=True, media="print")
    assert_readable(page, 700, dark=False)
    assert "Let me think." in page.texts("pre")
    assert page.texts("nav, .eb-tools") == []


def test_the_history_has_a_chart_by_date(page, evaluate, endpoint, here):
    questions = data.questions(here, 12)
    for day, joy in ((1, 8), (2, 6), (3, 5), (4, 4), (5, 3), (9, 1)):
        endpoint.behave = lambda call, joy=joy: data.ratings(Joy=joy + call.number % 2)
        result = evaluate(questions, model=f"step-{day}", json=f"runs/{day}.json")
        file = here / f"runs/{day}.json"
        file.write_text(file.read_text().replace(result.started, f"2025-03-0{day}T00:00:00+00:00"))
    evaluate(data.questions(here, 3), json="runs/other.json")
    evaluate(data.questions(here, 3), baseline="runs/baseline.json", update_baseline=True)
    assert main(["history", "runs", "-o", "history.html"]) == 0

    for width, dark in SCREENS:
        assert_readable(page.visit(here / "history.html", width, dark), width, dark)
    assert page.texts(".eb-badge")[:2] == [
        "the latest run was not compared",
        "falling, a drift beyond noise over 6 runs",
    ]
    first, second, *_, last = (each.rect for each in page.all(".eb-point")[:6])
    assert (last["x"] - first["x"]) / (second["x"] - first["x"]) == pytest.approx(8, abs=0.1)
    assert first["y"] < second["y"] < last["y"]
    assert len(page.all(".eb-whisker")) == len(page.all("tbody tr")) == 7
    assert page.one(".eb-caution").text.startswith("Kept apart: ")
    assert "baseline.json: it has no date" in page.one(".eb-left-out").text
