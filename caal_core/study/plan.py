"""From a sweep's settings to its runs: their draws, their jobs and their keys in the cache."""

import functools
import hashlib
import warnings
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from caal_core.data.text.embedding import Embedder, Pretrained
from caal_core.methods import Method
from caal_core.parts import PACKAGE
from caal_core.study import arguments
from caal_core.study.arguments import BatchSize, whole
from caal_core.study.cache_keys import SHORT, edited, fingerprint, versions
from caal_core.study.factors import describe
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
from caal_core.study.results import Run, describe_model
from caal_core.study.simulate import Data, Measures, Observer, Scorer, simulate
from caal_core.study.workers import Job

FOLDS, FIRST_LABELS = 5, 5


class Settings(NamedTuple):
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


class Recipe(NamedTuple):
    """A method, with what its runs on one data set share."""

    method: Method
    embedder: Embedder | None
    versions: dict[str, str]
    key: str | None  # None if it cannot be cached


@dataclass(eq=False)
class Planned:
    """A run, and how to get its curve."""

    run: Run
    cycles: int
    job: Job
    key: str | None
    edited: list[str]  # source files that have changed since they were imported


class Task:
    """A data set under its settings: the draws that all methods share, and what is measured."""

    def __init__(
        self,
        name: str,
        data: Data,
        settings: Settings,
        n_runs: int,
        metrics: Mapping[str, Metric | Scorer],
        observe: Observer | None,
    ) -> None:
        self.name, self.settings = name, settings
        content = fingerprint((data.X, data.y, data.classes))
        self.digest = content.digest[:SHORT] if content else None
        data = arguments.thin_out(settings.thin, name, data, settings.random_state)
        self.data = data._replace(keep=settings.keep, embedding=settings.embedding)
        self.content = fingerprint(tuple(self.data))
        self.trials, self.test_ratio = settings.draw(name, self.data, n_runs)
        self.from_counts, self.measures = _divide(metrics, observe, self.data, self.trials[0])

    def recipe(self, method: Method, embedder: Embedder | None, cache_key: str | None) -> Recipe:
        """A method's key. Its name counts only with a user's code, which the name helps to tell apart."""
        found = fingerprint((method.replace(name="method"), self.measures, embedder and (embedder.identity,)))
        code = versions(found.packages if found else ())
        if not found or not self.content or (found.has_users_code and cache_key is None):
            return Recipe(method, embedder, code, None)
        vouched = (method.name, cache_key) if found.has_users_code else None
        return Recipe(method, embedder, code, repr((found.digest, self.content.digest, code, vouched)))

    def plan(
        self,
        recipes: list[Recipe],
        batch_size: BatchSize,
        most_cycles: int | None,
        budget: int | None,
        scored: frozenset[int] | None,
    ) -> Iterator[Planned]:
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
                **self.settings.record(),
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
                yield Planned(run, len(batches), job, None if edits else key, edits)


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


def _test_ratio(trials: list[Trial], n_rows: int) -> float:
    """Test rows to other rows, which corrects for the overlap of runs. 0 if the split is always the same."""
    if all(np.array_equal(trial.test, trials[0].test) for trial in trials):
        return 0.0
    n_test = np.mean([len(trial.test) for trial in trials])
    return float(n_test / (n_rows - n_test))
