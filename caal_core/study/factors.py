"""Factors: the settings, such as the batch size, of which a table of results holds several values."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import fields, is_dataclass
from numbers import Real
from types import FunctionType

import pandas as pd

RUN = ["dataset", "method", "run"]
# The arguments of `sweep` that it records as columns. But for the first two, a default is left out.
SETTINGS = (
    *("batch_size", "random_state", "first_labels", "folds", "split", "thin", "oracle"),
    *("max_pool", "max_test", "classifier", "keep", "embed", "embedding"),
)
DEFAULT = "default"

type Level = dict[str, str]  # a value of each factor


def describe(value: object) -> float | str:
    """A setting as a cell of a table: a number, or else one line that is the same in every process."""
    if isinstance(value, Real) and not isinstance(value, bool):
        return value  # type: ignore[return-value]
    text = value.__name__ if isinstance(value, FunctionType) else _brief(value)
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", text).split())


def _brief(value: object) -> str:
    """Its repr, less a dataclass's fields that have their defaults, as scikit-learn's estimators print."""
    if not is_dataclass(value) or isinstance(value, type):
        return repr(value)
    given = {field: getattr(value, field.name) for field in fields(value) if field.repr}
    changed = [f"{f.name}={_brief(part)}" for f, part in given.items() if repr(part) != repr(f.default)]
    return f"{type(value).__name__}({', '.join(changed)})"


def factors_in(results: pd.DataFrame, named: str | Sequence[str] = ()) -> list[str]:
    """The columns that are named, and the settings that it then takes to tell a method's runs apart.

    >>> runs = pd.DataFrame(dict(dataset="d", method="m", run=0, batch_size=[1, 10], random_state=0))
    >>> factors_in(runs)
    ['batch_size']
    """
    factors = [named] if isinstance(named, str) else list(named)
    if missing := [name for name in factors if name not in results]:
        raise ValueError(f"The table has no column {missing[0]!r} to be a factor.")
    for name in SETTINGS:
        if name in results and name not in factors and results[name].nunique(dropna=False) > 1:
            by_run = results.groupby([*results.columns.intersection(RUN), *factors], dropna=False)
            if by_run[name].nunique(dropna=False).max() > 1:
                factors.append(name)
    return factors


def by_level(results: pd.DataFrame, factors: Sequence[str]) -> Iterator[tuple[Level, pd.DataFrame]]:
    """The rows at each combination of the factors' values, in the table's order. With no factors, all."""
    if not factors:
        yield {}, results
        return
    for values, rows in results.groupby(list(factors), sort=False, dropna=False):
        yield dict(zip(factors, map(as_text, values), strict=True)), rows


def as_text(value: object) -> str:
    """A setting's value, the same whether joining or saving has made a float of it or not."""
    return DEFAULT if pd.isna(value) else str(value).removesuffix(".0")


def in_words(level: Level) -> str:
    """A level as titles give it.

    >>> in_words({"batch_size": "10", "oracle": "0.1"})
    'batch size 10, oracle 0.1'
    """
    return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in level.items())
