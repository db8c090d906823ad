"""What the widget shows of a row, and of the pool."""

from __future__ import annotations

import base64
import io
from typing import Any

import numpy as np
import pandas as pd
from IPython.core.formatters import DisplayFormatter
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from caal_core.data.scaling import dense
from caal_core.labelling.pool import rows_at, table_at, without_label
from caal_core.learner import ActiveLearner
from caal_core.parts import Array, Matrix

MAX_FIELDS, MAX_CHARACTERS = 200, 50_000
MAP_COLUMNS = 500  # of a sparse pool, the most used


def fields(learner: ActiveLearner, row: int) -> dict[str, Any]:
    """The row's cells as pairs of texts. Of a sparse row, those that are not zero."""
    if sparse.issparse(learner.encoder.pool):
        cells = rows_at(learner, [row])
        names, values = cells.indices, cells.data
    else:
        table = without_label(learner, table_at(learner, [row]))
        names, values = table.columns, next(table.iloc[:, :MAX_FIELDS].itertuples(index=False, name=None), ())
    pairs = [[str(name), _text(value)] for name, value in zip(names[:MAX_FIELDS], values, strict=False)]
    if len(names) > MAX_FIELDS:
        pairs.append(["…", f"{len(names) - MAX_FIELDS:,} more columns"])
    return {"fields": pairs}


def rendering(shown: Any) -> dict[str, Any]:
    """Anything that a notebook can display, as an image, HTML or text. A string is always text."""
    if isinstance(shown, str):
        return {"text": _text(shown)}
    if hasattr(shown, "savefig"):
        from matplotlib import pyplot

        shown.savefig(png := io.BytesIO(), format="png", bbox_inches="tight")
        pyplot.close(shown)
        forms: dict[str, Any] = {"image/png": png.getvalue()}
    else:
        forms, _ = DisplayFormatter().format(shown)
    for kind in ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml"):
        if image := forms.get(kind):
            image = image.encode() if kind == "image/svg+xml" else image
            encoded = image if isinstance(image, str) else base64.b64encode(image).decode()
            return {"image": f"data:{kind};base64,{encoded}"}
    if "text/html" in forms:
        return {"html": forms["text/html"]}
    return {"text": _text(forms.get("text/markdown") or forms.get("text/plain", shown))}


def _text(value: Any) -> str:
    if pd.isna(value) is True:
        return ""
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    text = text if len(text) <= MAX_CHARACTERS else text[:MAX_CHARACTERS] + "…"
    return text.encode(errors="replace").decode()


class Projection:
    """The first two principal components of some rows, scaled as the method scales them."""

    def __init__(self, learner: ActiveLearner, rows: Array) -> None:
        self._X = learner.encoder.X
        sample = self._X[rows]
        self._scale = learner.method.prepare(sample)
        self._columns: Any = slice(None)
        if sparse.issparse(scaled := self._scale(sample)):
            self._columns = np.argsort(-np.bincount(scaled.indices, minlength=scaled.shape[1]))[:MAP_COLUMNS]
        features = self._features(rows)
        self._mean = features.mean(axis=0)
        axes = randomized_svd(features - self._mean, min(2, *features.shape), random_state=0)[2]
        self._axes = np.pad(axes, [(0, 2 - len(axes)), (0, 0)]).T
        low, high = np.quantile((features - self._mean) @ self._axes, [0.002, 0.998], axis=0)
        self._centre, self._span = (low + high) / 2, np.where(high > low, high - low, 1)

    def __call__(self, rows: Any) -> list[list[float]]:
        """Points in the unit square; outliers sit on its edge."""
        if len(rows) == 0:
            return []
        points = ((self._features(rows) - self._mean) @ self._axes - self._centre) / self._span
        return (points + 0.5).clip(0, 1).round(3).tolist()

    def _features(self, rows: Any) -> Matrix:
        scaled = self._scale(self._X[rows])[:, self._columns]
        return dense(scaled).astype(float)
