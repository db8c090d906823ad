"""When a search can stop, and what is reported of it."""

from fractions import Fraction
from math import comb

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri
from scipy.stats import hypergeom

from caal_core import ActiveLearner
from caal_core.find.stopping import RecallTest, hypergeometric_cdf
from caal_core.labelling import prisma, read_batch, recall_estimate, withdraw_batch, write_batch
from caal_core.labelling.recall import RecallEstimate
from support.text import promise
from support.text.extrapolation import finds_left

X = -np.arange(400.0)[:, None]  # so that rows are asked in the order of their positions
Y = (np.arange(400) < 41).astype(int)


def search(n, pool=X, y=Y, **options):
    """A learner that was given the first and the last of 400 rows, and has read `n` more."""
    learner = ActiveLearner(pool, promise.AS_GIVEN, find=1, **options)
    learner.teach([0, 399], y[[0, 399]])
    return read(learner, n, y)


def read(learner, n, y=Y):
    learner.teach(rows := learner.query(n), y[rows])
    return learner


@pytest.mark.parametrize("size", [6, 300, 50_000])
def test_the_hypergeometric_distribution_is_scipys(size):
    rng = np.random.default_rng(size)
    population = rng.integers(1, size, 100)
    marked, drawn = rng.integers(1, population + 1, size=(2, 100))
    most = (marked * drawn / population * rng.lognormal(0, 3 / size**0.5, 100)).astype(int)
    theirs = hypergeom.cdf(most, population, marked, drawn)
    assert hypergeometric_cdf(most, population, marked, drawn) == pytest.approx(theirs, rel=1e-7)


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
    assert RecallTest.in_turn(hits, unread).p_value(0.95) == pytest.approx(
        exact_p_value(hits.tolist(), unread)
    )


def test_with_many_finds_the_p_value_errs_towards_reading_on():
    hits = np.random.default_rng(0).random(500) < np.linspace(1, 0.02, 500)
    exact = exact_p_value(hits.tolist(), 30)
    assert exact * (1 - 1e-9) <= RecallTest.in_turn(hits, 30).p_value(0.95) < 1.5 * exact


def test_the_promise_holds_for_a_useless_ranking_where_the_plain_test_breaks_it():
    rates = promise.early_stops(n_rows=600, n_finds=41, odds=1, runs=200)
    assert rates["ours"] <= 0.05 < rates["p < 0.05"]


def test_sorted_sheets_would_break_the_promise_if_the_order_of_the_answers_counted():
    ours, by_answers = promise.early_stops_by(promise.sorted_sheets, runs=10).values()
    assert ours <= 0.1 < by_answers


def test_what_the_reader_is_told():
    def told(hits, unread, **options):
        return str(RecallEstimate(RecallTest.in_turn(hits, unread), **options))

    run = np.arange(340) < 40
    assert told(run, 500, recall=0.9) == (
        "Keep reading: 40 found in 340 read. "
        "To show 90% found, with 95% confidence, read about 173 more without a find."
    )
    assert told(run, 50) == "95% found, with 95% confidence. You can stop."
    assert told(run[:3], 0) == "Every row is read: 3 found."
    assert RecallEstimate(RecallTest.in_turn(run, 500)).at_least == 0.8
    with pytest.raises(ValueError, match="between 0 and 1"):
        told(run, 50, recall=95)


@pytest.mark.parametrize("recall", [0.8, 0.95])
def test_the_rows_said_to_be_left_are_just_enough(recall):
    learner = search(60)
    read(learner, recall_estimate(learner, recall).to_read - 1)
    assert recall_estimate(learner, recall).to_read == 1
    assert recall_estimate(read(learner, 1), recall).stop


def test_a_sorted_sheet_is_no_more_evidence_than_an_unsorted_one(tmp_path):
    y = (np.arange(400) % 9 == 0).astype(int)
    learner, path = search(0, pd.DataFrame({"x": X[:, 0] + 0.5}), y), tmp_path / "sheet.csv"
    sheet = write_batch(learner, path, 340).assign(label=y[1:341])
    sheet.sort_values("label", ascending=False).to_csv(path, index=False)
    read_batch(learner, path)
    assert recall_estimate(learner).hits.tolist() == y[1:341].tolist()
    assert not recall_estimate(learner).stop


def test_rows_that_come_later_withdraw_the_claim_until_they_are_read(tmp_path):
    log, y = tmp_path / "labels.db", np.append(Y, np.zeros(30, int))
    assert recall_estimate(search(340, log=log)).stop
    learner = ActiveLearner(np.vstack([X, np.arange(1.0, 31)[:, None]]), promise.AS_GIVEN, log=log)
    assert recall_estimate(learner).at_least == 0.55  # 41 of 71, if all the new rows are finds
    assert not recall_estimate(read(learner, 27, y)).stop
    assert recall_estimate(read(learner, 3, y)).stop


def test_rows_that_were_handed_out_or_skipped_count_as_missed(tmp_path):
    learner, path = search(37, pd.DataFrame({"x": X[:, 0] + 0.5}), keep=["x"]), tmp_path / "ann.csv"
    write_batch(learner, path, 3)
    estimate = recall_estimate(read(learner, 340))
    assert str(estimate).endswith("confidence, decide the 3 skipped, in conflict or handed out.")
    withdraw_batch(learner, path)
    assert not recall_estimate(learner).stop  # nothing that was read since says anything of them
    learner.skip(rows := learner.query(3))
    assert (recall_estimate(learner).to_read, recall_estimate(learner).unread) == (3, 21)
    learner.forget(rows)
    assert not recall_estimate(learner).stop
    assert recall_estimate(read(learner, 3)).stop


def test_a_withdrawn_batch_does_not_hold_up_the_stop_for_ever():
    learner = search(50)
    learner.hold(5, "ann")
    read(learner, 10).release("ann")
    assert recall_estimate(learner).test.waiting == 0
    assert not recall_estimate(read(learner, 200)).stop
    assert recall_estimate(read(learner, recall_estimate(learner).to_read)).stop


def test_a_conflict_is_neither_found_nor_excluded():
    learner = search(340, annotator="ann")
    learner.annotator = "bo"
    learner.teach([1, 2, 3], [0, 0, 0])
    assert (recall_estimate(learner).found, recall_estimate(learner).stop) == (38, False)
    assert prisma(learner).tolist() == [400, 0, 339, 301, 38, 3, 58]
    learner.settle([1, 2, 3], [1, 1, 0])
    assert recall_estimate(learner).stop


def test_labels_that_were_not_asked_for_this_class_are_no_evidence(tmp_path):
    learner = search(0)
    learner.teach(np.arange(380), Y[:380])
    estimate = recall_estimate(learner)
    assert (estimate.found_before, estimate.read, estimate.stop) == (41, 0, False)
    assert str(estimate).startswith("Keep reading: 41 found in 381 read.")
    y = np.select([Y == 1, np.arange(400) == 390], [1, 2])
    assert recall_estimate(search(380, y=y, log=tmp_path / "labels.db")).stop
    assert recall_estimate(ActiveLearner(X, find=2, log=tmp_path / "labels.db")).read == 0
    with pytest.raises(ValueError, match="find="):
        recall_estimate(ActiveLearner(X))


def test_the_finds_left_are_estimated_well_where_the_model_holds():
    rng, errors, covered = np.random.default_rng(0), [], []
    for _ in range(40):
        scores = rng.normal(size=3_000) - 2**0.5 * ndtri(0.1) * (np.arange(3_000) < 150)
        hits = np.argsort(-scores) < 150
        best, low, high = finds_left(hits[:900], 2_100, np.array([0.5, 0.025, 0.975]))
        errors.append((best - hits[900:].sum()) / 150)
        covered.append(low <= hits[900:].sum() <= high)
    assert abs(np.mean(errors)) < 0.05
    assert np.mean(covered) > 0.9


def test_prisma_counts_the_records_of_each_file_and_the_duplicates(tmp_path):
    paths = [tmp_path / "a.ris", tmp_path / "b.ris"]
    for path, numbers in zip(paths, [range(6), range(4, 9)], strict=True):
        record = "TY  - JOUR\nTI  - A study of topic {0}\nDO  - 10.1000/{0}\nER  - \n\n"
        path.write_text("".join(map(record.format, numbers)))
    with pytest.warns(UserWarning, match="2 repeat"):
        learner = ActiveLearner(paths, find="relevant", embed=False)
    learner.teach([0, 4, 8], ["relevant", "irrelevant", "off topic"])
    learner.skip(1)
    assert prisma(learner).to_dict() == {
        "records": 11,
        "records in a.ris": 6,
        "records in b.ris": 5,
        "duplicates": 2,
        "screened": 3,
        "excluded": 2,
        "included": 1,
        "not screened": 6,
    }
