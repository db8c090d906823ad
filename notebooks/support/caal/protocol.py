"""The CAAL paper's experiments: which methods they compare, and what is measured on each run."""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from caal_core.caal.augmentation import ClassAugmenter
from caal_core.methods import Method
from caal_core.models.platt import Platt
from caal_core.models.svm import PAPER_SVM
from caal_core.queries.maxmin import MaxMin
from caal_core.study.sweep import sweep
from support.caal.checks import MEET_FROM, SMOOTHED
from support.settings import Settings
from support.timing import cpu_seconds

METRICS = ["gmean", "f_measure"]
WAYS = {"sign": "sign", "platt": "sigmoid"}  # the ways of predicting, in words
CYCLES = 250  # the length of a run in the paper's comparison with its rivals, and in our figures of all sets
PHASES = {"early": (1, 20), "first_100": (1, 100), "first_250": (1, CYCLES)}
RULES = {  # of SVM-AL. With two classes the Simple one is entropy sampling, so the two share their runs
    "svm-al": Method.named("paper-entropy").replace(name="svm-al"),
    "maxmin": Method.named("svm-al").replace(name="maxmin", query=MaxMin()),
}


def augmenter(settings: Settings) -> ClassAugmenter:
    """CAAL's augmentation with these settings."""
    return ClassAugmenter(settings.r, settings.Jr, float(settings.K), threshold=settings.threshold)


def configured(methods: Iterable[str | Method], settings: Settings, predict: str = "sign") -> list[Method]:
    """The methods with this way of predicting, and the named ones with these settings of their augmentation.

    `margin`, `maxmin`, `harmonic` and `tsvm` keep their own way of predicting.
    """
    return [
        _predicting(_tuned(each, settings) if isinstance(each, str) else each, predict) for each in methods
    ]


def _tuned(name: str, settings: Settings) -> Method:
    method = RULES.get(name) or Method.named(name)
    return method if method.augment is None else method.replace(augment=augmenter(settings))


def _predicting(method: Method, predict: str) -> Method:
    by_sigmoid = predict == "platt" and method.model is PAPER_SVM and not isinstance(method.query, MaxMin)
    return method.replace(model=Platt()) if by_sigmoid else method


def summarise(results: pd.DataFrame, by: Sequence[str] = ("predict",)) -> pd.DataFrame:
    """Each run's mean G-mean in each of the PHASES, and its `jitter`, all in points.

    Jitter is the mean size of a step in cycles 1 to 100. Steps from zero to zero are left out, since a
    classifier that is stuck on one class is not steady in any useful sense.
    """
    keys = [results[column] for column in (*by, "dataset", "method", "run")]
    points, cycle = 100 * results["gmean"], results["cycle"]
    columns = {phase: points.where(cycle.between(*ends)) for phase, ends in PHASES.items()}
    before = points.groupby(keys).shift()
    columns["jitter"] = (points - before).abs().where((cycle <= 100) & (points + before > 0))
    return pd.DataFrame(columns).groupby(keys, sort=False).mean().reset_index()


def curves_of(results: pd.DataFrame, method: str) -> pd.DataFrame:
    """One method's G-mean on one set, in points, with a row for each run and a column for each cycle."""
    return 100 * results[results["method"] == method].pivot(index="run", columns="cycle", values="gmean")


def largest_fall(curves: pd.DataFrame) -> pd.Series:
    """What each run loses between the two cycles at which the smoothed mean curve falls furthest."""
    smooth = curves.T.rolling(min(SMOOTHED, curves.shape[1])).mean().dropna()
    mean = smooth.mean(axis=1)
    trough = (mean.cummax() - mean).idxmax()
    return smooth.loc[mean.loc[:trough].idxmax()] - smooth.loc[trough]


def late_distance(one: pd.DataFrame, other: pd.DataFrame) -> pd.Series:
    """Each run's part in the mean distance between two mean curves, once they should have met."""
    gaps = (one - other).loc[:, MEET_FROM:]
    return (gaps * np.sign(gaps.mean())).mean(axis=1)


def shapes(results: pd.DataFrame) -> pd.DataFrame:
    """For each run, CAAL's `fall`, and its `distance` from CAAL without augmentation."""

    def measured(own: pd.DataFrame) -> pd.DataFrame:
        caal, unaugmented = curves_of(own, "caal"), curves_of(own, "entropy+spo")
        return pd.DataFrame({"fall": largest_fall(caal), "distance": late_distance(caal, unaugmented)})

    groups = results.groupby(["predict", "dataset"], sort=False)
    return pd.concat({key: measured(own) for key, own in groups}, names=["predict", "dataset"]).reset_index()


def running_times(
    dataset: str, names: Sequence[str], settings: Settings, cycles: int, runs: int
) -> pd.DataFrame:
    """CPU seconds for single runs by the sign: uncached, in this process, with compiling out of the way."""
    methods = configured(names, settings)
    batch_size = settings.batch_size or 1
    once = partial(sweep, [dataset], runs=1, batch_size=batch_size, n_jobs=1, cache=False, progress=False)
    once(methods, cycles=2)
    rows = [
        (dataset, timed.name, seed, cpu_seconds(once, [timed], cycles=cycles, random_state=seed))
        for seed in range(runs)
        for timed in methods
    ]
    return pd.DataFrame(rows, columns=["dataset", "method", "run", "seconds"])
