"""The settings of class augmentation that the sensitivity study varies."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import pandas as pd

from caal_core.caal.augmentation import ClassAugmenter
from support.caal.fixed_radius import AtFixedRadius
from support.caal.protocol import method, run, summarise
from support.notebook import Study

DECAYS, NEIGHBOURS, QUANTILES = (0, 1, 3, 6, 12), (2, 3, 5, 10, 20), (0.1, 0.25, 0.5, 0.75, 0.9)
GRID_DECAYS, GRID_NEIGHBOURS = (1, 3, 6), (3, 5, 10)
FIXED, QUANTILE = "Jr at a fixed radius", "Quantile of the radius"


def one_at_a_time(study: Study, sets: Sequence[str], **size: Any) -> pd.DataFrame:
    """Each run's `summarise`, as one setting is `varied` to each `value` and the others are the study's.

    A radius that is given leaves only K and Jr to vary.
    """
    K, Jr, r = float(study.settings.K), study.settings.Jr, study.settings.r
    parts: dict[tuple[str, float], Any] = {}
    parts |= {("K", value): ClassAugmenter(r, Jr, float(value)) for value in sorted({*DECAYS, K})}
    for value in sorted({*NEIGHBOURS, Jr}):
        parts["Jr" if r is None else FIXED, value] = ClassAugmenter(r, value, K)
    if r is None:
        for value in sorted({*NEIGHBOURS, Jr}):
            parts[FIXED, value] = parts["Jr", Jr] if value == Jr else AtFixedRadius(value, K, measured_at=Jr)
        parts |= {(QUANTILE, q): ClassAugmenter(None, Jr, K, q) for q in QUANTILES}
    table = _summaries(study, sets, parts, ["varied", "value"], size)
    usual = table["varied"].map({"K": K, "Jr": Jr, FIXED: Jr}).fillna(ClassAugmenter().radius_quantile)
    return table.assign(usual=table["value"] == usual)


def together(study: Study, sets: Sequence[str], **size: Any) -> pd.DataFrame:
    """Each run's `summarise` on a grid of `K` and `Jr`, which includes the study's own."""
    settings = study.settings
    grid = product(sorted({*GRID_DECAYS, settings.K}), sorted({*GRID_NEIGHBOURS, settings.Jr}))
    parts = {(K, Jr): ClassAugmenter(settings.r, Jr, float(K)) for K, Jr in grid}
    return _summaries(study, sets, parts, ["K", "Jr"], size)


def _summaries(
    study: Study, sets: Sequence[str], parts: dict[Any, Any], names: list[str], size: dict[str, Any]
) -> pd.DataFrame:
    tables = []
    for way in study.settings.predictions(default="sign"):
        caal = method("caal", study.settings, way)
        for key, part in parts.items():
            results = run(study, sets, [caal.replace(augment=part)], **size).assign(predict=way)
            tables.append(summarise(results).assign(**dict(zip(names, key, strict=True))))
    return pd.concat(tables, ignore_index=True)[["predict", *names, "dataset", "run", "early", "first_100"]]
