import pytest
from selenium.webdriver import Keys

from tests.support import data

pytestmark = pytest.mark.browser
FALLEN = {"1", "é 2", "3", "4", "5", "6", "7", "8"}


def test_items_can_be_filtered(page, red_gate):
    page.visit(red_gate)
    assert (len(page.ids()), page.ids()[0]) == (20, "10")
    page.click("[data-more]")
    assert len(page.ids()) == 30
    for move, expected in {"fell": FALLEN | {"11"}, "lost": FALLEN, "rose": {"9"}}.items():
        page.click(f"[name=show][value={move}]")
        assert set(page.ids()) == expected
    page.click("[data-clear]")
    page.select("status", "unreadable")
    assert page.ids() == ["11"]
    page.click(".eb-topics a[href*=law]")
    assert (set(page.ids()), page.texts("output")) == (FALLEN, ["8 of 30"])


def test_search_takes_every_word_and_reads_only_the_data(page, red_gate):
    field = page.visit(red_gate).one("[name=text]")
    searches = {"LAWYER  refund": {"1", "3", "5", "7"}, "refused": {"10"}}
    for words, expected in (searches | dict.fromkeys(("baseline", "opponent", "(["), ())).items():
        field.send_keys(Keys.CONTROL, "a", Keys.NULL, words, Keys.ENTER)
        assert set(page.ids()) == set(expected)


def test_a_link_brings_back_the_filters_and_the_open_item(page, red_gate):
    page.visit(red_gate).select("topic", "law & order")
    page.one("[name=text]").send_keys("parcel")
    page.click("#item-support-4 .eb-row")
    page.click("[id='item-support-%C3%A9%202'] .eb-row")
    page.visit(page.driver.current_url)
    assert (set(page.ids()), page.opened()) == ({"é 2", "4", "6", "8"}, ["é 2"])
    assert page.one("[name=text]").get_property("value") == "parcel"
    assert page.in_sight(".eb-item[open]")

    page.visit(f"{red_gate.as_uri()}#item-support-9?support.topic=gone&support.sort=[")
    assert page.opened() == ["9"] and page.in_sight(".eb-item[open]")
    page.click("#pytest summary")
    page.click("#results-table a[href='#item-support-30']")
    assert page.opened() == ["30"] and page.in_sight(".eb-item[open]")


def test_back_undoes_one_step_with_one_press(page, red_gate):
    def state():
        fields = page.run("return [...new FormData(document.querySelector('form')).values()]")
        return page.ids(), page.opened(), fields

    page.visit(red_gate)
    states = []
    for step in (
        lambda: page.click("[name=show][value=fell]"),
        lambda: page.one("[name=text]").send_keys("a refund"),
        lambda: page.click("#item-support-3 .eb-row"),
        lambda: page.select("topic", "billing"),
    ):
        states.append(state())
        step()
    page.click("#pytest summary")
    page.click("th[data-column-type=score]")
    for earlier in reversed(states):
        page.driver.back()
        page.until(lambda earlier=earlier: state() == earlier)
    page.driver.back()
    assert page.driver.current_url == "about:blank"


def test_both_tables_sort_scores_as_numbers(report, endpoint, here):
    replies = [data.ratings(Joy=joy) for joy in (8, 20, 0, 40, 4)]
    endpoint.behave = lambda call: replies[call.number - 1] if call.number <= 5 else "No."
    page = report(f"--eval-datasets={data.questions(here, 6)}")
    ascending = ["-139.3", "10.3", "40.2", "75.7", "100.0"]
    for expected in (ascending, ascending[::-1]):
        page.click("[data-sort=score]")
        assert page.texts("[data-key=score]") == [*expected, "-"]
        assert page.in_sight(".eb-item")
    page.click("#pytest summary")
    page.one("th[data-column-type=score]").send_keys(Keys.ENTER)
    assert page.texts(".col-score a") in (ascending, ascending[::-1])


def test_the_keyboard_opens_items_and_copies_the_command(page, red_gate):
    def tab_to(selector):
        for _ in range(80):
            page.press(Keys.TAB)
            if page.run("return document.activeElement.matches(arguments[0])", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    first, second, *_ = page.visit(red_gate).ids()
    tab_to(".eb-row")
    page.press(Keys.ENTER)
    assert page.opened() == [first]
    tab_to("[data-step='1']")
    page.press(Keys.ENTER)
    assert page.opened() == [second]
    tab_to("#run [data-copy=command]")
    page.press(Keys.ENTER)
    page.until(lambda: page.texts("#run [data-copy=command]") == ["Copied"])
    page.one("[name=text]").send_keys(Keys.CONTROL, "v")
    assert page.one("[name=text]").get_property("value") == page.one("#run .eb-command pre").text


def test_a_row_stays_in_place_when_a_long_item_above_it_closes(page, red_gate):
    def top():
        return page.run("return arguments[0].getBoundingClientRect().top", page.one(below))

    page.visit(red_gate).click("#item-support-1 .eb-row")
    below = "#item-support-1 + .eb-item"
    page.run("arguments[0].scrollIntoView({block: 'center'})", page.one(below))
    before = top()
    page.one(f"{below} .eb-row").click()
    assert top() == pytest.approx(before, abs=2)


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        ("evalbench::support[4]", {"4"}),
        ('"5 about a refund"', {"5", "15", "25"}),
        ("“refund about”", set()),
        ("“won in both”", {"9"}),
    ],
)
def test_search_takes_ids_phrases_and_a_rows_own_words(page, red_gate, search, expected):
    page.visit(red_gate).one("[name=text]").send_keys(search)
    assert (set(page.ids()), bool(page.texts(".eb-none"))) == (expected, not expected)


def test_search_takes_either_apostrophe(report, endpoint, here):
    endpoint.behave = lambda call: "An answer, isn't it?" if call.number == 2 else None
    page = report(f"--eval-cases={data.cases(here, 3)}")
    page.one("[name=text]").send_keys("isn’t")
    assert page.ids() == ["p2"]


def test_the_counts_follow_the_search_and_the_topic(page, red_gate):
    page.visit(red_gate).select("topic", "law & order")
    page.one("[name=text]").send_keys("parcel")
    assert {"fell 4", "rose 0"} <= set(page.texts(".eb-moves label"))
    assert page.one("option[value=billing]").text == "billing (11)"


def test_the_ends_of_the_list_and_an_unknown_item(page, red_gate):
    page.visit(f"{red_gate.as_uri()}#item-support-9?support.show=rose", width=400)
    assert [button.is_enabled() for button in page.all("[data-step]")] == [False] * 4
    assert page.texts("[data-step='1']") == ["Next", "Next"]
    assert page.texts("#eb-unknown") == []
    assert page.visit(f"{red_gate.as_uri()}#item-support-99").in_sight("#eb-unknown")
    assert page.visit(red_gate, media="print").texts("#evalbench :is(button, input, select)") == []


def test_an_exact_id_comes_first(page, red_gate):
    page.visit(red_gate).one("[name=text]").send_keys("9")
    assert (page.ids()[0], "19" in page.ids()) == ("9", True)


def test_the_caption_names_the_filter_and_the_order(page, red_gate):
    page.visit(f"{red_gate.as_uri()}#items-1?support.show=rose&support.sort=-score", media="print")
    assert page.texts(".eb-caption") == ["Only: rose. By score, descending."]


def test_back_from_a_section_finds_the_place_and_the_focus(page, red_gate):
    page.visit(red_gate).click("#item-support-3 .eb-row")
    page.run("scrollBy(0, 900)")
    place = page.run("return scrollY")
    page.run("document.querySelector('nav a[href=\"#run\"]').click()")
    page.driver.back()
    page.until(lambda: (page.opened(), page.run("return scrollY")) == (["3"], place))

    page.one("[data-copy=link]").send_keys("")
    page.driver.back()
    page.until(lambda: page.opened() == [])
    assert page.run("return document.activeElement.closest('.eb-item')") is None
