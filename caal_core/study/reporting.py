"""The tables and figures of a paper's results section, from a sweep's table."""

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from sklearn.metrics import get_scorer_names

from caal_core.study.latex import as_latex
from caal_core.study.metrics import LOSSES, METRICS, RATIOS, words_for
from caal_core.study.ranking import Friedman, areas, friedman, pairwise_tests, shared
from caal_core.study.statistics import SIGNIFICANT, crossing, estimate

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVELS = (0.8, 0.9, 0.95)
OUTCOMES = {"win": "wins", "tie": "ties", "loss": "losses"}
MISSING = "--"


@dataclass(repr=False)
class Report:
    """What `report` found. It prints as its text.

    Attributes
    ----------
    text : the findings in words, as in `report.txt`.
    tables, latex, figures : by the names of their files, such as "area_gmean".
    """

    text: str = ""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    latex: dict[str, str] = field(default_factory=dict)
    figures: dict[str, Figure] = field(default_factory=dict)

    def __repr__(self) -> str:
        return self.text

    def table(self, kind: str, metric: str) -> pd.DataFrame:
        """One metric's table of a kind, such as "area" or "wins"."""
        return self.tables[_file_name(kind, metric)]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the text, the tables as CSV and LaTeX, and the figures as PNG and PDF."""
        from caal_core.study.plots import save_figure

        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "report.txt").write_text(self.text + "\n", encoding="utf-8")
        for name, table in self.tables.items():
            table.to_csv(folder / f"{name}.csv", index=False, float_format="%.6g", lineterminator="\n")
        for name, source in self.latex.items():
            (folder / f"{name}.tex").write_text(source, encoding="utf-8")
        for name, figure in self.figures.items():
            save_figure(figure, folder / name)


def report(
    results: pd.DataFrame,
    folder: str | os.PathLike[str] | None = None,
    metrics: str | Iterable[str] | None = None,
    *,
    reference: str | None = None,
    levels: Sequence[float] = LEVELS,
    lower_is_better: Collection[str] = LOSSES,
    log_x: bool = False,
    curves: bool = True,
    styles: Mapping[str, Mapping[str, Any]] | None = None,
) -> Report:
    """Write the tables and figures that compare a sweep's methods.

    For each metric: `curves`, the `area` under them, the `labels` that reach each level, paired `tests` and
    their `wins`, ties and losses; and, with three methods on two data sets or more, `ranks` with Friedman's
    test and a critical-difference diagram. Once: each method's model, and the findings in `report.txt`.
    On each set, methods are compared on the runs and numbers of labels that they all have.

    Parameters
    ----------
    results : DataFrame
        From `sweep`, or several joined, or read back from a file.
    folder : path, optional
        Where to write. Files of the same names are replaced.
    metrics : column names, optional
        By default, those that are scores of `caal_core.study.metrics` or scikit-learn's.
    reference : str, optional
        Test only this method against the others, and not every pair.
    levels : fractions of the best score on each set
    lower_is_better : column names
    log_x : bool
        Draw the curves, and measure areas, along the logarithm of the labels.
    curves : bool
        Whether to draw the learning curves, which takes most of the time.
    styles : arguments to Matplotlib's `plot`, by method, optional

    Returns
    -------
    Report

    Examples
    --------
    >>> from caal_core import sweep
    >>> results = sweep("bcancer", ["margin", "paper-random"], cycles=20, runs=5, n_jobs=1, cache=False)
    >>> found = report(results, metrics="gmean", curves=False)
    >>> found.tables["wins_gmean"].head(1)
       method         rival  wins  ties  losses
    0  margin  paper-random     1     0       0
    >>> "differ in their model" in found.text
    True
    """
    import matplotlib.pyplot as plt

    from caal_core.study import plots

    results, chosen = _checked(results, metrics, reference)
    found = Report()
    if "model" in results:
        found.tables["models"] = results[["method", "model"]].drop_duplicates()
    differ = "model" in results and results["model"].nunique() > 1
    note = "The methods differ in their model." if differ else ""
    paragraphs = [_models_in_words(results)]
    for metric in chosen:
        section = _Section(found, results, metric, -1 if metric in lower_is_better else 1, log_x, note)
        section.area()
        section.labels(levels)
        section.wins(reference)
        if test := section.ranks():
            found.figures[section.name("ranks")] = plots.critical_difference(test, section.title, styles)
        if curves:
            drawn = plots.learning_curves(
                results, metric, x="n_labels", log_x=log_x, note=note, styles=styles
            )
            found.figures[section.name("curves")], found.tables[section.name("curves")] = drawn
        paragraphs.append("\n".join(section.lines))
        for figure in found.figures.values():
            plt.close(figure)  # it can still be saved or shown, but a notebook does not show it unasked
    found.text = "\n\n".join(paragraphs)
    if folder is not None:
        found.save(folder)
    return found


def _checked(results: pd.DataFrame, metrics: Any, reference: str | None) -> tuple[pd.DataFrame, list[str]]:
    if metrics is None:
        known = {*METRICS, *get_scorer_names()} - RATIOS
        metrics = [
            name for name in results if name in known or str(name).startswith(("precision_", "recall_"))
        ]
    chosen = [metrics] if isinstance(metrics, str) else list(metrics)
    needed = ["dataset", "method", "run", "n_labels", *chosen]
    if missing := [name for name in needed if name not in results]:
        raise ValueError(f"The table has no column {missing[0]!r}, only {', '.join(map(str, results))}.")
    if results.empty or not chosen:
        raise ValueError("The table has no scores that are known by name: give their columns as metrics=.")
    if ratios := RATIOS.intersection(chosen):
        raise ValueError(
            f"{min(ratios)} is best at 1, so it cannot rank methods. Plot it with learning_curves."
        )
    results = results.astype({"dataset": str, "method": str})  # a file may have made numbers of them
    if reference is not None and reference not in (methods := results["method"].unique()):
        raise ValueError(f"{reference!r} is not among the table's methods: {', '.join(methods)}.")
    return results, chosen


def _models_in_words(results: pd.DataFrame) -> str:
    if "model" not in results:
        return "The table does not name the methods' models, which may differ."
    users = results.fillna({"model": "not named"}).groupby("model", sort=False)["method"].unique()
    if len(users) == 1:
        return f"Every method has the same model, {users.index[0]}."
    lines = [f"  {', '.join(methods)}: {model}" for model, methods in users.items()]
    return "\n".join(["The methods differ in their model, so a lead may not be the query's doing:", *lines])


class _Section:
    """Adds one metric's tables to a report, and keeps the lines that describe them."""

    def __init__(
        self, found: Report, results: pd.DataFrame, metric: str, sign: int, log_x: bool, note: str
    ) -> None:
        self._found, self._metric, self._sign, self._note = found, metric, sign, note
        self._results = shared(results, metric)
        self._by_run = areas(self._results, metric, log_x)
        self._methods = self._by_run["method"].unique().tolist()
        by_set = self._by_run.groupby(["dataset", "method"], sort=False)[metric].mean()
        self._means = by_set.unstack(sort=False)[self._methods]
        self.title = f"{words_for(metric)}, area under the curve against {'log ' * log_x}labels"
        self.lines = [f"{self.title}{' (lower is better)' * (sign < 0)}"]

    def name(self, kind: str) -> str:
        return _file_name(kind, self._metric)

    def area(self) -> None:
        spans = self._results.groupby("dataset")["n_labels"].agg(["min", "max"])
        rows = [
            (
                name,
                method,
                *estimate(runs[self._metric], runs["test_ratio"].max())[:3],
                len(runs),
                *spans.loc[name],
            )
            for (name, method), runs in self._by_run.groupby(["dataset", "method"], sort=False)
        ]
        columns = ["dataset", "method", "area", "low", "high", "runs", "from_labels", "to_labels"]
        table = pd.DataFrame(rows, columns=columns)
        margins = (table["high"] - table["area"]).map(" ± {:.3f}".format).where(table["runs"] > 1, "")
        cells = self._wide(table, ["dataset"], table["area"].map("{:.3f}".format) + margins)
        scores = (self._sign * self._means).loc[cells.index].round(3)
        caption = (
            f"{self.title}, over the curve's width: the mean of {_span(table['runs'])} runs with its 95% "
            "interval. The best is in bold."
        )
        self._add("area", table, cells, caption, bold=scores.eq(scores.max(axis=1), axis=0))
        complete = self._means.dropna()
        if len(complete):
            first, last = spans.loc[complete.index].to_numpy().T
            self.lines.append(
                f"  Mean over {len(complete)} data set{'s' * (len(complete) > 1)}"
                f"{' that every method has' * (len(complete) < len(self._means))}, "
                f"from {_span(first)} labels to {_span(last)}, in {_span(table['runs'])} runs:"
            )
            means, width = complete.mean().sort_values(ascending=self._sign < 0), max(map(len, self._methods))
            self.lines += [f"    {method:<{width}}  {mean:.3f}" for method, mean in means.items()]

    def labels(self, levels: Sequence[float]) -> None:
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
        cells = self._wide(shown, ["dataset", "level"], table["labels"].astype("string").fillna("never"))
        caption = (
            f"{words_for(self._metric)}: the labels from which a mean curve stays at a level or better. "
            "Levels are relative to the best score on the data set."
        )
        self._add("labels", table, cells, caption)

    def wins(self, reference: str | None) -> None:
        if len(self._methods) < 2 or reference not in (None, *self._methods):
            return
        oriented = self._by_run.assign(**{self._metric: self._sign * self._by_run[self._metric]})
        tests = self._found.tables[self.name("tests")] = pairwise_tests(oriented, self._metric, reference)
        if reference is None:
            turned = tests.rename(columns={"method": "rival", "rival": "method"})
            tests = pd.concat([tests, turned.replace({"outcome": {"win": "loss", "loss": "win"}})])
        counts = pd.DataFrame({column: tests["outcome"] == outcome for outcome, column in OUTCOMES.items()})
        table = counts.groupby([tests["method"], tests["rival"]], sort=False).sum().reset_index()
        records = pd.Series(["/".join(map(str, row)) for row in table[list(OUTCOMES.values())].to_numpy()])
        rule = f"corrected paired t-tests at {SIGNIFICANT:.0%}, with Holm's correction on each data set"
        caption = (
            f"{self.title}: data sets that the row's method wins/ties/loses against the column's, by {rule}."
        )
        self._add("wins", table, self._wide(table, ["method"], records, "rival"), caption)
        self.lines.append(f"  Wins/ties/losses, by {rule}:")
        width = max(map(len, self._methods))
        totals = table.groupby("rival" if reference else "method", sort=False)[list(OUTCOMES.values())].sum()
        for method, (wins, ties, losses) in totals.iterrows():
            against = f"{reference} against {method:<{width}}" if reference else f"{method:<{width}}"
            self.lines.append(f"    {against}  {wins}/{ties}/{losses}")

    def ranks(self) -> Friedman | None:
        if len(self._methods) < 3 or len(self._means.dropna()) < 2:
            self.lines.append("  No Friedman test: it needs three methods, all on two data sets or more.")
            return None
        test = friedman(self._sign * self._means)
        table = test.ranks.rename("mean_rank").rename_axis("method").reset_index()
        figures = {"chi2": test.statistic, "p": test.p, "critical_difference": test.critical_difference}
        self._found.tables[self.name("nemenyi")] = test.pairs.rename_axis("method").reset_index()
        verdict = (
            f"Friedman's test on {test.sets} data sets: chi-squared = {test.statistic:.2f}, p = {test.p:.2g}"
            f"{', so no difference is shown' * (test.p >= SIGNIFICANT)}. "
            f"Nemenyi's critical difference is {test.critical_difference:.2f}."
        )
        cells = test.ranks.map("{:.2f}".format).rename_axis("method").to_frame("mean rank")
        self._add("ranks", table.assign(**figures, sets=test.sets), cells, f"{self.title}. {verdict}")
        self.lines.append(f"  {verdict}")
        self.lines.append(
            "  Mean ranks: " + ", ".join(f"{name} {rank:.2f}" for name, rank in test.ranks.items())
        )
        return test

    def _wide(
        self, table: pd.DataFrame, index: list[str], cells: pd.Series, by: str = "method"
    ) -> pd.DataFrame:
        wide = table.assign(cell=cells).pivot_table("cell", index, by, aggfunc="first", sort=False)
        return wide[[name for name in self._methods if name in wide]].fillna(MISSING)

    def _add(
        self, kind: str, table: pd.DataFrame, cells: pd.DataFrame, caption: str, bold: Any = None
    ) -> None:
        self._found.tables[self.name(kind)] = table
        self._found.latex[self.name(kind)] = as_latex(cells, f"{caption} {self._note}", bold)


def _file_name(kind: str, metric: str) -> str:
    """A class's name can be part of a metric's, and may hold anything."""
    return re.sub(r"[^\w+-]", lambda match: f"%{ord(match[0]):02X}", f"{kind}_{metric}")


def _span(counts: Any) -> str:
    return str(min(counts)) if min(counts) == max(counts) else f"{min(counts)}-{max(counts)}"
