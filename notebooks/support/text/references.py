"""Reviews as a database's RIS files, with made-up details (names are random syllables) ahead of the title."""

from pathlib import Path

import numpy as np
import pandas as pd

from caal_core.parts import Array
from support.text.sets import REVIEWS, load_review

SYLLABLES = [
    "an",
    "ber",
    "ca",
    "del",
    "en",
    "fo",
    "gar",
    "hi",
    "is",
    "jo",
    "ker",
    "lu",
    "mor",
    "ne",
    "ov",
    "pa",
]
ADDRESS = "Department of {} Studies, Faculty of Medicine, University Hospital of {}, 12 {} Street, {}"
AUTHORS, ADDRESSES = 6, 4  # of each record, which is enough to fill the embedding's 256 tokens


def write_export(records: pd.DataFrame, path: Path) -> Path:
    """Write titles and abstracts as Ovid does, after the authors, addresses and notes."""
    rng = np.random.default_rng(0)
    names = ["".join(parts).title() for parts in rng.choice(SYLLABLES, (5_000, 3))]
    # Records with the same title get different years, so that none is merged as a duplicate.
    copies = records.groupby(
        records["title"].fillna("").str.lower().str.replace(r"\W", "", regex=True)
    ).cumcount()
    with path.open("w", encoding="utf-8") as file:
        for number, (title, abstract) in enumerate(records.fillna("").to_numpy()):
            words = (names[i] for i in rng.integers(len(names), size=AUTHORS + 4 * ADDRESSES + 1))
            fields = [
                ("TY", "JOUR"),
                *(("AU", f"{next(words)}, A.") for _ in range(AUTHORS)),
                *(("AD", ADDRESS.format(*(next(words) for _ in range(4)))) for _ in range(ADDRESSES)),
                ("N1", f"Export number {number}. All rights reserved."),
                ("JO", f"Journal of {next(words)}"),
                ("PY", 2020 - copies.iloc[number]),
                ("DO", f"10.5555/{number}"),
                ("AB", " ".join(abstract.split())),
                ("TI", " ".join(title.split())),
            ]
            file.write("".join(f"{tag}  - {value}\n" for tag, value in fields if value) + "ER  - \n\n")
    return path


def many_records(n: int) -> tuple[pd.DataFrame, Array]:
    """`n` distinct records, for timing, and 1 for the finds: those that the first two reviews included.

    Each joins the title and the first half of one real abstract to the second half of another.
    """
    reviews = [load_review(name) for name in REVIEWS]
    real = pd.concat([X for X, _ in reviews], ignore_index=True).fillna("")
    y = np.concatenate([included * (i < 2) for i, (_, included) in enumerate(reviews)])
    first, second = np.random.default_rng(0).integers(len(real), size=(2, n))
    titles, abstracts = real["title"].to_numpy(), real["abstract"].to_numpy()
    records = {
        "title": [f"{titles[row]} ({number})" for number, row in enumerate(first)],
        "abstract": [
            f"{a[: len(a) // 2]} {b[len(b) // 2 :]}"
            for a, b in zip(abstracts[first], abstracts[second], strict=True)
        ],
    }
    return pd.DataFrame(records), y[first]
