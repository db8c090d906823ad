"""Run methods on the benchmark's tasks from zero labels, and keep their curves in `figures/`.

    python -m support.benchmark.curves                      # all of them
    python -m support.benchmark.curves --methods 'auto*'    # some, keeping the rest

The notebooks draw from the stored curves, so a new method is the only one that has to run.
"""

import argparse
import zlib
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from caal_core.data.files import replacing
from caal_core.methods import Method
from caal_core.parts import Array
from caal_core.study.predictions import Predictions
from caal_core.study.protocols import PerClass, draw_trial
from caal_core.study.sweep import sweep
from support.benchmark import peers
from support.benchmark.results import BALANCED, BUDGETS, MEASURES
from support.benchmark.tasks import RARE, TASKS, Task, split
from support.notebook import NothingToRun

STORED = Path(__file__).parents[3] / "figures" / "auto_runs.csv.gz"
RUNS, FIRST_BATCH_RUNS = 5, 25
GRID = tuple(round(10 * 2 ** (step / 8)) for step in range(49))  # from 10 to 640 labels, 9% apart
NOISE = 0.1
KEY = ["setting", "method", "dataset", "run", "n_labels"]


class Setting(NamedTuple):
    """How labels come: their number after each batch, those at which to score, and the rate of errors."""

    steps: Sequence[int]
    scored: Sequence[int]
    noise: float | None = None


_SINGLY, _TENS, _FIFTIES = range(1, BUDGETS[-1] + 1), range(10, BUDGETS[-1] + 1, 10), (50, 100, 150)
SETTINGS = {
    "single": Setting(sorted({*_SINGLY, *GRID}), GRID),  # in the grid's batches above 160 labels
    "growing": Setting([*range(1, GRID[0]), *GRID], GRID),  # in the grid's batches from 10 labels
    "ablation": Setting(_SINGLY, BUDGETS),
    "batches of 10": Setting(_TENS, _TENS),
    "batches of 50": Setting(_FIFTIES, _FIFTIES),
    "noise": Setting(_TENS, _TENS, NOISE),
    "first ten": Setting(range(1, 11), [10]),
    "first batch": Setting([10], [10]),
}
MAIN = ("single", "growing")


def run(
    method: Method | str,
    setting: str = "single",
    tasks: Iterable[Task] = TASKS,
    runs: int = RUNS,
    metrics: Any = tuple(MEASURES),
    sweep: Callable[..., pd.DataFrame] = sweep,
) -> pd.DataFrame:
    """A method's curves, on the splits that the stored ones have.

    A pool that runs out keeps its last score. A two-class method runs on the tasks that have two classes.

    Parameters
    ----------
    method : a `Method`, or a name.
    setting : a key of `SETTINGS`. "growing" suits a method that is slow or made for batches.
    tasks, runs : fewer runs are the first of more.
    metrics : as in `sweep`.
    sweep : the function that runs them.

    Returns
    -------
    A sweep's table, with the `setting` and each run's `checksum`.
    """
    if setting not in SETTINGS:
        raise ValueError(f"Unknown setting {setting!r}. The settings are {', '.join(SETTINGS)}.")
    method, (steps, scored, noise) = Method.named(method), SETTINGS[setting]
    tasks = [task for task in tasks if len(np.unique(task.load()[1])) <= method.max_classes]
    sizes = dict(zip([0, *steps], np.diff([0, *steps]).tolist(), strict=False))
    table = sweep(
        {task.name: task.load() for task in tasks},
        [method],
        cycles=len(steps),
        runs=runs,
        batch_size=lambda n_labels: sizes.get(n_labels, 1),
        first_labels=None,
        split=split,
        oracle=noise,
        score_at=[steps.index(count) + 1 for count in scored],
        metrics=metrics,
    )
    sums = checksums(tasks, runs)
    return _at_every_count(table, scored).assign(setting=setting).join(sums, on=["dataset", "run"])


def checksums(tasks: Iterable[Task], runs: int) -> pd.Series:
    """By task and run, a checksum of the pool, the test rows, their labels and the learner's seed."""
    sums = {}
    for task in tasks:
        X, y = task.load()
        for number in range(runs):
            trial = draw_trial(y, number, 0, 2, split, PerClass(0))
            rows = np.concatenate([trial.pool, trial.test])
            parts = (X[rows].astype("<f4"), np.append(y[rows], [len(trial.pool), trial.seed]).astype("<i8"))
            sums[task.name, number] = zlib.crc32(b"".join(part.tobytes() for part in parts))
    return pd.Series(sums, name="checksum").rename_axis(["dataset", "run"])


def load(*settings: str, datasets: Sequence[str] = (), path: Path = STORED) -> pd.DataFrame:
    """The stored curves in these settings and on the tasks of these data sets; by default, all."""
    table = pd.read_csv(path)
    names = [task.name for task in TASKS if not datasets or task.dataset in datasets]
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
    columns = [*KEY, "checksum", "model", "test_ratio", *MEASURES, *COUNTS, "rare_found"]
    table = curves.reindex(columns=columns).sort_values(KEY)
    with replacing(path) as draft:
        table.to_csv(draft, index=False, float_format="%.4g", compression={"method": "gzip", "mtime": 0})


def entrants(setting: str) -> list[Method]:
    """The methods whose curves are stored for a setting."""
    auto = Method.named("auto")
    if setting == "ablation":
        from support.benchmark.ablation import ABLATIONS

        return list(ABLATIONS)
    if setting.startswith("first"):
        return [auto] if setting == "first ten" else [auto, Method.named("random")]
    balanced = auto.aiming("balanced").replace(name=BALANCED)
    single = [auto, balanced, *peers.MARGIN_PEERS, peers.UHERDING]
    single += map(Method.named, ("margin", "entropy", "caal"))
    # Random sampling and ProbCover lose nothing by batches.
    growing = [*peers.RANDOM_PEERS, peers.PROB_COVER, *peers.strategies()]
    growing += map(Method.named, ("random", "qbm"))
    robust = [method for method in single + growing if method.name in ROBUST]
    return {"single": single, "growing": growing}.get(setting, robust)


def remake(methods: Sequence[str] = ("*",), settings: Sequence[str] = (), path: Path = STORED) -> None:
    """Run and store the entrants whose names match one of the patterns, in these settings or in all."""
    for setting in settings or SETTINGS:
        for method in entrants(setting):
            if any(fnmatchcase(method.name, pattern) for pattern in methods):
                print(f"{setting}: {method.name}", flush=True)
                store(_measure(method, setting), path)


def _measure(method: Method, setting: str) -> pd.DataFrame:
    if setting.startswith("first"):
        return run(method, setting, three_percent_tasks(), FIRST_BATCH_RUNS, "rare_found")
    curves = run(method, setting, metrics=[*MEASURES, COUNTS])
    rare = curves["dataset"].isin([task.name for task in TASKS if task.kind == RARE])
    curves.loc[~rare | (curves["n_labels"] != BUDGETS[-1]), list(COUNTS)] = np.nan  # only these are reported
    return curves


def three_percent_tasks() -> list[Task]:
    """The tasks whose rare class is within a point of 3%."""
    return [task for task in TASKS if task.kind == RARE and 0.02 <= task.load()[1].mean() <= 0.04]


def _predicted_rows(p: Predictions) -> Array:
    """Rows predicted to be rare over the true count. None counts as half a row, to have a logarithm."""
    return np.maximum(p.predicted[:, p.rare], 0.5) / max(p.actual[p.rare], 1)


def _at_every_count(table: pd.DataFrame, counts: Sequence[int]) -> pd.DataFrame:
    """Give a run that emptied its pool a row at each later count too."""
    wanted = (
        table[["dataset", "run"]].drop_duplicates().merge(pd.Series(counts, name="n_labels"), how="cross")
    )
    ordered = (part.sort_values("n_labels") for part in (wanted, table.drop(columns="cycle")))
    filled = pd.merge_asof(*ordered, on="n_labels", by=["dataset", "run"])
    return wanted.merge(filled)


COUNTS = {"summed_probabilities": "rare_probability_ratio", "predicted_rows": _predicted_rows}
ROBUST = (
    *("auto", BALANCED),
    *(f"margin, {model}" for model in ("logistic", "svm C=10", "forest", "extra trees")),
    *(f"{query}, logistic" for query in ("random", "UHerding", "BADGE", "TypiClust")),
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Remake the benchmark's stored curves.")
    parser.add_argument("--methods", nargs="+", default=["*"], help="names, in which * stands for any text")
    parser.add_argument("--settings", nargs="+", default=[], choices=list(SETTINGS))
    parser.add_argument("--path", type=Path, default=STORED)
    remake(**vars(parser.parse_args()))
