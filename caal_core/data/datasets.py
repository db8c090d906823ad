"""Load a named data set from the bundle, from the cache, or from its publisher."""

import gzip
import hashlib
import os
import zlib
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from caal_core.data import copies
from caal_core.data.catalogue import (
    BUNDLED,
    CATALOGUE,
    DIGESTS,
    EMBEDDED,
    NEWSGROUPS,
    PAPER_SETS,
    STEEL_FEATURES,
    TWENTY_GROUPS,
)
from caal_core.data.download import download
from caal_core.data.publishers import SOURCES
from caal_core.data.text.embedding import FILES, MODEL, Pretrained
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

type Features = Array | pd.DataFrame
_DAMAGE = (ValueError, LookupError, TypeError, EOFError, gzip.BadGzipFile, zlib.error)  # how a bad file fails


class DatasetUnavailable(OSError):
    """No correct copy of a data set can be had. The message says how to supply one."""


def load_dataset(name: str, binary: bool = True, *, verify: bool = True) -> tuple[Any, Array]:
    """Return a set's unscaled features and its labels, downloading it on first use unless it is bundled.

    The rows come in one fixed, shuffled order, whatever order the copy at hand has them in.

    Parameters
    ----------
    name : a key of `CATALOGUE`. A set of texts with "-minilm" after its name gives their embeddings, which
        the pretrained model makes on first use.
    binary : whether y is 1 for the set's positive class and 0 for the rest, or holds the original labels.
        banking77 and the twenty newsgroups have no positive class, and always keep their labels.
    verify : whether to refuse a copy whose values differ from those behind this project's figures. The
        sets that the variable CAAL_UNVERIFIED names, with commas between, are not refused either.

    Returns
    -------
    X : a float array, but a DataFrame for `splice` and for texts, whose one column is "text" and whose
        index says "train" or "test".
    y : an array of labels.

    Examples
    --------
    >>> X, y = load_dataset("pima")
    >>> X.shape, int(y.sum())
    ((768, 8), 268)
    """
    published = _published(name)
    unverified = os.environ.get("CAAL_UNVERIFIED", "").replace(",", " ").split()
    X, y = _load(published, verify and published not in unverified)
    positive = CATALOGUE[name].positive
    labels = (y == positive).astype(int) if binary and positive is not None else y
    return X if name == published else _embedded(X, name), labels


def digest(X: Features, y: Array) -> str:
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
    published = _published(name)
    return copies.find(published) is not None and (name == published or _has_model())


def _published(name: str) -> str:
    """The set itself or, for embeddings, that of their texts."""
    if not isinstance(name, str) or name not in CATALOGUE:
        raise ValueError(f"Unknown data set {name!r}. The names are {', '.join(CATALOGUE)}.")
    return name.removesuffix(EMBEDDED)


def _load(name: str, verify: bool) -> tuple[Features, Array]:
    paths = copies.find(name) or _download(name, verify)
    files = " with ".join(map(str, paths))
    remedy = "Install this package again." if name in BUNDLED else "Delete it to download the set again."
    try:
        X, y = _checked(table := copies.read(name, paths), name)
    except _DAMAGE as error:
        if name in BUNDLED:
            raise
        raise DatasetUnavailable(
            f"{files} is not a correct copy of {name}: {error}. {remedy} {copies.how_to_supply(name)}"
        ) from error
    if verify and not _has_known_values(name, table, X, y):
        raise DatasetUnavailable(f"{files} {_other_values(name)} {remedy}")
    return X, y


def _has_known_values(name: str, table: pd.DataFrame, X: Features, y: Array) -> bool:
    if name == TWENTY_GROUPS:
        return all(digest(*_checked(table, pair)) == DIGESTS[pair] for pair in NEWSGROUPS)
    return digest(X, y) == DIGESTS[name]


def _other_values(name: str) -> str:
    return (
        f"has the shape and class counts of {name}, but not the values behind this project's figures. "
        f'To use it knowingly, call load_dataset("{name}", verify=False), or set CAAL_UNVERIFIED={name}.'
    )


def _download(name: str, verify: bool) -> list[Path]:
    """Cache the publisher's copy, once it has been checked."""
    if os.environ.get("CAAL_OFFLINE", "0") not in ("", "0"):
        raise DatasetUnavailable(
            f"{name} is not cached and CAAL_OFFLINE is set. {copies.how_to_supply(name)}"
        )
    table = _fetch(name, verify)
    try:
        return copies.write(name, table)
    except OSError as error:
        raise DatasetUnavailable(
            f"Could not store {name} in {copies.folders()[-1]} ({error}). "
            "Set CAAL_DATA to a folder you can write to."
        ) from error


def _fetch(name: str, verify: bool) -> pd.DataFrame:
    """The first correct copy among the set's sources."""
    failures = ""
    for source in SOURCES[name]:
        failures += f"\n  {source.urls[0]}: "
        try:
            files = [download(url) for url in source.urls]
        except OSError as error:
            failures += f"the download failed ({error})"
            continue
        try:
            X, y = _checked(table := source.parse(*files), name)
        except Exception as error:  # a wrong reply fails in as many ways as there are parsers
            failures += f"the reply is not this data set ({error})"
            continue
        if not verify or _has_known_values(name, table, X, y):
            return table
        failures += f"the reply {_other_values(name)}"
    raise DatasetUnavailable(f"Could not get {name}.{failures}\n{copies.how_to_supply(name)}")


def _embedded(X: pd.DataFrame, name: str) -> Array:
    """The texts' vectors, which the model keeps on disk."""
    if not (model := Pretrained()).available:
        raise DatasetUnavailable(
            f'{name} is made by the pretrained model of texts, which needs pip install "caal[text]" and one '
            f"download of {MODEL}. Here there are {model.note}."
        )
    return model(X["text"].tolist()).astype(float)


def _has_model() -> bool:
    if not find_spec("fastembed"):
        return False
    from huggingface_hub import try_to_load_from_cache

    return all(isinstance(try_to_load_from_cache(MODEL, file), str) for file in FILES)


def _checked(table: pd.DataFrame, name: str) -> tuple[Features, Array]:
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
