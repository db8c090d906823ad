"""`auto` on text, against margin sampling with logistic regression on the same embeddings."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from caal_core.data.columns.encoding import Encoder
from caal_core.data.datasets import NEWSGROUPS, load_dataset
from caal_core.data.text.embedding import as_embedder
from caal_core.methods import Method
from caal_core.parts import Array, Transform
from caal_core.queries.sampling import at_random
from caal_core.study.protocols import Holdout, Split
from caal_core.study.sweep import sweep
from support.benchmark.ratio import labels_needed
from support.text.sets import SET_ASIDE, half, load_banking, load_review

SCORE = "balanced_accuracy"
OURS, WORDS = "auto", "auto, words alone"
GROWTH = 10  # a batch is a tenth of the labels so far, for every method
PEERS_REACH = 3  # the peers go on to this many times our greatest budget


class TextTask(NamedTuple):
    """Texts and their classes, how a pool and test rows are drawn, and the labels to compare at."""

    X: pd.DataFrame
    y: Array
    split: Split
    budgets: tuple[int, ...] = (20, 40, 80)
    set_aside: bool = False


def load_tasks() -> dict[str, TextTask]:
    """banking77 and its two halves, both pairs of newsgroups, and the two reviews that are not of drugs."""
    X, y = load_banking()
    aside = np.isin(y, half(sorted(set(y))))
    tasks = {"banking77": _published(X, y, budgets=(100, 200, 400))}
    for name, rows in {"banking, 39 intents": ~aside, "banking, the other 38": aside}.items():
        tasks[name] = _published(X[rows], y[rows], budgets=(50, 100, 200), set_aside=rows is aside)
    tasks |= {name: _published(*load_dataset(name), set_aside=name in SET_ASIDE) for name in NEWSGROUPS}
    for name in ("Nagtegaal_2019", "Bannach-Brown_2019"):
        tasks[name] = TextTask(*load_review(name), Holdout(700, stratified=True), set_aside=name in SET_ASIDE)
    return tasks


def peer(C: float) -> Method:
    """Random rows until two classes are known, and then the least margin; classes weigh the same."""
    model = LogisticRegression(C=C, class_weight="balanced", max_iter=500)
    return Method(f"margin, C={C:g}", prepare=_unscaled, start=at_random, model=model)


def run_tasks(
    tasks: Mapping[str, TextTask],
    runs: Callable[[TextTask], int],
    embed: Any = True,
    rivals: bool = True,
    sweep: Callable[..., pd.DataFrame] = sweep,
) -> pd.DataFrame:
    """The learning curves of `auto` from no labels and, with `rivals`, of the peers and of words alone."""
    auto, tables = Method.named("auto").aiming("balanced"), []
    for name, task in tasks.items():
        batches = Batches(task.budgets)
        run = partial(
            sweep, runs=runs(task), split=task.split, first_labels=None, batch_size=batches, metrics=SCORE
        )
        data, cycles = {name: (task.X, task.y)}, batches.cycles(max(task.budgets) * (2 if rivals else 1))
        tables.append(run(data, [auto], cycles=cycles, embed=embed))
        if rivals:
            tables.append(run(data, [auto.replace(name=WORDS)], cycles=cycles, embed=False))
            vectors = as_embedder(embed)(np.asarray(Encoder(task.X).texts()).tolist())
            cycles = batches.cycles(PEERS_REACH * max(task.budgets))
            tables.append(run({name: (vectors, task.y)}, [peer(1), peer(10)], cycles=cycles))
    return pd.concat(tables, ignore_index=True)


def label_ratios(results: pd.DataFrame, tasks: Mapping[str, TextTask], resamples: int = 500) -> pd.DataFrame:
    """For each task, our scores at its budgets, and how many times our labels the better peer needs for them.

    The ratio is a geometric mean over the budgets, and overall over the tasks. Its 95% interval comes from
    resampling the runs. A peer that never gets there is credited with its last number of labels.
    """
    rows, drawn, rng = {}, [], np.random.default_rng(0)
    for name, task in tasks.items():
        table = results[results["dataset"] == name].pivot(
            index=["method", "run"], columns="n_labels", values=SCORE
        )
        ours, words = (table.loc[method, list(task.budgets)].to_numpy() for method in (OURS, WORDS))
        peers = [table.loc[m].dropna(axis=1) for m in table.index.unique("method") if m not in (OURS, WORDS)]
        draws = [np.arange(len(ours)), *rng.integers(len(ours), size=(resamples, len(ours)))]
        ratios = np.array(
            [[_ratio(one.iloc[d], ours[d].mean(axis=0), task.budgets) for d in draws] for one in peers]
        )
        best = ratios[:, 0].argmin()
        drawn.append(ratios[best])
        scores = ours.mean(axis=0), peers[best][list(task.budgets)].mean(), words.mean(axis=0)
        listed = [", ".join(f"{score:.2f}" for score in some) for some in scores]
        rows[name] = (task.set_aside, ", ".join(map(str, task.budgets)), *listed, *_interval(ratios[best]))
    aside = [task.set_aside for task in tasks.values()]
    for name, some in {"all": np.array(drawn), "those set aside": np.array(drawn)[aside]}.items():
        if len(some):
            rows[name] = (*[""] * 5, *_interval(np.exp(np.log(some).mean(axis=0))))
    columns = ["set aside", "labels", OURS, "margin", "words alone", "ratio", "low", "high"]
    return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("dataset")


@dataclass(frozen=True)
class Batches:
    """The size of the next batch, given the number of labels. It never passes over a budget."""

    budgets: tuple[int, ...]

    def __call__(self, n_labels: int) -> int:
        return min(
            [max(1, n_labels // GROWTH), *(budget - n_labels for budget in self.budgets if budget > n_labels)]
        )

    def cycles(self, n_labels: int) -> int:
        """The number of batches that give at least so many labels."""
        count = cycles = 0
        while count < n_labels:
            count, cycles = count + self(count), cycles + 1
        return cycles


def _ratio(curves: pd.DataFrame, levels: Array, budgets: tuple[int, ...]) -> float:
    needed = labels_needed(curves.columns.to_numpy(), curves.to_numpy().mean(axis=0), levels)
    return float(np.exp(np.log(needed / budgets).mean()))


def _interval(drawn: Array) -> tuple[float, ...]:
    return drawn[0], *np.quantile(drawn[1:], [0.025, 0.975])


def _published(X: pd.DataFrame, y: Array, **options: Any) -> TextTask:
    """Pools of four fifths of the publisher's training rows, tested on the publisher's test rows."""
    return TextTask(X.reset_index(drop=True), y, partial(_most_of, np.asarray(X.index == "train")), **options)


def _most_of(is_train: Array, y: Array, rng: np.random.Generator) -> tuple[Array, Array]:
    train = rng.permutation(is_train.nonzero()[0])
    return np.sort(train[: len(train) * 4 // 5]), (~is_train).nonzero()[0]


def _unscaled(X: Array) -> Transform:
    return np.asarray
