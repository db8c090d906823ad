"""Run the notebooks of the checkout that is the current folder, through papermill."""

import ast
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
import pandas as pd
import papermill
import zmq
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell
from traitlets.config import Config

NOTEBOOKS, FIGURES = Path("notebooks"), Path("figures")
WIDGET = "application/vnd.jupyter.widget-view+json"
KERNEL = {  # what a stored notebook says of its kernel, whichever Python ran it
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
# Workers that outlived their notebook would be interrupted with its kernel, noisily, and their time lost.
STOP_WORKERS = "from joblib.externals.loky import get_reusable_executor\n\nget_reusable_executor().shutdown()"


class NotebookFailed(ValueError):
    """A cell raised an error. `args` holds the notebook's name, the error's name and text, and the copy."""

    def __str__(self) -> str:
        return "{} failed with {}: {}\nThe traceback is in {}.".format(*self.args)


class Timing(NamedTuple):
    """A row of a folder's `times.csv`."""

    notebook: str
    profile: str
    wall_seconds: float
    cpu_seconds: float


def notebook_names(wanted: str = "") -> list[str]:
    """The notebooks that the text lists, or else all but the copies that `make label` writes."""
    known = sorted(path.stem for path in NOTEBOOKS.glob("*.ipynb") if not path.stem.endswith(".label"))
    names = [wanted] if wanted in known else wanted.replace(",", " ").split()
    if unknown := [name for name in names if name not in known]:
        raise ValueError(f"There is no notebook {unknown[0]!r}. The notebooks are {', '.join(known)}.")
    return [name for name in known if name in names or not names]


def read(name: str) -> NotebookNode:
    """The notebook of this name, as it is stored."""
    return nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)


def parameters_of(notebook: NotebookNode) -> list[str]:
    """The names that the cell tagged `parameters` assigns."""
    source = "\n".join(
        cell.source for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])
    )
    nodes = ast.walk(ast.parse(source))
    return [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]


def execute(
    notebook: NotebookNode, parameters: Mapping[str, Any], copy: Path | None = None, cwd: Path | None = None
) -> NotebookNode:
    """Run a notebook, keeping a copy with its outputs if asked. A parameter that it lacks is an error."""
    known = parameters_of(notebook)
    if unknown := [name for name in parameters if name not in known]:
        raise ValueError(f"The notebook has no parameter {unknown[0]!r}, only {', '.join(known)}.")
    # The kernel imports this checkout's code, even if another is the one installed.
    paths = [str(Path.cwd()), str(NOTEBOOKS.resolve()), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    os.environ["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(filter(None, paths)))
    template = copy and str(copy.resolve()).replace("{", "{{").replace("}", "}}")  # papermill formats paths
    return papermill.execute_notebook(
        notebook,
        template,
        dict(parameters),
        kernel_name="python3",
        language="python",
        progress_bar=False,
        cwd=cwd,
        config=Config({"KernelManager": {"transport_encryption": "auto"}} if zmq.has("curve") else {}),
        extra_arguments=["--log-level=CRITICAL"],  # or the interrupt that closes a kernel shows as an error
    )


def run(name: str, parameters: Mapping[str, Any], output: Path) -> Timing:
    """Run a notebook into a folder, which it gets as `output`, and keep a copy in `executed/` there."""
    copy = output / "executed" / f"{name}.ipynb"
    copy.parent.mkdir(parents=True, exist_ok=True)
    notebook = read(name)
    notebook.cells.append(new_code_cell(STOP_WORKERS))
    if "output" in parameters_of(notebook):
        parameters = {**parameters, "output": str(output)}
    started, used = time.perf_counter(), _children_cpu()
    try:
        execute(notebook, parameters, copy)
    except papermill.PapermillExecutionError as error:
        raise NotebookFailed(name, error.ename, error.evalue, copy) from None
    return Timing(name, parameters.get("profile", ""), time.perf_counter() - started, _children_cpu() - used)


def record(timing: Timing, output: Path) -> None:
    """Print how long a notebook took, and note it in the folder's `times.csv`."""
    print(
        f"{timing.notebook:<28}{timing.wall_seconds:6.0f} s, {timing.cpu_seconds:5.0f} s of CPU", flush=True
    )
    file = output / "times.csv"
    rows = (
        {row[0]: row for row in pd.read_csv(file).itertuples(index=False, name=None)} if file.exists() else {}
    )
    rows[timing.notebook] = tuple(timing)
    pd.DataFrame(rows.values(), columns=Timing._fields).round(1).to_csv(file, index=False)


def refresh(notebooks: str = "") -> None:
    """Run the notebooks as they stand and store their outputs, without anything that names this run."""
    for name in notebook_names(notebooks):
        print(name, flush=True)
        stored, executed = read(name), execute(read(name), {}, cwd=NOTEBOOKS)
        for cell, result in zip(stored.cells, executed.cells, strict=True):
            if cell.cell_type == "code":
                cell.outputs, cell.execution_count = result.outputs, result.execution_count
                for output in cell.outputs:  # a widget dies with its kernel, and would open as an error
                    output.get("data", {}).pop(WIDGET, None)
        stored.metadata.update(KERNEL)
        nbformat.write(stored, NOTEBOOKS / f"{name}.ipynb")


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system
