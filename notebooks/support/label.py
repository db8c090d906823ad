"""`make label` and `make lab`. Every argument is text, as it was typed."""

import os
import sys
from pathlib import Path
from typing import Any

from caal_core import ActiveLearner
from caal_core.learner.classes import as_class
from caal_core.labelling.widget import warm_up
from support.label_copy import copy_path, is_plain, save, settings, tied_copy, upgrade_copies, uses
from support.options import TRUTHS, items, reading_options

LEARNER_SETTINGS = ("label", "ignore", "keep", "key", "goal", "find", "about", "embed")


def label(
    data: str = "",
    label: str = "",
    ignore: str = "",
    keep: str = "",
    key: str = "",
    goal: str = "",
    find: str = "",
    about: str = "",
    embed: str = "",
    classes: str = "",
    allow_root: str = "",
    ip: str = "",
    port: str = "",
    **reading: str,
) -> None:
    """Open a file for labelling, in a notebook that lies beside it and keeps its settings.

    The settings are `ActiveLearner`'s and `read_table`'s, the classes to offer, and those of `lab`.
    """
    if not data:
        raise ValueError("Name the file, as in DATA=my.csv.")
    file = Path(data).expanduser().absolute()
    typed = {"label": label, "key": key, "goal": goal, "find": find, "about": about}
    lists = {"ignore": items(ignore), "keep": items(keep), "classes": items(classes)}
    given: dict[str, Any] = {name: value for name, value in (typed | lists).items() if value}
    if embed:
        given["embed"] = TRUTHS.get(embed.lower(), str(Path(embed).expanduser().absolute()))
    prepare(file, given, reading_options(reading))
    print(f"Opening {copy_path(file)}. Your labels go to {file.name}.labels.db beside it.", flush=True)
    _start([f"--ServerApp.root_dir={file.parent}", str(copy_path(file))], allow_root, ip, port)


def lab(allow_root: str = "", ip: str = "", port: str = "") -> None:
    """Open the repository's notebooks in JupyterLab. In a container, give all three settings."""
    for folder in [Path.cwd(), *Path.cwd().glob("[!.]*/")]:
        upgrade_copies(folder)
    _start(["--FileContentsManager.preferred_dir=notebooks"], allow_root, ip, port)


def prepare(file: Path, given: dict[str, Any], reading: dict[str, Any]) -> None:
    """Try the settings on the file, so that a mistake shows here, and write them into its notebook."""
    notebook = tied_copy(file, {})
    earlier = settings(notebook)
    if reading:
        given = given | {"reading": earlier.get("reading", {}) | reading}
    chosen = earlier | given
    options = {name: chosen[name] for name in LEARNER_SETTINGS if name in chosen} | chosen.get("reading", {})
    if is_plain(notebook):
        learner = ActiveLearner(file, log=f"{file}.labels.db", **options)
        learner.query(1)
        warm_up(learner)  # so texts are embedded, and cached, where the progress bar can be seen
    else:  # the user's code may make another pool of the file, and the log is that pool's
        learner = ActiveLearner(file, **options)
    if "classes" in given:
        classes: list[Any] = []
        for name in given["classes"]:
            classes.append(as_class(name, {*learner.known_classes, *classes}))
        given = given | {"classes": classes}
    save(tied_copy(file, given), copy_path(file))
    upgrade_copies(file.parent)

    for name, value in given.items():
        if not uses(notebook, name):
            print(f"Your edits to the notebook leave the setting `{name}` unused.")
        elif earlier.get(name) and earlier[name] != value:
            print(f"The setting `{name}` was {earlier[name]!r} and is now {value!r}.")


def _start(arguments: list[str], allow_root: str, ip: str, port: str) -> None:
    options = [f"--{name}={value}" for name, value in {"ip": ip, "port": port}.items() if value]
    options += ["--allow-root"] * TRUTHS.get(allow_root.lower(), False)
    os.execv(sys.executable, [sys.executable, "-m", "support.lab", *options, *arguments])
