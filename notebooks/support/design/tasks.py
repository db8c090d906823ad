"""The tasks that `auto` is designed on. None of their data sets is in the benchmark."""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.io import arff
from sklearn.datasets import load_digits

from caal_core.data.datasets import CATALOGUE, load_dataset
from caal_core.parts import Array
from support.benchmark import pools
from support.benchmark.pools import EMBEDDING, IDLE, TELLING, TEXT, Pool
from support.benchmark.tasks import packaged

IDLE_COLUMNS = "idle columns"
MAX_ROWS = 12_000  # of a set, drawn at random
# A set, its rare class, and the share that the class is thinned to if it is commoner.
RARE = [
    ("steel", "Dirtiness", 0.03), ("steel", "Stains", 0.04), ("steel", "Pastry", 0.08),
    ("steel", "Z_Scratch", 0.04), ("rwine", "7", 0.06), ("sleaf", "7", 0.04),
    ("sleaf", "11", 0.07), ("wave", "0", 0.03), ("splice", "EI", 0.03),
    ("shuttle", "4", 0.03), ("skin", "1", 0.03), ("satimage", "4", 0.1),
    ("satimage", "5", 0.03), ("optdigits", "8", 0.04), ("optdigits", "3", 0.02),
    ("car", "good", 0.04), ("nursery", "very_recom", 0.03), ("kr-vs-k", "draw", 0.04),
    ("flare", "F", 0.05), ("fars", "No_Injury", 0.03), ("pc1", "true", 0.07),
    ("gcredit", "2", 0.08), ("vowel", "0", 0.05), ("bcancer", "M", 0.05),
]  # fmt: skip
TWO = [
    ("bcancer", "M"), ("gcredit", "2"), ("wave", "2"), ("steel", "Other_Faults"), ("ionosphere", "b"),
    ("mammographic", "1"), ("australian", "1"), ("splice", "N"), ("rwine", "5"),
]  # fmt: skip
ALL = ["steel", "wave", "cmc", "satimage", "optdigits", "car", "flare", "sleaf", "dermatology", "vowel"]
NAMES = {
    **{f"{name} {label} (rare)": (name, label, share) for name, label, share in RARE},
    **{f"{name} {label} (two)": (name, label, 1.0) for name, label in TWO},
    **{f"{name} (all)": (name, "", 1.0) for name in ALL},
}


def load_task(task: str) -> tuple[Array, Array]:
    """The features of one of `NAMES`, and its classes as numbers. The class that the task names is 1."""
    name, label, share = NAMES[task]
    X, labels = _load_set(name)
    order = np.random.default_rng(0).permutation(len(labels))[:MAX_ROWS]
    X, labels = X[order], labels[order]
    if not label:
        return X, np.unique(labels, return_inverse=True)[1]
    y = (labels == label).astype(int)
    kept = (y == 0) | (y.cumsum() * (1 - share) <= share * np.sum(y == 0))
    return X[kept], y[kept]


@cache
def _load_set(name: str) -> tuple[Array, Array]:
    if name == "optdigits":
        X, labels = load_digits(return_X_y=True)
    elif name in CATALOGUE:
        X, labels = load_dataset(name, binary=False)
    else:
        X = _read_packaged(name)
        labels = X.pop(X.columns[-1]).astype(str).str.strip()
    return pd.get_dummies(pd.DataFrame(X)).to_numpy(float), np.asarray(labels).astype(str)


def _read_packaged(name: str) -> pd.DataFrame:
    folder = packaged(f"classification/{name}")
    if name == "pc1":
        table = pd.DataFrame(arff.loadarff(folder / "pc1.arff")[0])
        return table.assign(defects=table["defects"].str.decode("ascii"))
    if name == "satimage":
        return pd.read_csv(folder / "sat.trn.txt", sep=" ", header=None)
    return pd.read_csv(folder / f"{name}.dat", header=None, comment="@", skipinitialspace=True)


def _raw_table(name: str) -> tuple[pd.DataFrame, Array]:
    """A table with its categories and gaps, and its positive class."""
    if name == "crx":
        table = _read_packaged(name).replace("?", np.nan)
    elif name == "german":
        table = pd.read_csv(packaged("classification/german/german.data.txt"), sep=" ", header=None)
    else:
        X, y = load_task(name)
        return pd.DataFrame(X).add_prefix("x"), y
    labels = table.pop(table.columns[-1])
    return table.add_prefix("x"), (labels != labels.mode()[0]).to_numpy(int)


def _with_idle_columns(loader: pools.Loader) -> pools.Data:
    """Texts beside a credit table's numbers and categories, which say nothing about them."""
    (X, y), table = loader(), _raw_table("german")[0].iloc[:, :8]
    return pd.DataFrame(X).join(table.sample(len(y), replace=True, random_state=0).reset_index(drop=True)), y


_TABLES = (
    "crx",
    "german",
    "steel Z_Scratch (rare)",
    "satimage 5 (rare)",
    "pc1 true (rare)",
    "car good (rare)",
)
_intents, _digits = partial(pools.intents, False), partial(pools.load_images, "scanned digits")
_letters = partial(pools.load_images, "printed letters")
POOLS = (
    Pool("printed letters", EMBEDDING, _letters),
    Pool("printed letters, long-tailed", EMBEDDING, partial(pools.long_tailed, _letters)),
    Pool("scanned digits", EMBEDDING, _digits),
    Pool("scanned digits, long-tailed", EMBEDDING, partial(pools.long_tailed, _digits)),
    Pool("30 design intents", EMBEDDING, partial(pools.embedded, partial(_intents, 30))),
    Pool("10 design intents", EMBEDDING, partial(pools.embedded, partial(_intents, 10))),
    Pool(
        "10 design intents, long-tailed",
        EMBEDDING,
        partial(pools.embedded, partial(pools.long_tailed, partial(_intents, 10))),
    ),
    Pool(
        "20 design intents, long-tailed",
        EMBEDDING,
        partial(pools.embedded, partial(pools.long_tailed, partial(_intents, 20))),
    ),
    Pool("design newsgroups", EMBEDDING, partial(pools.embedded, partial(pools.newsgroups, False))),
    Pool("Nagtegaal_2019", EMBEDDING, partial(pools.embedded, partial(pools.load_review, "Nagtegaal_2019"))),
    Pool("20 design intents", TEXT, partial(_intents, 20)),
    Pool("20 design intents", IDLE_COLUMNS, partial(_with_idle_columns, partial(_intents, 20))),
    Pool("design newsgroups", IDLE_COLUMNS, partial(_with_idle_columns, partial(pools.newsgroups, False))),
    Pool("design newsgroups", TEXT, partial(pools.newsgroups, False)),
    Pool("Nagtegaal_2019", TEXT, partial(pools.load_review, "Nagtegaal_2019")),
    *(
        Pool(name, kind, partial(pools.with_text, partial(_raw_table, name), False, kind))
        for kind in (IDLE, TELLING)
        for name in _TABLES
    ),
    *(
        Pool(name, IDLE, partial(pools.with_text, partial(_raw_table, name), False, IDLE))
        for name in ("satimage (all)", "sleaf (all)")
    ),
)
LOADERS = {name: partial(load_task, name) for name in NAMES} | {pool.name: pool.load for pool in POOLS}
