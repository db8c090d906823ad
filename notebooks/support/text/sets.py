"""Public text sets, and which of them played no part in any design.

banking77: Casanueva, Temčinas, Gerz, Henderson and Vulić (CC BY 4.0). The eight drug reviews: Cohen, Hersh,
Peterson and Yen (2006). The other two: Nagtegaal and others (CC0), and Bannach-Brown and others (CC BY 4.0).
"""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from platformdirs import user_cache_path

from caal_core.data.datasets import NEWSGROUPS, DatasetUnavailable
from caal_core.parts import Array

_GITHUB = "https://raw.githubusercontent.com"
_BANKING = f"{_GITHUB}/PolyAI-LDN/task-specific-datasets/57ec275d8078af65b7731c2a98be812d844a6d6b"
_SYNERGY = f"{_GITHUB}/asreview/synergy-dataset/d0d06b3286b524557e1223fd12f42fca5577a122/datasets"
SHA256 = {
    "Antihistamines": "ff9c5afbaa8874f6bc841ecc8f3fd3c9e1316a976f6003e6afe35e9a0187d0a2",
    "AtypicalAntipsychotics": "0c4ed716ef48b958fe5f05fe40a3f59dd444cd196a25c5bb10529ccfe71f326f",
    "BetaBlockers": "72a74deb254ef15fb382458b65982e3ee19de03a7a1bd3ff8a9a3e02266062a7",
    "CalciumChannelBlockers": "478098f4b66b459971d9f3db203a30b35ccd26de32112a91f0b2ecf66f778e41",
    "Opiods": "be75d6e9dd1bb1f76460f1180700467bbb27e41972a3d654e9483e42cf315945",
    "OralHypoglycemics": "47a81abdb8cc2028b1a8d8ffd98c161c7c1adaf4378afdfd07c9151b3d33fa3b",
    "SkeletalMuscleRelaxants": "cf1110f03dc0184d3d6be532a954cb6fa9235d66df1f5f1acc0508d7bbc9f9e9",
    "UrinaryIncontinence": "cdc2af42b63ac845caa49dcc31e0f8192d920718d7efc98a80394e689f229e8f",
    "Nagtegaal_2019": "abfbdb973aa125f26ce872a5193c931d0690f7fe2e1fb75551de9c0acecd200f",
    "Bannach-Brown_2019": "89c6d6a57ed6c4849f8f95d2816c4b577d3a02e857b1dd2e44b96f2c19b846c2",
    "banking77_train": "b06e26ac675513959a63135f11b94ea7786ed02da65db93a5650d8838cbc664b",
    "banking77_test": "d12d6e3bc4c3103966ae786dc435913c0c563dfa328f5a3646d0e62cfeeb474d",
}
REVIEWS = tuple(name for name in SHA256 if not name.startswith("banking77"))


def half(names: Sequence[str]) -> tuple[str, ...]:
    """The half of these that is set aside, by a rule that was fixed before any design work."""
    return tuple(np.random.default_rng(0).permutation(sorted(names))[: len(names) // 2].tolist())


SET_ASIDE = (*half(REVIEWS), *half(NEWSGROUPS))  # and half(intents) of banking77
DESIGN_REVIEWS = tuple(name for name in REVIEWS if name not in SET_ASIDE)


def load_review(name: str, label: str = "label_included") -> tuple[pd.DataFrame, Array]:
    """A review's titles and abstracts, and 1 for each record that it included, by this column."""
    table = pd.read_csv(fetch(name))
    return table[["title", "abstract"]], table[label].to_numpy(int)


def load_banking() -> tuple[pd.DataFrame, Array]:
    """Customers' questions, indexed by "train" or "test", and their intents."""
    parts = {part: pd.read_csv(fetch(f"banking77_{part}")) for part in ("train", "test")}
    table = pd.concat(parts).droplevel(1)
    return table[["text"]], table["category"].to_numpy(str)


def fetch(name: str) -> Path:
    """A set's file: in the `text` folder of CAAL_DATA, gzipped or not, or else downloaded and checked."""
    import pooch

    cache = user_cache_path("caal") / "data" / "text"
    named = Path(os.environ["CAAL_DATA"]).expanduser() / "text" if os.environ.get("CAAL_DATA") else cache
    for path in (named / f"{name}.csv.gz", named / f"{name}.csv", cache / f"{name}.csv"):
        if path.is_file():
            return path
    remedy = f"To supply it, save {address(name)} as {named / name}.csv."
    if os.environ.get("CAAL_OFFLINE", "0") not in ("", "0"):
        raise DatasetUnavailable(f"{name} is not cached and CAAL_OFFLINE is set. {remedy}")
    try:
        return Path(pooch.retrieve(address(name), SHA256[name], f"{name}.csv", cache))
    except (OSError, ValueError) as error:
        raise DatasetUnavailable(f"Could not get {name} ({error}). {remedy}") from error


def address(name: str) -> str:
    """Where a set is published, at a fixed commit."""
    if name not in REVIEWS:
        return f"{_BANKING}/banking_data/{name.removeprefix('banking77_')}.csv"
    folder = f"{name}/output" if name.endswith("_2019") else "Cohen_2006/output/online"
    return f"{_SYNERGY}/{folder}/{name}.csv"
