"""`find=`, and when to stop."""

import pickle
from fractions import Fraction
from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC

from caal_core import ActiveLearner, load_dataset
from caal_core.data.text import texts
from caal_core.find import linear
from caal_core.labelling.recall import RecallEstimate, recall_estimate
from caal_core.solvers.squared_hinge import minimise_squared_hinge
from support.text import promise, screening, sets
from support.text.demo import messages

POOL, TOPICS = messages(300)
IS_FIRE = TOPICS == "fire"


def read(learner, y, n, batch=1):
    for _ in range(n // batch):
        rows = learner.query(batch)
        learner.teach(rows, y[rows])
    return learner.labels.to_numpy()


def test_the_solver_agrees_with_liblinear():
    rng = np.random.default_rng(0)
    words = sparse.random(80, 200, 0.05, "csr", np.float32, random_state=0)
    dense, y, C = (
        rng.normal(size=(80, 5)).astype(np.float32),
        rng.choice([-1, 1], 80),
        rng.uniform(0.05, 1, 80),
    )
    theirs = LinearSVC(fit_intercept=False, tol=1e-8, max_iter=10**5).fit(sparse.hstack([words, dense]), y, C)
    assert np.concatenate(minimise_squared_hinge(words, dense, y, C, 1e-5)) == pytest.approx(
        theirs.coef_[0], abs=2e-3
    )


@pytest.mark.parametrize("pool", [POOL, POOL.assign(amount=np.random.default_rng(0).normal(size=300))])
def test_text_is_searched_from_no_labels_among_several_classes(pool):
    learner = ActiveLearner(pool, find="FIRE ")
    assert (read(learner, TOPICS, 3 * IS_FIRE.sum(), batch=2) == "fire").sum() >= 0.9 * IS_FIRE.sum()
    predictor = pickle.loads(pickle.dumps(learner.predictor()))
    assert np.array_equal(predictor.predict(pool), learner.predict())
    assert ((learner.predict() == "fire") == IS_FIRE).mean() > 0.95


@pytest.mark.parametrize(
    "options", [{}, {"method": "margin"}, {"classifier": LogisticRegression()}], ids=["auto", "svm", "own"]
)
@pytest.mark.parametrize("wanted", [0, "1"])
def test_a_table_is_searched_for_either_class(options, wanted):
    X, y = load_dataset("bcancer")
    rows = np.r_[np.flatnonzero(y == int(wanted))[:20], np.flatnonzero(y != int(wanted))]
    learner = ActiveLearner(X[rows], find=wanted, **options)
    learner.teach([0, 20], y[rows[[0, 20]]])
    assert (read(learner, y[rows], 38, batch=2) == int(wanted)).sum() >= 14
    assert roc_auc_score(y[rows], learner.predict_proba()[:, 1]) > 0.9


@pytest.mark.parametrize("width", [20, 400], ids=["narrow", "wide"])
def test_a_sparse_pool_is_searched_from_no_labels(width):
    X, y = sparse.random(150, width, 0.05, "lil", random_state=0), np.arange(150) % 10 == 0
    X[np.flatnonzero(y), :3] = 1
    assert read(ActiveLearner(X.tocsr(), find=True), y, 45, batch=3).sum() >= 13


def test_other_columns_are_searched_by_when_the_text_says_nothing():
    amount = np.random.default_rng(0).normal(size=len(POOL))
    y = amount > 1.3
    learner = ActiveLearner(POOL.assign(amount=amount), find=True, keep=["amount"])
    learner.teach([amount.argmax(), amount.argmin()], [True, False])
    assert read(learner, y, 2 * y.sum(), batch=3).sum() >= 0.9 * y.sum()


def test_a_large_table_is_ranked_whole():
    X = np.random.default_rng(0).normal(size=(30_000, 3))
    needles = np.arange(7, 30_000, 3_000)
    X[needles] = 3 + 0.01 * X[needles]
    learner = ActiveLearner(X, find="needle")
    learner.teach([needles[0], 0, 1], ["needle", "hay", "hay"])
    assert set(needles[1:]) <= set(learner.query(15))
    assert len(set(learner.query(10**6))) == 30_000 - 3


def test_a_sentence_finds_by_its_words_or_by_its_meaning(real_model):
    assert IS_FIRE[ActiveLearner(POOL, find="fire", about="battery fire", embed=False).query(5)].all()
    assert IS_FIRE[ActiveLearner(POOL, find="fire", about="dangerous overheating").query(10)].all()


def test_a_sentence_needs_text():
    with pytest.raises(ValueError, match="no text column"):
        ActiveLearner(np.eye(4), find=1, about="ones")
    with pytest.raises(ValueError, match="takes a sentence"):
        ActiveLearner(POOL, find=1, about=["fire"])


def test_a_large_pool_of_text_is_ranked_whole_but_embedded_in_part(monkeypatch):
    monkeypatch.setattr(texts, "SAMPLE_ROWS", (200, 200))
    monkeypatch.setattr(linear, "EMBED_ROWS", 500)
    monkeypatch.setattr(linear, "SHORTLIST_WORK", 2_000)
    (pool, y), embedded = messages(3_000), []
    needles = np.arange(1, 3_000, 300)
    pool.loc[needles, "text"] = [f"A swarm of wasps was in box {i}" for i in needles]
    y[needles] = "wasps"

    def embed(cells):
        embedded.extend(cells)
        return [[len(cell) % 7, cell.count("e"), 1] for cell in cells]

    learner = ActiveLearner(pool, find="wasps", about="wasps", embed=embed)
    assert (read(learner, y, 14) == "wasps").sum() == 10
    assert len(embedded) < 500


def test_a_reopened_search_asks_for_the_same_rows(tmp_path):
    learner = ActiveLearner(POOL, find="fire", about="smoking", log=tmp_path / "labels.db")
    read(learner, TOPICS, 12)
    assert np.array_equal(ActiveLearner(POOL, log=tmp_path / "labels.db").query(9), learner.query(9))


def exact_p_value(hits, unread):
    """The paper's minimum over every window, in whole numbers."""
    found, chances = sum(hits), []
    missed = found * 100 // 95 + 1 - found
    for n in range(1, len(hits) + 1):
        k = sum(hits[-n:])
        ways = sum(comb(k + missed, i) * comb(unread + n - k - missed, n - i) for i in range(k + 1))
        chances.append(Fraction(ways, comb(unread + n, n)))
    return float(min(chances))


@pytest.mark.parametrize("seed", range(6))
def test_the_p_value_is_the_papers(seed):
    rng = np.random.default_rng(seed)
    hits, unread = rng.random(120) < np.linspace(1, 0, 120) ** (1 + seed), int(rng.integers(10, 200))
    assert RecallEstimate(hits, unread).p_value == pytest.approx(exact_p_value(hits.tolist(), unread))


def test_with_many_finds_the_p_value_errs_towards_reading_on():
    hits = np.random.default_rng(0).random(500) < np.linspace(1, 0.02, 500)
    exact = exact_p_value(hits.tolist(), 30)
    assert exact * (1 - 1e-9) <= RecallEstimate(hits, 30).p_value < 1.5 * exact


def test_the_promise_holds_for_a_useless_ranking_where_the_plain_test_breaks_it():
    rates = promise.early_stops(n_rows=600, n_finds=41, odds=1, runs=300)
    assert rates["ours"] <= 0.05 < rates["p < 0.05"]


def test_what_the_reader_is_told():
    run = np.r_[np.ones(40), np.zeros(300)].astype(bool)
    assert str(RecallEstimate(run[:0], 500)) == "0 found in 0 read."
    assert str(RecallEstimate(run, 500)) == "40 found in 340 read; at least 80% of all, with 95% confidence."
    assert str(RecallEstimate(run, 50)) == "95% found, with 95% confidence. You can stop."
    assert str(RecallEstimate(run[:3], 0)) == "Every row is read: 3 found."
    with pytest.raises(ValueError, match="between 0 and 1"):
        RecallEstimate(run, 50, recall=95)


def test_labels_from_the_file_are_no_evidence_and_skipped_rows_are_unread():
    known = pd.Series(np.sort(TOPICS[:280] != "fire")).map({False: "fire", True: "other"})
    learner = ActiveLearner(POOL.assign(known=known), label="known", find="fire")
    learner.teach([280, 281, 282], ["other", "other", "other"])
    learner.teach(280, "fire")
    learner.skip(283)
    estimate, before = recall_estimate(learner), IS_FIRE[:280].sum()
    assert (estimate.curve.tolist(), estimate.unread, estimate.stop) == ([before + 1] * 3, 17, False)
    with pytest.raises(ValueError, match="find="):
        recall_estimate(ActiveLearner(POOL))


def test_the_measures_of_a_search():
    hits = np.random.default_rng(0).random(200) < np.linspace(0.5, 0, 200)
    assert screening.recall_loss(hits) == pytest.approx(1 - roc_auc_score(hits, -np.arange(200)))
    assert screening.read_to_find(np.r_[np.ones(19), np.zeros(80), 1]) == 0.19


def test_a_text_set_comes_from_the_data_folder_or_says_where_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("CAAL_DATA", str(tmp_path))
    monkeypatch.setattr(sets, "user_cache_path", lambda name: tmp_path / "cache")
    with pytest.raises(OSError, match=r"Cohen_2006/output/online/Opiods\.csv as"):
        sets.load_review("Opiods")
    (tmp_path / "text").mkdir()
    (tmp_path / "text/Opiods.csv").write_text(
        "title,abstract,label_abstract_screening,label_included\na,b,1,1\n"
    )
    assert list(sets.load_review("Opiods")[0]) == ["title", "abstract"]
