"""The audit."""

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.datasets import make_blobs

from caal_core import ActiveLearner
from caal_core.labelling import audit_report, draw_audit, pending_audit
from caal_core.labelling.audit import PoolChangedWarning, lower_bound
from support.measure.labels import coverage


def on_blobs(sizes, **options):
    """A learner that predicts well-parted blobs rightly."""
    X, y = make_blobs(sizes, centers=10 * np.eye(len(sizes)), n_features=len(sizes), random_state=0)
    learner = ActiveLearner(X, "margin", **options)
    rows = np.concatenate([np.flatnonzero(y == c)[:5] for c in range(len(sizes))])
    learner.teach(rows, y[rows])
    assert (learner.predict() == y).all()
    return learner, y


@pytest.mark.parametrize(("hits", "n"), [(0, 7), (3, 10), (49, 50), (20, 20)])
def test_equal_weights_give_the_clopper_pearson_interval(hits, n):
    found = lower_bound(np.full(hits, 2.0), np.full(n - hits + 1, 2.0), 0, 0.025)
    assert found == pytest.approx(binomtest(hits, n).proportion_ci(0.95).low)


def test_each_answer_stands_for_its_predicted_class():
    learner, y = on_blobs([905, 105])
    rows = draw_audit(learner, 40)
    assert np.bincount(y[rows]).tolist() == [30, 10]
    answers = y[rows]
    answers[np.flatnonzero(answers == 0)[:3]] = 1  # so 90 of the 900 are really of class 1
    learner.teach(rows, answers)
    report = audit_report(learner)
    assert report.estimate.to_dict() == pytest.approx(
        {"accuracy": 0.91, "recall of 0": 1, "recall of 1": 100 / 190}
        | {"precision of 0": 0.9, "precision of 1": 1, "count of 0": 5 + 810, "count of 1": 5 + 190}
    )
    assert report.rows.tolist() == [40, 27, 13, 30, 10, 27, 13]


def test_an_audit_is_kept_from_training_and_survives_a_restart(tmp_path):
    learner, y = on_blobs([200, 50], log=tmp_path / "labels.db")
    before = learner.predict_proba()
    rows = draw_audit(learner, 20)
    learner.teach(rows[:12], 1 - y[rows[:12]])
    assert len(learner.labels) == 10
    np.testing.assert_array_equal(learner.predict_proba(), before)
    assert not set(rows) & set(learner.query(250))

    again = ActiveLearner(learner.encoder.pool, "margin", log=tmp_path / "labels.db")
    assert pending_audit(again).tolist() == rows[12:].tolist()
    assert audit_report(again).equals(audit_report(learner))


def test_a_second_audit_narrows_the_interval():
    learner, y = on_blobs([500, 100])
    lows = []
    for _ in range(2):
        rows = draw_audit(learner, 30)
        learner.teach(rows, y[rows])
        lows.append(audit_report(learner).low["accuracy"])
    assert audit_report(learner).rows["accuracy"] == 60
    assert lows[1] > lows[0] + 0.03


def test_a_predicted_class_with_no_answers_counts_against_the_interval():
    learner, y = on_blobs([905, 105])
    rows = draw_audit(learner, 40)
    rows = rows[y[rows] == 1]
    learner.teach(rows, y[rows])
    assert audit_report(learner).low["accuracy"] < 0.1


def test_audits_that_cannot_be_made_say_why():
    learner, _ = on_blobs([8, 8, 8])
    with pytest.raises(ValueError, match="No audit row has been answered"):
        audit_report(learner)
    with pytest.raises(ValueError, match="each of the 3 predicted classes"):
        draw_audit(learner, 2)
    assert len(draw_audit(learner, 100)) == 9
    with pytest.raises(ValueError, match="No unlabelled rows"):
        draw_audit(learner)
    with pytest.raises(ValueError, match="two classes"):
        draw_audit(ActiveLearner(np.eye(3), "margin"))


def test_skipped_audit_rows_widen_the_interval_and_can_still_be_answered():
    learner, y = on_blobs([905, 105])
    rows = draw_audit(learner, 100)
    learner.teach(rows[30:], y[rows[30:]])
    passed_over = audit_report(learner)
    learner.skip(rows[:30])
    assert audit_report(learner).equals(passed_over) and passed_over.attrs["skipped"] == 30
    assert passed_over.low["accuracy"] < 0.7 and len(pending_audit(learner)) == 0
    learner.teach(rows[:30], y[rows[:30]])
    assert audit_report(learner).low["accuracy"] > 0.9 and learner.n_labels == 10


def test_a_count_is_exact_once_every_row_has_an_answer():
    learner, y = on_blobs([30, 12])
    learner.teach(rows := draw_audit(learner, 100), y[rows])
    assert audit_report(learner).loc["count of 1"].tolist() == [12, 12, 12, 7]


def test_renaming_leaves_an_audit_as_it_was():
    learner, y = on_blobs([200, 50])
    learner.teach(rows := draw_audit(learner, 20), y[rows])
    before = audit_report(learner)
    learner.rename({0: "common", 1: "rare"})
    assert audit_report(learner).to_numpy() == pytest.approx(before.to_numpy())


def test_an_audit_says_which_rows_it_describes_until_the_grown_pool_has_its_own(tmp_path):
    learner, y = on_blobs([200, 50], log=tmp_path / "labels.db")
    learner.teach(rows := draw_audit(learner, 20), y[rows])
    before, X = audit_report(learner), learner.encoder.pool
    grown, y = ActiveLearner(np.vstack([X, X + 0.01]), "margin", log=learner.log_path), np.tile(y, 2)
    with pytest.warns(PoolChangedWarning, match="the 240 rows .* pool of 250 rows.* has 500"):
        assert audit_report(grown).estimate.to_numpy() == pytest.approx(before.estimate.to_numpy())
    grown.teach(rows := draw_audit(grown, 30), y[rows])
    report = audit_report(grown)
    assert (report.attrs["changed"], report.rows["accuracy"]) == (False, 30)
    assert report.estimate["count of 1"] == pytest.approx(100)


@pytest.mark.parametrize("case", ["2% class", "2% class, hard rows skipped", "2% class, labelled on"])
def test_95_percent_intervals_cover_at_least_90_percent_of_the_time(case):
    found = coverage(case, sizes=[50, 50], runs=50)
    assert found.covered.min() >= 0.9
    assert found.width["accuracy"] < 0.25  # 0 to 1 would cover too
    assert abs(found.bias["accuracy"]) < 0.02
