"""The tables and figures of a paper's results section, from a sweep's table."""

import os
import re
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
from sklearn.metrics import get_scorer_names

from caal_core.study import archive
from caal_core.study.factors import SETTINGS, Level, by_level, factors_in, in_words
from caal_core.study.latex import as_latex
from caal_core.study.metrics import LOSSES, METRICS, RATIOS
from caal_core.study.sections import Section, Table
from caal_core.study.statistics import check_method

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Figures = dict[str, Figure]  # lazy, as Matplotlib is slow to load
LEVELS = (0.8, 0.9, 0.95)
MISSING = "--"
LONGEST_NAME = 100  # of a file, which a classifier as a factor could take past what a disk allows


@dataclass(repr=False)
class Report:
    """What `report` found. It prints as its text.

    Attributes
    ----------
    results, options : what it was made from.
    text : the findings in words, as in `report.txt`.
    tables, latex, figures : by the names of their files, such as "area_gmean".
    """

    results: pd.DataFrame
    options: dict[str, Any]
    text: str = ""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    latex: dict[str, str] = field(default_factory=dict)
    figures: Figures = field(default_factory=dict)

    def __repr__(self) -> str:
        return self.text

    def table(self, kind: str, metric: str) -> pd.DataFrame:
        """One metric's table of a kind, such as "area" or "wins"."""
        return self.tables[_file_name(kind, metric)]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the text, tables as CSV and LaTeX, figures as PNG and PDF, and what `redraw` needs."""
        from caal_core.study.plots import save_figure

        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        archive.write(folder, self.results, self.options)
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
    ours: str | None = None,
    reference: str | None = None,
    factors: str | Sequence[str] = (),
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

    If the table holds the same runs at several batch sizes, or under other settings of `sweep`, those are
    factors. Methods are then compared at each level apart, and the tables have a column for each factor.

    Parameters
    ----------
    results : DataFrame
        From `sweep`, or several joined, or read back from a file.
    folder : path, optional
        Where to write. Files of the same names are replaced. It also gets the results, seeds, versions and
        data digests, from which `redraw` makes it again.
    metrics : column names, optional
        By default, those that are scores of `caal_core.study.metrics` or scikit-learn's.
    ours : str, optional
        The method to draw solid and on top. It is also the reference, unless another is given.
    reference : str, optional
        Test only this method against the others, and not every pair.
    factors : column names, optional
        Your own columns that tell joined sweeps apart.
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

    results, chosen = _checked(results, metrics, [ours, reference])
    factors = factors_in(results, factors)
    drawing: dict[str, Any] = {"ours": ours, "factors": factors, "log_x": log_x, "styles": styles or {}}
    judging = {"reference": reference, "levels": list(levels), "lower_is_better": sorted(lower_is_better)}
    found = Report(results, {"metrics": chosen, "curves": curves} | judging | drawing)
    if "model" in results:
        found.tables["models"] = results[[*factors, "method", "model"]].drop_duplicates()
    parts = list(by_level(results, factors))
    differences = list(dict.fromkeys(name for _, rows in parts for name in _differences(rows)))
    note = f"The methods differ in their {' and '.join(differences)}." if differences else ""
    paragraphs = [_models_in_words(parts, note)]
    for metric in chosen:
        sign = -1 if metric in lower_is_better else 1
        sections = [
            (level, Section(rows, metric, sign, log_x, levels, reference or ours))
            for level, rows in parts
            if not factors or rows[metric].notna().any()
        ]
        _add_tables(found, metric, sections, note)
        for level, section in sections:
            title = f"{section.title}{' (lower is better)' * (sign < 0)}{_at(level)}"
            paragraphs.append("\n  ".join([title, *section.lines]))
            if section.friedman:
                name = _file_name("ranks", "_".join([metric, *(f"{k}_{v}" for k, v in level.items())]))
                heading = f"{section.title}\n{in_words(level)}".strip()
                found.figures[name] = plots.critical_difference(section.friedman, heading, styles, ours)
                plt.close(found.figures[name])  # it can still be saved or shown, but not unasked
        if curves:
            name = _file_name("curves", metric)
            drawn = plots.learning_curves(results, metric, x="n_labels", note=note, **drawing)
            found.figures[name], found.tables[name] = drawn
            plt.close(found.figures[name])
    found.text = "\n\n".join(paragraphs)
    if folder is not None:
        found.save(folder)
    return found


def redraw(folder: str | os.PathLike[str], **changes: Any) -> Report:
    """Write a report's tables and figures again, from the results that its folder holds. Nothing is run.

    Parameters
    ----------
    folder : where `report` wrote.
    **changes : options of `report`, in place of those that it had.

    Examples
    --------
    >>> import tempfile
    >>> runs = pd.DataFrame(dict(dataset="d", method=["a", "b"], run=0, n_labels=10, gmean=[0.6, 0.8]))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report(runs, folder, curves=False).text == redraw(folder).text
    True
    """
    results, options = archive.read(Path(folder))
    return report(results, folder, **options | changes)


def _checked(
    results: pd.DataFrame, metrics: str | Iterable[str] | None, named: list[str | None]
) -> tuple[pd.DataFrame, list[str]]:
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
    for method in named:
        if method is not None:
            check_method(results, method)
    return results, chosen


def _differences(rows: pd.DataFrame) -> list[str]:
    """What the methods do not share at one level of the factors, of all that `sweep` records."""
    found = ["model"] if "model" in rows and rows["model"].nunique() > 1 else []
    if "data_digest" in rows:
        recorded = rows.columns.intersection([*SETTINGS, "data_digest"]).drop("classifier", errors="ignore")
        swept = rows.dropna(subset="data_digest").drop_duplicates(["dataset", "run", "method"])
        varies = (swept.groupby(["dataset", "run"])[recorded].nunique(dropna=False) > 1).any()
        found += [name.replace("_", " ") for name in recorded[varies]]
    return found


def _models_in_words(parts: list[tuple[Level, pd.DataFrame]], note: str) -> str:
    if "model" not in parts[0][1]:
        return "The table does not name the methods' models, which may differ."
    users: dict[str, dict[str, None]] = {}
    for _, rows in parts:
        for model, method in rows[["model", "method"]].drop_duplicates().fillna("not named").to_numpy():
            users.setdefault(model, {})[method] = None
    lines = [f"  {', '.join(methods)}: {model}" for model, methods in users.items()]
    if note:
        said = f"{note.removesuffix('.')}, so a lead may not be the query's doing:"
    elif len(users) == 1:
        return f"Every method has the same model, {next(iter(users))}."
    else:
        said = "The models are:"
    return "\n".join([said, *lines])


def _add_tables(found: Report, metric: str, sections: list[tuple[Level, Section]], note: str) -> None:
    """Join each kind of table over the levels of the factors."""
    for kind in dict.fromkeys(kind for _, section in sections for kind in section.tables):
        parts = [(level, section.tables[kind]) for level, section in sections if kind in section.tables]
        name, levels, tables = _file_name(kind, metric), [at for at, _ in parts], [its for _, its in parts]
        numbers = pd.concat([table.numbers.assign(**level) for level, table in parts], ignore_index=True)
        found.tables[name] = numbers[list(dict.fromkeys([*levels[0], *numbers]))]
        if tables[0].cells is not None:
            found.latex[name] = _typeset(levels, tables, note)


def _typeset(levels: list[Level], tables: list[Table], note: str) -> str:
    """A block of rows for each level. A table of marked scores has its longer side down the page."""

    def stacked(blocks: list[Any], turned: bool) -> pd.DataFrame:
        blocks = [block.T if turned else block for block in blocks]
        if not levels[0]:
            return blocks[0]
        keys, names = [tuple(level.values()) for level in levels], [*levels[0]]
        return pd.concat(blocks, keys=keys, names=[name.replace("_", " ") for name in names])

    first = tables[0].marks
    turned = first is not None and first.shape[1] > first.shape[0]
    cells = stacked([table.cells for table in tables], turned).fillna(MISSING)
    marks = None if first is None else stacked([table.marks for table in tables], turned).fillna("")
    remarks = [table.remark for table in tables]
    if len(set(remarks)) > 1:
        remarks = [f"({in_words(level)}) {remark}" for level, remark in zip(levels, remarks, strict=True)]
    caption = max((table.caption for table in tables), key=len)  # a level with one run says less
    return as_latex(cells, " ".join([caption, *dict.fromkeys(remarks), note]), marks)


def _at(level: Level) -> str:
    return f", at {in_words(level)}" if level else ""


def _file_name(kind: str, metric: str) -> str:
    """A class's name can be part of a metric's, and may hold anything."""
    name = re.sub(r"[^\w+-]", lambda match: f"%{ord(match[0]):02X}", f"{kind}_{metric}")
    return name if len(name) <= LONGEST_NAME else f"{name[:LONGEST_NAME]}_{zlib.crc32(name.encode()):08x}"
