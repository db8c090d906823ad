"""Every reading of Algorithm 1 against every one of the `checks` from the paper's text."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from support.caal.checks import CHECKS
from support.caal.protocol import WAYS, shapes
from support.caal.sensitivity import held_out_spreads
from support.caal.tables import COUNTS, factor_from_published

READING = ["threshold", "predict"]


def measured(needed: pd.DataFrame, on_pima: pd.DataFrame, varied: pd.DataFrame) -> pd.DataFrame:
    """A row for each reading, check and rule of counting, with its value and whether it `passes`.

    The tables are from `cycles_needed`, `sweep` and `by_setting`, each with a column `threshold`.
    """
    on_pima_by, varied_by = on_pima.groupby(READING), varied.groupby(READING)
    rows = [
        (*reading, *row)
        for reading, own in needed.groupby(READING, sort=False)
        for row in _values(own, on_pima_by.get_group(reading), varied_by.get_group(reading))
    ]
    table = pd.DataFrame(rows, columns=[*READING, "check", "counting", "value"])
    limits = table["check"].map({name: check.limit for name, check in CHECKS.items()})
    return table.assign(limit=limits, passes=table["value"] < limits)


def passes_all(table: pd.DataFrame) -> pd.Series:
    """By reading, whether it passes the tables' checks under some rule of counting, and all the others."""
    groups = table.fillna({"counting": ""}).groupby([*READING, "counting"], sort=False)
    passes = groups["passes"].all().unstack("counting", sort=False)
    return passes.pop("") & passes.any(axis=1)


def as_one_table(table: pd.DataFrame) -> str:
    """The `measured` table in Markdown, with a column for each reading. A value that fails is bold."""
    readings = passes_all(table).loc[list(dict.fromkeys(zip(*(table[c] for c in READING), strict=True)))]
    lines = [["Check", "Limit", *(f"{threshold}, {WAYS[way]}" for threshold, way in readings.index)]]
    lines.append(["---"] * len(lines[0]))
    for (name, rule), own in table.fillna({"counting": ""}).groupby(["check", "counting"], sort=False):
        check, cells = CHECKS[str(name)], map(_cell, own["value"], own["passes"], strict=True)
        lines.append([f"{name}, {rule}" if rule else str(name), f"{check.limit} {check.unit}", *cells])
    lines.append(["Passes all", "", *("yes" if passes else "**no**" for passes in readings)])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _values(
    needed: pd.DataFrame, on_pima: pd.DataFrame, varied: pd.DataFrame
) -> Iterator[tuple[str, str, float]]:
    is_caal = needed["method"] == "caal"
    for name, entries in {"CAAL's entries": needed[is_caal], "Baselines' entries": needed[~is_caal]}.items():
        for column, rule in COUNTS.items():
            yield name, rule, np.exp(np.log(factor_from_published(entries, column)).mean())
    runs = shapes(on_pima)
    yield "Steady on Pima", "", runs["fall"].mean()
    yield "Figure 4's curves meet", "", runs["distance"].mean()
    is_K = varied["varied"] == "K"
    yield "Insensitive to K", "", float(np.mean(held_out_spreads(varied[is_K])))
    yield "Insensitive to Jr", "", float(np.mean(held_out_spreads(varied[~is_K])))


def _cell(value: float, passes: bool) -> str:
    text = f"{value:.2f}" if abs(value) < 10 else f"{value:.0f}"
    return "not run" if np.isnan(value) else text.replace("-", "−") if passes else f"**{text}**"
