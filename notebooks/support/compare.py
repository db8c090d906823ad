"""`make compare`: which method is best on a user's labelled file."""

import os
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from caal_core.data.columns.encoding import Encoder
from caal_core.data.datasets import load_dataset
from caal_core.data.text.embedding import as_embedder
from caal_core.goals.goals import Costs, as_goal, check_costs
from caal_core.learner.preparing import Preparer
from caal_core.methods import Method
from caal_core.parts import Array
from caal_core.study import plots
from caal_core.study.arguments import whole
from caal_core.study.metrics import LOSSES, words_for
from caal_core.study.predictions import Predictions
from caal_core.study.protocols import Holdout
from caal_core.study.reporting import Report, report
from caal_core.study.sweep import sweep
from support.options import TRUTHS, items, reading_options

TOP = Path(__file__).parents[2]
OUTPUT = Path("figures", "compare")
CANDIDATES = ("auto", "margin", "caal", "random")
METRICS = ("f_measure", "balanced_accuracy", "average_precision")
GOAL_METRICS = {"balanced": "balanced_accuracy", "accuracy": "accuracy"}
LOWER_IS_BETTER = LOSSES | {"cost"}
BUDGET = 200
FOLDS, MOST_REPEATS = 5, 5
PARTS = 6
MOST_CLASSES = 100
FEW_ROWS = 20  # of a class, under which its scores are rough
# More rows than these would cost time and change little in the first few hundred labels.
POOL_ROWS, TEST_ROWS = 4_000, 2_000
RARE_ROWS, MOST_POOL_ROWS = 10, 80_000  # a pool grows to hold so many of the smallest class
REPEATED_ROWS = 8_000  # cross-validation is repeated until its pools add up to this
EVERY_LABEL_TO, SCORED_POINTS = 20, 40  # the curves' resolution

Names = str | Iterable[Hashable] | None


@dataclass(frozen=True, eq=False)
class Labelled:
    """A table's labelled rows, how each column was treated, and what the user should know of them."""

    name: str
    X: Any
    y: pd.Series
    columns: pd.DataFrame
    remarks: list[str]
    keep: Sequence[Hashable] = ()  # columns of which no run need warn again

    def __str__(self) -> str:
        classes = ", ".join(f"{label} ({count:,})" for label, count in self.y.value_counts().items())
        return "\n".join([f"{self.name}: {len(self.y):,} rows, of classes {classes}.", *self.remarks])


@dataclass(frozen=True, eq=False)
class Comparison:
    """A sweep's results, its metrics (that of the goal first), its protocol in words, and its report."""

    results: pd.DataFrame
    metrics: list[str]
    protocol: str
    report: Report

    def __str__(self) -> str:
        paragraphs = [self.protocol, *map(self._ranking, self.metrics)]
        if self.results["model"].nunique() > 1:
            paragraphs.append("The methods differ in their model as well as in the rows that they ask for.")
        if self._is_one_run:
            paragraphs.append("One run cannot tell the methods apart, so there is no verdict: ask for more.")
        return "\n\n".join(paragraphs)

    @property
    def _is_one_run(self) -> bool:
        return self.results["run"].nunique() == 1

    def _ranking(self, metric: str) -> str:
        lower = metric in LOWER_IS_BETTER
        areas = self.report.table("area", metric).set_index("method")["area"].sort_values(ascending=lower)
        curves = self.results.pivot_table(metric, "n_labels", "method")
        best, width = areas.index[0], max(map(len, areas.index))
        lines = [f"{words_for(metric)}, over the curve and at {curves.index[-1]} labels:"]
        for method, area in areas.items():
            remark = "the best" + " (the lowest)" * lower
            if self._is_one_run:
                remark = ""
            elif method != best:
                tests = self.report.table("tests", metric)
                test = tests[tests[["method", "rival"]].isin([best, method]).all(axis=1)].iloc[0]
                clear = "not clearly" if test["outcome"] == "tie" else "clearly"
                remark = f"{clear} worse (p = {test['p_holm']:.2g})"
            lines.append(f"  {method:<{width}}  {area:.3f}  {curves[method].iloc[-1]:.3f}  {remark}".rstrip())
        return "\n".join(lines)


def compare(
    data: str = "",
    label: str = "",
    ignore: str = "",
    keep: str = "",
    methods: str = "",
    goal: str = "",
    budget: str = "",
    runs: str = "",
    embed: str = "",
    embedding: str = "",
    scheduler: str = "",
    **reading: str,
) -> None:
    """Compare methods on a file of labelled rows. Each argument is the text that was typed after `make`."""
    if not data:
        raise ValueError("Name the file, as in DATA=my.csv.")
    if not label:
        raise ValueError("Name the column of labels: make compare DATA=my.csv LABEL=outcome")
    sizes = {name: _count(name, text) for name, text in {"budget": budget, "runs": runs}.items() if text}
    if embedding and embedding.lower() not in TRUTHS:
        raise ValueError(f"Cannot use EMBEDDING={embedding}. Write it as in EMBEDDING=true")
    vectors: dict[str, Any] = {"embed": embed or None, "embedding": TRUTHS.get(embedding.lower())}
    rows = read_labelled(data, label, ignore, keep, **vectors, **reading_options(reading))
    print(rows, end="\n\n", flush=True)
    options: dict[str, Any] = {"scheduler": scheduler or None, **vectors, **sizes}
    found = compare_methods(rows, methods, goal or None, **options)

    folder = OUTPUT / rows.name
    figure, numbers = plots.learning_curves(found.results, found.metrics, x="n_labels")
    found.report.figures["curves"], found.report.tables["curves"] = figure, numbers
    found.report.tables["columns"] = rows.columns.reset_index()
    found.report.text = f"{rows}\n\n{found}"
    found.report.save(folder)
    print(f"{found}\n\nFigures and tables are in {folder}/.")


def read_labelled(
    path: str | os.PathLike[str] | None,
    label: Hashable | None,
    ignore: Names = (),
    keep: Names = (),
    *,
    examples: Sequence[str] = (),
    embed: str | None = None,
    embedding: bool | None = None,
    **reading: Any,
) -> Labelled:
    """The labelled rows of a file, whose path is from here or the repository's top; or else a named set."""

    def treatment(encoder: Encoder) -> pd.DataFrame:
        return Preparer(encoder, Method.named(CANDIDATES[0]), as_embedder(embed), embedding).columns

    if len(examples) > (path is None):
        raise ValueError(
            "Methods are compared on one table: give a file in `data`, or one name in `datasets`."
        )
    if path is None:
        if label is not None or _names(ignore) or _names(keep) or reading:
            raise ValueError("`label`, `ignore`, `keep` and `reading` describe a file: name it in `data`.")
        example = examples[0] if examples else "pima"
        X, y = load_dataset(example)
        return Labelled(example, X, pd.Series(y), treatment(Encoder(X)), [])
    if label is None:
        raise ValueError("Name the column of labels in `label`.")
    path = Path(path).expanduser()
    path = next((place for place in (path, TOP / path) if place.is_file()), path)
    if not path.is_file():
        raise ValueError(f"There is no file {path}: it was looked for in {path.absolute().parent}.")
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always", UserWarning)
        encoder = Encoder(path, label, _names(ignore), keep=_names(keep), **reading)
    remarks, y = [str(warning.message) for warning in raised], encoder.labels
    if unlabelled := len(encoder.pool) - len(y):
        remarks.append(f"Rows left out for having no label: {unlabelled:,}.")
    counts = y.value_counts()
    if not 2 <= len(counts) <= min(MOST_CLASSES, len(y) // 2):
        raise ValueError(
            f"Column {encoder.label!r} has {len(counts):,} different values in {len(y):,} rows. "
            f"A column of labels needs 2 to {MOST_CLASSES} classes, most of them in several rows."
        )
    if single := counts.index[counts == 1].tolist():
        reason = f"one row cannot be both learnt and tested: {', '.join(map(repr, single))}."
        if len(counts) - len(single) < 2:
            raise ValueError(f"Label more rows first. A class with only {reason}")
        remarks.append(f"Classes left out, as {reason}")
        y = y[~y.isin(single)]
    features: Any = encoder.table(encoder.pool)
    leaks = encoder.leaks(y.index, y)
    for column in leaks:
        remarks.append(f"Column {column!r} alone reproduces the labels. If new rows will lack it, ignore it.")
    return Labelled(
        path.name, features.iloc[y.index], y, treatment(encoder), remarks, [*encoder.kept, *leaks]
    )


def compare_methods(
    rows: Labelled,
    methods: str | Iterable[str | Method] | None = None,
    goal: Any = None,
    metric: str | None = None,
    budget: int = BUDGET,
    runs: int | None = None,
    sweep: Callable[..., pd.DataFrame] = sweep,
    **options: Any,
) -> Comparison:
    """Run each method from no labels to the budget. Other options go to `sweep`."""
    counts, goal = rows.y.value_counts(), as_goal(goal)
    check_costs(goal, counts.index.tolist())
    chosen = [Method.named(method) for method in _names(methods) or CANDIDATES]
    chosen = chosen if methods else [method for method in chosen if method.max_classes >= len(counts)]
    chosen = [method if method.follows_paper else method.aiming(goal) for method in chosen]

    smallest = int(counts.min())
    datasets, protocol, sentences = _protocol(rows, smallest, runs and whole("runs", runs, 1))
    budget = min(whole("budget", budget, 1), protocol["max_pool"])
    points = {
        *range(1, EVERY_LABEL_TO),
        *np.linspace(0, budget, SCORED_POINTS + 1).round().astype(int).tolist(),
    }

    of_goal = "cost" if isinstance(goal, Costs) else GOAL_METRICS.get(goal or "")
    metrics: dict[str, Any] = {name: name for name in (metric, of_goal, *METRICS) if name}
    if isinstance(goal, Costs):
        metrics["cost"] = _cost(goal)
    results = sweep(
        datasets,
        chosen,
        cycles=budget,
        first_labels=None,
        max_test=TEST_ROWS,
        score_at=points,
        keep=[name for name in rows.keep if name in rows.X] or None,
        metrics=metrics,
        **protocol,
        **options,
    )
    if len(datasets) > 1:  # each part was swept as a data set, and is one run on the file
        results = results.assign(dataset=rows.name, run=pd.factorize(results["dataset"])[0], test_ratio=0.0)

    words = [f"{sentences[0]}, each from no labels to {budget}.", *sentences[1:]]
    if smallest < FEW_ROWS:
        words.append(f"Class {counts.idxmin()} has only {smallest} rows, so the scores are rough.")
    if goal is not None:
        papers = [method.name for method in chosen if method.follows_paper]
        words.append(
            f"The goal is {goal}" + f"; {', '.join(papers)} keeps its paper's rule" * bool(papers) + "."
        )
    found = report(results, metrics=metrics, lower_is_better=LOWER_IS_BETTER, curves=False)
    return Comparison(results, list(metrics), "\n".join(words), found)


def _protocol(
    rows: Labelled, smallest: int, runs: int | None
) -> tuple[dict[str, Any], dict[str, Any], list[str]]:
    """The data sets and arguments for `sweep`, and the protocol in words.

    A file that is large enough is cut into parts. Runs that share no row tell smaller leads apart.
    """
    n_rows, n_parts = len(rows.y), runs or PARTS
    pool = min(max(POOL_ROWS, RARE_ROWS * n_rows // smallest), MOST_POOL_ROWS)
    sampled = [
        f"Each pool is a sample of {pool:,} rows, with the classes in the file's proportions.",
        "Each test keeps its rare rows, and a weighted sample of the common ones.",
    ]
    if n_parts > 1 and n_rows // n_parts >= 2 * pool:
        splitter = StratifiedKFold(n_parts, shuffle=True, random_state=0)
        parts = (part for _, part in splitter.split(rows.y, pd.factorize(rows.y)[0]))
        datasets = {
            f"part {n} of {rows.name}": (getattr(rows.X, "iloc", rows.X)[at], rows.y.iloc[at])
            for n, at in enumerate(parts)
        }
        split = Holdout(n_rows // n_parts - pool, stratified=True)
        said = f"{n_parts} runs on separate parts of the file"
        return datasets, {"split": split, "runs": 1, "max_pool": pool}, [said, *sampled]

    folds = min(FOLDS, smallest)  # so that every fold tests every class
    rest = n_rows - n_rows // folds
    runs = runs or folds * min(max(round(REPEATED_ROWS / min(pool, rest)), 1), MOST_REPEATS)
    said = f"{runs} run{'s' * (runs > 1)} of {folds}-fold cross-validation"
    words = [said, *sampled[: pool < rest], *sampled[1:] * (n_rows // folds > TEST_ROWS)]
    return {rows.name: (rows.X, rows.y)}, {"folds": folds, "runs": runs, "max_pool": min(pool, rest)}, words


def _cost(costs: Costs) -> Callable[[Predictions], Array]:
    """The mean cost of a row's misses."""
    return lambda p: (p.actual - p.hits) @ costs.of(p.classes.tolist()) / p.actual.sum()


def _names(given: Any) -> list[Any]:
    return items(given) if isinstance(given, str) else list(given or ())


def _count(name: str, text: str) -> int:
    return whole(name.upper(), int(text) if text.isdecimal() else text, 1)
