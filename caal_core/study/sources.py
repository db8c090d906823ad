"""The identity of this package's code: what its modules say, less docstrings, comments and layout."""

import ast
import hashlib
import sys
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module, metadata
from importlib.util import find_spec, resolve_name
from pathlib import Path

from caal_core.data.columns.encoding import Encoder
from caal_core.data.text.embedding import Embedder
from caal_core.methods import Method
from caal_core.store.log import LabelLog

TABLE, ENCODER, EMBEDDER = Method.__module__, Encoder.__module__, Embedder.__module__
# Imports of these are not followed, as they have no part in most runs.
_APART = {ENCODER, EMBEDDER, LabelLog.__module__}
_NUMERICAL = {"numba", "numpy", "pandas", "scipy", "sklearn"}

PACKAGES: set[str] = set()
SOURCES: dict[str, bytes] = {}
_PATHS: dict[str, Path] = {}


def track(package: str, folder: Path) -> None:
    """Make a package's code part of the keys of the runs that use it. Call this as it is imported.

    The files are read now, because one that is edited later no longer says what this process runs.
    """
    PACKAGES.add(package)
    for path in folder.rglob("[a-z_]*.py"):
        module = ".".join([package, *path.relative_to(folder).with_suffix("").parts]).removesuffix(
            ".__init__"
        )
        _PATHS[module], SOURCES[module] = path, path.read_bytes()


track(__name__.partition(".")[0], Path(__file__).parents[1])


def with_imports(modules: Iterable[str]) -> frozenset[str]:
    """These tracked modules, all those that they import, and the packages that hold them."""
    found: set[str] = set()
    waiting = SOURCES.keys() & modules
    while waiting:
        module = waiting.pop()
        found.add(module)
        waiting |= (SOURCES.keys() & _parse(module, SOURCES[module])[1]) - found - _APART
    parents = {module.rsplit(".", up)[0] for module in found for up in range(module.count(".") + 1)}
    return frozenset(SOURCES.keys() & parents)


@cache
def code_digest(modules: frozenset[str]) -> str:
    """A digest of the modules as this process imported them, and of their libraries' versions."""
    for package in {module.partition(".")[0] for module in modules}:
        import_module(package)  # a worker may not have met it yet
    parsed = [_parse(module, SOURCES.get(module, b"")) for module in sorted(modules)]
    imported = {name.partition(".")[0] for _, names in parsed for name in names}
    libraries = sorted((imported | _NUMERICAL) - sys.stdlib_module_names - PACKAGES)
    versions = [(name, _version(name)) for name in libraries if find_spec(name)]
    return hashlib.sha256(repr(([tree for tree, _ in parsed], versions)).encode()).hexdigest()


def _version(library: str) -> str:
    """The version that is loaded or, of a library that most runs never load, the one installed."""
    if library not in _NUMERICAL:
        with suppress(metadata.PackageNotFoundError):
            return metadata.version(library)
    return getattr(import_module(library), "__version__", "")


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
    package = module if module in _PATHS and _PATHS[module].stem == "__init__" else module.rpartition(".")[0]
    # The table imports every method's parts, and a run's key names its own. Only what `Method` calls counts.
    called = {
        name.id
        for function in ast.walk(tree)
        if module == TABLE and isinstance(function, ast.FunctionDef)
        for name in ast.walk(function)
        if isinstance(name, ast.Name)
    }
    for node in ast.walk(tree):
        if (
            isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
            and ast.get_docstring(node) is not None
        ):
            del node.body[0]
        elif isinstance(node, ast.Import):
            imports |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            origin = resolve_name("." * node.level + (node.module or ""), package)
            if module != TABLE or any((alias.asname or alias.name) in called for alias in node.names):
                imports |= {origin, *(f"{origin}.{alias.name}" for alias in node.names)}
    return ast.dump(tree), frozenset(imports)
