"""Many runs of many methods on many data sets, as one tidy table."""

import os
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import partial
from typing import Any

import pandas as pd

from caal_core.methods import Method
from caal_core.parts import PACKAGE
from caal_core.study import arguments
from caal_core.study.arguments import BatchSize, for_set, whole
from caal_core.study.cache import RunCache
from caal_core.study.metrics import DEFAULT_METRICS
from caal_core.study.plan import FIRST_LABELS, FOLDS, Planned, Settings, Task
from caal_core.study.predictions import Metric
from caal_core.study.protocols import (
    FirstLabels,
    Labeller,
    Split,
)
from caal_core.study.results import tabulate
from caal_core.study.simulate import Curve, Observer, Scorer
from caal_core.study.workers import Outcome, compute

type BySet[T] = T | Mapping[str, T]
type Metrics = str | Mapping[str, str | Metric | Scorer]


def sweep(
    datasets: Any,
    methods: str | Method | Iterable[str | Method],
    *,
    cycles: BySet[int | None] = None,
    budget: BySet[int | None] = None,
    repeats: int = 5,
    folds: int = FOLDS,
    runs: int | None = None,
    batch_size: BySet[BatchSize | Iterable[BatchSize]] = 1,
    first_labels: BySet[int | FirstLabels | None] = FIRST_LABELS,
    split: BySet[Split | None] = None,
    thin: BySet[float | Mapping[Any, float] | None] = None,
    oracle: BySet[float | Labeller | None] = None,
    score_at: Iterable[int] | None = None,
    max_pool: int | None = None,
    max_test: int | None = None,
    metrics: Metrics | Iterable[Metrics] = DEFAULT_METRICS,
    observe: Observer | None = None,
    classifier: Any = None,
    keep: BySet[Iterable[Hashable] | None] = None,
    embed: Any = None,
    embedding: BySet[bool | None] = None,
    random_state: int = 0,
    n_jobs: int = -1,
    scheduler: Any = None,
    cache: bool | str | os.PathLike[str] = True,
    cache_key: str | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Simulate each method on each data set, with the same splits, first labels and seeds for all methods.

    `cycles`, `budget`, `batch_size`, `first_labels`, `split`, `thin`, `oracle`, `keep` and `embedding` may be
    mappings by data set. The classes that describe splits, first labels and oracles are in
    `caal_core.study.protocols`.

    Parameters
    ----------
    datasets : names for `load_dataset` and `(name, (X, y))` pairs, or a mapping from names to `(X, y)`
    methods : names and `Method` values
    cycles : int, optional
        How many batches to query, at most. With neither this nor a budget, the CAAL paper's ten sets, if
        they are given by name, stop at its Max Cycle, and any other when its pool is empty.
    budget : int, optional
        The most labels in a run, the first ones included. Only whole batches are asked for.
    repeats, folds : int
        Stratified cross-validation, `repeats × folds` runs in all.
    runs : int, optional
        The number of runs, in place of that product. Fewer runs are the first of more.
    batch_size : int, a function of the number of labels so far, or a list of these
        Each size in a list is run.
    first_labels : int, `AtRandom(n)`, `all_labels`, None, or `(y, rng) -> positions`
        A number is so many of each class.
    split : `Holdout`, `FixedSplit`, or `(y, rng) -> (pool, test)`, optional
        In place of cross-validation, and drawn for each of `repeats` runs.
    thin : float or {class: float}, optional
        Drop rows of the smallest class, or of those named, until it is this fraction of the data set.
    oracle : float, `Oracle`, or `(X, y, rng) -> labels`, optional
        Who answers, for the first labels too. A number is a rate of errors. A function gets a run's whole
        pool with its true labels, and gives None to abstain. Test labels are never changed.
    score_at : iterable of int, optional
        The only cycles at which to predict the test rows.
    max_pool : int, optional
        Cut each pool to a stratified sample of this many rows.
    max_test : int, optional
        Score on about this many rows, by sampling the largest classes and weighting them back to their size.
    metrics : names, or `{column: name, scorer or function}`, or a list of both
        Names are those in `caal_core.study.metrics`, or else scikit-learn's for its scorers. A function
        receives `caal_core.study.predictions.Predictions`.
    observe : `(learner, y_pool) -> {column: number}`, optional
        Called at each scored cycle.
    classifier : scikit-learn classifier, optional
        Takes the place of each method's own.
    keep : column names, optional
        A table's columns that are features although they look like ids or give the labels away.
    embed : bool, folder or function, optional
        How a table's texts become vectors, as for `ActiveLearner`. By default the pretrained model.
    embedding : bool, optional
        Whether the features are an embedding, as for `ActiveLearner`. By default their look decides.
    random_state : int
        The seed of every draw.
    n_jobs : int
        Processes to use; -1 is one for each core, and 1 runs here.
    scheduler : the address of a Dask scheduler, or a Dask client, optional
    cache : bool or path
        Whether to keep and reuse finished runs, or the folder in which to.
    cache_key : str, optional
        Runs that use your own code (a part, metric, observer or `embed` function) are cached only under
        this key. Change it whenever that code, or anything that it reads, changes.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    DataFrame
        A row for each cycle of each run: `dataset`, `method`, `run`, `cycle`, `n_labels`, the metrics,
        whatever the query noted or `observe` returned, the method's `model`, and the `test_ratio` that the
        statistics need. Cycle 0 is the first labels alone, if there are any. The last columns record how
        the run was made: `batch_size`, `random_state`, any setting that is not at its default, the
        `data_digest` and the code's `versions`. So tables can be joined by `pd.concat`, and reported as one.

    Examples
    --------
    >>> results = sweep("pima", "margin", cycles=2, runs=1, metrics="roc_auc", oracle=0.1, cache=False)
    >>> list(results)[:8]
    ['dataset', 'method', 'run', 'cycle', 'n_labels', 'roc_auc', 'model', 'test_ratio']
    >>> list(results)[8:]
    ['batch_size', 'random_state', 'oracle', 'data_digest', 'versions']
    >>> results["n_labels"].tolist()
    [10, 11, 12]
    """
    chosen, wanted = arguments.as_methods(methods, classifier), arguments.as_metrics(metrics)
    scored = None if score_at is None else frozenset(whole("score_at", cycle, 0) for cycle in score_at)
    store = RunCache(None if cache is True else cache) if cache else None
    if not isinstance(cache_key, str | None):
        raise TypeError(f'cache_key is a text, such as "v1", not {cache_key!r}.')

    plan: list[Planned] = []
    for name, (data, max_cycle) in arguments.as_datasets(datasets).items():
        its = partial(for_set, name)
        settings = Settings(
            random_state=whole("random_state", random_state, 0),
            first_labels=its("first_labels", first_labels) or 0,
            folds=whole("folds", folds, 2),
            split=its("split", split),
            thin=its("thin", thin, by_class=True),
            oracle=its("oracle", oracle, by_class=True),
            max_pool=_optional("max_pool", max_pool, 1),
            max_test=_optional("max_test", max_test, 2),
            classifier=classifier,
            keep=its("keep", keep),
            embed=embed,
            embedding=its("embedding", embedding),
        )
        most_cycles = _optional("cycles", its("cycles", cycles), 0)
        most_labels = _optional("budget", its("budget", budget), 1)
        if most_cycles is None and most_labels is None:
            most_cycles = max_cycle
        n_runs = whole("repeats", repeats, 1) * (folds if settings.split is None else 1)
        task = Task(name, data, settings, _optional("runs", runs, 1) or n_runs, wanted, observe)
        embedders = arguments.embedders(embed, chosen, task.data)
        recipes = [task.recipe(*pair, cache_key) for pair in zip(chosen, embedders, strict=True)]
        for size in arguments.as_batch_sizes(its("batch_size", batch_size)):
            plan += task.plan(recipes, size, most_cycles, most_labels, scored)

    curves = dict(_curves(plan, store, n_jobs, scheduler, progress))
    return tabulate([(each.run, curves[each]) for each in plan], list(wanted))


def _optional(argument: str, value: object, least: int) -> int | None:
    return None if value is None else whole(argument, value, least)


def _curves(
    plan: list[Planned], store: RunCache | None, n_jobs: int, scheduler: Any, progress: bool
) -> Iterator[tuple[Planned, Curve]]:
    """Load the runs that are cached. Compute the rest, the longest first, and cache each as it ends."""
    missing = []
    for each in plan:
        if store and each.key and (curve := store.load(each.key, each.cycles)):
            yield each, curve
        else:
            missing.append(each)
    missing.sort(key=lambda each: -(each.cycles + 1) * len(each.run.trial.pool) * each.run.data.X.shape[1])
    changed: set[str] = set()
    with closing(compute([(each.job, each.run.data) for each in missing], n_jobs, scheduler)) as finished:
        shown: Iterable[tuple[int, Outcome]] = finished
        if progress and missing:
            from tqdm.auto import tqdm

            shown = tqdm(finished, total=len(plan), initial=len(plan) - len(missing), unit="run", leave=False)
        for index, (curve, edits) in shown:
            each = missing[index]
            changed.update(edits, each.edited)
            if store and each.key and not edits:
                store.store(each.key, curve)
            yield each, curve
    if store and changed:
        warnings.warn(
            f"{min(changed)} has changed since it was imported: restart to use the cache.",
            skip_file_prefixes=PACKAGE,
        )
