"""What a run is cached under: a digest of its values, and the versions of the code that they refer to."""

import hashlib
import pickle
import platform
import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from caal_core.sources import TRACKED

ALWAYS = ("caal_core", "numba", "numpy", "pandas", "scipy", "sklearn")  # these compute every run
# Their versions say what their code does. Any other code, unless it is tracked, is the user's.
LIBRARIES = frozenset({*ALWAYS, "imblearn", "skactiveml", *sys.stdlib_module_names})
SHORT = 16  # hexadecimal digits of a digest that people see
_PLAIN = {str, bytes, int, float, bool, type(None), tuple, list, dict}


class Fingerprint(NamedTuple):
    """What a value is known by."""

    digest: str
    packages: frozenset[str]  # whose code the value refers to

    @property
    def has_users_code(self) -> bool:
        """Whether it refers to code that could give other results with nothing here having changed."""
        return not self.packages <= LIBRARIES | TRACKED.keys()


def fingerprint(value: object) -> Fingerprint | None:
    """A digest of the value, or None if it holds something that has no value, such as a lock."""
    describer = _Describer((digest := hashlib.sha256()).update)
    try:
        describer.dump(value)
    except pickle.PicklingError, TypeError, ValueError, AttributeError, RecursionError:
        return None
    return Fingerprint(digest.hexdigest(), frozenset(describer.packages))


def versions(packages: Iterable[str] = ()) -> dict[str, str]:
    """Of Python, of what computes every run, and of these packages. A tracked one's is its digest."""
    found = {"python": "{}.{}".format(*platform.python_version_tuple())}
    for name in sorted({*ALWAYS, *packages} - sys.stdlib_module_names):
        module = import_module(name) if name in LIBRARIES else sys.modules.get(name)
        version = TRACKED[name].digest[:SHORT] if name in TRACKED else getattr(module, "__version__", None)
        if version is not None:
            found[name] = str(version)
    return found


def edited(packages: Iterable[str]) -> list[str]:
    """The files of these packages, if they are tracked, that have been written since they were imported."""
    return [path for name in TRACKED.keys() & packages for path in TRACKED[name].edited()]


class _Describer(pickle.Pickler):
    """Walks a value as pickle does, into a hash, and notes whose code it meets."""

    def __init__(self, write: Callable[[bytes], None]) -> None:
        super().__init__(SimpleNamespace(write=write), protocol=5)
        self.fast = True  # equal values give equal bytes, whether or not they are one object
        self.packages: set[str] = set()

    def persistent_id(self, value: Any) -> object:
        """What to describe in the value's place, or None for the value itself."""
        if type(value) in _PLAIN:
            return None
        home = _home(value)
        self.packages.add(package := home.partition(".")[0])
        if isinstance(value, ModuleType):
            return home
        if isinstance(value, type):  # pickle checks that a library really has a class of this name
            return None if package in LIBRARIES else (home, value.__qualname__)
        return _contents(value)


def _home(value: Any) -> str:
    """The module that defines a value. A function can borrow another's `__module__`, but not its globals."""
    if isinstance(value, FunctionType | ModuleType):
        return str(getattr(value, "__globals__", vars(value)).get("__name__"))
    return getattr(value, "__module__", None) or type(value).__module__


def _contents(value: Any) -> object:
    """What matters of the values that pickle cannot write, or would write differently from time to time."""
    match value:
        case np.ndarray() if type(value) is np.ndarray and not value.dtype.hasobject:
            return str(value.dtype), value.shape, hashlib.sha256(np.ravel(value).view(np.uint8).data).digest()
        case sparse.sparray() | sparse.spmatrix():
            rows = value.tocsr()
            return value.format, value.shape, rows.data, rows.indices, rows.indptr
        case pd.DataFrame():
            columns = [(name, column.dtype, column.to_numpy()) for name, column in value.items()]
            return value.index, value.attrs, columns
        case set() | frozenset():
            return "set", sorted(value, key=repr)
        case FunctionType():  # its name does not tell one lambda, or one closure, from another
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            traits = {name: trait for name, trait in vars(value).items() if not name.startswith("_")}
            return _home(value), value.__code__, closure, value.__defaults__, value.__kwdefaults__, traits
        case CodeType():
            return value.co_qualname, value.co_code, value.co_consts, value.co_names
        case _ if hasattr(value, "__wrapped__"):  # compiled by Numba, or cached
            return type(value), value.__wrapped__
    return None
