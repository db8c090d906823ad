"""The widget in headless Chromium, against a JupyterLab server on loopback."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from caal_core import ActiveLearner

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
pytestmark = pytest.mark.browser

WINDOW = {"width": 1400, "height": 900}
SESSION = "window.jupyterapp?.shell.currentWidget?.sessionContext"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = "<img src=x onerror='top.ran=1'><b>text</b>"


@contextmanager
def labelling(data, **settings):
    """Do what `make label` does, and yield a function that opens a notebook of that folder in Chromium."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "The browser tests need Chromium on PATH."
    home, token = data.parent / ".jupyter", secrets.token_hex()
    files = {
        "settings/@jupyterlab/apputils-extension/notification.jupyterlab-settings": {"fetchNews": "false"},
        "config/jupyter_server_config.json": {
            "ServerApp": {"jpserver_extensions": {"jupyter_lsp": False}},
            "LabApp": {
                "open_browser": False,
                "expose_app_in_browser": True,
                "news_url": None,
                "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
                "extension_manager": "readonly",
            },
        },
    }
    files["config/jupyter_lab_config.json"] = files["config/jupyter_server_config.json"]
    for name, content in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(json.dumps(content))
    places = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    environment = {name: str(home / place) for name, place in places.items()} | {"JUPYTER_TOKEN": token}
    settings |= {"data": str(data), "allow_root": "1", "ip": "127.0.0.1", "port": "0"}
    command = [sys.executable, "-c", f"from support.label import label; label(**{settings!r})"]
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(command, env=os.environ | environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 300
        while not any((home / "runtime").glob("jpserver-file-to-run-*-open.html")):
            assert server.poll() is None and time.monotonic() < deadline, (home / "server.log").read_text()
            time.sleep(0.1)
        url = json.loads(next((home / "runtime").glob("jpserver-*.json")).read_text())["url"]
        with sync_api.sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
            page = browser.new_page(viewport=WINDOW)
            page.set_default_timeout(120_000)
            expect.set_options(timeout=120_000)

            def visit(name=f"{data.name}.label.ipynb"):
                page.goto(f"{url}lab/tree/{name}?token={token}")
                page.wait_for_function(f"() => {SESSION}?.session?.kernel?.connectionStatus === 'connected'")
                return page

            yield visit
            browser.close()
    finally:
        server.terminate()
        server.wait(60)


def run_all(page):
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")


def shown_row(page):
    """The row on show, once the widget takes input."""
    expect(page.locator(".caal")).to_have_attribute("data-ready", "true")
    return int(re.search(r"\d+", page.locator(".caal-title").inner_text())[0])


def tab(page, name):
    page.locator(".caal").get_by_role("tab", name=name).click()


def answer(page, action):
    """Act on the row on show, wait for the reply, and return the row."""
    row, turn = shown_row(page), page.locator(".caal").get_attribute("data-turn")
    page.keyboard.press(action) if isinstance(action, str) else action()
    expect(page.locator(".caal")).not_to_have_attribute("data-turn", turn)
    return row


def new_class(page, name):
    shown_row(page)
    page.keyboard.press("n")
    page.keyboard.type(name)
    return answer(page, "Enter")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("lab") / "my <b>'data.csv"
    x = np.random.default_rng(0).normal(size=(2, 300)).round(3)
    notes = ["the start " + "and so on " * 6000 + "the needle", *[MARKUP] * 299]
    kinds = ["cat", "dog"] + [""] * 298  # so the learner never asks for the long row
    pd.DataFrame({"a": x[0], "b": x[1], "note": notes, "truth": "secret", "kind": kinds}).to_csv(
        path, index=False
    )
    shutil.copy(Path(__file__).parents[1] / "label_notebook_v1.json", path.with_name("old.csv.label.ipynb"))
    pd.DataFrame({"old": x[0]}).to_csv(path.with_name("old.csv"), index=False)
    return path


@pytest.fixture(scope="module")
def visit(data):
    with labelling(data, label="kind", ignore="truth", embed="false") as visit:
        yield visit


@pytest.fixture(scope="module")
def notebook(visit):
    return visit()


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


def test_a_fresh_copy_opens_on_its_file_with_the_widget_in_view(notebook, data):
    expect(notebook.locator(".caal-file")).to_have_text(data.name)
    expect(notebook.locator(".caal-row")).to_be_in_viewport(ratio=0.9)
    expect(notebook.locator(".caal-row dt")).to_have_text(["a", "b", "note"])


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
    expect(page.locator(".caal-row dd").last).to_have_text(MARKUP)
    expect(page.locator(".caal-classes span").last).to_have_text(MARKUP)
    assert page.locator(".caal img").count() == 0
    answer(page, "Escape")


def test_a_search_leads_to_a_long_row_that_keys_scroll_in_a_narrow_window(page, stored):
    page.set_viewport_size({"width": 900, "height": 800})
    names = [f"complaint about the delivery of an order, which came {when}" for when in ("late", "broken")]
    for name in names:
        new_class(page, name)
    before = stored()
    page.keyboard.press("/")
    page.keyboard.type("NEEDLE\n")
    expect(page.locator(".caal-snippet")).to_have_text([re.compile("the needle$")])
    answer(page, page.locator(".caal-list button").click)
    assert shown_row(page) == 0
    expect(page.locator(".caal-row dd").last).to_have_text(re.compile("the needle$"))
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
    buttons = page.locator(".caal-classes button").all_text_contents()
    page.evaluate(f"{SESSION}.restartKernel()")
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


# The last two tests leave the page changed.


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


def test_a_released_copy_beside_it_shows_its_own_file(notebook):
    page = notebook
    page.evaluate(
        "jupyterapp.commands.execute('docmanager:open', { path: 'old.csv.label.ipynb' }).then(() => null)"
    )
    page.evaluate("jupyterapp.shell.currentWidget.context.ready")
    page.wait_for_function(
        f"() => {SESSION}?.path.startsWith('old') && {SESSION}.session?.kernel?.status === 'idle'"
    )
    run_all(page)
    expect(page.locator(".caal-file:visible")).to_have_text("old.csv")
    expect(page.locator(".caal-row:visible dt")).to_have_text(["old"])
