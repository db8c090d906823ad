"""Times of day and durations, which are now read as seconds, as the text that earlier formats hashed."""

from datetime import timedelta

import pandas as pd

from caal_core.data.columns.encoding import Encoder
from caal_core.data.tables.options import Metadata


def clock_texts(encoder: Encoder) -> dict[str, list[pd.Series]]:
    """For each such column, its cells as written or, if the pool is no file, the ways they may have been."""
    pool, found = encoder.pool, {}
    for name in Metadata.of(pool).clocks if isinstance(pool, pd.DataFrame) else ():
        if name in pool and encoder.cells is not pool:
            found[name] = [encoder.cells[name].map(str).str.strip().where(pool[name].notna())]
        elif name in pool:
            texts = pool[name].map(lambda seconds: str(timedelta(seconds=seconds)), na_action="ignore")
            found[name] = [texts, texts.str.zfill(8), texts.str.zfill(8).str[:-3]]
    return found
