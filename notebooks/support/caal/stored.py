"""CAAL's committed runs, cycle by cycle, against which a reader's own variant is drawn and tested."""

import pandas as pd

from support.notebook import FIGURES

NAME, STORED = "caal_runs", "CAAL, stored"
KEYS = ["predict", "dataset", "run"]


def to_store(results: pd.DataFrame) -> pd.DataFrame:
    """CAAL's G-mean in a sweep's results, with a row for each run and a column for each cycle."""
    return results[results["method"] == "caal"].pivot(index=KEYS, columns="cycle", values="gmean")


def beside_stored(results: pd.DataFrame) -> pd.DataFrame:
    """One method's results, and the stored CAAL's on the same splits and first labels, at the same cycles."""
    wide = pd.read_csv(FIGURES / f"{NAME}.csv.gz")
    stored = wide.melt(KEYS, var_name="cycle", value_name="gmean").astype({"cycle": int})
    stored = results.drop(columns="gmean").merge(stored).assign(method=STORED)
    if len(stored) < len(results) or (results["batch_size"] != 1).any():
        raise ValueError(
            f"The stored runs are {wide['run'].nunique()} on each of the paper's sets, of "
            f"{wide.columns[-1]} cycles in batches of one. Ask for no more than that."
        )
    rounded = (
        results["gmean"].map("{:.6g}".format).astype(float)
    )  # as the stored ones were, so that equals tie
    return pd.concat([results.assign(gmean=rounded), stored], ignore_index=True)
