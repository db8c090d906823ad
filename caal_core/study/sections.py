"""What a report says of one metric, at one level of the factors."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from caal_core.study.metrics import words_for
from caal_core.study.ranking import Friedman, areas, friedman, pairwise_tests, shared
from caal_core.study.statistics import SIGNIFICANT, crossing, estimate

OUTCOMES = {"win": "wins", "tie": "ties", "loss": "losses"}
BEST, TIED = "textbf", "underline"
TESTS = f"corrected paired t-tests at {SIGNIFICANT:.0%}, with Holm's correction on each data set"


class Table(NamedTuple):
    """Numbers for a CSV file and, if they are to be typeset too, the same as cells of text."""

    numbers: pd.DataFrame
    cells: pd.DataFrame | None = None
    caption: str = ""
    remark: str = ""  # the end of the caption, which can differ between levels of the factors
    marks: pd.DataFrame | None = None  # a LaTeX command for some of the cells


class Section:
    """One metric's tables, and the lines that describe them.

    Parameters
    ----------
    results : the runs at one level of the factors.
    metric : their column.
    sign : 1 if higher is better, and else -1.
    log_x, levels, reference : as for `report`.

    Attributes
    ----------
    title : what is compared.
    tables : by kind, such as "area".
    lines : the findings in words.
    friedman : the test of the ranks, if there are enough methods and data sets for it.
    """

    def __init__(
        self,
        results: pd.DataFrame,
        metric: str,
        sign: int,
        log_x: bool,
        levels: Sequence[float],
        reference: str | None,
    ) -> None:
        self._metric, self._sign, self._reference = metric, sign, reference
        self._results = shared(results, metric)
        self._by_run = areas(self._results, metric, log_x)
        self._oriented = self._by_run.assign(**{metric: sign * self._by_run[metric]})
        self._methods = self._by_run["method"].unique().tolist()
        by_set = self._by_run.groupby(["dataset", "method"], sort=False)[metric].mean()
        self._means = by_set.unstack(sort=False)[self._methods]
        self.title = f"{words_for(metric)}, area under the curve against {'log ' * log_x}labels"
        self.tables: dict[str, Table] = {}
        self.lines: list[str] = []
        self._area()
        self._labels(levels)
        self._wins()
        self.friedman = self._ranks()

    def _area(self) -> None:
        spans = self._results.groupby("dataset")["n_labels"].agg(["min", "max"])
        rows = [
            (name, method, *estimate(runs[self._metric], runs["test_ratio"].max())[:3], len(runs))
            for (name, method), runs in self._by_run.groupby(["dataset", "method"], sort=False)
        ]
        table = pd.DataFrame(rows, columns=["dataset", "method", "area", "low", "high", "runs"])
        table = table.join(spans.set_axis(["from_labels", "to_labels"], axis=1), on="dataset")
        table["standing"] = pd.concat(map(self._standing, table.groupby("dataset")["method"]))
        margins = (table["high"] - table["area"]).map(" ± {:.3f}".format).where(table["runs"] > 1, "")
        cells = self._wide(table, ["dataset"], table["area"].map("{:.3f}".format) + margins)
        marks = self._wide(table, ["dataset"], table["standing"].map({"best": BEST, "tie": TIED}).fillna(""))
        caption = f"{self.title}, over the curve's width. The best is in bold."
        runs = "one run"
        if table["runs"].max() > 1:
            runs = f"{_span(table['runs'])} runs"
            caption += f" Ties with it are underlined, by {TESTS}. Means have their 95% intervals."
        remark = f"From {_span(spans['min'])} labels to {_span(spans['max'])}, in {runs}."
        self.tables["area"] = Table(table, cells, caption, remark, marks)
        if len(complete := self._means.dropna()):
            first, last = spans.loc[complete.index].to_numpy().T
            self.lines.append(
                f"Mean over {len(complete)} data set{'s' * (len(complete) > 1)}"
                f"{' that every method has' * (len(complete) < len(self._means))}, "
                f"from {_span(first)} labels to {_span(last)}, in {runs}:"
            )
            means, width = complete.mean().sort_values(ascending=self._sign < 0), max(map(len, self._methods))
            self.lines += [f"  {method:<{width}}  {mean:.3f}" for method, mean in means.items()]

    def _standing(self, group: tuple[str, pd.Series]) -> pd.Series:
        """For each method on a set: "best", or against the best "tie", "worse" or "untested".

        Holm's correction is over as many tests as it is for the wins: all pairs, or one method's.
        """
        name, methods = group
        scores = self._sign * self._means.loc[name]
        best, standing = scores.idxmax(), {}
        if len(methods) > 1:
            runs = self._oriented[self._oriented["dataset"] == name]
            tests = _both_ways(pairwise_tests(runs, self._metric, self._reference and best))
            outcomes = tests[tests["method"] == best].set_index("rival")["outcome"]
            standing = outcomes.replace("win", "worse").to_dict()
        standing |= dict.fromkeys(scores.index[np.isclose(scores, scores[best], rtol=1e-12, atol=0)], "best")
        return methods.map(standing)

    def _labels(self, levels: Sequence[float]) -> None:
        rows = []
        for name, runs in self._results.groupby("dataset", sort=False):
            curves = self._sign * runs.pivot_table(self._metric, "n_labels", "method")
            best = curves.max(axis=None)
            for level in levels:
                score = best - (1 - level) * abs(best)
                for method, curve in curves.items():
                    place = crossing(curve, score, "lasting")
                    needed = None if place is None else curve.index[place]
                    rows.append((name, level, self._sign * score, method, needed))
        table = pd.DataFrame(rows, columns=["dataset", "level", "score", "method", "labels"])
        table["labels"] = table["labels"].astype("Int64")
        shown = table.assign(level=[f"{level * 100:g}% ({score:.3f})" for _, level, score, *_ in rows])
        beyond = ">" + table["dataset"].map(self._results.groupby("dataset")["n_labels"].max()).astype(str)
        cells = self._wide(shown, ["dataset", "level"], table["labels"].astype("string").fillna(beyond))
        caption = (
            f"{words_for(self._metric)}: the labels from which a mean curve stays at a level or better. "
            "Levels are relative to the best score on the data set."
        )
        self.tables["labels"] = Table(table, cells, caption)

    def _wins(self) -> None:
        reference = self._reference
        if len(self._methods) < 2 or reference not in (None, *self._methods):
            return
        tests = pairwise_tests(self._oriented, self._metric, reference)
        self.tables["tests"] = Table(tests)
        tests = tests if reference else _both_ways(tests)
        counts = pd.DataFrame({column: tests["outcome"] == outcome for outcome, column in OUTCOMES.items()})
        table = counts.groupby([tests["method"], tests["rival"]], sort=False).sum().reset_index()
        records = pd.Series(["/".join(map(str, row)) for row in table[list(OUTCOMES.values())].to_numpy()])
        cells = self._wide(table, ["method"], records, "rival")
        caption = "the row's method wins/ties/loses against the column's"
        if reference:
            cells, caption = cells.T, "the column's method wins/ties/loses against the row's"
        self.tables["wins"] = Table(table, cells, f"{self.title}: data sets that {caption}, by {TESTS}.")
        if not counts.any(axis=None):
            self.lines.append("No wins or losses: a test needs two runs or more.")
            return
        self.lines.append(f"Wins/ties/losses, by {TESTS}:")
        width = max(map(len, self._methods))
        totals = table.groupby("rival" if reference else "method", sort=False)[list(OUTCOMES.values())].sum()
        for method, (wins, ties, losses) in totals.iterrows():
            against = f"{reference} against {method:<{width}}" if reference else f"{method:<{width}}"
            self.lines.append(f"  {against}  {wins}/{ties}/{losses}")

    def _ranks(self) -> Friedman | None:
        if len(self._methods) < 3 or len(self._means.dropna()) < 2:
            self.lines.append("No Friedman test: it needs three methods, all on two data sets or more.")
            return None
        test = friedman(self._sign * self._means)
        table = test.ranks.rename("mean_rank").rename_axis("method").reset_index()
        figures = {"chi2": test.statistic, "p": test.p, "critical_difference": test.critical_difference}
        verdict = (
            f"Friedman's test on {test.sets} data sets: chi-squared = {test.statistic:.2f}, p = {test.p:.2g}"
            f"{', so no difference is shown' * (test.p >= SIGNIFICANT)}. "
            f"Nemenyi's critical difference is {test.critical_difference:.2f}."
        )
        cells = test.ranks.map("{:.2f}".format).rename_axis("method").to_frame("mean rank")
        self.tables["ranks"] = Table(
            table.assign(**figures, sets=test.sets), cells, f"{self.title}.", verdict
        )
        self.tables["nemenyi"] = Table(test.pairs.rename_axis("method").reset_index())
        ranks = ", ".join(f"{name} {rank:.2f}" for name, rank in test.ranks.items())
        self.lines += [verdict, f"Mean ranks: {ranks}"]
        return test

    def _wide(
        self, table: pd.DataFrame, index: list[str], cells: pd.Series, by: str = "method"
    ) -> pd.DataFrame:
        wide = table.assign(cell=cells).pivot_table("cell", index, by, aggfunc="first", sort=False)
        return wide[[name for name in self._methods if name in wide]]


def _both_ways(tests: pd.DataFrame) -> pd.DataFrame:
    """Each pair's outcome, from either side."""
    turned = tests.rename(columns={"method": "rival", "rival": "method"})
    return pd.concat([tests, turned.replace({"outcome": {"win": "loss", "loss": "win"}})])


def _span(counts: Collection[int]) -> str:
    least, most = min(counts), max(counts)
    return str(least) if least == most else f"{least}-{most}"
