"""`make label` in headless Chromium, for the browser tests and the manual's picture."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import Browser, Page, expect, sync_playwright

TOP = Path(__file__).parents[2]
PATIENCE = 180  # seconds: a first start compiles, perhaps on a busy machine
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
ADDRESS = re.compile(r"http://127\.0\.0\.1:\d+/\S*token=\w+(?=\n)")
PLACES = {  # so that the user's own Jupyter is neither read nor changed
    "JUPYTER_CONFIG_DIR": "config",
    "JUPYTER_DATA_DIR": "data",
    "JUPYTER_RUNTIME_DIR": "runtime",
    "JUPYTERLAB_SETTINGS_DIR": "settings",
    "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
    "IPYTHONDIR": "ipython",
}
OFFLINE = {
    "ServerApp": {"jpserver_extensions": {"jupyter_lsp": False}},
    "LabApp": {
        "open_browser": False,
        "expose_app_in_browser": True,
        "news_url": None,
        "check_for_updates_class": "jupyterlab.NeverCheckForUpdate",
        "extension_manager": "readonly",
    },
}
FILES = {
    "settings/@jupyterlab/apputils-extension/notification.jupyterlab-settings": {"fetchNews": "false"},
    "config/jupyter_server_config.json": OFFLINE,
    "config/jupyter_lab_config.json": OFFLINE,
}


@contextmanager
def chromium() -> Iterator[Browser]:
    """The Chromium that is on the PATH."""
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        raise FileNotFoundError("Chromium is not on the PATH.")
    expect.set_options(timeout=1000 * PATIENCE)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=QUIET) as b,
    ):
        yield b


@contextmanager
def make_label(home: Path, **settings: object) -> Iterator[str]:
    """Run `make label` on loopback, and give the address that it prints. Its output is in home/output.txt."""
    for name, content in FILES.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(json.dumps(content))
    environment = os.environ | {name: str(home / place) for name, place in PLACES.items()}
    environment.pop("MAKEFLAGS", None)  # of a `make` that runs this
    settings |= {"allow_root": 1, "ip": "127.0.0.1", "port": 0, "venv": "", "python": sys.executable}
    command = ["make", "label", *(f"{name.upper()}={value}" for name, value in settings.items())]
    with (output := home / "output.txt").open("w") as file:
        make = subprocess.Popen(command, cwd=TOP, env=environment, stdout=file, stderr=file, process_group=0)
    try:
        deadline = time.monotonic() + PATIENCE
        while not (address := ADDRESS.search(output.read_text())):
            if make.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"make label printed no address:\n{output.read_text()}")
            time.sleep(0.1)
        yield address[0]
        url = urlsplit(address[0])
        with closing(HTTPConnection(url.netloc, timeout=PATIENCE)) as server:
            server.request("POST", f"/api/shutdown?{url.query}")
            server.getresponse()
        make.wait(PATIENCE)
    finally:
        if make.poll() is None:
            os.killpg(make.pid, signal.SIGTERM)
            make.wait(PATIENCE)


def opened(browser: Browser, address: str, width: int, height: int) -> Page:
    """A window of this size, once its widget takes input."""
    page = browser.new_page(viewport={"width": width, "height": height})
    page.set_default_timeout(1000 * PATIENCE)
    page.goto(address)
    shown_row(page)
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)
    return page


def shown_row(page: Page) -> int:
    """The row on show, once the widget takes input."""
    expect(page.locator(".caal")).to_have_attribute("data-ready", "true")
    return int(page.locator(".caal-title").inner_text().removeprefix("Row "))


def answer(page: Page, action: str | Callable[[], object]) -> int:
    """Press a key, or act otherwise, on the row on show. Wait for the reply, and return that row."""
    row, turn = shown_row(page), page.locator(".caal").get_attribute("data-turn")
    if isinstance(action, str):
        page.keyboard.press(action)
    else:
        action()
    expect(page.locator(".caal")).not_to_have_attribute("data-turn", str(turn))
    return row
