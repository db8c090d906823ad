"""What a report's folder keeps so that it can be drawn again: the results, and how they were made."""

import json
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from caal_core.data.files import replacing
from caal_core.study.cache_keys import versions

RESULTS, RECORD = "report_results.csv.gz", "report.json"
BY_SET = ("data_digest", "random_state")


def write(folder: Path, results: pd.DataFrame, options: Mapping[str, Any]) -> None:
    """Store the results unrounded, with `report`'s options, the seeds, the digests and the versions."""
    record = {
        "options": options,
        "datasets": {
            name: {"runs": rows["run"].nunique()} | {column: _values(rows, column) for column in BY_SET}
            for name, rows in results.groupby("dataset", sort=False)
        },
        "swept_with": _values(results, "versions"),
        "reported_with": versions() | {"matplotlib": metadata.version("matplotlib")},
        "text_columns": [str(name) for name, column in results.items() if not is_numeric_dtype(column)],
    }
    text = json.dumps(record, indent=2, ensure_ascii=False, default=_plain)
    with replacing(folder / RESULTS) as draft, draft.open("wb") as file:
        packing = {"method": "gzip", "mtime": 0, "filename": "", "compresslevel": 3}
        results.to_csv(file, index=False, lineterminator="\n", compression=packing)
    (folder / RECORD).write_text(text + "\n", encoding="utf-8")


def read(folder: Path) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The results and options that `write` stored."""
    if missing := [name for name in (RESULTS, RECORD) if not (folder / name).is_file()]:
        raise FileNotFoundError(f"{folder} has no {missing[0]}: give a folder that report has written.")
    record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
    results = pd.read_csv(
        folder / RESULTS,
        dtype=dict.fromkeys(record["text_columns"], str),
        keep_default_na=False,  # "NA" and "None" can be names
        na_values=[""],
    )
    options, styles = record["options"], record["options"]["styles"]
    options["styles"] = {
        name: {key: _tuples(it) for key, it in look.items()} for name, look in styles.items()
    }
    return results, options


def _values(rows: pd.DataFrame, column: str) -> list[Any]:
    return rows[column].dropna().unique().tolist() if column in rows else []


def _plain(value: Any) -> Any:
    """NumPy's values as Python's. Any other object, such as a path effect in a style, is left out."""
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else None


def _tuples(value: Any) -> Any:
    """JSON makes lists of tuples, which Matplotlib's line styles must be."""
    return tuple(_tuples(item) for item in value if item is not None) if isinstance(value, list) else value
