"""Load a named data set from the bundle, from the cache, or from its publisher."""

import hashlib
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from caal_core.data.catalogue import BUNDLED, CATALOGUE, DIGESTS, NEWSGROUPS, PAPER_SETS, STEEL_FEATURES
from caal_core.data.download import replies
from caal_core.data.files import replacing
from caal_core.data.publishers import SOURCES
from caal_core.parts import Array

__all__ = [
    "BUNDLED",
    "CATALOGUE",
    "NEWSGROUPS",
    "PAPER_SETS",
    "DatasetUnavailable",
    "digest",
    "is_available",
    "load_dataset",
]


class DatasetUnavailable(OSError):
    """No correct copy of a data set can be had. The message says how to supply one."""


def load_dataset(name: str, binary: bool = True) -> tuple[Any, Array]:
    """Return a set's unscaled features and its labels, downloading it on first use unless it is bundled.

    The rows come in one fixed, shuffled order, whatever order the copy at hand has them in. A copy whose
    values differ from those behind this project's figures gives a warning.

    Parameters
    ----------
    name : a key of `CATALOGUE`.
    binary : whether y is 1 for the paper's positive class and 0 for the rest, or holds the original labels.

    Returns
    -------
    X : a float array, but a DataFrame for `splice` and for the newsgroups, whose one column is "text" and
        whose index says "train" or "test".
    y : an array of labels.

    Examples
    --------
    >>> X, y = load_dataset("pima")
    >>> X.shape, int(y.sum())
    ((768, 8), 268)
    """
    path = _find(name) or _download(name)
    try:
        table = pd.read_json(path, lines=True) if name in NEWSGROUPS else pd.read_csv(path, engine="pyarrow")
        X, y = _checked(table, name)
    except Exception as error:  # a damaged file fails in as many ways as there are decoders
        raise DatasetUnavailable(
            f"{path} is not a correct copy of {name}: {error}. Delete it to download the set again. "
            + _how_to_supply(name)
        ) from error
    if digest(X, y) != DIGESTS[name]:
        warnings.warn(
            f"{path} has the shape and class counts of {name}, but not the values that this project's "
            "figures come from, so results may differ. If it is damaged, delete it to download it again.",
            stacklevel=2,
        )
    return X, (y == CATALOGUE[name].positive).astype(int) if binary else y


def digest(X: Any, y: Array) -> str:
    """A short hash of a set's original labels and its values, with numbers taken to about seven digits.

    >>> digest(*load_dataset("pima", binary=False)) == DIGESTS["pima"]
    True
    """
    if isinstance(X, pd.DataFrame):
        values = "\0".join(map(str, X.reset_index().to_numpy().ravel())).encode()
    else:
        values = (X + 0.0).astype("<f4").tobytes()  # the sum makes −0 equal 0
    return hashlib.sha256(values + "\0".join(map(str, y.tolist())).encode()).hexdigest()[:16]


def is_available(name: str) -> bool:
    """Whether the set is bundled or cached, so that loading it needs no network.

    >>> is_available("pima")
    True
    """
    return _find(name) is not None


def _find(name: str) -> Path | None:
    if not isinstance(name, str) or name not in CATALOGUE:
        raise ValueError(f"Unknown data set {name!r}. The names are {', '.join(CATALOGUE)}.")
    folders = [Path(__file__).with_name("bundled")] if name in BUNDLED else _folders()
    return next((path for folder in folders if (path := folder / _file_name(name)).is_file()), None)


def _file_name(name: str) -> str:
    return "newsgroups.jsonl.gz" if name in NEWSGROUPS else f"{name}.csv.gz"


def _folders() -> list[Path]:
    """The folders to look in. Downloads go to the last: the user's cache, unless CAAL_DATA can take them."""
    from platformdirs import user_cache_path

    cache = user_cache_path("caal") / "data"
    if not os.environ.get("CAAL_DATA"):
        return [cache]
    named = Path(os.environ["CAAL_DATA"]).expanduser().resolve()
    return [named, cache] if named.exists() and not os.access(named, os.W_OK) else [named]


def _download(name: str) -> Path:
    """Cache the publisher's copy. It is checked first, and appears whole or not at all."""
    if os.environ.get("CAAL_OFFLINE", "0") not in ("", "0"):
        raise DatasetUnavailable(f"{name} is not cached and CAAL_OFFLINE is set. {_how_to_supply(name)}")
    table, path = _fetch(name), _folders()[-1] / _file_name(name)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            if name in NEWSGROUPS:
                table.to_json(draft, orient="records", lines=True)
            else:
                table.to_csv(draft, index=False)
    except OSError as error:
        raise DatasetUnavailable(
            f"Could not store {name} in {path.parent} ({error}). Set CAAL_DATA to a folder you can write to."
        ) from error
    return path


def _fetch(name: str) -> pd.DataFrame:
    """The first copy that has the known values or, failing that, the first of the right shape and counts."""
    failures: dict[str, str] = {}
    inexact = []
    for source, files in replies(SOURCES[name], failures):
        try:
            table = source.parse(*files)
            held = NEWSGROUPS if name in NEWSGROUPS else [name]
            found = {each: digest(*_checked(table, each)) for each in held}
            if found.items() <= DIGESTS.items():
                return table
            inexact.append(table)
        except Exception as error:  # a wrong reply fails in as many ways as there are parsers
            failures[source.urls[0]] = f"the reply is not this data set ({error})"
    if inexact:
        return inexact[0]
    tried = "".join(f"\n  {url}: {cause}" for url, cause in failures.items())
    raise DatasetUnavailable(f"Could not get {name}.{tried}\n{_how_to_supply(name)}")


def _checked(table: pd.DataFrame, name: str) -> tuple[Any, Array]:
    """Split a table into X and y in their canonical order, if it has the catalogue's shape and counts."""
    entry = CATALOGUE[name]
    if entry.kind == "text":
        table = table[table["group"].isin(list(entry.counts))][["split", "text", "group"]]
    elif set(STEEL_FEATURES) <= set(table.columns):
        table = table[[*STEEL_FEATURES, *table.columns.difference(STEEL_FEATURES)]]
    table = _in_canonical_order(table)
    table = table.set_index("split") if entry.kind == "text" else table
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    if X.shape != (entry.n_rows, entry.n_features):
        raise ValueError(f"its shape is {X.shape}, not {(entry.n_rows, entry.n_features)}")
    if y.value_counts().to_dict() != entry.counts:
        raise ValueError(f"its class counts are {y.value_counts().head(20).to_dict()}, not {entry.counts}")
    if X.isna().any(axis=None):
        raise ValueError("it has empty cells")
    return np.array(X, dtype=float, order="C") if entry.kind == "numbers" else X, np.array(y.tolist())


def _in_canonical_order(table: pd.DataFrame) -> pd.DataFrame:
    """The rows sorted by their values, then shuffled one fixed way, so every copy gives the same folds."""
    keys = [pd.factorize(column, sort=True)[0] for _, column in table.items()]
    shuffle = np.random.RandomState(0).permutation(len(table))  # NumPy promises never to change this stream
    return table.iloc[np.lexsort(keys)[shuffle]].reset_index(drop=True)


def _how_to_supply(name: str) -> str:
    form = (
        "one JSON object a line, with group, split and text"
        if name in NEWSGROUPS
        else "a header, the features, and the original label last"
    )
    return (
        f"To supply it, put {_file_name(name)} ({form}) in {_folders()[0]}, or set CAAL_DATA to a folder "
        f'that holds it. load_dataset("{name}") writes that file on any machine that is online.'
    )
