"""Claims, and the one rule that judges them all.

A claim says that a quantity lies in a range: a lead above 0, say, or a gap under two points. It is
*supported* if our 95% interval lies wholly inside that range, *contradicted* if wholly outside, and otherwise
*undecided*. It is *not testable* if our experiment cannot bear on it, whatever the numbers.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from math import inf, isnan, nan
from pathlib import Path

import pandas as pd

from caal_core.study.statistics import Estimate

VERDICTS = SUPPORTED, CONTRADICTED, UNDECIDED, NOT_TESTABLE = (
    "supported",
    "contradicted",
    "undecided",
    "not testable",
)
OURS = "Our question"  # the `place` of a claim that neither paper makes


@dataclass(frozen=True)
class Claim:
    """A statement, with what we measured of it.

    Parameters
    ----------
    place : where a paper makes it, such as "CAAL Fig. 4", or OURS.
    claim : the statement.
    measure, unit : the quantity that stands for it.
    ours : our estimate of that quantity. An exact count has no interval.
    above, below : the range in which the claim puts it.
    published : the paper's value of the same quantity, if it prints one.
    variant : how a gap in the paper was filled, where we tried more than one way.
    by_set : on how many sets the comparison was won, tied and lost.
    obstacle : why the claim is not testable, if it is not.
    key : whether it is one of the few that matter most.
    notebook, figure : the notebook that measures it, and the file in `figures/` that shows it.
    """

    place: str
    claim: str
    measure: str
    unit: str
    ours: Estimate
    above: float = -inf
    below: float = inf
    published: float = nan
    variant: str = ""
    by_set: str = ""
    obstacle: str = ""
    key: bool = False
    notebook: str = ""
    figure: str = ""

    @property
    def verdict(self) -> str:
        """One of VERDICTS, by the rule above."""
        if self.obstacle:
            return NOT_TESTABLE
        if self.above < self.ours.low and self.ours.high < self.below:
            return SUPPORTED
        if self.ours.high < self.above or self.below < self.ours.low:
            return CONTRADICTED
        return UNDECIDED


def exactly(count: float) -> Estimate:
    """A count that has no sampling error."""
    return Estimate(count, count, count, nan)


def saved_results(path: Path, datasets: Sequence[str] = ()) -> pd.DataFrame:
    """A table that a notebook saved, or an empty one. If sets are named, only their rows."""
    table = pd.read_csv(path) if path.is_file() else pd.DataFrame({"dataset": []})
    return table[table["dataset"].isin(datasets)] if datasets else table


def as_table(claims: Iterable[Claim]) -> pd.DataFrame:
    """The rows of `claims.csv`: the papers' claims, and then our own questions."""
    rows = []
    for claim in sorted(claims, key=lambda claim: claim.place == OURS):
        mean, low, high, _ = claim.ours
        if low == high:
            low = high = nan
        bounds = [
            f"{side} {end:g}"
            for side, end in (("above", claim.above), ("below", claim.below))
            if abs(end) < inf
        ]
        judged = {
            "ours": mean,
            "low": low,
            "high": high,
            "claimed": " and ".join(bounds),
            "verdict": claim.verdict,
        }
        rows.append(asdict(claim) | judged)
    columns = "place key claim variant verdict published ours low high unit claimed by_set measure obstacle"
    return pd.DataFrame(rows, columns=[*columns.split(), "notebook", "figure"]).astype({"key": bool})


def as_markdown(claims: pd.DataFrame, measures: bool = True) -> str:
    """Rows of `claims.csv` as a table to read, in a notebook or a page of the manual."""
    if claims.empty:
        return "There are none."
    rows, last, blanks = [], dict[str, str](), {"variant": object, "obstacle": object}
    for row in claims.astype(blanks).fillna(dict.fromkeys(blanks, "")).to_dict("records"):
        interval = "" if isnan(row["low"]) else f" ({_number(row['low'])} to {_number(row['high'])})"
        links = (
            f"[{row['place']}](../figures/{row['figure']}), [notebook](../notebooks/{row['notebook']}.ipynb)"
        )
        cells = {
            "Claim": row["claim"],
            "Variant": row["variant"],
            **({"Measured": row["measure"]} if measures else {}),
            "Claimed": row["claimed"]
            + ("" if isnan(row["published"]) else f"; paper {_number(row['published'])}"),
            "Ours (95% interval)": f"{_number(row['ours'])}{interval} {row['unit']}",
            "Verdict": f"**{row['verdict']}**" + (f". {row['obstacle']}" if row["obstacle"] else ""),
            "See": links,
        }
        repeats = ("Claim", "Measured", "See") if cells["Claim"] == last.get("Claim") else ()
        rows.append(["" if name in repeats and text == last[name] else text for name, text in cells.items()])
        last = cells
    return "\n".join(f"| {' | '.join(row)} |" for row in [list(last), ["---"] * len(last), *rows])


def _number(value: float) -> str:
    digits = 0 if abs(value) >= 100 or value % 1 == 0 else 1 if abs(value) >= 3 else 2
    return f"{value:.{digits}f}".replace("-", "−")
