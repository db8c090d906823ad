"""`find=`: which rows are asked for."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC

from caal_core import ActiveLearner, load_dataset
from caal_core.data.text import texts
from caal_core.data.text.embedding import Pretrained
from caal_core.find import linear
from caal_core.find.terms import count_terms
from caal_core.solvers.squared_hinge import minimise_squared_hinge
from support.text import screening, sets
from support.text.demo import messages
from support.text.references import write_export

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


def test_terms_are_counted_as_scikit_learn_counts_them():
    cells = [
        "The cat’s hat—the CAT_2 hat, a hat",
        "",
        "Über naïve 42 x İstanbul \ud800 cat",
        "the cat " * 300,
    ]
    ours, theirs = count_terms(cells, max_title=0), CountVectorizer(ngram_range=(1, 2)).fit_transform(cells)
    assert np.array_equal((ours @ ours.T).toarray(), (theirs @ theirs.T).toarray())
    counts = count_terms(["red fox\nblue hen", "blue hen\nred fox"])  # a title's three terms count again
    assert (counts @ counts.T).toarray().tolist() == [[10, 6], [6, 10]]


@pytest.mark.parametrize(
    "cells", [["one two", "three four", "five six"], ["电池起火", "包裹迟到", "电池冒烟"]]
)
def test_texts_that_share_no_words_or_have_no_spaces_are_ranked(cells):
    learner = ActiveLearner(cells, find=1, embed=False)
    learner.teach([0, 1], [1, 0])
    assert learner.query(2).tolist() == [2]
    assert learner.predict(at=[0, 1]).tolist() == [1, 0]


def papers(n=120):
    """Titles and abstracts, of which one in ten reports a trial."""
    is_trial = np.arange(n) % 10 == 0
    endings = np.where(is_trial, "We compared two groups in a trial.", "An overview of what is known so far.")
    return pd.DataFrame(
        {"title": POOL.text[:n], "abstract": POOL.text[::-1][:n].to_numpy() + " " + endings}
    ), is_trial


def test_studies_come_first_among_references_until_the_labels_say_otherwise():
    pool, is_trial = papers()
    learner = ActiveLearner(pool, find=True, embed=False)
    assert is_trial[learner.query(12)].all()
    assert read(learner, ~is_trial, 20)[10:].all()
    other = ActiveLearner(pool.rename(columns={"abstract": "body"}), find=True, embed=False)
    assert not is_trial[other.query(12)].all()


def test_a_raw_export_is_searched_as_its_titles_and_abstracts_are(tmp_path):
    (pool, _), y = papers(), IS_FIRE[:120].astype(int)
    first, second = (
        screening.search(ActiveLearner(source, find=1, embed=False), y, growth=5)
        for source in (pool, write_export(pool, tmp_path / "ovid.ris"))
    )
    assert first == second


def test_a_large_pool_of_long_texts_is_not_embedded_by_default(monkeypatch):
    monkeypatch.delenv("CAAL_EMBED", raising=False)
    monkeypatch.setattr(Pretrained, "available", True)
    monkeypatch.setattr(Pretrained, "__call__", lambda *_: pytest.fail("embedded"))
    monkeypatch.setattr(linear, "EMBED_WORK", 10_000)
    pool = POOL.assign(text=POOL.text + " Please read the terms and conditions." * 15)
    learner = ActiveLearner(pool, find="fire")
    assert learner.columns.note["text"].endswith("words alone, as the texts are many and long")
    assert (read(learner, TOPICS, 75, batch=5) == "fire").sum() >= 0.9 * IS_FIRE.sum()


def test_finds_alone_lead_to_more_in_a_table_or_an_embedding():
    rng, y = np.random.default_rng(0), np.arange(400) < 20
    for width, shift, embedding in [(3, 4, False), (96, 0.7, True)]:
        learner = ActiveLearner(
            rng.normal(size=(400, width)) + shift * y[:, None], find=True, embedding=embedding
        )
        learner.teach([0, 1, 2], y[:3])
        assert y[learner.query(10)].sum() >= 8


def test_of_very_many_labels_an_even_sample_is_learnt_from(monkeypatch):
    monkeypatch.setattr(linear, "MAX_LABELS", 3)
    positions, is_find = linear.thinned(np.arange(10, 19), np.arange(9) < 2)
    assert (positions.tolist(), is_find.sum()) == ([10, 11, 12, 15, 18], 2)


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
