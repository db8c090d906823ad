"""The copy of label.ipynb that lies beside a user's file, with that file's name and settings written in."""

import ast
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from caal_core.data.files import replacing

TEMPLATE = Path(__file__).parents[1] / "label.ipynb"
SUFFIX = ".label.ipynb"
FORMAT = 2  # in a copy's metadata

# A copy in format 1 is release 0.1's notebook, whole, and reads its settings from the environment. These
# are its other cells: the checksum of each, and the cell of the template that takes its place, if any.
FORMAT_1_CELLS = {
    "cell-0": (0x5AE8DA1E, "start"),
    "cell-2": (0x1DA802F7, None),
    "cell-3": (0x958FB4BD, "learner"),
    "cell-4": (0xF4955905, None),
    "cell-5": (0xE7474234, "widget"),
    "cell-6": (0x7A15A323, None),
    "cell-7": (0x832D28DB, None),
    "cell-8": (0x6E519813, None),
}
FORMAT_1_SETTINGS = """import os
data = os.environ.get("CAAL_LABEL_DATA")
label = os.environ.get("CAAL_LABEL_COLUMN") or None
ignore = [name for name in os.environ.get("CAAL_LABEL_IGNORE", "").split(",") if name]
classes = []""".splitlines()
FORMAT_1_IMPORTS = """import os

from IPython.display import SVG

from caal_core import ActiveLearner, load_dataset, read_table
from caal_core.labelling import Labeller, export"""


def copy_path(file: Path) -> Path:
    """Where the file's notebook lies."""
    return file.with_name(file.name + SUFFIX)


def tied_copy(file: Path, given: Mapping[str, Any]) -> NotebookNode:
    """The file's notebook, new or as the user left it, with these settings in place of the earlier ones."""
    path = copy_path(file)
    notebook = _read(path) if path.exists() else _template()
    if _is_format_1(notebook):
        _upgrade(notebook)
    if (cell := _settings_cell(notebook)) is None:
        notebook.cells.insert(0, cell := _by_id(_template())["settings"])
    # The name alone: a kernel starts in its notebook's folder, so the folder can be moved or copied.
    for name, value in {"data": file.name, **given}.items():
        cell.source = _assigned(cell.source, name, value)
    return notebook


def upgrade_copies(folder: Path) -> None:
    """Tie a folder's copies in format 1 to their files, since JupyterLab may reopen any of them."""
    for path in folder.glob(f"?*{SUFFIX}"):
        with suppress(OSError, ValueError):  # `make label` on its own file will say what is wrong
            if _is_format_1(_read(path)):
                save(tied_copy(path.with_name(path.name.removesuffix(SUFFIX)), {}), path)


def settings(notebook: NotebookNode) -> dict[str, Any]:
    """The settings that are written out as plain values. Nothing is run."""
    cell = _settings_cell(notebook)
    return dict(filter(None, map(_assignment, cell.source.splitlines()))) if cell else {}


def is_plain(notebook: NotebookNode) -> bool:
    """Whether the notebook's code is the template's and plain settings alone, and so safe to run unasked."""
    ours, first = (
        [cell.source for cell in _template().cells if cell.cell_type == "code"],
        _settings_cell(notebook),
    )
    code = [cell.source for cell in notebook.cells if cell.cell_type == "code" and cell.source.strip()]
    if first is None or code != [first.source, *ours[1:]]:
        return False
    return all(_assignment(line) for line in first.source.splitlines() if line.strip()[:1] not in ("", "#"))


def uses(notebook: NotebookNode, name: str) -> bool:
    """Whether the code below the settings mentions one of them."""
    cells = [
        cell for cell in notebook.cells if cell.cell_type == "code" and cell is not _settings_cell(notebook)
    ]
    return any(re.search(rf"\b{name}\b", cell.source) for cell in cells)


def save(notebook: NotebookNode, path: Path) -> None:
    """Write the whole notebook or, on failure, leave what was there."""
    with replacing(path) as draft:
        nbformat.write(notebook, draft)


def _read(path: Path) -> NotebookNode:
    try:
        return nbformat.read(path, as_version=4)
    except ValueError, AttributeError, nbformat.ValidationError:
        raise ValueError(
            f"{path} is not a notebook. Move it away to get a new one; it holds no labels."
        ) from None


def _template() -> NotebookNode:
    """The repository's notebook without its demo or outputs, and with its code folded away."""
    notebook = nbformat.read(TEMPLATE, as_version=4)
    notebook.cells = [cell for cell in notebook.cells if "demo" not in cell.metadata.get("tags", [])]
    notebook.metadata.caal = {"format": FORMAT}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
            cell.metadata.jupyter = {"source_hidden": True}
    return notebook


def _by_id(notebook: NotebookNode) -> dict[str, NotebookNode]:
    return {cell.get("id"): cell for cell in notebook.cells}


def _settings_cell(notebook: NotebookNode) -> NotebookNode | None:
    return next((cell for cell in notebook.cells if "parameters" in cell.metadata.get("tags", [])), None)


def _assignment(line: str) -> tuple[str, Any] | None:
    """The name and value, if the line assigns a literal and does nothing else. `str` and `float` count."""

    def value(node: ast.expr) -> Any:
        if isinstance(node, ast.Dict):
            return {value(key): value(item) for key, item in zip(node.keys, node.values, strict=True)}  # type: ignore[arg-type]
        return {"str": str, "float": float}[node.id] if isinstance(node, ast.Name) else ast.literal_eval(node)

    with suppress(SyntaxError, ValueError, KeyError, TypeError):
        match ast.parse(line).body:
            case [ast.Assign(targets=[ast.Name(id=name)], value=node)]:
                return name, value(node)
    return None


def _literal(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {_literal(item)}" for key, item in value.items()) + "}"
    return value.__name__ if isinstance(value, type) else repr(value)


def _assigned(source: str, name: str, value: Any) -> str:
    """The code with the name set: in place of its last assignment if that is a literal, else at the end."""
    lines, assignment = source.splitlines(), f"{name} = {_literal(value)}"
    last = max((i for i, line in enumerate(lines) if re.match(rf"\s*{name}\s*=", line)), default=None)
    if last is None or not _assignment(lines[last]):
        return "\n".join([*lines, assignment])
    end = ast.parse(lines[last]).body[0].end_col_offset  # in bytes; a comment may follow
    lines[last] = assignment + lines[last].encode()[end:].decode()
    return "\n".join(lines)


def _is_format_1(notebook: NotebookNode) -> bool:
    return "format" not in notebook.metadata.get("caal", {}) and not _by_id(notebook).keys().isdisjoint(
        FORMAT_1_CELLS
    )


def _upgrade(notebook: NotebookNode) -> None:
    """Replace the cells of format 1 that are untouched, and keep all that the user wrote."""
    template, old = _by_id(_template()), _settings_cell(notebook)
    lines = old.source.splitlines() if old else []
    added = [line for line in lines if line.strip() and line.split("  #")[0] not in FORMAT_1_SETTINGS]
    others = [cell for cell in notebook.cells if cell is not old]
    code = [line for line in added if not _assignment(line)]
    code += [cell.source for cell in others if cell.cell_type == "code" and not _is_untouched(cell)]
    own = "\n".join(code).strip()

    new = template["settings"]
    if own:  # it may rely on what the old cells imported, or add to the list that `ignore` was
        new.source += f"\n\n{FORMAT_1_IMPORTS}\n"
        if re.search(r"\bignore\s*[+.]|\*ignore", own):
            new.source = _assigned(new.source, "ignore", [])
    for line in added:
        setting = _assignment(line)
        new.source = _assigned(new.source, *setting) if setting and not own else f"{new.source}\n{line}"

    cells = [] if old else [new]
    for cell in notebook.cells:
        if cell is old:
            cells.append(new)
        elif _is_untouched(cell) and not (cell.id == "cell-7" and "results" in own):  # the export's name
            cells += [template[successor]] if (successor := FORMAT_1_CELLS[cell.id][1]) else []
        else:
            cells.append(cell)
            if cell.get("id") in FORMAT_1_CELLS and cell.cell_type == "code":
                cell.update(outputs=[], execution_count=None)  # the demo's, or perhaps another file's
    notebook.cells, notebook.metadata.caal = cells, {"format": FORMAT}


def _is_untouched(cell: NotebookNode) -> bool:
    return cell.get("id") in FORMAT_1_CELLS and FORMAT_1_CELLS[cell.id][0] == zlib.crc32(cell.source.encode())
