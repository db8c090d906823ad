"""Embedding, and `auto` on text."""

import json
import pickle
import shutil
import sys
import zlib

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.kernel_ridge import KernelRidge

from caal_core import ActiveLearner, Method
from caal_core.auto import embedding_model, ridges
from caal_core.auto.constants import CONSTANTS
from caal_core.data.text import embedding, texts
from caal_core.data.text.embedding import as_embedder
from caal_core.data.text.texts import Texts
from caal_core.learner import working_set
from caal_core.parts import Rows, TrainingSet
from support.text.demo import messages

POOL, TOPICS = messages(240)
LATER, LATER_TOPICS = messages(100, seed=1)


def noise(cells):
    """Vectors that say nothing, as a model's do of a language that it never met."""
    return [np.random.default_rng(zlib.crc32(cell.encode())).normal(size=24) for cell in cells]


class Counted:
    def __init__(self):
        self.calls = []

    def __call__(self, cells):
        self.calls.append(cells)
        return noise(cells)


def taught(learner, y, n, batch=5):
    for _ in range(n // batch):
        rows = learner.query(batch)
        learner.teach(rows, y[rows])
    return learner


def fitted_ridges(positions, y, embed=False):
    pool = Rows(np.zeros((len(POOL), 1)), texts=Texts(POOL.text, embed))
    model, (classes, codes) = (
        embedding_model.EmbeddingModel(pool, CONSTANTS),
        np.unique(y, return_inverse=True),
    )
    model.fit(TrainingSet(pool, positions, codes[positions], classes))
    return model, pool


@pytest.fixture
def unloaded():
    embedding._load.cache_clear()
    yield
    embedding._load.cache_clear()


def test_vectors_are_the_mean_of_the_models_own_token_vectors(real_model):
    import onnxruntime

    vocabulary = json.loads((real_model / "tokenizer.json").read_text(encoding="utf-8"))["model"]["vocab"]
    session = onnxruntime.InferenceSession(real_model / embedding.WEIGHTS[0])
    for words in (["my", "card", "is", "lost"], ["a", "cat"] * 200):
        ids = np.array([[vocabulary[token] for token in ["[CLS]", *words[:254], "[SEP]"]]])
        inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        assert as_embedder()([" ".join(words)])[0] == pytest.approx(mean / np.linalg.norm(mean), abs=2e-4)


def test_a_vector_depends_on_its_text_alone_and_is_cached_privately(real_model, tmp_path, monkeypatch):
    cells = ["", "a lone \ud800 surrogate", "long " * 3000, *POOL.text[:5], POOL.text[0]]
    together = as_embedder()(cells)
    monkeypatch.setenv("CAAL_CACHE", str(tmp_path))
    assert np.array_equal(together, np.vstack([as_embedder()([cell]) for cell in cells]))

    (file,) = (tmp_path / "vectors").iterdir()
    assert sys.platform == "win32" or not (file.stat().st_mode | file.parent.stat().st_mode) & 0o077
    assert b"surrogate" not in file.read_bytes()
    with monkeypatch.context() as patch:
        patch.delattr(embedding._Network, "embed")
        assert np.array_equal(together, as_embedder()(cells))
    file.write_bytes(b"damaged" * 100)
    assert np.array_equal(together, as_embedder()(cells))


def test_the_model_knows_words_that_no_label_has(real_model):
    learner = taught(ActiveLearner(POOL), TOPICS, 15)
    new = ["The courier lost it", "I was overcharged", "I cannot sign in", "It burst into flames"]
    new += ["Where is my delivery?", "You charged me too much", "Forgot my PIN code"]
    assert np.sum(learner.predict(new) == np.resize(["delivery", "billing", "login", "fire"], 7)) >= 6
    assert (
        pickle.loads(pickle.dumps(learner.predictor())).predict(new).tolist() == learner.predict(new).tolist()
    )
    assert "all-MiniLM-L6-v2" in learner.columns.note["text"]
    assert "MiniLM" not in ActiveLearner(POOL, "qbm").columns.note["text"]


def test_a_named_folder_gives_the_same_vectors_or_an_error(real_model, tmp_path):
    folder = shutil.copytree(real_model, tmp_path / "mine")
    assert np.array_equal(as_embedder(folder)(["some text"]), as_embedder()(["some text"]))
    assert "mine" in ActiveLearner(POOL, embed=str(folder)).columns.note["text"]
    broken = folder.rename(tmp_path / "broken")
    (broken / embedding.WEIGHTS[0]).write_bytes(b"cut short")
    with pytest.raises(ValueError, match="broken cannot be loaded"):
        ActiveLearner(POOL, embed=broken).query()
    with pytest.raises(ValueError, match="not a model's folder"):
        ActiveLearner(POOL, embed=tmp_path)


@pytest.mark.parametrize("lacking", ["extra", "model"])
def test_without_the_model_a_log_opens_on_words_with_one_warning(
    real_model, lacking, tmp_path, monkeypatch, request
):
    first = taught(ActiveLearner(POOL, log=tmp_path / "labels.db"), TOPICS, 10)
    predictor = pickle.dumps(first.predictor())
    request.getfixturevalue("unloaded")
    if lacking == "extra":
        monkeypatch.setitem(sys.modules, "fastembed", None)
    else:
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.warns(UserWarning, match=f"words alone.*{lacking}") as warned:
        learner = taught(ActiveLearner(POOL, log=tmp_path / "labels.db"), TOPICS, 10)
        assert "words alone" in learner.columns.note["text"]
        assert len(learner.predict(LATER)) == len(LATER)
    assert len(warned) == 1 and len(learner.labels) == 20
    with pytest.raises(RuntimeError, match="cannot be embedded"):
        pickle.loads(predictor).predict(LATER)


@pytest.mark.parametrize(
    "function, message",
    [
        (lambda cells: np.ones((2, 3)), r"shape is \(2, 3\)"),
        (lambda cells: np.ones(len(cells)), "shape"),
        (lambda cells: np.full((len(cells), 2), np.nan), "NaN"),
        (lambda cells: None, "NoneType"),
        (lambda cells: cells, "list"),
    ],
)
def test_a_wrong_result_of_the_users_function_is_named(function, message):
    with pytest.raises(ValueError, match=f"embed= must return.*{message}"):
        ActiveLearner(POOL, embed=function).query()


def test_vectors_are_refused_as_embed():
    with pytest.raises(TypeError, match="as a column"):
        ActiveLearner(POOL, embed=np.ones((len(POOL), 3)))


def test_only_needed_rows_are_embedded_and_a_renewal_adds_few(monkeypatch):
    monkeypatch.setattr(texts, "SAMPLE_ROWS", (300, 300))
    monkeypatch.setattr(working_set, "RENEWAL_WORK", 1_000)
    (pool, y), counted = messages(1_000), Counted()
    taught(ActiveLearner(pool, "paper-random", embed=counted), y == "fire", 10).predict()
    assert not counted.calls
    learner = taught(ActiveLearner(pool, embed=counted), y, 120, batch=20)
    assert len(counted.calls[0]) == 300 and 0 < max(map(len, counted.calls[1:])) < 10
    assert (learner.predict() == y).mean() > 0.95
    assert sorted(cell for call in counted.calls for cell in call) == sorted(pool.text)


def test_labels_turn_from_useless_embeddings_to_words():
    def word_share(y):
        coefficients = fitted_ridges(np.arange(80), y, embed=noise)[0].ridges.coefficients
        return max(coefficients, key=lambda share: np.abs(coefficients[share]).sum())

    assert word_share(TOPICS) == 1
    assert word_share(np.array([vector[0] > 0 for vector in noise(POOL.text)])) < 1


@pytest.mark.parametrize("max_centres", [1_000, 39])
def test_scores_and_held_out_scores_are_kernel_ridge_regressions(monkeypatch, max_centres):
    monkeypatch.setattr(ridges, "NOISE_LEVELS", np.array([0.3 / CONSTANTS.embedding_noise]))
    monkeypatch.setattr(embedding_model, "MAX_CENTRES", max_centres)
    y, rows = TOPICS == "delivery", np.arange(40)
    pool = Rows(np.float32(noise(POOL.text)) / 5, embedding_width=24)
    model = embedding_model.EmbeddingModel(pool, CONSTANTS)
    model.fit(TrainingSet(pool, rows, y[rows].astype(int), np.arange(2)))
    K = np.mean([np.exp(X @ X.T - 1.0, dtype=float) for X in model._features(pool)], axis=0) + ridges.OFFSET
    centres = model._positions
    K = K[:, centres] @ np.linalg.solve(
        K[np.ix_(centres, centres)], K[centres]
    )  # Nyström: exact for all rows
    weights = 20 / np.bincount(y[rows])[y[rows].astype(int)]

    def reference(train):
        ridge = KernelRidge(alpha=0.3, kernel="precomputed")
        ridge.fit(K[np.ix_(train, train)], 2.0 * y[train] - 1, sample_weight=weights[train])
        return CONSTANTS.embedding_weight * ridge.predict(K[:, train])

    assert model.scores(pool) == pytest.approx(reference(rows), abs=0.06)
    assert model.held_out() == pytest.approx([reference(np.delete(rows, i))[i] for i in rows], abs=0.06)


def test_labels_too_many_to_fit_are_held_out_as_they_are(monkeypatch):
    monkeypatch.setattr(embedding_model, "MAX_CENTRES", 20)
    monkeypatch.setattr(embedding_model, "MAX_FITTED", 60)
    model, pool = fitted_ridges(np.arange(200), TOPICS)
    unfitted = np.isclose(model.held_out(), model.scores(pool)[:200]).all(axis=1)
    assert 140 <= unfitted.sum() <= 160 and not unfitted[-10:].any()
    assert np.mean(np.unique(TOPICS)[model.predict(pool)] == TOPICS) > 0.8


def test_cached_kernels_give_what_a_fresh_model_does(monkeypatch):
    monkeypatch.setattr(embedding_model, "MAX_CENTRES", 12)
    model, pool = fitted_ridges(np.arange(10), TOPICS)
    later = Rows(np.zeros((len(LATER), 1)), texts=pool.texts.like(LATER.text))
    classes, codes = np.unique(TOPICS, return_inverse=True)
    for rows in (np.arange(30), np.arange(60)[::-2], np.arange(5, 50)):
        model.fit(TrainingSet(pool, rows, codes[rows], classes))
        monkeypatch.setattr(embedding_model, "MAX_CACHED", 10_000)
        scores = model.scores(later)
        monkeypatch.setattr(embedding_model, "MAX_CACHED", 80)
        assert scores == pytest.approx(fitted_ridges(rows, TOPICS)[0].scores(later), abs=1e-3)


@pytest.mark.parametrize("telling", ["text", "amount"])
def test_labels_weigh_the_text_against_other_columns(telling):
    pool = POOL.assign(amount=np.random.default_rng(0).normal(size=len(POOL)), region=["n", "s", "e"] * 80)
    y = TOPICS == "delivery" if telling == "text" else pool.amount.to_numpy() > 0.3
    learner = taught(ActiveLearner(pool, keep=["amount"]), y, 40)
    assert (learner.predict() == y).mean() > 0.93
    assert np.array_equal(learner.predict(pool), learner.predict())


def test_idle_columns_hardly_slow_the_first_labels_of_many_classes():
    rng, y = np.random.default_rng(0), np.arange(900) % 15
    vectors = rng.normal(size=(15, 64))[y] + rng.normal(size=(900, 64))
    pool = pd.DataFrame({"vector": list(vectors)})
    idle = pool.join(pd.DataFrame(rng.normal(size=(900, 6))).add_prefix("x"))
    alone, beside = ((taught(ActiveLearner(X), y, 25).predict() == y).mean() for X in (pool, idle))
    assert alone > 0.9 and beside > alone - 0.1


def test_an_embedding_is_learnt_from_a_label_or_two_of_each_class():
    X, y = make_blobs(600, n_features=200, centers=12, cluster_std=14, random_state=0)
    learner = taught(ActiveLearner(X[:500], embedding=True), y, 20)
    assert isinstance(learner._cycle.fitted().model, embedding_model.EmbeddingModel)
    assert np.mean(learner.predict(X[500:]) == y[500:]) > 0.95
    assert np.array_equal(pickle.loads(pickle.dumps(learner.predictor())).predict(X[:500]), learner.predict())


@pytest.mark.parametrize("side", ["text", "vectors"])
def test_an_idle_side_does_not_stop_the_search_of_the_other_columns(side):
    X, y = make_blobs([234, 6], centers=[[0] * 5, [2.5] * 5], random_state=0)
    idle = POOL.text if side == "text" else [row / np.linalg.norm(row) for row in noise(POOL.text)]
    pool = pd.DataFrame(X).add_prefix("x").assign(idle=idle)
    for seed in range(3):  # at random, each has one chance in seven
        learner = ActiveLearner(pool, random_state=seed, embed=False)
        assert y[learner.query(6)].any()
    assert np.mean(taught(learner, y, 25).predict(pool) == y) > 0.99


def test_a_part_may_repeat_rows_of_text_beside_numbers():
    twice = Method.named("auto").replace(balance=lambda train: train.plus(train.positions, train.y))
    pool = POOL.assign(amount=np.random.default_rng(0).normal(size=len(POOL)))
    assert np.mean(taught(ActiveLearner(pool, twice, embed=False), TOPICS, 40).predict() == TOPICS) > 0.7


@pytest.mark.parametrize(
    "cells",
    [
        ["one two", "three four"],
        ["the same words"] * 5 + ["other words here"],
        ["good day", "", None, "bad day", "?!", "good night"],
        ["这个产品质量很好", "物流太慢非常失望", "质量很好值得购买", "非常失望不会再买"],
    ],
)
@pytest.mark.parametrize("options", [{}, {"embed": noise}, {"find": 1}], ids=["words", "embedded", "find"])
def test_tiny_and_odd_pools(cells, options):
    learner = taught(
        ActiveLearner(pd.Series(cells), **options), np.arange(len(cells)) % 2, len(cells), batch=1
    )
    assert np.isfinite(learner.predict_proba(["good words", ""])).all()
