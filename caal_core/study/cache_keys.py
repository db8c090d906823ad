"""A digest of a value and of the code behind it, under which its results can be cached."""

import dis
import hashlib
import os
import pickle
import re
import site
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, cached_property
from importlib import import_module, metadata
from pathlib import Path
from types import (
    BuiltinFunctionType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from caal_core.learner.active_learner import ActiveLearner
from caal_core.study.sources import PACKAGES, SOURCES, TABLE

_PLAIN = {str, bytes, int, float, bool, type(None), tuple, list, dict}
_BY_NAME = {ActiveLearner.__module__, TABLE}  # these can reach any method, given its name
# The ways in which a user's code can read what no key describes: files, the environment, the network, clocks.
_OUTSIDE_MODULES = re.compile(
    r"_?(os|posix|nt|(generic|posix|nt)path|io|pathlib|glob|shutil|subprocess|socket|sqlite3|dbm|shelve|mmap|time"
    r"|(zip|tar)file|gzip|bz2|lzma|fileinput|linecache|configparser|importlib|urllib|http|requests|httpx|h5py)"
)
_OUTSIDE_NAMES = re.compile(
    r"open|input|environ|getenv|argv|(read|load|scan|fetch|open)_\w+|read|load(txt|mat)?|imread"
    r"|(gen)?from_?(txt|file|pretrained)|memmap|eval|exec|__import__|globals"
)
# What Python keeps in a class about the class, as against what its author wrote.
_BOOKKEEPING = {
    "__annotate_func__",
    "__annotations__",
    "__annotations_cache__",
    "__dataclass_fields__",
    "__dataclass_params__",
    "__dict__",
    "__doc__",
    "__firstlineno__",
    "__module__",
    "__slotnames__",
    "__weakref__",
    "_abc_impl",
}


class Fingerprint(NamedTuple):
    """What a value is known by."""

    digest: str
    modules: frozenset[str]  # of this package, whose code the value refers to


def fingerprint(value: Any, runs: bool = True) -> Fingerprint | None:
    """A digest of the value, or None if it cannot be described or may read anything outside itself.

    A lock or a user's whole module cannot be described. If the value `runs`, unlike mere data, a text in it
    that names a file is taken as a sign that the file is read.
    """
    describer = _Describer(digest := hashlib.sha256(), runs)
    try:
        describer.dump(value)
    except pickle.PicklingError, TypeError, ValueError, AttributeError, ImportError, RecursionError:
        return None
    return Fingerprint(digest.hexdigest(), frozenset(describer.modules))


class _Describer(pickle.Pickler):
    """Walks a value as pickle does, into a hash. Code, which pickle would only name, is described in full.

    This package's code is named, with its module noted. A library's is named, with its version. A user's is
    spelt out as compiled, which is what will run, with the globals and closure values that it uses.
    """

    def __init__(self, digest: Any, runs: bool) -> None:
        super().__init__(SimpleNamespace(write=digest.update), protocol=5)
        self.fast = True  # equal values give equal bytes, whether or not they are one object
        self.modules: set[str] = set()
        self._runs = runs
        self._seen: dict[Any, int] = {}

    def persistent_id(self, value: Any) -> Any:
        """What to describe in the value's place, or None for the value itself."""
        if self._runs and _reaches_outside(value):
            raise pickle.PicklingError(f"{value!r} may read a file or the environment")
        if type(value) in _PLAIN:
            return None
        if isinstance(value, type | FunctionType):
            return self._definition(value)
        if isinstance(value, ModuleType):
            if _is_ours(value.__name__):
                self.modules |= (
                    {value.__name__} if value.__name__ in SOURCES.keys() - _BY_NAME else set(SOURCES)
                )
            elif not _is_library(value.__name__):
                raise pickle.PicklingError(f"{value.__name__} is a user's module")
            return value.__name__, _version(value.__name__)
        return _contents(value)

    def _definition(self, value: Any) -> Any:
        if value in self._seen:
            return "again", self._seen[value]
        self._seen[value] = len(self._seen)
        is_class = isinstance(value, type)
        home = value.__module__ if is_class else value.__globals__.get("__name__", "")
        known = _is_library(home) or _is_ours(home)
        if known:
            self.modules |= SOURCES.keys() & {home}
        if is_class:
            if known:
                return home, value.__qualname__, _version(home)
            written = {name: member for name, member in vars(value).items() if name not in _BOOKKEEPING}
            return value.__name__, value.__bases__, written
        made_with = [cell.cell_contents for cell in value.__closure__ or ()], value.__defaults__
        if known and "<" not in value.__qualname__ and value.__module__ == home:
            return home, value.__qualname__, _version(home)
        if not known and any(map(_OUTSIDE_NAMES.fullmatch, _names(value.__code__))):
            raise pickle.PicklingError(f"{value.__name__} may read a file or the environment")
        used = {} if known else dict(_globals_used(value.__code__, value.__globals__))
        if any(getattr(thing, "__module__", None) in _BY_NAME for thing in used.values()):
            self.modules |= set(SOURCES)
        attributes = {name: thing for name, thing in vars(value).items() if not name.startswith("__")}
        return value.__code__, made_with, value.__kwdefaults__, attributes, used, known and _version(home)


def _reaches_outside(value: Any) -> bool:
    """Whether the value is a file's name, or a module, class or library function that reads such things."""
    if isinstance(value, str):
        return ("." in value or os.sep in value) and os.path.isfile(value)
    if isinstance(value, ModuleType):
        return bool(_OUTSIDE_MODULES.fullmatch(value.__name__.partition(".")[0]))
    if isinstance(value, type | FunctionType | BuiltinFunctionType):
        home = value.__module__ or ""
        named = not isinstance(value, type) and _OUTSIDE_NAMES.fullmatch(value.__name__)
        return bool(_OUTSIDE_MODULES.fullmatch(home.partition(".")[0]) or named)
    return False


def _names(code: CodeType) -> Iterator[str]:
    """The globals and attributes that the code names, in nested functions too."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _contents(value: Any) -> Any:
    """What matters of the values that pickle cannot write, or would write differently from time to time."""
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return str(value.dtype), value.shape, hashlib.sha256(np.ravel(value).view(np.uint8).data).digest()
    if sparse.issparse(value):
        rows = value.tocsr()
        return value.format, value.shape, rows.data, rows.indices, rows.indptr
    if isinstance(value, pd.DataFrame):
        return (
            value.index,
            value.attrs,
            [(name, column.dtype, column.to_numpy()) for name, column in value.items()],
        )
    if isinstance(value, set | frozenset):
        return "set", sorted(value, key=repr)
    if isinstance(value, CodeType):
        names = (
            value.co_names,
            value.co_varnames,
            value.co_freevars,
            value.co_argcount,
            value.co_kwonlyargcount,
        )
        return sys.version_info[:2], value.co_code, value.co_exceptiontable, value.co_consts, names
    if isinstance(value, MethodType):
        return value.__func__, value.__self__
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, cached_property):
        return "cached", value.func
    if isinstance(value, MemberDescriptorType):
        return "slot", value.__name__
    if isinstance(value, staticmethod | classmethod):
        return type(value), value.__func__
    if type(value).__module__.startswith(("numba.", "functools")) and hasattr(value, "__wrapped__"):
        return type(value), value.__wrapped__
    return None


def _globals_used(code: CodeType, namespace: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """The globals that the code reads and the modules that it imports, in nested functions too."""
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in namespace:
            yield step.argval, namespace[step.argval]
        elif step.opname == "IMPORT_NAME":
            yield f"import {step.argval}", import_module(step.argval)
        elif isinstance(step.argval, CodeType):
            yield from _globals_used(step.argval, namespace)


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] in PACKAGES


@cache
def _is_library(module: str) -> bool:
    """Whether the module belongs to Python or to another installed distribution."""
    top = module.partition(".")[0]
    if top in (*PACKAGES, "__main__") or top not in sys.modules:
        return False
    file = getattr(sys.modules.get(module), "__file__", None) or getattr(sys.modules[top], "__file__", None)
    if file is None:
        return top in sys.stdlib_module_names
    homes = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(Path(file).is_relative_to(home) for home in homes)


@cache
def _version(module: str) -> str:
    """A library's version, and the module's source in case it was installed again under the same one."""
    top = module.partition(".")[0]
    if top in PACKAGES or top in sys.stdlib_module_names:
        return ""
    version = getattr(sys.modules[top], "__version__", None) or [
        metadata.version(name) for name in metadata.packages_distributions().get(top, [top])
    ]
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    source = Path(file).read_bytes() if file.endswith(".py") else b""
    return f"{version} {hashlib.sha256(source).hexdigest()}"
