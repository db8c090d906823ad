"""`make label` and `make lab`. Every argument is text, as it was typed."""

import os
import warnings
from pathlib import Path
from typing import Any

from caal_core import ActiveLearner
from caal_core.labelling import recall_estimate
from caal_core.labelling.widget import warm_up
from caal_core.learner.classes import as_class
from support.lab import serve
from support.label_copy import assign, copy_path, is_plain, read_copy, save, settings, uses
from support.options import TRUTHS, items, reading_options, share

LEARNER_SETTINGS = ("label", "ignore", "keep", "key", "goal", "find", "about", "embed", "annotator")
LARGE = 10_000_000  # bytes; larger files take long to open, so only the notebook opens them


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
    annotator: str = "",
    classes: str = "",
    recall: str = "",
    highlight: str = "",
    overlap: str = "",
    allow_root: str = "",
    ip: str = "",
    port: str = "",
    **reading: str,
) -> None:
    """Open files for labelling, in a notebook that lies beside them and keeps its settings.

    The settings are those of `ActiveLearner`, `Labeller`, `read_table` and `lab`.
    """
    files, annotator = _files(data), annotator.strip()
    typed = {"label": label, "key": key, "goal": goal, "find": find, "about": about, "annotator": annotator}
    lists = {"ignore": ignore, "keep": keep, "classes": classes, "highlight": highlight}
    given: dict[str, Any] = {name: text for name, text in typed.items() if text}
    given |= {name: items(text) for name, text in lists.items() if text}
    if embed:
        given["embed"] = TRUTHS.get(embed.lower(), str(Path(embed).expanduser().absolute()))
    shares = {"recall": recall, "overlap": overlap}
    given |= {name: share(name, text) for name, text in shares.items() if text}
    if given.get("overlap") and not annotator:
        raise ValueError("A second opinion needs a name: give ANNOTATOR= with OVERLAP=.")
    notebook = prepare(files, given, reading_options(reading))
    print(f"Opening {notebook}. Your labels go to {_log(files[0]).name} beside it.", flush=True)
    serve(_server_options(allow_root, ip, port), notebook)


def lab(allow_root: str = "", ip: str = "", port: str = "") -> None:
    """Open the repository's notebooks in JupyterLab. In a container, give all three settings."""
    serve([*_server_options(allow_root, ip, port), "--FileContentsManager.preferred_dir=notebooks"])


def prepare(files: list[Path], given: dict[str, Any], reading: dict[str, Any]) -> Path:
    """Try the settings on the files, so that a mistake shows here, and write them into their notebook."""
    first, annotator = files[0], given.get("annotator", "")
    notebook = read_copy(first, annotator)
    earlier = settings(notebook)
    if reading:
        given = given | {"reading": earlier.get("reading", {}) | reading}
    if "classes" in given or sum(file.stat().st_size for file in files if file.is_file()) <= LARGE:
        # The user's code may make another pool of the files, and the log is then that pool's.
        learner = _tried(files, earlier | given, _log(first) if is_plain(notebook) else None)
        if "recall" in given:
            recall_estimate(learner, given["recall"])
        if "classes" in given:
            classes: list[Any] = []
            for name in given["classes"]:
                classes.append(as_class(name, {*learner.known_classes, *classes}))
            given = given | {"classes": classes}

    # A kernel starts in its notebook's folder, so with relative names the folder can be moved or copied.
    names = [os.path.relpath(file, first.parent) for file in files]
    given = {"data": names if len(names) > 1 else names[0]} | given
    assign(notebook, given)
    is_new = not (path := copy_path(first, annotator)).exists()
    save(notebook, path)
    for name, value in given.items():
        if not uses(notebook, name):
            print(f"The code in {path.name} leaves the setting `{name}` unused.")
        elif not is_new and earlier.get(name) and earlier[name] != value:
            print(f"The setting `{name}` was {earlier[name]!r} and is now {value!r}.")
    return path


def _tried(files: list[Path], chosen: dict[str, Any], log: Path | None) -> ActiveLearner:
    """Open the files as the notebook will."""
    options = {name: chosen[name] for name in LEARNER_SETTINGS if name in chosen} | chosen.get("reading", {})
    with warnings.catch_warnings(action="ignore"):  # they will be among the widget's messages
        learner = ActiveLearner(files if len(files) > 1 else files[0], log=log, **options)
        if log is not None:
            learner.query(1)
            warm_up(learner)  # so texts are embedded, and cached, where the progress bar can be seen
    return learner


def _files(data: str) -> list[Path]:
    """The files that DATA= names. The log lies beside the first, so one that has a log comes first."""
    names = [data] if data and os.path.isfile(os.path.expanduser(data)) else items(data)
    if not names:
        raise ValueError("Name the file, as in DATA=my.csv, or several, as in DATA=a.ris,b.nbib.")
    files = [Path(name).expanduser().absolute() for name in names]
    files.sort(key=lambda file: not _log(file).exists())
    for other in filter(Path.exists, map(_log, files[1:])):
        print(f"The answers in {other.name} are not used: these files share {_log(files[0]).name}.")
    return files


def _log(file: Path) -> Path:
    return Path(f"{file}.labels.db")


def _server_options(allow_root: str, ip: str, port: str) -> list[str]:
    options = [f"--{name}={value}" for name, value in {"ip": ip, "port": port}.items() if value]
    return options + ["--allow-root"] * TRUTHS.get(allow_root.lower(), False)
