"""The figures of docs/labels.md: python -m support.measure.labels coverage|reopen|export

Times are CPU seconds of the whole process. `reopen` also takes the folders of other checkouts, and then
times each in turn on the same files.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

import caal_core
from caal_core import ActiveLearner, load_dataset
from caal_core.labelling import audit_report, draw_audit, export

CASES = ["pima", "cmc", "2% class", "2% class, hard rows skipped", "2% class, labelled on"]


def taught(learner: ActiveLearner, y: NDArray[np.generic], n: int) -> ActiveLearner:
    for _ in range(n // 10):
        learner.teach(rows := learner.query(10), y[rows])
    return learner


def coverage(case: str, sizes: list[int], runs: int) -> pd.DataFrame:
    """For each line of the report: how often its interval holds the truth, its width, and the bias."""
    if case in ("pima", "cmc"):
        X, y = map(np.asarray, load_dataset(case, binary=case == "pima"))
    else:
        rng = np.random.default_rng(0)
        y = rng.permutation(3000) < 60
        X = rng.normal(size=(3000, 4)) + 1.4 * y[:, None]
    learner = ActiveLearner(X, "margin", goal="f1")
    learner.teach(first := np.unique(y, return_index=True)[1], y[first])
    free = taught(learner, y, 60).available.copy()
    # The person skips most of the rows that the model gets wrong, and a few others.
    chances = np.where(learner.predict() == y, 0.03, 0.7) * ("skipped" in case)
    lines: list[pd.DataFrame] = []
    for run in range(runs):
        trial = learner.blank()
        trial.teach(learner.labels.index, learner.labels)
        for size in sizes:
            trial.remember(audits=trial.recall("audits", 10 * run))  # the number seeds the draw
            rows = draw_audit(trial, size)
            hard = np.random.default_rng([run, len(lines), size]).random(len(rows)) < chances[rows]
            trial.teach(rows[~hard], y[rows[~hard]])
            trial.skip(rows[hard])
        predicted = taught(trial, y, 20 * ("labelled on" in case)).predict()
        right, report = (predicted == y)[free], audit_report(trial)
        truth = {"accuracy": right.mean()}
        for label in trial.classes_:
            truth[f"recall of {label}"] = right[y[free] == label].mean()
            truth[f"precision of {label}"] = right[predicted[free] == label].mean()
            truth[f"count of {label}"] = np.sum(y == label)
        truth = pd.Series(truth)[report.index]
        covered = (report.low <= truth) & (truth <= report.high)
        width, bias = report.high - report.low, report.estimate - truth
        lines.append(pd.DataFrame({"covered": covered, "width": width, "bias": bias}))
    return pd.concat(lines).groupby(level=0, sort=False).mean()


def print_coverage() -> None:
    for case in CASES:
        for sizes in ([20], [50, 50], [100]):
            found = coverage(case, sizes, runs=200)
            print(f"{case}, {sizes} rows: least coverage {found.covered.min():.1%}", flush=True)
        print(found.round(3), "\n")


def tickets(n_rows: int, n_numbers: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n_rows, n_numbers)).round(4)).add_prefix("x")
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 700, n_rows), "D")
    regions = rng.choice(["north", "south", "east", "west"], n_rows)
    return table.assign(ticket_id=[f"T{row:07}" for row in range(n_rows)], day=days, region=regions)


def timed(what: str, action: Callable[[], object]) -> None:
    start = time.process_time()
    action()
    print(f"{what}: {time.process_time() - start:.1f} s", flush=True)


def in_each(checkouts: tuple[str, ...], *arguments: str) -> None:
    """Run a command in a fresh process with this library and with each other's, each on a log of its own."""
    for number, folder in enumerate([str(Path(caal_core.__file__).parents[1]), *checkouts]):
        command = [
            sys.executable,
            "-W",
            "ignore",
            "-P",
            __file__,
            *arguments[:-1],
            f"{arguments[-1]}{number}",
        ]
        subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": folder})


def reopen(*checkouts: str) -> None:
    """Label a million rows; reverse them; open them again in a fresh process."""
    with tempfile.TemporaryDirectory() as folder:
        X = np.random.default_rng(0).normal(size=(1_000_000, 32))
        np.save(path := f"{folder}/pool.npy", X)
        in_each(checkouts, "label", path, f"{path}.db")
        np.save(path, X[::-1])
        in_each(checkouts, "open", path, f"{path}.db")

        header, *lines = tickets(1_000_000, 17).to_csv(index=False).splitlines(keepends=True)
        Path(path := f"{folder}/pool.csv").write_text("".join([header, *lines]))
        in_each(checkouts, "label", path, f"{path}.db")
        Path(path).write_text("".join([header, *lines[::-1]]))
        in_each(checkouts, "open", path, f"{path}.db")


def label(path: str, log: str) -> None:
    ActiveLearner(np.load(path) if path.endswith(".npy") else path, log=log).teach(range(1000), [0, 1] * 500)


def open_and_query(path: str, log: str) -> None:
    start = time.process_time()
    learner = ActiveLearner(np.load(path) if path.endswith(".npy") else path, log=log)
    assert learner.labels.index.tolist() == list(range(999_999, 998_999, -1))
    opened = time.process_time() - start
    learner.query()
    asked = time.process_time() - start
    status = Path("/proc/self/status")  # on Linux, the other figure may be the parent process's
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9
    if status.exists():
        peak = int(status.read_text().split("VmHWM:")[1].split()[0]) / 1e6
    print(f"{Path(path).name}: open in {opened:.1f} s, first row {asked:.1f} s, {peak:.2f} GB")
    start = time.process_time()
    for row in range(200):
        learner.teach([row], [row % 2])
    print(f"    storing an answer: {5 * (time.process_time() - start):.2f} ms", flush=True)


def export_twice() -> None:
    with tempfile.TemporaryDirectory() as folder:
        pool = tickets(50_000, 7)
        pool.to_csv(f"{folder}/pool.csv", index=False)
        learner = ActiveLearner(f"{folder}/pool.csv", log=f"{folder}/labels.db")
        learner.teach(range(100), pool.x0[:100] + pool.x1[:100] > 0)
        learner.query()
        for what in ("first export", "second export"):
            timed(what, partial(export, learner, f"{folder}/out.xlsx"))
        stranger = learner.blank()
        stranger.teach(learner.labels.index, learner.labels)
        timed("with no log to know the file by", lambda: export(stranger, f"{folder}/out.xlsx"))


if __name__ == "__main__":
    commands: dict[str, Callable[..., None]] = {
        "coverage": print_coverage,
        "reopen": reopen,
        "export": export_twice,
    }
    (commands | {"label": label, "open": open_and_query})[sys.argv[1]](*sys.argv[2:])
