"""The copy of a named set on this machine: where it is, and in what form."""

import os
from pathlib import Path

import pandas as pd

from caal_core.data.catalogue import BANKING, BUNDLED, CATALOGUE, NEWSGROUPS, SPLITS
from caal_core.data.files import replacing


def find(name: str) -> list[Path] | None:
    """The set's files, if it is bundled or cached."""
    if name in BUNDLED:
        return _paths(name, Path(__file__).with_name("bundled"))
    places = (_paths(name, folder) for folder in folders())
    return next((paths for paths in places if all(path.is_file() for path in paths)), None)


def read(name: str, paths: list[Path]) -> pd.DataFrame:
    """A table with the label last or, for texts, with a `group`, a `split` and a `text`."""
    if name == BANKING:
        return joined_splits([pd.read_csv(path, keep_default_na=False) for path in paths])
    (path,) = paths
    is_text = CATALOGUE[name].kind == "text"
    return pd.read_json(path, lines=True) if is_text else pd.read_csv(path, engine="pyarrow")


def write(name: str, table: pd.DataFrame) -> list[Path]:
    """Cache such a table. Each file appears whole or not at all."""
    paths = _paths(name, folders()[-1])
    for split, path in zip(SPLITS, paths, strict=False):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            if name == BANKING:
                rows = table.loc[table["split"] == split, ["text", "group"]]
                rows.to_csv(draft, index=False, header=["text", "category"])
            elif CATALOGUE[name].kind == "text":
                table.to_json(draft, orient="records", lines=True)
            else:
                table.to_csv(draft, index=False)
    return paths


def joined_splits(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """banking77's two files as one table of texts."""
    table = pd.concat(parts, keys=SPLITS, names=["split"]).reset_index("split")
    return table.rename(columns={"category": "group"}).reset_index(drop=True)


def folders() -> list[Path]:
    """The folders to look in. Downloads go to the last: the user's cache, unless CAAL_DATA can take them."""
    from platformdirs import user_cache_path

    cache = user_cache_path("caal") / "data"
    if not os.environ.get("CAAL_DATA"):
        return [cache]
    named = Path(os.environ["CAAL_DATA"]).expanduser().resolve()
    return [named, cache] if named.exists() and not os.access(named, os.W_OK) else [named]


def how_to_supply(name: str) -> str:
    """What to do without a download."""
    if name == BANKING:
        form = "the publisher's two files, gzipped"
    elif CATALOGUE[name].kind == "text":
        form = "one JSON object a line, with group, split and text"
    else:
        form = "a header, the features, and the original label last"
    files = " and ".join(map(str, _paths(name, Path())))
    return (
        f"To supply it, put {files} ({form}) in {folders()[0]}, or set CAAL_DATA to a folder that holds it. "
        f'load_dataset("{name}") writes it on any machine that is online.'
    )


def _paths(name: str, folder: Path) -> list[Path]:
    if name == BANKING:
        return [folder / "text" / f"{name}_{split}.csv.gz" for split in SPLITS]
    if CATALOGUE[name].kind == "text":
        return [folder / f"{'newsgroups' if name in NEWSGROUPS else name}.jsonl.gz"]
    return [folder / f"{name}.csv.gz"]
