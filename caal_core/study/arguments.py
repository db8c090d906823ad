"""Check what `sweep` is given, and put it in one form."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics import get_scorer, get_scorer_names

from caal_core.data.columns.encoding import Encoder
from caal_core.data.datasets import load_dataset
from caal_core.data.text.embedding import Embedder, as_embedder
from caal_core.methods import Method
from caal_core.parts import Array
from caal_core.study.factors import describe
from caal_core.study.metrics import METRICS
from caal_core.study.predictions import Metric
from caal_core.study.protocols import MAX_CYCLE, Labeller, Oracle, Trial, thinned
from caal_core.study.simulate import Data, Scorer

type BatchSize = int | Callable[[int], int]


def as_datasets(datasets: Any) -> dict[str, tuple[Data, int | None]]:
    """Each data set by its name, loaded and checked, with the CAAL paper's Max Cycle if it is the paper's."""
    entries = datasets.items() if isinstance(datasets, Mapping) else _several(datasets, str)
    found = {}
    for entry in entries:
        match entry:
            case str(name):
                (X, y), max_cycle = load_dataset(name), MAX_CYCLE.get(name)
            case (str(name), (X, y)) | (str(name), X, y):
                max_cycle = None
            case _:
                raise TypeError('Give data sets by name, or your own as {"name": (X, y)}.')
        if name in found:
            raise ValueError(f"Two data sets are called {name!r}.")
        found[name] = _data(name, X, y), max_cycle
    if not found:
        raise ValueError("There are no data sets to sweep.")
    return found


def _data(name: str, X: Any, y: Any) -> Data:
    if isinstance(X, pd.Series) or (isinstance(X, list | tuple) and X and isinstance(X[0], str)):
        X = pd.DataFrame({"text": list(X)})
    X = X.tocsr() if sparse.issparse(X) else X if isinstance(X, pd.DataFrame) else np.asarray(X)
    if X.ndim != 2 or np.shape(y) != X.shape[:1]:
        raise ValueError(
            f"{name} needs rows of features and a label for each, not {X.shape} and {np.shape(y)}."
        )
    codes, classes = pd.factorize(pd.Series(y).astype(object), sort=True)
    if (codes < 0).any():
        raise ValueError(f"{name} has {(codes < 0).sum()} rows without a label; a simulation needs them all.")
    if len(classes) < 2:
        raise ValueError(f"{name} needs two classes or more, and has {len(classes)}.")
    plain = classes.infer_objects()
    return Data(X, codes, plain.to_numpy(dtype=None if plain.dtype.kind in "biuf" else object))


def as_methods(methods: Any, classifier: Any) -> list[Method]:
    """Methods with distinct names, each on the classifier if one is given."""
    chosen = [m if isinstance(m, Method) else Method.named(m) for m in _several(methods, str | Method)]
    names = [method.name for method in chosen]
    if not names:
        raise ValueError("There are no methods to sweep.")
    if repeated := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"Two methods are called {repeated[0]!r}: rename one with method.replace(name=…).")
    return chosen if classifier is None else [method.using(classifier) for method in chosen]


def as_metrics(metrics: Any) -> dict[str, Metric | Scorer]:
    """Metrics and scikit-learn scorers by their columns' names."""
    named: dict[str, Any] = {}
    for entry in _several(metrics, str | Mapping):
        if not isinstance(entry, str | Mapping):
            raise TypeError(f'Give a metric by its name, or as {{"name": function}}, not as {entry!r}.')
        named |= {entry: entry} if isinstance(entry, str) else entry
    for name, metric in named.items():
        if isinstance(metric, str) and metric in (*METRICS, *get_scorer_names()):
            named[name] = METRICS[metric] if metric in METRICS else get_scorer(metric)
        elif not callable(metric):
            raise ValueError(
                f"Unknown metric {metric!r}. Give one of {', '.join(METRICS)}, or a scikit-learn scorer."
            )
        elif _required(metric) == 2:
            raise TypeError(
                f"The metric {name!r} takes two arguments: wrap it in sklearn.metrics.make_scorer."
            )
    return named


def is_scorer(metric: Metric | Scorer) -> bool:
    """Whether it is called as scikit-learn's scorers are, with an estimator, rows and labels."""
    return _required(metric) == 3


def _required(function: Any) -> int:
    parameters = inspect.signature(function).parameters.values()
    return sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)


def embedders(embed: Any, methods: list[Method], data: Data) -> list[Embedder | None]:
    """What embeds the data set's texts for each method. None if it has none, or the method reads none."""
    embedder = as_embedder(embed)
    wanted = [embed is not None or _embeds_texts(method) for method in methods]
    has_text = False
    if any(wanted) and isinstance(data.X, pd.DataFrame):
        words = data.X.select_dtypes(exclude=["number", "bool", "datetime"])
        with warnings.catch_warnings(action="ignore"):  # each run gives them
            has_text = bool(words.size and Encoder(data.X).text_columns)
    return [embedder if has_text and reads else None for reads in wanted]


def _embeds_texts(method: Method) -> bool:
    """Whether a part reads the texts' vectors, or would be given them as its features."""

    def declares(trait: str) -> bool:
        return any(getattr(part, trait, False) for part in vars(method).values())

    return declares("reads_texts") or (declares("keeps_embeddings") and not declares("reads_table"))


def as_oracle(oracle: Any, name: str, data: Data) -> Labeller | None:
    """A number is a rate of errors."""
    oracle = oracle if oracle is None or callable(oracle) else Oracle(error=oracle)
    for label in getattr(oracle, "named_classes", ()):
        _class_index(label, "oracle", name, data)
    return oracle


def thin_out(thin: Any, name: str, data: Data, random_state: int) -> Data:
    """The data set with its smallest class, or those of a mapping, cut to that fraction of the rows."""
    if thin is None:
        return data
    given = thin if isinstance(thin, Mapping) else {data.classes.tolist()[data.rare]: thin}
    targets = {_class_index(label, "thin", name, data): fraction for label, fraction in given.items()}
    fractions = all(isinstance(fraction, Real) and float(fraction) > 0 for fraction in targets.values())
    if not fractions or sum(targets.values()) >= 1 or len(targets) == len(data.classes):
        raise ValueError(
            f"thin takes fractions between 0 and 1 and must leave one class whole, unlike {thin!r}."
        )
    rows = thinned(data.y, targets, random_state)
    for label, (index, fraction) in zip(given, targets.items(), strict=True):
        left = np.count_nonzero(data.y[rows] == index)
        if left < 2 or left < fraction * len(rows) - 1:
            raise ValueError(
                f"Class {label!r} has {np.sum(data.y == index):,} of the {len(data.y):,} rows of {name}: "
                f"thinning cannot make it {fraction:.2%} of them, with two rows or more."
            )
    return data._replace(X=data.rows(rows), y=data.y[rows])


def _class_index(label: Any, argument: str, name: str, data: Data) -> int:
    classes = data.classes.tolist()
    if label not in classes:
        raise ValueError(f"{argument} names the class {label!r}, but {name} has only {classes[:20]}.")
    return int(classes.index(label))


def as_batch_sizes(given: BatchSize | Iterable[BatchSize]) -> list[BatchSize]:
    """One size or several, each a number or a function."""
    listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    sizes = [size if callable(size) else whole("batch_size", size, 1) for size in listed]
    if not sizes or len(set(map(describe, sizes))) < len(sizes):
        raise ValueError(
            f"batch_size needs one size or more, with no number or name twice, unlike {given!r}."
        )
    return sizes


def batch_sizes(batch_size: BatchSize, n_first: int, n_pool: int) -> Array:
    """The size of each batch until the pool is empty."""
    if not callable(batch_size):
        return np.full(-((n_first - n_pool) // batch_size), batch_size)
    sizes, n_labels = [], n_first
    while n_labels < n_pool:
        sizes.append(whole("batch_size", batch_size(n_labels), 1))
        n_labels += sizes[-1]
    return np.array(sizes, dtype=int)


def within(budget: int, batches: Array, trial: Trial) -> int:
    """How many of the batches a run can ask for, with no more labels than the budget."""
    totals = np.minimum(len(trial.first) + batches.cumsum(), len(trial.pool))
    if budget < (least := totals[0] if len(totals) else len(trial.first)):
        raise ValueError(
            f"A budget of {budget} is too small: the {len(trial.first)} first labels and one batch make "
            f"{least}. Raise it, or ask for fewer in first_labels= or batch_size=."
        )
    return int(np.count_nonzero(totals <= budget))


def _several(values: Any, single: Any) -> list[Any]:
    return [values] if isinstance(values, single) else list(values)


def for_set(name: str, argument: str, value: Any, by_class: bool = False) -> Any:
    """An argument's value for one data set. With `by_class`, a mapping that lacks the set is that value."""
    if by_class and isinstance(value, Mapping) and name not in value:
        return value
    if isinstance(value, Mapping) and name not in value:
        raise ValueError(f"{argument} has no entry for the data set {name!r}.")
    return value[name] if isinstance(value, Mapping) else value


def whole(argument: str, value: Any, least: int) -> int:
    """The value, if it is a whole number that is large enough."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise ValueError(f"{argument} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
