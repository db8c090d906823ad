from functools import partial

import numpy as np

from caal_core import sweep
from caal_core.queries.uncertainty import margin
from caal_core.study import report
from support import leaderboard
from support.benchmark import curves, peers, results
from support.benchmark.tasks import DEMO_TASKS

here = partial(sweep, n_jobs=1, cache=False, progress=False)


def by_hand(state, n):
    second, first = np.sort(state.model.probabilities(state.pool))[:, -2:].T
    return state.lowest(first - second, n)


def test_plain_margin_sampling_ties_with_the_stored_one_on_the_model_that_was_chosen(tmp_path):
    run = partial(curves.run, setting="batches of 10", tasks=DEMO_TASKS[1:2], runs=2, sweep=here)
    curves.store(run(peers.peer("margin", margin, "svm")), tmp_path / "runs.csv.gz")
    stored = curves.load(path=tmp_path / "runs.csv.gz")
    board = curves.beside(run(peers.peer("mine", by_hand, "svm")), stored)
    places = results.places(board)
    assert leaderboard.rivals(places, "mine, svm", "svm") == ["margin, svm"]
    assert leaderboard.typeset(places, board).count(r"\textbf") == 2 * len(results.MEASURES)
    area = report(board, metrics="f_measure", ours="mine, svm", curves=False).table("area", "f_measure")
    assert area.standing.tolist() == ["best", "best"]
