"""Run methods on the benchmark's tasks from zero labels, and keep their curves in `figures/`.

    python -m support.benchmark.curves                      # all of them
    python -m support.benchmark.curves --methods 'auto*'    # some, keeping the rest

The notebooks draw from the stored curves, so a new method is the only one that has to run.
"""

import argparse
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from caal_core.data.files import replacing
from caal_core.learner.active_learner import ActiveLearner
from caal_core.methods import Method
from caal_core.parts import Array
from caal_core.study.protocols import PerClass, draw_trial
from caal_core.study.sweep import sweep
from support.benchmark.features import Features
from support.benchmark.pools import Pool
from support.benchmark.results import BUDGETS, COUNTS, MEASURES
from support.benchmark.settings import RUNS, SETTINGS
from support.benchmark.tasks import TASKS, Task, split
from support.notebook import NothingToRun

STORED = Path(__file__).parents[3] / "figures" / "auto_runs.csv.gz"
KEY = ["setting", "method", "dataset", "run", "n_labels"]
MAIN = ("growing",)


def run(
    method: Method | str,
    setting: str = "growing",
    tasks: Iterable[Task | Pool] = TASKS,
    runs: int = RUNS,
    features: Features | None = None,
    sweep: Callable[..., pd.DataFrame] = sweep,
) -> pd.DataFrame:
    """A method's curves, on the splits that the stored ones have.

    A pool that runs out keeps its last score. A two-class method runs on the tasks that have two classes.

    Parameters
    ----------
    method : a `Method`, or a name.
    setting : a key of `SETTINGS`.
    tasks, runs : fewer runs are the first of more.
    features : what the method is shown of each task, if not the pool as it is.
    sweep : the function that runs them.

    Returns
    -------
    A sweep's table, with the `setting` and each run's `checksum`.
    """
    if setting not in SETTINGS:
        raise ValueError(f"Unknown setting {setting!r}. The settings are {', '.join(SETTINGS)}.")
    method, how = Method.named(method), SETTINGS[setting]
    data = {task.name: task.load() for task in tasks}
    data = {name: (X, y) for name, (X, y) in data.items() if len(np.unique(y)) <= method.max_classes}
    counts = [how.known, *how.steps]
    sizes = dict(zip(counts, np.diff(counts).tolist(), strict=False))
    table = sweep(
        {name: (X if features is None else features(X), y) for name, (X, y) in data.items()},
        [method],
        cycles=len(how.steps),
        runs=runs,
        batch_size=lambda n_labels: sizes.get(n_labels, 1),
        first_labels=partial(_known_positives, how.known) if how.known else None,
        split=split,
        oracle=how.noise,
        score_at=[counts.index(count) for count in how.scored],
        metrics=[*MEASURES, *COUNTS],
        observe=_first_rare,
    )
    sums = {(name, number): checksum(*pair, number) for name, pair in data.items() for number in range(runs)}
    curves = _at_every_count(table, how.scored).assign(setting=setting)
    return curves.join(pd.Series(sums, name="checksum"), on=["dataset", "run"])


def checksum(X: Array | pd.DataFrame, y: Array, run: int) -> int:
    """Of a run's pool and test rows, their labels, the learner's seed, and a table of numbers itself."""
    trial = draw_trial(y, run, 0, 2, split, PerClass(0))
    rows = np.concatenate([trial.pool, trial.test])
    is_exact = isinstance(X, np.ndarray) and X.dtype == float  # embeddings round differently by machine
    cells = X[rows].astype("<f4") if is_exact else rows.astype("<i8")
    return zlib.crc32(
        cells.tobytes() + np.append(y[rows], [len(trial.pool), trial.seed]).astype("<i8").tobytes()
    )


def load(*settings: str, datasets: Sequence[str] = (), path: Path = STORED) -> pd.DataFrame:
    """The stored curves in these settings and on the tasks of these data sets; by default, all."""
    table = pd.read_csv(path)
    tasks = (task for setting in SETTINGS.values() for task in setting.tasks)
    names = {task.name for task in tasks if not datasets or task.dataset in datasets}
    if not names:
        raise NothingToRun("the benchmark has no task on these data sets")
    kept = table["setting"].isin(settings or SETTINGS) & table["dataset"].isin(names)
    return table[kept].reset_index(drop=True)


def beside(new: pd.DataFrame, stored: pd.DataFrame) -> pd.DataFrame:
    """New curves and the stored ones of the same tasks and runs, provided that their splits are the same."""
    if taken := set(new["method"]) & set(stored["method"]):
        raise ValueError(f"A stored method is called {min(taken)!r} too. Give yours another name.")
    ours = new.groupby(["dataset", "run"])["checksum"].first()
    theirs = stored.join(ours.rename("new"), on=["dataset", "run"], how="inner")
    same = (theirs["checksum"] == theirs.pop("new")).groupby([theirs["dataset"], theirs["run"]]).all()
    if len(differing := ours.index.difference(same.index[same])):
        task, number = differing[0]
        raise ValueError(
            f"The stored curves were not made on this data and split for run {number} of {task}, so they "
            "cannot be compared with yours. Remake them with `python -m support.benchmark.curves`."
        )
    return pd.concat([new[new.columns.intersection(stored.columns)], theirs], ignore_index=True)


def store(curves: pd.DataFrame, path: Path = STORED) -> None:
    """Put the curves in the place of any that the file has for the same setting and method."""
    if path.exists():
        old, pair = load(path=path), ["setting", "method"]
        replaced = pd.MultiIndex.from_frame(old[pair]).isin(pd.MultiIndex.from_frame(curves[pair]))
        curves = pd.concat([old[~replaced], curves])
    columns = [*KEY, "checksum", "model", "test_ratio", *MEASURES, *COUNTS, "first_rare"]
    table = curves.reindex(columns=columns).sort_values(KEY)
    table.loc[table["n_labels"] != BUDGETS[-1], list(COUNTS)] = np.nan  # only these are reported
    with replacing(path) as draft:
        table.to_csv(draft, index=False, compression={"method": "gzip", "mtime": 0})


def remake(methods: Sequence[str] = ("*",), settings: Sequence[str] = (), path: Path = STORED) -> None:
    """Run and store the entrants whose names match one of the patterns, in these settings or in all."""
    for name in settings or SETTINGS:
        setting = SETTINGS[name]
        for method, features in setting.entrants:
            if any(fnmatchcase(method.name, pattern) for pattern in methods):
                start = time.perf_counter()
                store(run(method, name, setting.tasks, setting.runs, features), path)
                print(f"{name}: {method.name}, {time.perf_counter() - start:.0f} s", flush=True)


def _known_positives(n: int, y: Array, rng: np.random.Generator) -> Array:
    return rng.choice(np.flatnonzero(y == 1), n, replace=False)


def _first_rare(learner: ActiveLearner, y: Array) -> dict[str, float]:
    """How many labels it took to meet class 1, or NaN if it has not been met."""
    is_rare = y[learner.labels.index] == 1
    return {"first_rare": is_rare.argmax() + 1 if is_rare.any() else np.nan}


def _at_every_count(table: pd.DataFrame, counts: Sequence[int]) -> pd.DataFrame:
    """Give a run that emptied its pool a row at each later count too."""
    wanted = (
        table[["dataset", "run"]].drop_duplicates().merge(pd.Series(counts, name="n_labels"), how="cross")
    )
    ordered = (part.sort_values("n_labels") for part in (wanted, table.drop(columns="cycle")))
    filled = pd.merge_asof(*ordered, on="n_labels", by=["dataset", "run"])
    return wanted.merge(filled)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Remake the benchmark's stored curves.")
    parser.add_argument("--methods", nargs="+", default=["*"], help="names, in which * stands for any text")
    parser.add_argument("--settings", nargs="+", default=[], choices=list(SETTINGS))
    parser.add_argument("--path", type=Path, default=STORED)
    remake(**vars(parser.parse_args()))
