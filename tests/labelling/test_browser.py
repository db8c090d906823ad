"""The widget in headless Chromium, against a JupyterLab server on loopback."""

import json
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rispy
from playwright.sync_api import expect

from caal_core import ActiveLearner
from support.browser import answer, chromium, make_label, opened, shown_row
from support.execution import KERNEL

pytestmark = [pytest.mark.browser, pytest.mark.filterwarnings("ignore::UserWarning")]

WINDOW = {"width": 1280, "height": 800}
SESSION = "jupyterapp.shell.currentWidget.sessionContext"
MARKUP = "<img src=x onerror='top.ran=1'><b>text</b>"


def run_all(page):
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")


def tab(page, name):
    page.locator(".caal").get_by_role("tab", name=name).click()


def new_class(page, name):
    shown_row(page)
    page.keyboard.press("n")
    page.keyboard.type(name)
    return answer(page, "Enter")


def expect_all_in_view(page):
    """Every class and the start of the row, with no scrolling."""
    for each in [*page.locator(".caal-classes button").all(), page.locator(".caal-row dd").first]:
        expect(each).to_be_in_viewport(ratio=0.99, timeout=10_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A file in which row 2 has been edited since it was labelled."""
    path = tmp_path_factory.mktemp("lab") / "my <b>'data #1.csv"
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)).round(3), columns=list("abc"))
    table["note"] = ["the start " + "and so on " * 6000 + "the needle", *[MARKUP] * 299]
    table["truth"], table["kind"] = "secret", ["cat", "dog"] + [""] * 298  # so the long row is never asked
    table["blank"] = ""
    table.to_csv(path, index=False)
    learner = ActiveLearner(path, label="kind", ignore=["truth"], log=f"{path}.labels.db", annotator="ann")
    learner.teach([2], ["dog"])
    table.loc[2, "c"] = 0.5
    table.to_csv(path, index=False)
    return path


@pytest.fixture(scope="module")
def notebook(browser, data):
    with (
        make_label(data.with_name("jupyter"), data=data, embed="false", annotator="ann") as address,
        opened(browser, address, **WINDOW) as page,
    ):
        yield page


@pytest.fixture
def page(notebook):
    notebook.set_viewport_size(WINDOW)
    tab(notebook, "Progress")
    return notebook


@pytest.fixture
def stored(data, notebook):
    """The labels that the test has added or changed, as another process finds them in the log."""
    learner = ActiveLearner(data, log=f"{data}.labels.db", embed=False)
    before = learner.labels.to_dict()
    return lambda: dict(learner.labels.to_dict().items() - before.items())


def test_the_printed_address_opens_the_widget_in_view_with_no_raw_warning(notebook, data):
    expect(notebook.locator(".caal-file")).to_have_text(data.name)
    expect(notebook.locator(".caal")).to_be_in_viewport(ratio=0.99, timeout=10_000)
    expect(notebook.locator(".caal-row dt")).to_have_text(["a", "b", "c", "note", "blank"])
    expect(notebook.locator(".caal-notices")).to_contain_text("1 answer")
    printed = (data.with_name("jupyter") / "output.txt").read_text()
    assert "1 answer" in printed and "leaves out 'blank'" in printed
    assert "UserWarning" not in printed + notebook.locator(".jp-Notebook").inner_text()


def test_click_key_new_class_skip_and_undo(page, stored):
    expect(page.locator(".caal-classes button")).to_have_text(["1cat1", "2dog1"])
    clicked = answer(page, page.locator(".caal-classes button").first.click)
    pressed = answer(page, "2")
    named = new_class(page, "sun 1")
    skipped = answer(page, "s")
    mistaken = answer(page, "3")
    answer(page, "u")
    assert shown_row(page) == mistaken != skipped
    assert stored() == {clicked: "cat", pressed: "dog", named: "sun 1"}
    expect(page.locator(".caal-classes button")).to_have_text(["1cat2", "2dog2", "3sun 11"])


def test_one_key_gives_an_edited_row_its_answer_back(page, stored):
    page.locator(".caal-notices div", has_text="1 answer").get_by_role("button", name="Show").click()
    answer(page, page.locator(".caal-list [data-row='2']").click)
    expect(page.locator(".caal-offer")).to_contain_text("“dog”")
    assert answer(page, "Enter") == 2
    assert stored() == {2: "dog"}
    expect(page.locator(".caal-notices")).not_to_contain_text("1 answer")


def test_a_note_is_stored_with_the_answer_and_a_conflict_is_settled_by_a_key(page, stored, data):
    shown_row(page)
    page.keyboard.type(".1 or 2, unsure\n")
    row = answer(page, "1")
    expect(page.locator(".caal-remark")).to_have_value("")
    ActiveLearner(data, log=f"{data}.labels.db", annotator="bo").teach([row], ["dog"], notes=MARKUP)
    answer(page, "s")
    tab(page, "Conflicts (1)")
    answer(page, page.locator(f".caal-list [data-row='{row}']").click)
    expect(page.locator(".caal-prior")).to_have_text(f"ann: “cat” – 1 or 2, unsure bo: “dog” – {MARKUP}")
    assert stored() == {}
    answer(page, "2")
    assert stored() == {row: "dog"}


def test_the_map_follows_the_labels(page):
    def picture():
        return page.locator(".caal canvas").evaluate("canvas => canvas.toDataURL()")

    before = picture()
    answer(page, "1")
    page.wait_for_function("old => document.querySelector('.caal canvas').toDataURL() !== old", arg=before)
    assert len(picture()) > 10_000  # a blank canvas compresses to less


def test_a_slow_double_click_labels_one_row(page, stored):
    page.locator(".caal-classes button").first.hover()
    row = answer(page, lambda: (page.mouse.down(), page.mouse.up()))
    shown_row(page)  # the next row is ready by the second click
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    skipped = answer(page, "s")
    assert stored() == {row: "cat"}
    assert skipped != row


def test_a_held_key_labels_one_row(page, stored):
    row = answer(page, lambda: page.keyboard.down("2"))
    shown_row(page)
    page.keyboard.down("2")
    page.keyboard.up("2")
    answer(page, "s")
    assert stored() == {row: "dog"}


def test_keys_pressed_before_a_row_could_be_seen_are_ignored(page, stored):
    burst = """root => {
        const press = (key) => root.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
        const observer = new MutationObserver(() => (press("2"), observer.disconnect()));
        observer.observe(root, { attributeFilter: ["data-turn"] });
        [..."122"].forEach(press);
    }"""
    row = answer(page, lambda: page.locator(".caal").evaluate(burst))
    expect(page.locator(".caal-done")).to_contain_text("ignored")
    answer(page, "s")
    assert stored() == {row: "cat"}


def test_keys_do_not_reach_jupyter(page):
    cells = "jupyterapp.shell.currentWidget.model.toJSON().cells.map((cell) => [cell.cell_type, cell.source])"
    before = page.evaluate(cells)
    for key in "ddxmab":
        page.keyboard.press(key)
    answer(page, "1")
    assert page.evaluate(cells) == before


def test_cells_and_classes_stay_text(page):
    new_class(page, MARKUP)
    tab(page, "Answers")
    expect(page.locator(".caal-badge").first).to_have_text(MARKUP)
    answer(page, page.locator(".caal-list button").first.click)
    expect(page.locator(".caal-long dd")).to_have_text(MARKUP)
    expect(page.locator(".caal-classes span").last).to_have_text(MARKUP)
    assert page.locator(".caal img").count() == 0
    answer(page, "Escape")


def test_typing_prefers_an_exact_name_then_a_beginning_and_asks_before_a_near_one(page, stored):
    rows = [new_class(page, "not relevant"), new_class(page, "relevant")]
    expect(page.locator(".caal-unsure")).to_contain_text("Did you mean “not relevant”?")
    assert stored() == {rows[0]: "not relevant"}
    answer(page, "Enter")
    for typed in ("relevant", "rel"):
        shown_row(page)
        page.keyboard.type(f"n{typed}")
        page.keyboard.press("Tab")
        rows.append(answer(page, "Enter"))
    rows.append(new_class(page, "not rel"))
    answer(page, "Tab")
    assert stored() == dict(zip(rows, ["not relevant", *["relevant"] * 3, "not relevant"], strict=True))


def test_a_search_leads_to_a_long_row_that_keys_scroll_in_a_narrow_window(page, stored):
    page.set_viewport_size({"width": 900, "height": 800})
    names = [f"complaint about the delivery of an order, which came {when}" for when in ("late", "broken")]
    new_class(page, names[0])
    new_class(page, names[1])
    answer(page, "Enter")
    before = stored()
    page.keyboard.press("/")
    page.keyboard.type("NEEDLE\n")
    expect(page.locator(".caal-snippet")).to_have_text([re.compile("the needle$")])
    answer(page, page.locator(".caal-list button").click)
    assert shown_row(page) == 0
    expect(page.locator(".caal-long dd")).to_have_text(re.compile("the needle$"))
    page.keyboard.press("End")
    page.wait_for_function("document.querySelector('.caal-row').scrollTop > 10000")
    clipped = "all => all.filter((node) => node.scrollWidth > node.clientWidth + 1).length"
    assert (
        page.locator(".caal, .caal-row, .caal-classes, .caal-classes span, .caal-pane").evaluate_all(clipped)
        == 0
    )
    page.keyboard.type("nbroken")
    page.keyboard.press("Tab")
    answer(page, "Enter")
    assert stored() == before | {0: names[1]}


def test_fourteen_classes_and_the_row_are_in_view(page):
    topics = "transfer exchange virtual identity refund topup cash statement limit postage fraud age fee"
    for topic in topics.split()[: 14 - page.locator(".caal-classes button").count()]:
        new_class(page, f"{topic}_{topic[::-1]}_{topic}")
    expect(page.locator(".caal-classes button")).to_have_count(14)
    expect_all_in_view(page)


def test_a_failure_to_store_is_shown_and_the_row_stays(page, stored, data):
    log = Path(f"{data}.labels.db")
    moved = log.rename(data.with_name("moved.db"))
    try:
        row = answer(page, "1")
    finally:
        moved.rename(log)
    expect(page.locator(".caal-error")).to_contain_text("Not stored")
    assert stored() == {}
    assert answer(page, "2") == row
    expect(page.locator(".caal-error")).to_be_hidden()
    assert stored() == {row: "dog"}


def test_an_answer_waits_for_a_running_cell_and_says_so(page, stored, data):
    started, finish = data.with_name("started"), data.with_name("finish")
    code = "import os, time\nos.mkdir('started')\nwhile not os.path.exists('finish'): time.sleep(0.05)"
    kernel = "jupyterapp.shell.currentWidget.sessionContext.session.kernel"
    page.evaluate(f"code => void {kernel}.requestExecute({{ code }})", code)
    try:
        deadline = time.monotonic() + 60
        while not started.exists() and time.monotonic() < deadline:
            page.wait_for_timeout(50)
        row = shown_row(page)
        page.keyboard.press("1")
        expect(page.locator(".caal-error")).to_contain_text("No reply yet")
        page.keyboard.press("1")  # an impatient second try must not label the next row
        assert stored() == {}
    finally:
        finish.touch()
    expect(page.locator(".caal-error")).to_be_hidden()
    answer(page, "s")
    assert stored() == {row: "cat"}


def test_after_a_restart_an_old_answer_is_corrected_with_the_same_keys_and_exported(page, stored, data):
    rows = [answer(page, "1") for _ in range(3)]
    shown_row(page)
    buttons = page.locator(".caal-classes button").all_text_contents()
    page.evaluate(f"{SESSION}.restartKernel()")
    for _ in range(2):
        page.locator(".caal-classes button").first.click()
        expect(page.locator(".caal-error")).to_contain_text("The kernel is gone")
    expect(page.locator(".caal-done")).not_to_contain_text("ignored")
    run_all(page)
    expect(page.locator(".caal")).to_have_attribute("data-turn", "1")
    expect(page.locator(".caal-classes button")).to_have_text(buttons)
    tab(page, "Answers")
    answer(page, page.locator(f".caal-list [data-row='{rows[0]}']").click)
    expect(page.locator(".caal-standing")).to_have_text("Labelled “cat”")
    answer(page, "2")
    assert stored() == dict(zip(rows, ["dog", "cat", "cat"], strict=True))
    answer(page, page.locator(".caal-export").click)
    expect(page.locator(".caal-exported")).to_contain_text(f"{data}.labelled.csv")
    assert pd.read_csv(f"{data}.labelled.csv").loc[rows[0], ["label", "source"]].tolist() == [
        "dog",
        "labelled",
    ]


def test_saving_records_nothing_of_this_machines_kernel(page, data):
    page.evaluate("jupyterapp.shell.currentWidget.context.save()")
    saved = json.loads(Path(f"{data}.ann.label.ipynb").read_text(encoding="utf-8"))["metadata"]
    assert {name: saved[name] for name in KERNEL} == KERNEL


# This test leaves the page changed.


def test_own_renderings_run_no_script_and_finding_draws_its_curve(page):
    cell = "jupyterapp.shell.currentWidget.content.widgets.find((cell) => cell.model.id === 'widget').model"
    source = f"""
import numpy as np, PIL.Image, IPython.display
shown = iter([PIL.Image.new("L", (12, 8)), IPython.display.HTML({MARKUP!r})])
Labeller(ActiveLearner(np.eye(5), find="a"), render=lambda row: next(shown))"""
    page.evaluate(f"source => {cell}.sharedModel.setSource(source)", source)
    run_all(page)
    expect(page.locator(".caal-row img")).to_have_js_property("naturalWidth", 12)
    expect(page.locator(".caal-progress")).to_contain_text("in memory only")
    answer(page, page.locator(".caal-classes button").first.click)
    expect(page.frame_locator(".caal-row iframe").locator("b")).to_have_text("text")
    expect(page.locator(".caal canvas")).to_have_attribute("aria-label", "Rows found against rows read")
    expect(page.locator(".caal-hint")).to_contain_text("1 found")
    assert page.evaluate("window.ran") is None


def search_files(folder):
    """Twelve papers in three formats, of which four are given twice. The even ones are on sleep."""
    places = [
        f"{part} {town}" for part in ("north", "south", "west") for town in ("Oslo", "Lima", "Rome", "Bonn")
    ]
    topics = ["Sleep and memory in pupils", "Corrosion of steel in bridges"] * 6
    titles = [f"{topic} of {place}" for topic, place in zip(topics, places, strict=True)]
    papers = [(i, t, f"{t}, asleep (a+b) {MARKUP}. " * 12, f"10.1000/paper{i}") for i, t in enumerate(titles)]
    forms = {
        "a.ris": "TY  - JOUR\nAU  - Author, A{0}\nAB  - {2}\nTI  - {1}\nPY  - 2020\nDO  - {3}\nER  - \n",
        "b.nbib": "PMID- 10{0}\nDP  - 2020 Jan\nTI  - {1}.\nLID - {3} [doi]\nAB  - {2}\nFAU - Author, A{0}\n",
        "c.bib": "@article{{k{0},\n author = {{Author, A{0}}},\n title = {{{1}}},\n year = {{2020}},\n"
        " abstract = {{{1}, again.}}\n}}\n",
    }
    for (name, form), some in zip(forms.items(), [papers[:6], papers[4:10], papers[8:]], strict=True):
        (folder / name).write_text("\n".join(form.format(*paper) for paper in some))
    return ",".join(str(folder / name) for name in forms), titles


def test_three_exports_are_screened_in_a_small_window_and_come_back_as_ris(browser, tmp_path):
    files, titles = search_files(tmp_path)
    settings = {"find": "relevant", "recall": 0.9, "highlight": "SLEEP,(a+b),<img", "embed": "false"}
    with (
        make_label(tmp_path / "jupyter", data=files, **settings) as address,
        opened(browser, address, 1366, 650) as page,
    ):
        expect_all_in_view(page)
        assert page.locator(".caal canvas").evaluate("c => c.getContext('2d').font").startswith("24px")
        expect(page.locator(".caal-progress")).to_have_text("0 of 12 labelled, 4 duplicates merged")
        page.locator(".caal-title").click()
        decided = {}
        for _ in range(8):
            shown_row(page)
            assert page.locator(".caal-row dt").all_inner_texts()[:2] == ["title", "abstract"]
            title, abstract = page.locator(".caal-row dd").all_inner_texts()[:2]
            marks = ["Sleep"] * title.startswith("Sleep") + ["(a+b)", "<img"] * (MARKUP in abstract)
            assert set(page.locator(".caal-row mark").all_inner_texts()) == set(marks)
            expect(page.locator(".caal-hint")).to_contain_text(
                re.compile("keep reading.*90%|You can stop", re.I)
            )
            decided[title.rstrip(".")] = title.startswith("Sleep")
            page.keyboard.type(f".on {title.split()[0]}\n")
            answer(page, "1" if title.startswith("Sleep") else "2")
        numbers = {"Records": 16, "Duplicates": 4, "Screened": 8, "Included": sum(decided.values())}
        for name, n in numbers.items():
            expect(page.get_by_role("row", name=f"{name} {n}", exact=True)).to_have_count(1)
        answer(page, page.locator(".caal-export").click)
        assert page.locator(".caal img").count() == 0
        expect(page.locator(".caal-notices")).not_to_contain_text("leaves out")

    assert not re.search("Warning|WARNING|Traceback", (tmp_path / "jupyter/output.txt").read_text())
    records = rispy.load(tmp_path / "a.ris.labelled.ris", encoding="utf-8-sig")
    by_title = {record["title"].rstrip("."): record for record in records}
    assert (len(records), set(by_title)) == (12, set(titles))
    for i, title in enumerate(titles):
        record, notes = by_title[title], " ".join(by_title[title].get("notes", []))
        assert (record["authors"], record["year"]) == ([f"Author, A{i}"], "2020")
        assert record["abstract"].count(title) == (12 if i < 10 else 1)
        assert record.get("doi") == (f"10.1000/paper{i}" if i < 10 else None)
        decision = {True: ["ASReview_relevant"], False: ["ASReview_irrelevant"], None: []}[decided.get(title)]
        assert re.findall(r"ASReview_\w*relevant", notes) == decision
        assert (f"on {title.split()[0]}" in notes) == (title in decided)
