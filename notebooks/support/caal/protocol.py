"""The CAAL paper's experiments: which methods they compare, and what is measured on each run."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from caal_core.caal.augmentation import ClassAugmenter
from caal_core.methods import Method
from caal_core.models.platt import Platt
from caal_core.models.svm import PAPER_SVM
from caal_core.study.sweep import sweep
from support.notebook import Study
from support.settings import Settings
from support.timing import cpu_seconds

METRICS = ["gmean", "f_measure"]
RIVALS = ["svm-al", "harmonic", "tsvm"]
CYCLES = 250  # the length of a run in the paper's comparison with its rivals, and in our figures of all sets
PHASES = {"early": (1, 20), "first_100": (1, 100), "first_250": (1, CYCLES), "from_70": (70, np.inf)}


def method(name: str | Method, settings: Settings, predict: str = "sign") -> Method:
    """A named method with these settings of its augmentation, and this way of predicting.

    The way of predicting concerns the paper's SVM alone: `margin`, `harmonic` and `tsvm` keep their own.
    """
    # With two classes SVM-AL's Simple rule is entropy sampling, so the two share their runs.
    chosen = Method.named("paper-entropy").replace(name=name) if name == "svm-al" else Method.named(name)
    if chosen.augment is not None:
        chosen = chosen.replace(augment=ClassAugmenter(settings.r, settings.Jr, float(settings.K)))
    return chosen.replace(model=Platt()) if predict == "platt" and chosen.model is PAPER_SVM else chosen


def run(study: Study, sets: Any, methods: Iterable[Any], **options: Any) -> pd.DataFrame:
    """A sweep from five labels of each class, in batches of one unless the study says otherwise."""
    return study.sweep(sets, list(methods), batch_size=study.settings.batch_size or 1, **options)


def run_each_way(
    study: Study, sets: Sequence[str], names: Sequence[str | Method], **options: Any
) -> pd.DataFrame:
    """A sweep of the named methods for each way of predicting, named in a column `predict`."""
    tables = [
        run(study, sets, [method(name, study.settings, way) for name in names], **options).assign(predict=way)
        for way in study.settings.predictions()
    ]
    return pd.concat(tables, ignore_index=True)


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


def running_times(
    dataset: str, names: Sequence[str], settings: Settings, cycles: int, runs: int
) -> pd.DataFrame:
    """CPU seconds for single runs by the sign: uncached, in this process, with compiling out of the way."""
    methods = [method(name, settings) for name in names]
    batch_size = settings.batch_size or 1
    once = partial(sweep, [dataset], runs=1, batch_size=batch_size, n_jobs=1, cache=False, progress=False)
    once(methods, cycles=2)
    rows = [
        (dataset, timed.name, seed, cpu_seconds(once, [timed], cycles=cycles, random_state=seed))
        for seed in range(runs)
        for timed in methods
    ]
    return pd.DataFrame(rows, columns=["dataset", "method", "run", "seconds"])
