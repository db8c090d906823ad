import copy
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import reference
from scipy import sparse, stats
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, minmax_scale
from sklearn.svm import SVC

from caal_core import SVM, ActiveLearner, Method, load_dataset
from caal_core.learner import preparing
from caal_core.learner.labelled_pool import LeakWarning

X = np.random.default_rng(0).normal(size=(80, 3))
y = (X[:, 0] > 0.3).astype(int)


def taught(n=20, method="caal", **options):
    active = ActiveLearner(X, method, **options)
    active.teach(range(n), y[:n])
    return active


@pytest.mark.parametrize(
    ("rows", "labels", "cause"),
    [
        ([30, 80], [0, 1], "Row 80 does not exist"),
        ([-1], [0], "Row -1 does not exist"),
        ([30, 31], [0], "2 rows but 1 labels"),
        ([30, 31], "no", "2 rows but 1 labels"),
        ([30.0], [0], "whole numbers"),
        (np.ones(80, bool), y, "whole numbers"),
        ([30, 31], [0, np.inf], "finite number"),
        ([30, 31], [0, None], "not None"),
        ([30], pd.Series([pd.NA]), "not <NA>"),
        ([30, 30], [0, 1], "two labels"),
        ([30, 31], np.zeros((2, 1)), "flat list"),
    ],
)
def test_bad_teaching_is_named_and_changes_nothing(rows, labels, cause):
    active = taught()
    before, asked = active.labels, active.query(3)
    with pytest.raises((ValueError, TypeError), match=cause):
        active.teach(rows, labels)
    assert active.labels.equals(before)
    assert np.array_equal(active.query(3), asked)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: ActiveLearner(X, "call"), "Unknown method 'call'.*caal"),
        (lambda: ActiveLearner(X * np.inf), "infinite"),
        (lambda: ActiveLearner(X, "caal", LogisticRegression), "classifier"),
        (lambda: ActiveLearner(X, random_state=0.5), "random_state"),
        (lambda: Method("mine", query="entropy"), "query is a function"),
        (lambda: Method("mine", working_set=0), "working set"),
        (lambda: ActiveLearner(X, gaol="f1"), "no argument 'gaol'"),
        (lambda: ActiveLearner(X, goal="f2"), "Unknown goal"),
        (lambda: ActiveLearner(X, about="cats"), "needs find="),
        (lambda: taught(method="margin", goal={"frod": 9}).predict(), "cost for 'frod'"),
        (lambda: taught().predictor().predict(), "no pool"),
        (lambda: taught().query(-1), "negative"),
        (lambda: taught().query(1.5), "whole number"),
        (lambda: taught().predict(X[:, :2]), "3"),
        (lambda: taught().predict(X * np.inf), "infinite"),
        (lambda: taught(method=Method("mine", query=lambda state, n: [0])).query(), "'mine'.*available"),
    ],
)
def test_other_bad_input_is_named(call, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()


@pytest.mark.parametrize("classifier", [None, LogisticRegression()])
@pytest.mark.parametrize("names", [("no", "yes"), (False, True), (7, -2), (0.5, 1.5), (1, "1"), (2**70, 1)])
def test_labels_come_back_as_taught(names, classifier):
    active = ActiveLearner(X, "margin", classifier)
    labels = [names[code] for code in y]
    active.teach(np.arange(79, 19, -1), labels[:19:-1])
    assert [(type(v), v) for v in active.labels.sort_index().tolist()] == [(type(v), v) for v in labels[20:]]
    predicted = active.predict().tolist()
    assert {type(label) for label in predicted} == {type(name) for name in names}
    assert np.mean([a == b for a, b in zip(predicted, labels, strict=True)]) > 0.75
    assert active.classes_[active.predict_proba().argmax(axis=1)].tolist() == predicted


def test_skip_and_undo():
    active = taught()
    first, second = active.query(2)
    active.skip([first, 0])
    assert (active.query()[0], len(active.labels)) == (second, 20)
    active.teach(0, 1 - y[0])
    assert [active.undo().tolist(), active.undo().tolist()] == [[0], [first]]
    assert active.labels[0] == y[0]
    assert first in active.query(60)


def test_fitting_waits_until_needed_and_happens_once():
    fits = []

    class Counting(LogisticRegression):
        def fit(self, X, y):
            fits.append(len(y))
            return super().fit(X, y)

    active = taught(method="margin", classifier=Counting())
    active.teach(20, y[20])
    assert fits == []
    active.query(), active.predict(), active.predict(X[:5]), active.query(4)
    assert fits == [21]


@pytest.mark.parametrize("kind", [np.array, pd.DataFrame, sparse.csr_matrix])
def test_rows_changed_in_place_are_predicted_afresh(kind):
    active, rows = taught(40, "margin"), kind(X.copy())
    before = active.predict(rows)
    assert np.array_equal(active.predict(rows), before)
    rows[:] = X[::-1]
    assert np.array_equal(active.predict(rows), before[::-1])


def test_a_copy_goes_its_own_way():
    active = taught()
    asked = active.query(3)
    twin = copy.deepcopy(active)
    assert np.array_equal(twin.query(3), asked)
    twin.teach(asked, y[asked])
    assert (len(active.labels), len(twin.labels)) == (20, 23)


def tickets():
    table = pd.DataFrame({"size": X[:, 0].round(3), "code": ["401.10", "V45", "01", "7"] * 20})
    return table.assign(secret=[f"private {row}" for row in range(80)])


@pytest.mark.parametrize("name", ["auto", "caal", "qbm", "harmonic", "tsvm"])
def test_a_predictor_is_the_model_alone(name, tmp_path):
    tickets().to_csv(tmp_path / "my.csv", index=False)
    tickets()[::2].drop(columns="secret").to_csv(tmp_path / "next.csv", index=False)
    with warnings.catch_warnings(action="ignore"):
        active = ActiveLearner(tmp_path / "my.csv", name, ignore=["secret"], log=tmp_path / "labels.db")
        active.teach(range(30), y[:30])
        expected = active.predict(tickets()[::2]), active.predict_proba(tickets()[::2])
        predictor = active.predictor()
        active.teach(range(30), 1 - y[:30])
    active.predict()
    stored = pickle.dumps(predictor)
    assert b"private" not in stored and b"labels.db" not in stored
    predictor = pickle.loads(stored)
    assert predictor.classes_.tolist() == [0, 1]
    assert np.array_equal(predictor.predict(tmp_path / "next.csv"), expected[0])
    assert predictor.predict_proba(tmp_path / "next.csv") == pytest.approx(expected[1], abs=1e-4)


def test_a_predictor_of_texts_embeds_new_ones():
    texts = [f"a {'good' if label else 'poor'} film, the {n}th that we saw" for n, label in enumerate(y)]
    active = ActiveLearner(texts, embed=lambda some: [["good" in text, len(text) / 50] for text in some])
    active.teach(range(20), y[:20])
    assert "embeddings by" in active.columns.note.iloc[0]
    new = ["a good film, we saw", "a poor film, we saw"]
    assert active.predictor().predict_proba(new) == pytest.approx(active.predict_proba(new))
    assert active.predict(new).tolist() == [1, 0]


def test_threads_each_get_their_own_predictions():
    active = taught(40, "margin")
    expected, interval = active.predict(), sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as threads:
            found = list(threads.map(lambda i: active.predict(X[i % 8 :: 8]), range(1000)))
    finally:
        sys.setswitchinterval(interval)
    assert all(np.array_equal(labels, expected[i % 8 :: 8]) for i, labels in enumerate(found))


def test_a_column_that_alone_reproduces_the_labels_is_named_once():
    active = ActiveLearner(pd.DataFrame({"a": X[:, 1], "refund": y * 9.5 + X[:, 2] / 9}), "margin")
    with pytest.warns(LeakWarning, match="'refund' alone reproduces") as caught:
        for row in range(80):
            active.teach(row, y[row])
    assert (len(caught), active.leaks) == (1, ["refund"])


def test_the_most_doubted_labels_are_the_wrong_ones():
    active, clearest = taught(80, "margin"), [X[:, 0].argmin(), X[:, 0].argsort()[-5]]
    active.teach(clearest, 1 - y[clearest])
    doubts = active.doubts(3)
    assert set(clearest) <= set(doubts.index)
    assert doubts.suggestion[clearest].tolist() == y[clearest].tolist()
    assert active.blank().doubts().empty


def test_ties_do_not_follow_the_order_of_the_file():
    def first_query(seed):
        active = ActiveLearner(np.ones((500, 2)), "entropy", random_state=seed)
        active.teach([0, 1], [0, 1])
        return active.query()[0]

    assert stats.kstest([first_query(seed) / 500 for seed in range(40)], "uniform").pvalue > 0.01


def test_entropy_and_margin_on_three_classes_match_their_definitions():
    classes = X.argmax(axis=1)
    p = LogisticRegression().fit(minmax_scale(X)[:20], classes[:20]).predict_proba(minmax_scale(X)[20:])
    expected = {"entropy": -stats.entropy(p, axis=1), "margin": np.diff(np.sort(p))[:, -1]}
    for name, values in expected.items():
        active = ActiveLearner(X, name, LogisticRegression())
        active.teach(range(20), classes[:20])
        assert active.query(5).tolist() == (20 + values.argsort()[:5]).tolist()


def test_the_start_finds_a_rare_class_that_lies_apart():
    pool = np.vstack([np.random.default_rng(0).normal(size=(990, 2)), np.full((10, 2), 30)])
    assert all(ActiveLearner(pool, "caal", random_state=seed).query(5).max() >= 990 for seed in range(10))


class OnlyPredicts(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.inner_ = NearestCentroid().fit(X, y)
        return self

    def predict(self, X):
        return self.inner_.predict(X)


@pytest.mark.parametrize(
    "classifier",
    [
        make_pipeline(StandardScaler(), SVC()),
        make_pipeline(RandomForestClassifier(10)),
        OnlyPredicts(),
        SVM(C=10),
    ],
)
def test_any_classifier_serves_repeatably_and_is_left_unfitted(classifier):
    one, two = (taught(30, classifier=classifier) for _ in range(2))
    assert np.mean(one.predict() == y) > 0.75
    assert np.array_equal(one.query(5), two.query(5))
    assert not hasattr(classifier, "classes_")


def test_class_weights_name_the_labels_as_taught():
    for classifier in (SVC, SVM):
        active = ActiveLearner(X, "entropy", classifier(class_weight={"yes": 100, "no": 0.01}))
        active.teach(range(30), np.where(y[:30], "yes", "no"))
        assert set(active.predict()) == {"yes"}


@pytest.mark.parametrize("name", ["margin", "caal"])
def test_a_pipeline_that_names_columns_gets_the_table(name):
    table = pd.DataFrame({"size": X[:, 0] * 100, "kind": ["a", "b"] * 40, "y": [*y[:30], *[None] * 50]})
    columns = make_column_transformer((StandardScaler(), ["size"]), (OneHotEncoder(), ["kind"]))
    active = ActiveLearner(table, name, make_pipeline(columns, LogisticRegression()), label="y")
    assert active.query()[0] >= 30
    assert np.mean(active.predict(table[["kind", "size"]]) == y) > 0.85


def test_a_text_pipeline_gets_the_texts():
    texts = [f"a {'good' if label else 'poor'} film, the {n}th that we saw" for n, label in enumerate(y)]
    active = ActiveLearner(
        pd.Series(texts), "margin", make_pipeline(TfidfVectorizer(), LogisticRegression(alpha=0.02))
    )
    active.teach(range(20), y[:20])
    assert active.predict(["so good", "so poor"]).tolist() == [1, 0]


def test_a_large_pool_is_worked_through_to_its_last_row(monkeypatch):
    monkeypatch.setattr(preparing, "BLOCK", 64)
    pool = np.random.default_rng(0).normal(size=(700, 2))
    truth = pool[:, 0] > 0
    active = ActiveLearner(pool, Method("margin", working_set=100))
    active.teach([3, 699], truth[[3, 699]])
    active.skip(range(100, 150))
    for batch in [1] * 60 + [250] + [40] * 9:
        left = 650 - len(active.labels)
        rows = active.query(batch)
        assert len(set(rows) - set(active.labels.index)) == min(batch, left)
        active.teach(rows, truth[rows])
        if batch == 1:
            assert len(active.training_set.pool) <= 100 + len(active.labels)
    assert sorted(active.labels.index) == [*range(100), *range(150, 700)]
    assert np.array_equal(active.predict(), active.predict(pool))
    assert np.mean(active.predict() == truth) > 0.97


@pytest.mark.parametrize("name", ["caal", "paper-entropy", "margin"])
def test_whole_curves_agree_with_the_plain_loop(name):
    data, differences = load_dataset("bcancer"), []
    for seed in range(3):
        pool, test, labels, truth = train_test_split(
            *data, test_size=0.4, stratify=data[1], random_state=seed
        )
        first = np.concatenate([np.flatnonzero(labels == label)[:5] for label in (0, 1)])
        active, rows = ActiveLearner(pool, name), first
        curves = []
        for plain in reference.run(name, pool, labels, test, first, cycles=30):
            active.teach(rows, labels[rows])
            curves.append([np.mean(active.predict(test) == truth), np.mean(plain == truth)])
            rows = active.query()
        differences.append(np.subtract(*np.mean(curves, axis=0)))
    assert abs(np.mean(differences)) < 0.02


def test_importing_loads_no_plotting_notebook_or_cluster_library():
    code = "import sys; from caal_core import *; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "caal_core.learner.active_learner" in loaded
    assert not {"matplotlib", "IPython", "anywidget", "papermill", "distributed", "skactiveml"} & set(loaded)
