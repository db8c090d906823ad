"""Many runs of many methods on many data sets, as one tidy table."""

import functools
import hashlib
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, fields, is_dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from caal_core.data.text.embedding import Pretrained
from caal_core.methods import Method
from caal_core.models.classifier import Classifier
from caal_core.parts import Array
from caal_core.study import arguments, sources
from caal_core.study.arguments import for_set, whole
from caal_core.study.cache import RunCache
from caal_core.study.cache_keys import fingerprint
from caal_core.study.metrics import DEFAULT_METRICS
from caal_core.study.predictions import Metric, Predictions, by_column, needs
from caal_core.study.protocols import (
    MAX_CYCLE,
    FirstLabels,
    Labeller,
    PerClass,
    Split,
    Trial,
    draw_answers,
    draw_trial,
    sample_test,
)
from caal_core.study.simulate import Curve, Data, Measures, Observer, Scorer, simulate
from caal_core.study.workers import Job, compute

type BySet[T] = T | Mapping[str, T]
type Metrics = str | Mapping[str, str | Metric | Scorer]


@dataclass(eq=False)
class _Run:
    dataset: str
    method: Method
    number: int
    data: Data
    trial: Trial
    cycles: int
    test_ratio: float
    from_counts: Mapping[str, Metric]  # the metrics that are worked out afterwards
    job: Job
    key: str | None  # None if it cannot be cached


def sweep(
    datasets: Any,
    methods: str | Method | Iterable[str | Method],
    *,
    cycles: BySet[int | None] = None,
    repeats: int = 5,
    folds: int = 5,
    runs: int | None = None,
    batch_size: BySet[int | Callable[[int], int]] = 1,
    first_labels: BySet[int | FirstLabels | None] = 5,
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
    random_state: int = 0,
    n_jobs: int = -1,
    scheduler: Any = None,
    cache: bool | str | os.PathLike[str] = True,
    progress: bool = True,
) -> pd.DataFrame:
    """Simulate each method on each data set, with the same splits, first labels and seeds for all methods.

    `cycles`, `batch_size`, `first_labels`, `split`, `thin`, `oracle` and `keep` may be mappings by data set.
    The classes that describe splits, first labels and oracles are in `caal_core.study.protocols`.

    Parameters
    ----------
    datasets : names for `load_dataset` and `(name, (X, y))` pairs, or a mapping from names to `(X, y)`
    methods : names and `Method` values
    cycles : int, optional
        How many batches to query, at most. By default the CAAL paper's Max Cycle on its ten sets, and
        elsewhere until the pool is empty.
    repeats, folds : int
        Stratified cross-validation, `repeats × folds` runs in all.
    runs : int, optional
        The number of runs, in place of that product. Fewer runs are the first of more.
    batch_size : int, or a function of the number of labels so far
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
        How a table's texts become vectors, as for `ActiveLearner`. By default the pretrained model, for
        methods with a part that declares `reads_texts`.
    random_state : int
        The seed of every draw.
    n_jobs : int
        Processes to use; -1 is one for each core, and 1 runs here.
    scheduler : the address of a Dask scheduler, or a Dask client, optional
    cache : bool or path
        Whether to keep and reuse finished runs, or the folder in which to.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    DataFrame
        A row for each cycle of each run: `dataset`, `method`, `run`, `cycle`, `n_labels`, the metrics,
        whatever the query noted or `observe` returned, the method's `model`, and the `test_ratio` that the
        statistics need. Cycle 0 is the first labels alone, if there are any.

    Examples
    --------
    >>> results = sweep("pima", "margin", cycles=2, runs=1, metrics="roc_auc", oracle=0.1, cache=False)
    >>> list(results)
    ['dataset', 'method', 'run', 'cycle', 'n_labels', 'roc_auc', 'model', 'test_ratio']
    >>> results["n_labels"].tolist()
    [10, 11, 12]
    """
    chosen, wanted = arguments.as_methods(methods, classifier), arguments.as_metrics(metrics)
    folds, random_state = whole("folds", folds, 2), whole("random_state", random_state, 0)
    scored = None if score_at is None else frozenset(whole("score_at", cycle, 0) for cycle in score_at)
    max_pool = None if max_pool is None else whole("max_pool", max_pool, 1)
    store = RunCache(None if cache is True else cache) if cache else None

    plan: list[_Run] = []
    for name, data in arguments.as_datasets(datasets).items():
        data = arguments.thin_out(for_set(name, "thin", thin, by_class=True), name, data, random_state)
        data = data._replace(keep=for_set(name, "keep", keep))
        labeller = arguments.as_oracle(for_set(name, "oracle", oracle, by_class=True), name, data)
        splitter, first = for_set(name, "split", split), for_set(name, "first_labels", first_labels)
        if splitter is not None and not callable(splitter):
            raise TypeError("split must be a Holdout, a FixedSplit or a function (y, rng) -> (pool, test).")
        rule = first if callable(first) else PerClass(whole("first_labels", first or 0, 0))
        limit = for_set(name, "cycles", cycles)
        limit = MAX_CYCLE.get(name, len(data.y)) if limit is None else whole("cycles", limit, 0)
        if scored is not None:
            limit = min(limit, max(scored, default=0))
        n_runs = whole("repeats", repeats, 1) * (folds if splitter is None else 1)
        n_runs = n_runs if runs is None else whole("runs", runs, 1)

        trials = [
            draw_trial(data.y, run, random_state, folds, splitter, rule, max_pool) for run in range(n_runs)
        ]
        ratio = _test_ratio(trials, len(data.y))
        for run, trial in enumerate(trials):
            if labeller is not None:
                rows = data.rows(trial.pool), data.y[trial.pool], data.classes
                trial = trial._replace(answers=draw_answers(labeller, *rows, run, random_state))
            if max_test is not None:
                trial = sample_test(trial, data.y, whole("max_test", max_test, 2), run, random_state)
            trials[run] = trial
        _warn_of_one_class(name, data, trials)
        sizes = functools.cache(partial(arguments.batch_sizes, for_set(name, "batch_size", batch_size)))
        batches = [sizes(len(trial.first), len(trial.pool)) for trial in trials]
        from_counts, measures = _divide(wanted, observe, data, trials[0])

        content = fingerprint(tuple(data), runs=False) if store else None
        draws = [
            content and fingerprint((content.digest, *t, b, scored))
            for t, b in zip(trials, batches, strict=True)
        ]
        for method, embedder in zip(chosen, arguments.embedders(embed, chosen, data), strict=True):
            identity = embedder and embedder.identity
            recipe = fingerprint((method.replace(name="method"), measures, embedder and (identity,)))
            referred_to = {*(recipe.modules if recipe else ()), *([sources.EMBEDDER] if embedder else ())}
            modules, code = _code(referred_to, data, warn=bool(store))
            model = (embedder, identity) if isinstance(embedder, Pretrained) else None
            for number, (trial, draw, every) in enumerate(zip(trials, draws, batches, strict=True)):
                work = partial(simulate, method, trial, every[:limit], scored, measures, embedder)
                job = Job(f"run {number} of {method.name} on {name}", work, modules, code, model)
                known = recipe and draw and code and f"{recipe.digest} {draw.digest} {code}"
                key = hashlib.sha256(known.encode()).hexdigest()[:32] if known else None
                length = min(limit, len(every))
                plan.append(_Run(name, method, number, data, trial, length, ratio, from_counts, job, key))

    table = _table(plan, dict(_curves(plan, store, n_jobs, scheduler, progress)), list(wanted))
    table.attrs["test_ratio"] = {run.dataset: run.test_ratio for run in plan}
    return table


def _divide(
    wanted: Mapping[str, Any], observe: Observer | None, data: Data, trial: Trial
) -> tuple[dict[str, Metric], Measures]:
    """The metrics that a run's counts can give afterwards, and what it must work out as it goes."""
    scorers = {name: wanted[name] for name in sorted(wanted) if arguments.is_scorer(wanted[name])}
    read = {name: needs(wanted[name], data.truth(trial)) for name in sorted(wanted.keys() - scorers.keys())}
    metrics = {name: wanted[name] for name in read}
    from_rows = {name: metrics.pop(name) for name in read if read[name]}
    return metrics, Measures(from_rows, frozenset().union(*read.values()), scorers, observe)


def _warn_of_one_class(name: str, data: Data, trials: list[Trial]) -> None:
    if lacking := sum(np.ptp(data.y[trial.test]) == 0 for trial in trials):
        warnings.warn(
            f"On {name}, the test rows of {lacking} of {len(trials)} runs are all of one class, so scores "
            "that compare classes are NaN there. Use fewer folds, or a larger test set.",
            stacklevel=3,
        )


def _curves(
    plan: list[_Run], store: RunCache | None, n_jobs: int, scheduler: Any, progress: bool
) -> Iterator[tuple[_Run, Curve]]:
    """Load the runs that are cached. Compute the rest, the longest first, and cache each as it ends."""
    missing = []
    for run in plan:
        if store and run.key and (curve := store.load(run.key, run.cycles)):
            yield run, curve
        else:
            missing.append(run)
    missing.sort(key=lambda run: -(run.cycles + 1) * len(run.trial.pool) * run.data.X.shape[1])
    with closing(compute([(run.job, run.data) for run in missing], n_jobs, scheduler)) as finished:
        shown: Iterable[tuple[int, Curve]] = finished
        if progress and missing:
            from tqdm.auto import tqdm

            shown = tqdm(finished, total=len(plan), initial=len(plan) - len(missing), unit="run", leave=False)
        for index, curve in shown:
            run = missing[index]
            if store and run.key:
                store.store(run.key, curve)
            yield run, curve


def _code(referred_to: Iterable[str], data: Data, warn: bool) -> tuple[frozenset[str], str | None]:
    """The modules that compute a run, and their digest unless they have been edited under this process."""
    values = data.X.data if sparse.issparse(data.X) else data.X
    ready = isinstance(values, np.ndarray) and values.dtype.kind in "biuf" and np.isfinite(values.sum())
    encoder = [] if ready else [sources.ENCODER]
    modules = sources.with_imports([simulate.__module__, *encoder, *referred_to])
    if edited := sources.edited(modules):
        if warn:
            warnings.warn(
                f"{edited[0]} has changed since it was imported: restart to use the cache.", stacklevel=3
            )
        return modules, None
    return modules, sources.code_digest(modules)


def _table(plan: list[_Run], curves: Mapping[_Run, Curve], metrics: list[str]) -> pd.DataFrame:
    sizes = [len(curves[run].cycle) for run in plan]
    source = np.repeat(np.arange(len(plan)), sizes)
    methods = {run.method.name: run.method for run in plan}
    models = {name: _describe_model(method) for name, method in methods.items()}
    first = {
        "dataset": pd.Index([run.dataset for run in plan]).take(source),
        "method": pd.Index([run.method.name for run in plan]).take(source),
        "run": np.array([run.number for run in plan])[source],
        "cycle": np.concatenate([curves[run].cycle for run in plan]),
        "n_labels": np.concatenate([curves[run].n_labels for run in plan]),
    }
    last = {
        "model": pd.Index([models[run.method.name] for run in plan]).take(source),
        "test_ratio": np.array([run.test_ratio for run in plan])[source],
    }
    columns: dict[str, Array] = defaultdict(lambda: np.full(len(source), np.nan))
    for start, run in zip(np.cumsum(sizes) - sizes, plan, strict=True):
        curve, taken = curves[run], {*first, *last}
        counts = Predictions(run.data.truth(run.trial), curve.hits, curve.predicted, curve.found)
        found = [
            (column, curve.cycle, values)
            for name, metric in run.from_counts.items()
            for column, values in by_column(name, metric(counts), counts).items()
        ]
        found += [(name, seen[:, 0], seen[:, 1]) for name, seen in curve.extras.items()]
        for name, at, values in found:
            if name in taken:
                raise ValueError(f"A metric, note or observation may not be called {name!r}: a column is.")
            taken.add(name)
            columns[name][start + curve.cycle.searchsorted(at)] = values

    def place(column: str) -> int:
        """Metrics come in the order asked for, each with its columns by class, and then the rest."""
        owners = [name for name in metrics if column == name] or [
            name for name in metrics if column.startswith(f"{name}_") and name not in columns
        ]
        return metrics.index(owners[0]) if owners else len(metrics)

    return pd.DataFrame(first | {name: columns[name] for name in sorted(columns, key=place)} | last)


def _describe_model(method: Method) -> str:
    """A model and its parameters, in one line that is the same in every process."""
    text = _brief(method.model.estimator if isinstance(method.model, Classifier) else method.model)
    text += "" if method.goal is None else f", calibrated for the goal {method.goal!r}"
    return " ".join(re.sub(r" at 0x[0-9a-fA-F]+", "", text).split())


def _brief(value: Any) -> str:
    """Its repr, less a dataclass's fields that have their defaults, as scikit-learn's estimators print."""
    if not is_dataclass(value) or isinstance(value, type):
        return repr(value)
    given = {field: getattr(value, field.name) for field in fields(value) if field.repr}
    changed = [f"{f.name}={_brief(part)}" for f, part in given.items() if repr(part) != repr(f.default)]
    return f"{type(value).__name__}({', '.join(changed)})"


def _test_ratio(trials: list[Trial], n_rows: int) -> float:
    """Test rows to other rows, which corrects for the overlap of runs. 0 if the split is always the same."""
    if all(np.array_equal(trial.test, trials[0].test) for trial in trials):
        return 0.0
    n_test = np.mean([len(trial.test) for trial in trials])
    return float(n_test / (n_rows - n_test))
