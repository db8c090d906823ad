"""The identity of this package's code: what its modules say, less docstrings, comments and layout."""

from __future__ import annotations

import ast
import hashlib
import sys
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from importlib.util import find_spec, resolve_name
from pathlib import Path

PACKAGE = "caal_core"
TABLE = f"{PACKAGE}.methods"
ENCODER = f"{PACKAGE}.data.encoding"
# Imports of these are not followed: the table names every method, and the rest have no part in most runs.
_APART = {TABLE, ENCODER, f"{PACKAGE}.log"}
_NUMERICAL = {"numba", "numpy", "scipy", "sklearn"}

_ROOT = Path(__file__).parent.parent
_PATHS = {
    ".".join([PACKAGE, *path.relative_to(_ROOT).with_suffix("").parts]): path
    for path in _ROOT.rglob("[a-z_]*.py")
    if path.stem != "__init__"
}
# Read on import, because a file that is edited later no longer says what this process runs.
SOURCES = {module: path.read_bytes() for module, path in _PATHS.items()}


def with_imports(modules: Iterable[str]) -> frozenset[str]:
    """These modules of the package, and all those that they import."""
    found: set[str] = set()
    waiting = SOURCES.keys() & modules
    while waiting:
        module = waiting.pop()
        found.add(module)
        waiting |= (SOURCES.keys() & _parse(module, SOURCES[module])[1]) - found - _APART
    return frozenset(found)


@cache
def code_digest(modules: frozenset[str]) -> str:
    """A digest of the modules as this process imported them, and of their libraries' versions."""
    parsed = [_parse(module, SOURCES.get(module, b"")) for module in sorted(modules)]
    imported = {name.partition(".")[0] for _, names in parsed for name in names}
    libraries = sorted((imported | _NUMERICAL) - sys.stdlib_module_names - {PACKAGE})
    versions = [
        (name, getattr(import_module(name), "__version__", "")) for name in libraries if find_spec(name)
    ]
    return hashlib.sha256(repr(([tree for tree, _ in parsed], versions)).encode()).hexdigest()


def edited(modules: Iterable[str]) -> list[str]:
    """Those of the modules whose code on disk has changed since this process imported the package."""
    return sorted(
        module
        for module in modules
        if _parse(module, _PATHS[module].read_bytes())[0] != _parse(module, SOURCES[module])[0]
    )


@cache
def _parse(module: str, source: bytes) -> tuple[str, frozenset[str]]:
    """A module's code in a standard form, and the names that it imports."""
    tree, imports = ast.parse(source), set()
    for node in ast.walk(tree):
        if (
            isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
            and ast.get_docstring(node) is not None
        ):
            del node.body[0]
        elif isinstance(node, ast.Import):
            imports |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            imports |= {origin, *(f"{origin}.{alias.name}" for alias in node.names)}
    return ast.dump(tree), frozenset(imports)
