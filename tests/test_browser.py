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

import nbformat
import numpy as np
import pandas as pd
import pytest

from caal_core import ActiveLearner, read_table

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
pytestmark = pytest.mark.browser

NOTEBOOK = Path(__file__).parents[1] / "notebooks" / "label.ipynb"
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
MARKUP = "<img src=x onerror='top.ran=1'><b>text</b>"


@contextmanager
def jupyter_lab(folder, **environment):
    """Serve a folder, and yield a function that runs one of its notebooks and returns the page."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert chromium, "The browser tests need Chromium on PATH."
    home, token = folder / ".jupyter", secrets.token_hex()
    settings = home / "settings" / "@jupyterlab" / "apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    places = {
        "JUPYTER_CONFIG_DIR": "config",
        "JUPYTER_DATA_DIR": "data",
        "JUPYTER_RUNTIME_DIR": "runtime",
        "JUPYTERLAB_SETTINGS_DIR": "settings",
        "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
        "IPYTHONDIR": "ipython",
    }
    environment |= {name: str(home / place) for name, place in places.items()} | {"JUPYTER_TOKEN": token}
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        "--expose-app-in-browser",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",
    ]
    with (home / "server.log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, env=os.environ | environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 120
        while not any((home / "runtime").glob("jpserver-*-open.html")):
            assert server.poll() is None and time.monotonic() < deadline, (home / "server.log").read_text()
            time.sleep(0.1)
        url = json.loads(next((home / "runtime").glob("jpserver-*.json")).read_text())["url"]
        with sync_api.sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
            page = browser.new_page(viewport={"width": 1400, "height": 1100})
            page.set_default_timeout(120_000)
            expect.set_options(timeout=60_000)

            def run(name):
                page.goto(f"{url}lab/tree/{name}?reset&token={token}")
                session = "window.jupyterapp?.shell.currentWidget?.sessionContext"
                page.wait_for_function(f"() => {session}?.session?.kernel?.status === 'idle'")
                run_all(page)
                return page

            yield run
            browser.close()
    finally:
        server.terminate()
        server.wait(60)


def run_all(page):
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")
    page.locator(".caal").scroll_into_view_if_needed()


def shown_row(page):
    """The row on show, once the widget takes input."""
    expect(page.locator(".caal")).to_have_attribute("aria-busy", "false")
    return int(re.search(r"\d+", page.locator(".caal-title").inner_text())[0])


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
    path = tmp_path_factory.mktemp("lab") / "my data.csv"
    x = np.random.default_rng(0).normal(size=(2, 300)).round(3)
    pd.DataFrame({"a": x[0], "b": x[1], "note": MARKUP, "kind": ["cat", "dog"] + [""] * 298}).to_csv(
        path, index=False
    )
    shutil.copy(NOTEBOOK, path.parent)
    return path


@pytest.fixture(scope="module")
def run(data):
    with jupyter_lab(data.parent, CAAL_LABEL_DATA=str(data), CAAL_LABEL_COLUMN="kind") as run:
        yield run


@pytest.fixture(scope="module")
def notebook(run):
    return run("label.ipynb")


@pytest.fixture
def page(notebook):
    notebook.locator(".caal-title").click()
    return notebook


@pytest.fixture
def stored(data):
    """The labels that the test has added, as another process finds them in the log."""
    learner = ActiveLearner(read_table(data), label="kind", log=f"{data}.labels.db")
    before = learner.labels.index
    return lambda: learner.labels.drop(before).to_dict()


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
    expect(page.locator(".caal-row dd").last).to_have_text(MARKUP)
    expect(page.locator(".caal-classes span").last).to_have_text(MARKUP)
    assert page.locator(".caal img").count() == 0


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
    code = "import time\nos.mkdir('started')\nwhile not os.path.exists('finish'): time.sleep(0.05)"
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


def test_a_new_kernel_resumes_and_exports(page, stored, data):
    row = answer(page, "1")
    progress = page.locator(".caal-progress").inner_text()
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    run_all(page)
    expect(page.locator(".caal")).to_have_attribute("data-turn", "1")
    expect(page.locator(".caal-progress")).to_have_text(progress)
    assert pd.read_csv(f"{data}.labelled.csv").loc[row, ["label", "source"]].tolist() == ["cat", "labelled"]


def test_own_renderings_show_and_run_no_script(run, data):
    source = f"""
import numpy as np, PIL.Image, IPython.display, caal_core.labelling
shown = iter([PIL.Image.new("L", (12, 8)), IPython.display.HTML({MARKUP!r})])
caal_core.labelling.Labeller(caal_core.ActiveLearner(np.eye(5)), ["a"], lambda row: next(shown))"""
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = [nbformat.v4.new_code_cell(source)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=kernel), data.with_name("own.ipynb"))
    page = run("own.ipynb")
    expect(page.locator(".caal-row img")).to_have_js_property("naturalWidth", 12)
    expect(page.locator(".caal-progress")).to_contain_text("in memory only")
    answer(page, page.locator(".caal-classes button").click)
    expect(page.frame_locator(".caal-row iframe").locator("b")).to_have_text("text")
    shown_row(page)
    assert page.evaluate("window.ran") is None
