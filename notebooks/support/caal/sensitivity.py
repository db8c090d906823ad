"""The settings of class augmentation that the sensitivity study varies, and how much they matter."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from caal_core.methods import Method
from support.caal.checks import CHECKED_DECAYS, CHECKED_NEIGHBOURS
from support.caal.fixed_radius import AtFixedRadius
from support.caal.protocol import augmenter, summarise
from support.settings import Settings

DECAYS, NEIGHBOURS, QUANTILES = (0, 1, 3, 6, 12), (2, 3, 5, 10, 20), (0.1, 0.25, 0.5, 0.75, 0.9)
FIXED, QUANTILE = "Jr at a fixed radius", "Quantile of the radius"

type Parts = Mapping[tuple[Any, ...], Any]  # `augment` parts, each under the values that describe it


def varying(
    settings: Settings, decays: Sequence[float] = DECAYS, neighbours: Sequence[int] = NEIGHBOURS
) -> dict[tuple[str, float], Any]:
    """Augmentation by what is varied and its value: K or Jr, while the other is as in the settings."""
    by_K = {("K", K): augmenter(replace(settings, K=K)) for K in sorted({*decays, settings.K})}
    name = "Jr" if settings.r is None else FIXED
    return by_K | {
        (name, Jr): augmenter(replace(settings, Jr=Jr)) for Jr in sorted({*neighbours, settings.Jr})
    }


def varying_the_radius(settings: Settings) -> dict[tuple[str, float], Any]:
    """Likewise Jr at its usual radius, and the radius itself. A given radius leaves nothing to vary."""
    if settings.r is not None:
        return {}
    usual, neighbours = augmenter(settings), sorted({*NEIGHBOURS, settings.Jr})
    fixed = {(FIXED, Jr): usual if Jr == settings.Jr else AtFixedRadius(usual, Jr) for Jr in neighbours}
    return fixed | {(QUANTILE, q): augmenter(settings).set_params(radius_quantile=q) for q in QUANTILES}


def on_a_grid(settings: Settings) -> dict[tuple[float, int], Any]:
    """Augmentation by K and Jr together."""
    grid = product(sorted({*CHECKED_DECAYS, settings.K}), sorted({*CHECKED_NEIGHBOURS, settings.Jr}))
    return {(K, Jr): augmenter(replace(settings, K=K, Jr=Jr)) for K, Jr in grid}


def caal_with(parts: Parts) -> list[Method]:
    """CAAL with each distinct part for its augmentation, and named after it."""
    distinct = {repr(part): part for part in parts.values()}
    return [Method.named("caal").replace(name=name, augment=part) for name, part in distinct.items()]


def by_setting(
    results: pd.DataFrame, parts: Parts, columns: Sequence[str], settings: Settings
) -> pd.DataFrame:
    """A sweep of `caal_with(parts)` as a row for each run, with the parts' keys in the columns named."""
    keys = pd.DataFrame([(*key, repr(part)) for key, part in parts.items()], columns=[*columns, "method"])
    runs = keys.assign(usual=keys["method"] == repr(augmenter(settings))).merge(summarise(results))
    return runs[["predict", *columns, "usual", "dataset", "run", "early", "first_100"]]


def held_out_spreads(runs: pd.DataFrame) -> list[float]:
    """For each set, the mean gap in a run between the values that are best and worst in the other runs."""
    spreads = []
    for _, own in runs.groupby("dataset"):
        scores = own.pivot(index="run", columns="value", values="first_100").to_numpy()
        others, each = scores.sum(axis=0) - scores, np.arange(len(scores))
        spreads.append(np.mean(scores[each, others.argmax(axis=1)] - scores[each, others.argmin(axis=1)]))
    return spreads
