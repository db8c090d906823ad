"""The copy of label.ipynb that lies beside a user's file, with that file's name and settings written in."""

import ast
import re
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat
from nbformat import NotebookNode

from caal_core.data.files import replacing

TEMPLATE = Path(__file__).parents[1] / "label.ipynb"
SUFFIX = ".label.ipynb"
# The CRC-32 of each code cell that a release wrote. Such a cell holds nothing of the user's, and is renewed.
RELEASED_CELLS = {0x99F25E13, 0x3C3262F1}


def copy_path(file: Path, annotator: str = "") -> Path:
    """Where the file's notebook lies. Each named person has their own, so no one answers as another.

    >>> copy_path(Path("my.csv")).name, copy_path(Path("my.csv"), "a/b").name
    ('my.csv.label.ipynb', 'my.csv.a%2Fb.label.ipynb')
    """
    name = re.sub(r"[^\w -]", lambda sign: quote(sign[0], safe=""), annotator)
    return file.with_name(f"{file.name}.{name}{SUFFIX}" if name else file.name + SUFFIX)


def read_copy(file: Path, annotator: str = "") -> NotebookNode:
    """The person's notebook as they left it. Their first starts as the unnamed one, or as the template."""
    template = _template()
    path = next(filter(Path.exists, [copy_path(file, annotator), copy_path(file)]), None)
    notebook, ours = template if path is None else _read(path), {cell.id: cell for cell in template.cells}
    if (first := _settings_cell(notebook)) is None:
        notebook.cells.insert(0, first := ours["settings"])
    for cell in notebook.cells:
        if cell.get("id") in ours and zlib.crc32(cell.source.encode()) in RELEASED_CELLS:
            cell.source = ours[cell.id].source
            for line in ours["settings"].source.splitlines():
                if (setting := _assignment(line)) and not _lines_that_set(setting[0], first.source):
                    first.source += f"\n{line}"
    return notebook


def assign(notebook: NotebookNode, given: Mapping[str, Any]) -> None:
    """Put these settings in place of the earlier ones."""
    if cell := _settings_cell(notebook):
        for name, value in given.items():
            cell.source = _assigned(cell.source, name, value)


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
    del notebook.metadata["caal"]  # it is no notebook of the repository's
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.update(outputs=[], execution_count=None)
            cell.metadata.jupyter = {"source_hidden": True}
    return notebook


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


def _lines_that_set(name: str, source: str) -> list[int]:
    return [i for i, line in enumerate(source.splitlines()) if re.match(rf"\s*{name}\s*=", line)]


def _assigned(source: str, name: str, value: Any) -> str:
    """The code with the name set. Only a literal is replaced: the user's code stays, and is overruled."""
    lines, assignment = source.splitlines(), f"{name} = {_literal(value)}"
    try:
        last = _lines_that_set(name, source)[-1]
        end = ast.parse(lines[last]).body[0].end_col_offset  # in bytes; a comment may follow
    except IndexError, SyntaxError:  # it is not set, or not by a line that stands alone
        return "\n".join([*lines, assignment])
    if _assignment(lines[last]):
        lines[last] = assignment + lines[last].encode()[end:].decode()
    else:
        lines.insert(last + 1, assignment)
    return "\n".join(lines)
