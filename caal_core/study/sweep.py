"""Many runs of many methods on many data sets, as one tidy table."""

import functools
import hashlib
import os
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from caal_core.data.text.embedding import Embedder, Pretrained
from caal_core.methods import Method
from caal_core.parts import PACKAGE
from caal_core.study import arguments
from caal_core.study.arguments import BatchSize, for_set, whole
from caal_core.study.cache import RunCache
from caal_core.study.cache_keys import SHORT, edited, fingerprint, versions
from caal_core.study.factors import describe
from caal_core.study.metrics import DEFAULT_METRICS
from caal_core.study.predictions import Metric, needs
from caal_core.study.protocols import (
    FirstLabels,
    Labeller,
    PerClass,
    Split,
    Trial,
    draw_answers,
    draw_trial,
    sample_test,
)
from caal_core.study.results import Run, describe_model, tabulate
from caal_core.study.simulate import Curve, Data, Measures, Observer, Scorer, simulate
from caal_core.study.workers import Job, Outcome, compute

type BySet[T] = T | Mapping[str, T]
type Metrics = str | Mapping[str, str | Metric | Scorer]
FOLDS, FIRST_LABELS = 5, 5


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

    plan: list[_Planned] = []
    for name, (data, max_cycle) in arguments.as_datasets(datasets).items():
        its = partial(for_set, name)
        protocol = _Protocol(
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
        n_runs = whole("repeats", repeats, 1) * (folds if protocol.split is None else 1)
        task = _Task(name, data, protocol, _optional("runs", runs, 1) or n_runs, wanted, observe)
        embedders = arguments.embedders(embed, chosen, task.data)
        recipes = [task.recipe(*pair, cache_key) for pair in zip(chosen, embedders, strict=True)]
        for size in arguments.as_batch_sizes(its("batch_size", batch_size)):
            plan += task.plan(recipes, size, most_cycles, most_labels, scored)

    curves = dict(_curves(plan, store, n_jobs, scheduler, progress))
    return tabulate([(each.run, curves[each]) for each in plan], list(wanted))


class _Protocol(NamedTuple):
    """`sweep`'s settings for one data set, with its defaults."""

    random_state: int
    first_labels: int | FirstLabels = FIRST_LABELS
    folds: int = FOLDS
    split: Split | None = None
    thin: float | Mapping[Any, float] | None = None
    oracle: float | Labeller | None = None
    max_pool: int | None = None
    max_test: int | None = None
    classifier: Any = None
    keep: Iterable[Hashable] | None = None
    embed: Any = None
    embedding: bool | None = None

    def record(self) -> dict[str, float | str]:
        """The seed, and the settings that are not at their defaults."""
        described = {name: describe(value) for name, value in self._asdict().items() if value is not None}
        return {name: value for name, value in described.items() if value != self._field_defaults.get(name)}

    def draw(self, name: str, data: Data, n_runs: int) -> tuple[list[Trial], float]:
        """Each run's draws, and their ratio of test rows to training rows."""
        if self.split is not None and not callable(self.split):
            raise TypeError("split must be a Holdout, a FixedSplit or a function (y, rng) -> (pool, test).")
        first, seed = self.first_labels, self.random_state
        rule = first if callable(first) else PerClass(whole("first_labels", first, 0))
        labeller = arguments.as_oracle(self.oracle, name, data)
        trials = [
            draw_trial(data.y, run, seed, self.folds, self.split, rule, self.max_pool)
            for run in range(n_runs)
        ]
        ratio = _test_ratio(trials, len(data.y))
        for run, trial in enumerate(trials):
            if labeller is not None:
                rows = data.rows(trial.pool), data.y[trial.pool], data.classes
                trial = trial._replace(answers=draw_answers(labeller, *rows, run, seed))
            if self.max_test is not None:
                trial = sample_test(trial, data.y, self.max_test, run, seed)
            trials[run] = trial
        _warn_of_one_class(name, data, trials)
        return trials, ratio


class _Recipe(NamedTuple):
    """A method, with what its runs on one data set share."""

    method: Method
    embedder: Embedder | None
    versions: dict[str, str]
    key: str | None  # None if it cannot be cached


@dataclass(eq=False)
class _Planned:
    """A run, and how to get its curve."""

    run: Run
    cycles: int
    job: Job
    key: str | None
    edited: list[str]  # source files that have changed since they were imported


class _Task:
    """A data set under a protocol: the draws that all methods share, and what is measured."""

    def __init__(
        self,
        name: str,
        data: Data,
        protocol: _Protocol,
        n_runs: int,
        metrics: Mapping[str, Metric | Scorer],
        observe: Observer | None,
    ) -> None:
        self.name, self.protocol = name, protocol
        content = fingerprint((data.X, data.y, data.classes))
        self.digest = content.digest[:SHORT] if content else None
        data = arguments.thin_out(protocol.thin, name, data, protocol.random_state)
        self.data = data._replace(keep=protocol.keep, embedding=protocol.embedding)
        self.content = fingerprint(tuple(self.data))
        self.trials, self.test_ratio = protocol.draw(name, self.data, n_runs)
        self.from_counts, self.measures = _divide(metrics, observe, self.data, self.trials[0])

    def recipe(self, method: Method, embedder: Embedder | None, cache_key: str | None) -> _Recipe:
        """A method's key. Its name counts only with a user's code, which the name helps to tell apart."""
        found = fingerprint((method.replace(name="method"), self.measures, embedder and (embedder.identity,)))
        code = versions(found.packages if found else ())
        if not found or not self.content or (found.has_users_code and cache_key is None):
            return _Recipe(method, embedder, code, None)
        vouched = (method.name, cache_key) if found.has_users_code else None
        return _Recipe(method, embedder, code, repr((found.digest, self.content.digest, code, vouched)))

    def plan(
        self,
        recipes: list[_Recipe],
        batch_size: BatchSize,
        most_cycles: int | None,
        budget: int | None,
        scored: frozenset[int] | None,
    ) -> Iterator[_Planned]:
        """Each method's runs at one batch size. A key leaves out the length, so a long run serves a short."""
        sizes = functools.cache(partial(arguments.batch_sizes, batch_size))
        draws = []
        for trial in self.trials:
            every = sizes(len(trial.first), len(trial.pool))
            batches = every[:most_cycles][: None if scored is None else max(scored, default=0)]
            batches = batches if budget is None else batches[: arguments.within(budget, every, trial)]
            draws.append((trial, batches, fingerprint((*trial, every, scored))))
        for method, embedder, code, recipe_key in recipes:
            record = {
                "model": describe_model(method),
                "test_ratio": self.test_ratio,
                "batch_size": describe(batch_size),
                **self.protocol.record(),
                "data_digest": self.digest,
                "versions": ", ".join(f"{name} {version}" for name, version in code.items()),
            }
            model = (embedder, embedder.identity) if isinstance(embedder, Pretrained) else None
            edits = edited(code)
            for number, (trial, batches, draw) in enumerate(draws):
                work = partial(simulate, method, trial, batches, scored, self.measures, embedder)
                job = Job(f"run {number} of {method.name} on {self.name}", work, {} if edits else code, model)
                key = (
                    recipe_key and draw and hashlib.sha256(f"{recipe_key} {draw.digest}".encode()).hexdigest()
                )
                run = Run(self.name, method.name, number, self.data, trial, self.from_counts, record)
                yield _Planned(run, len(batches), job, None if edits else key, edits)


def _optional(argument: str, value: object, least: int) -> int | None:
    return None if value is None else whole(argument, value, least)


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
            skip_file_prefixes=PACKAGE,
        )


def _curves(
    plan: list[_Planned], store: RunCache | None, n_jobs: int, scheduler: Any, progress: bool
) -> Iterator[tuple[_Planned, Curve]]:
    """Load the runs that are cached. Compute the rest, the longest first, and cache each as it ends."""
    missing = []
    for each in plan:
        if store and each.key and (curve := store.load(each.key, each.cycles)):
            yield each, curve
        else:
            missing.append(each)
    missing.sort(key=lambda each: -(each.cycles + 1) * len(each.run.trial.pool) * each.run.data.X.shape[1])
    changed = set()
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


def _test_ratio(trials: list[Trial], n_rows: int) -> float:
    """Test rows to other rows, which corrects for the overlap of runs. 0 if the split is always the same."""
    if all(np.array_equal(trial.test, trials[0].test) for trial in trials):
        return 0.0
    n_test = np.mean([len(trial.test) for trial in trials])
    return float(n_test / (n_rows - n_test))
