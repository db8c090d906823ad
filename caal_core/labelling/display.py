"""What the widget shows of a row."""

import base64
import io
from typing import Any

import pandas as pd
from IPython.core.formatters import DisplayFormatter
from scipy import sparse

from caal_core.data.names import folded
from caal_core.data.tables.options import Metadata
from caal_core.learner.active_learner import ActiveLearner

MAX_FIELDS, MAX_CHARACTERS = 200, 1_000_000  # of a row, and of a cell
FIRST = {"title": 0, "abstract": 1}  # columns that are shown before the others


def about_references(learner: ActiveLearner) -> Metadata:
    """Whether the pool was read as references, and how many duplicates they had."""
    pool = learner.encoder.pool
    return Metadata.of(pool) if isinstance(pool, pd.DataFrame) else Metadata()


def shown_cells(learner: ActiveLearner, rows: Any = None) -> pd.DataFrame:
    """The cells as written, without the columns that are ignored or hold answers. A title comes first."""
    cells, hidden = learner.cells(rows), set(learner.hidden_columns)
    places = {i: FIRST.get(folded(name), len(FIRST)) for i, name in enumerate(cells) if name not in hidden}
    return cells.take(sorted(places, key=places.__getitem__), axis=1)


def fields(learner: ActiveLearner, row: int) -> dict[str, Any]:
    """The row's cells as pairs of texts. Of a sparse row, those that are not zero."""
    if sparse.issparse(learner.encoder.pool):
        cells = learner.encoder.X[[row]]
        names, values = cells.indices, cells.data
    else:
        table = shown_cells(learner, [row])
        names, values = table.columns, table.to_numpy(dtype=object)[0]
        if about_references(learner).references:  # most of their fields are one database's alone
            kept = [name in FIRST or bool(as_text(value)) for name, value in zip(names, values, strict=True)]
            names, values = names[kept], values[kept]
    pairs = [[as_text(name), as_text(value)] for name, value in zip(names[:MAX_FIELDS], values, strict=False)]
    if len(names) > MAX_FIELDS:
        pairs.append(["…", f"{len(names) - MAX_FIELDS:,} more columns"])
    return {"fields": pairs}


def rendering(shown: Any) -> dict[str, Any]:
    """Anything that a notebook can display, as an image, HTML or text. A string is always text."""
    if isinstance(shown, str):
        return {"text": as_text(shown)}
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
    return {"text": as_text(forms.get("text/markdown") or forms.get("text/plain", shown))}


def as_text(value: Any) -> str:
    """A cell as text that can be sent to the page. A gap is empty."""
    if pd.isna(value) is True:
        return ""
    text = f"{value:.15g}" if isinstance(value, float) else str(value)
    if len(text) > MAX_CHARACTERS:
        text = f"{text[:MAX_CHARACTERS]}… ({len(text) - MAX_CHARACTERS:,} more characters)"
    return text.encode(errors="replace").decode()
