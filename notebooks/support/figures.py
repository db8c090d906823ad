"""`make figures`: which notebooks run, with which parameters, and into which folder.

A notebook gets those of `profile`, `datasets`, `output`, `scheduler` and the typed settings that its
`parameters` cell assigns. Its metadata may say `{"caal": {"profile": ..., "datasets": [...]}}`: the profile
that it belongs to ("paper" if it does not say; a "tool" runs only by name), and the sets to fetch first.
"""

import ast
import os
import re
import zlib
from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from joblib import Parallel, delayed

from caal_core.data.datasets import PAPER_SETS
from support import execution
from support.execution import FIGURES, NotebookFailed, Timing
from support.notebook import NothingToRun, as_names, unavailable

PROFILES = {"quick": ("paper", "extended"), "paper": ("paper",), "extended": ("extended",)}  # what each runs
OWN = ("profile", "datasets", "notebooks", "output", "scheduler")
LAST = "claims"  # it reads what the others have saved
MAX_NAME = 120  # characters in a folder's name


class Notebook(NamedTuple):
    """What a notebook declares."""

    name: str
    profile: str
    datasets: list[str]
    parameters: list[str]

    @staticmethod
    def named(name: str) -> Notebook:
        """Read the stored notebook of this name."""
        notebook = execution.read(name)
        declared, parameters = notebook.metadata.get("caal", {}), execution.parameters_of(notebook)
        profile = declared.get("profile", "paper")
        if profile not in ("paper", "extended", "tool"):
            raise ValueError(f"The profile in {name}'s metadata is {profile!r}, not paper, extended or tool.")
        datasets = declared.get("datasets", PAPER_SETS if "datasets" in parameters else [])
        return Notebook(name, profile, list(datasets), parameters)


def figures(
    profile: str = "quick",
    datasets: str = "",
    notebooks: str = "",
    output: str = "",
    scheduler: str = "",
    **settings: str,
) -> None:
    """Run a profile's notebooks, or those named. Only a full, unchanged run writes to `figures/`."""
    if (profile := profile or "quick") not in PROFILES:
        raise ValueError(f"Unknown profile {profile!r}. The profiles are {', '.join(PROFILES)}.")
    known = [Notebook.named(name) for name in execution.notebook_names()]
    changes = _as_parameters(settings, known)
    if sets := as_names(datasets):
        changes["datasets"] = sets
    chosen = _chosen(known, profile, notebooks, changes)
    folder = _folder(profile, changes, output)
    _fetch(
        sets or (name for notebook in chosen for name in notebook.datasets), profile == "quick" and not sets
    )

    if find_spec("fastembed") is None:
        os.environ["CAAL_EMBED"] = "false"
        print("Text uses words alone, since onnxruntime is not installed for this Python.")

    parameters = {"profile": profile, "scheduler": scheduler or None, **changes}
    others, last = (
        [each for each in chosen if each.name != LAST],
        [each for each in chosen if each.name == LAST],
    )
    print(f"Running {', '.join(each.name for each in others + last)}.", flush=True)
    # Quick notebooks spend most of their time starting and drawing, so each takes a core. Full ones take all.
    n_run = _run_all(others, parameters, folder, n_jobs=-1 if profile == "quick" and len(others) > 2 else 1)
    if others and (n_run == 0 or (notebooks and n_run < len(others))):
        raise ValueError("Not every notebook had anything to run." if n_run else "Nothing was run.")
    if _run_all(last, parameters, folder, n_jobs=1) + n_run == 0:
        raise ValueError("Nothing was run.")
    print(f"Figures and tables are in {folder}/.")


def bench(datasets: str = "", output: str = "") -> None:
    """Measure speed and memory in full."""
    figures("paper", datasets, "speed", output)


def _as_parameters(settings: Mapping[str, str], known: list[Notebook]) -> dict[str, Any]:
    """Each setting under its parameter's name, and as a Python value where the text spells one.

    Case matters only where two parameters differ in nothing else, as CAAL's K and QBM's k do.
    """
    names = list(dict.fromkeys(name for each in known for name in each.parameters if name not in OWN))
    parameters = {}
    for typed, text in settings.items():
        matches = [typed] if typed in names else [name for name in names if name.lower() == typed.lower()]
        if len(matches) != 1:
            runnable = {name for each in known if each.profile != "tool" for name in each.parameters}
            offered = [*map(str.upper, OWN), *(name for name in names if name in runnable)]
            raise ValueError(f"Unknown setting {typed}. The settings are {' '.join(offered)}.")
        if text:
            try:
                parameters[matches[0]] = ast.literal_eval(text)
            except ValueError, SyntaxError:
                parameters[matches[0]] = text
    return parameters


def _chosen(known: list[Notebook], profile: str, named: str, changes: Mapping[str, Any]) -> list[Notebook]:
    """The notebooks named, or else those of the profile that the changes, if there are any, would affect."""
    if named:
        names = execution.notebook_names(named)
        chosen = [each for each in known if each.name in names]
    else:
        chosen = [each for each in known if each.profile in PROFILES[profile] or each.name == LAST]
    for name in changes:
        if not any(name in each.parameters for each in chosen):
            takers = ", ".join(each.name for each in known if name in each.parameters) or "none"
            raise ValueError(f"None of these notebooks takes {name}. Those that do: {takers}.")
    if not chosen:
        raise ValueError(f"There is no notebook to run in {execution.NOTEBOOKS.resolve()}.")
    if named or not changes:
        return chosen
    affected = [each for each in chosen if changes.keys() & each.parameters or each.name == LAST]
    if others := [each.name for each in chosen if each not in affected]:
        print(f"Passed over, as they do not take {' or '.join(changes)}: {', '.join(others)}.")
    return affected


def _folder(profile: str, changes: Mapping[str, Any], output: str) -> Path:
    if output:
        if Path(output).expanduser().resolve() == FIGURES.resolve() and (changes or profile == "quick"):
            raise ValueError(f"{FIGURES}/ holds the full protocol's results. Give another OUTPUT.")
        return Path(output).expanduser()
    if not changes:
        return FIGURES / "quick" if profile == "quick" else FIGURES
    values = [f"{name}={value}" for name, value in sorted(changes.items()) if name != "datasets"]
    words = "-".join([profile, *sorted(changes.get("datasets", [])), *values])
    name = re.sub(r"[^\w.=-]+", "_", words, flags=re.ASCII)
    if name != words or len(name) > MAX_NAME:
        name = f"{name[:MAX_NAME]}-{zlib.crc32(os.fsencode(words)):08x}"
    return FIGURES / "narrowed" / name


def _fetch(names: Iterable[str], optional: bool) -> None:
    """Download the sets before any notebook starts. A quick run does without those that it cannot get."""
    wanted = [name for name in dict.fromkeys(names) if name in PAPER_SETS or not optional]
    missing: dict[str, str] = {}
    for name in wanted:
        missing |= unavailable([name])
        if missing and optional:
            os.environ["CAAL_OFFLINE"] = "1"  # or every other set and notebook would wait for the network too
    if missing and not optional:
        raise ValueError("\n".join(missing.values()))
    if missing:
        print(f"Left out, as not available here: {', '.join(missing)}.")


def _run_all(notebooks: list[Notebook], parameters: Mapping[str, Any], folder: Path, n_jobs: int) -> int:
    """Run the notebooks, and count those that had something to run."""
    worker_top = None if n_jobs == 1 else Path.cwd()
    jobs = (delayed(_run_one)(notebook, parameters, folder, worker_top) for notebook in notebooks)
    n_run = 0
    for outcome in Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(jobs):
        if isinstance(outcome, str):
            print(outcome, flush=True)
        else:
            execution.record(outcome, folder)
            n_run += 1
    return n_run


def _run_one(
    notebook: Notebook, parameters: Mapping[str, Any], folder: Path, worker_top: Path | None
) -> Timing | str:
    """How long the notebook took, or why it had nothing to run."""
    if worker_top:  # a worker has one core to itself
        os.chdir(worker_top)
        os.environ["LOKY_MAX_CPU_COUNT"] = "1"
    taken = {name: value for name, value in parameters.items() if name in notebook.parameters}
    try:
        return execution.run(notebook.name, taken, folder)
    except NotebookFailed as failure:
        _, error, reason, _ = failure.args
        if error != NothingToRun.__name__:
            raise
        return f"{notebook.name:<28}had nothing to run: {reason}"
