import traceback

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from caal_core.learner.active_learner import ActiveLearner
from caal_core.methods import Method
from caal_core.study import workers
from caal_core.study.factors import SETTINGS
from caal_core.study.plan import Settings
from caal_core.study.predictions import log_odds
from caal_core.study.protocols import (
    MAX_CYCLE,
    AtRandom,
    FixedSplit,
    Holdout,
    Oracle,
    PerClass,
    all_labels,
    draw_trial,
    sample_test,
)
from caal_core.study.results import PROVENANCE
from caal_core.study.sweep import sweep

X, y = make_classification(150, 5, weights=[0.7], flip_y=0.1, random_state=0)
X3, y3 = make_classification(150, 5, n_informative=3, n_classes=3, random_state=0)
KEYS = ["dataset", "method", "run", "cycle", "n_labels"]
METRICS = ["gmean", "f_measure", "accuracy", "balanced_accuracy"]


def run(datasets=None, methods="margin", **options):
    options = {"cycles": 4, "runs": 2, "n_jobs": 1, "cache": False, "progress": False} | options
    return sweep({"toy": (X, y)} if datasets is None else datasets, methods, **options)


def test_the_default_protocol_is_the_papers():
    table = run(["pima"], ["entropy", "random"], cycles=1, runs=None)
    assert list(table) == [*KEYS, *METRICS, "model", "test_ratio", "batch_size", "random_state", *PROVENANCE]
    assert len(table) == 2 * 25 * 2
    assert (table.n_labels == 10 + table.cycle).all()
    start = table[table.cycle == 0].pivot(index="run", columns="method", values="accuracy")
    assert start.entropy.equals(start.random) and start.entropy.nunique() > 5
    assert table.test_ratio[0] == pytest.approx(0.25) and not table.attrs
    assert run("bcancer", cycles=None, runs=1, score_at=[250, 251]).cycle.tolist() == [250]


@pytest.mark.parametrize("labels", [y, y3, np.array(["b", "a", "c"])[y3], y == 1], ids=lambda y: str(y[:3]))
def test_a_run_equals_a_loop_written_by_hand_and_scored_by_scikit_learn(labels, monkeypatch):
    monkeypatch.setattr("caal_core.study.simulate._BLOCK", 100)  # so that several blocks are counted
    trial = draw_trial(np.unique(labels, return_inverse=True)[1], 0, 0, 5, None, PerClass(2))
    learner = ActiveLearner(X3[trial.pool], "margin", random_state=trial.seed)
    truth, expected = labels[trial.test], []
    for cycle in range(10):
        rows = learner.query(3) if cycle else trial.first
        learner.teach(rows, labels[trial.pool][rows])
        said = learner.predict(X3[trial.test])
        recalls = metrics.recall_score(truth, said, average=None)
        f_measure = metrics.f1_score(truth, said, average="macro")
        expected.append(
            [len(learner.labels), stats.gmean(recalls), f_measure, np.mean(truth == said), recalls.mean()]
        )
    table = run([("mine", (X3, labels))], cycles=9, runs=1, batch_size=3, first_labels=2)
    np.testing.assert_allclose(table[["n_labels", *METRICS]], expected)


def test_folds_are_stratified_partitions_that_differ_between_repeats():
    trials = [draw_trial(y, number, 0, 5, None, PerClass(5)) for number in range(10)]
    for repeat in (trials[:5], trials[5:]):
        assert sorted(np.concatenate([trial.test for trial in repeat])) == list(range(len(y)))
        assert np.ptp([y[trial.test].sum() for trial in repeat]) <= 1
    for trial in trials:
        assert sorted([*trial.pool, *trial.test]) == list(range(len(y)))
        assert np.bincount(y[trial.pool][trial.first]).tolist() == [5, 5]
    assert len({tuple(trial.test) for trial in trials}) == len({trial.seed for trial in trials}) == 10


def test_results_do_not_depend_on_what_else_is_swept():
    alone = run(methods="random")
    crowd = run({"other": (X3, y3), "toy": (X, y)}, ["margin", "random"], cycles=7, runs=None, repeats=2)
    part = crowd.query("dataset == 'toy' and method == 'random' and run < 2 and cycle <= 4")
    pd.testing.assert_frame_equal(part.reset_index(drop=True), alone)
    assert not run(methods="random", random_state=1).equals(alone)


def test_results_do_not_depend_on_the_number_of_workers():
    local = Method("local", query=lambda state, n: state.lowest(state.pool.X[:, 0], n))
    pd.testing.assert_frame_equal(run(methods=["caal", local], n_jobs=2), run(methods=["caal", local]))


def test_a_workers_refusal_is_short_and_a_users_error_keeps_its_place():
    with pytest.raises(ValueError, match="labelled already") as refusal:
        run(methods=Method("again", query=lambda state, n: state.labels.positions[:n]), n_jobs=2)
    assert len("".join(traceback.format_exception(refusal.value))) < 2000
    with pytest.raises(ValueError, match="many"):  # raised in the worker, which sends its traceback along
        workers._numbered(0, workers.Job("a run", lambda data: int("many"), {}), None)


def test_tables_and_sparse_matrices_give_what_arrays_give():
    positive = np.abs(X) * (np.arange(len(X)) > 0)[:, None]
    frame = pd.DataFrame(positive, columns=list("abcde"), index=np.arange(len(X))[::-1])
    table = run(
        {"array": (positive, y), "frame": (frame, pd.Series(y)), "sparse": (sparse.coo_array(positive), y)}
    )
    scores = table.pivot(index=["run", "cycle"], columns="dataset", values="accuracy")
    assert scores.array.equals(scores.frame)
    assert (scores.array - scores["sparse"]).abs().mean() < 0.1


def test_a_run_ends_when_the_pool_is_empty():
    table = run(cycles=None, runs=1, batch_size=50, first_labels=AtRandom(7))
    assert table.n_labels.tolist() == [7, 57, 107, 120]
    assert run(first_labels=all_labels, runs=1).n_labels.tolist() == [120]


def test_a_run_can_start_from_nothing_and_be_scored_at_given_cycles():
    assert run(first_labels=None, runs=1).n_labels.tolist() == [1, 2, 3, 4]
    assert run(first_labels=0, runs=1, cycles=None, score_at=[2, 8]).n_labels.tolist() == [2, 8]


def test_settings_can_differ_by_set():
    table = run({"a": (X, y), "b": (X, y)}, cycles={"a": 1, "b": 2}, batch_size={"a": 5, "b": 1}, runs=1)
    assert table.n_labels.tolist() == [10, 15, 10, 11, 12]


def test_a_holdout_cuts_the_pool_and_drops_its_rarest_classes():
    labels = np.repeat([0, 1, 2], [700, 290, 10])
    rule = Holdout(200, max_pool=100, min_class=5, stratified=True)
    pool, test = rule(labels, np.random.default_rng(0))
    np.testing.assert_allclose(np.bincount(labels[pool]), [70, 29], atol=1)
    np.testing.assert_allclose(np.bincount(labels[test]), [140, 58], atol=1)
    assert not set(pool) & set(test)
    table = run(split=Holdout(50), runs=None, repeats=3)
    assert table.run.nunique() == 3 and set(table.test_ratio) == {0.5}


def test_a_fixed_split_varies_only_the_first_labels():
    table = run(split=FixedSplit(np.arange(150) < 100, range(100, 150)), cycles=None, batch_size=45)
    assert table.n_labels.tolist() == [10, 55, 100] * 2
    assert set(table.test_ratio) == {0}


def test_only_the_papers_own_set_stops_at_its_max_cycle(monkeypatch):
    monkeypatch.setitem(MAX_CYCLE, "pima", 1)
    assert run("pima", cycles=None, batch_size=40).cycle.max() == 1
    assert run({"pima": (X, y)}, cycles=None, batch_size=40).n_labels.max() == 120
    assert run("pima", cycles=None, batch_size=40, budget=100).n_labels.max() == 90


def test_each_batch_size_of_a_list_is_run_as_it_would_be_alone():
    both = run(batch_size=[2, 5], cycles=None, budget=20)
    apart = [run(batch_size=size, cycles=cycles) for size, cycles in ((2, 5), (5, 2))]
    pd.testing.assert_frame_equal(both, pd.concat(apart, ignore_index=True))
    with pytest.raises(ValueError, match="no number or name twice"):
        run(batch_size=[2, 2])
    with pytest.raises(ValueError, match="10 first labels and one batch make 15"):
        run(batch_size=5, budget=12)


def test_settings_that_are_not_defaults_are_recorded():
    table = run(
        first_labels=None, split=Holdout(50), oracle=0.1, classifier=SVC(C=3), embedding=False, runs=1
    )
    assert table.loc[0, "batch_size":"embedding"].to_dict() == {
        "batch_size": 1,
        "random_state": 0,
        "first_labels": 0,
        "split": "Holdout(test=50)",
        "oracle": 0.1,
        "classifier": "SVC(C=3)",
        "embedding": "False",
    }
    assert set(Settings._fields) == set(SETTINGS) - {"batch_size"}
    assert table.data_digest[0] == run(thin=0.3).data_digest[0] != run({"toy": (X + 1, y)}).data_digest[0]


def test_embedding_reaches_the_learner():
    def lengths(learner, y_pool):
        return {"length": np.linalg.norm(learner.prepared([0]))}

    assert run(embedding=True, observe=lengths, cycles=0).length.tolist() == pytest.approx([1, 1])
    assert run(observe=lengths, cycles=0).length[0] != pytest.approx(1)


def test_notes_and_observations_become_columns():
    def noting(state, n):
        state.notes["seen"] = len(state.labels)
        return state.lowest(state.ranks, n)

    def right(learner, y_pool):
        return {"right": (y_pool[learner.labels.index] == learner.labels).sum()}

    table = run(methods=[Method("noting", query=noting), "margin"], observe=right, runs=1, cycles=2)
    np.testing.assert_array_equal(table.seen, [np.nan, 10, 11, np.nan, np.nan, np.nan])
    assert (table.right == table.n_labels).all()


def test_a_classifier_and_a_metric_of_ones_own():
    recall = {"recall": lambda counts: counts.recalls[:, 1]}
    table = run(classifier=LogisticRegression(class_weight={0: 1, 1: 1e6}), metrics=recall)
    assert list(table)[:7] == [*KEYS, "recall", "model"]
    assert (table.recall == 1).all()


def by_hand(labels, trial, batches):
    """A learner after each batch."""
    learner = ActiveLearner(X3[trial.pool], "margin", random_state=trial.seed)
    for size in batches:
        rows = learner.query(size)
        learner.teach(rows, labels[trial.pool][rows])
        yield learner


@pytest.mark.parametrize("max_test", [None, 18])
@pytest.mark.parametrize("labels", [np.array(["ok", "fraud"])[y], np.where(y == 0, 2, y3)], ids=["2", "3"])
def test_metrics_on_scores_equal_scikit_learns(labels, max_test, monkeypatch):
    pytest.importorskip("sklearn", "1.7", reason="earlier ones have no Brier score for many classes")
    monkeypatch.setattr("caal_core.study.simulate._BLOCK", 50)
    classes, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    trial = draw_trial(codes, 0, 0, 5, None, PerClass(0))
    held_out = np.bincount(codes[trial.test])
    trial = sample_test(trial, codes, max_test or 30, 0, 0)
    truth, rare, expected = labels[trial.test], np.flatnonzero(counts == counts.min())[-1], []
    weights = (held_out / np.bincount(codes[trial.test]))[codes[trial.test]]
    weighted, is_class = {"sample_weight": weights}, truth[:, None] == classes
    assert len(truth) in range((max_test or 30) - 2, (max_test or 30) + 1)
    for learner in by_hand(labels, trial, [1, 1, 1, 1, 9, 9]):
        said, p = learner.predict(X3[trial.test]), np.zeros(is_class.shape)
        p[:, classes.searchsorted(learner.classes_)] = learner.predict_proba(X3[trial.test])
        ranked = (is_class, p) if len(classes) > 2 else (is_class[:, rare], p[:, rare])
        scores = metrics.precision_recall_fscore_support(
            truth, said, average=None, zero_division=0, **weighted
        )
        expected.append(
            {
                "average_precision": metrics.average_precision_score(*ranked, **weighted),
                "roc_auc": metrics.roc_auc_score(*ranked, **weighted),
                "log_loss": metrics.log_loss(truth, p, **weighted),
                "brier": metrics.brier_score_loss(codes[trial.test], p, **weighted),
                **{f"precision_{label}": value for label, value in zip(classes, scores[0], strict=True)},
                **{f"recall_{label}": value for label, value in zip(classes, scores[1], strict=True)},
                "rare_f1": scores[2][rare],
                "rare_found": (learner.labels == classes[rare]).sum(),
                "rare_predicted_ratio": weights @ (said == classes[rare]) / held_out[rare],
                "rare_probability_ratio": weights @ p[:, rare] / held_out[rare],
                "neg_log_loss": -metrics.log_loss(truth, p, **weighted),
                "kappa": metrics.cohen_kappa_score(truth, said, **weighted),
                "right": np.mean(truth == said),
            }
        )
    expected = pd.DataFrame(expected)
    names = ["precision", "recall"]
    own = {
        "kappa": metrics.make_scorer(metrics.cohen_kappa_score),
        "right": lambda p: (p.labels == p.y).mean(1),
    }
    asked = [*expected.columns[:4], *names, *expected.columns[-7:-2], own]
    options = {"first_labels": None, "cycles": 6, "runs": 1, "batch_size": lambda n: 1 if n < 4 else 9}
    table = run({"toy": (X3, labels)}, metrics=asked, max_test=max_test, **options)
    assert table.n_labels.tolist() == [1, 2, 3, 4, 13, 22]
    pd.testing.assert_frame_equal(
        table.loc[:, :"model"].iloc[:, 5:-1], expected, check_dtype=False, atol=1e-9
    )


class Steep(LogisticRegression):
    def decision_function(self, X):
        return 1e6 * super().decision_function(X)


def test_ranking_survives_probabilities_that_round_to_0_and_1():
    asked = {"metrics": ["average_precision", "roc_auc"], "first_labels": 15, "cycles": 0}
    steep, plain = (run(classifier=model, **asked) for model in (Steep(), LogisticRegression()))
    pd.testing.assert_frame_equal(steep[asked["metrics"]], plain[asked["metrics"]])
    assert (steep.model[0], plain.model[0]) == ("Steep()", "LogisticRegression()")
    np.testing.assert_allclose(log_odds(np.array([900.0, 100, 100])), [800 - np.log(2), -800, -800])


def test_scores_are_not_computed_unless_a_metric_reads_them(monkeypatch):
    for output in ("predict_proba", "decision_function"):
        monkeypatch.setattr(ActiveLearner, output, None)
    table = run(metrics=["rare_f1", {"best": lambda p: np.maximum.accumulate(p.recalls.mean(axis=1))}])
    assert table.groupby("run").best.is_monotonic_increasing.all()


def test_a_fold_without_the_rare_class_has_no_score():
    with pytest.warns(UserWarning, match="2 of 5 runs are all of one class"):
        table = run({"toy": (X, np.arange(150) < 3)}, first_labels=None, cycles=1, runs=5)
    assert table.balanced_accuracy.isna().sum() == 2 and table.balanced_accuracy.mean() == 0.5


def taught(learner, y_pool):
    labels = learner.labels
    wrong = y_pool[labels.index] != labels
    return {"taught": len(labels), "wrong": wrong.sum(), "wrong_ones": (wrong & (labels == 0)).sum()}


def test_an_oracle_errs_and_abstains_at_its_rates():
    labels = np.repeat(["a", "b", "c"], 10_000)
    answers = Oracle(error={"a": 0.3}, abstain={"c": 0.1})(None, labels, np.random.default_rng(0))
    rates = pd.crosstab(labels, pd.Series(answers).fillna("none"), normalize="index")
    np.testing.assert_allclose(rates, [[0.7, 0.15, 0.15, 0], [0, 1, 0, 0], [0, 0, 0.9, 0.1]], atol=0.015)


def test_an_oracle_answers_every_method_alike_and_leaves_the_test_labels():
    options = {"first_labels": None, "cycles": None, "batch_size": 40, "observe": taught, "runs": 1}
    table = run(methods=["margin", "random"], oracle=Oracle({1: 0.5}, abstain=0.25), **options)
    assert table.n_labels.tolist() == [40, 80, 120] * 2
    ends = table[table.n_labels == 120]
    assert ends.taught.nunique() == ends.wrong.nunique() == 1
    assert 75 < ends.taught.min() < 105 and ends.wrong.min() > 5 and ends.wrong.equals(ends.wrong_ones)
    clean, flipped = (run(oracle=oracle, cycles=0) for oracle in (None, lambda X, y, rng: 1 - y))
    np.testing.assert_allclose(flipped.accuracy, 1 - clean.accuracy)
    assert run(oracle=Oracle(abstain=1)).empty


def test_a_class_is_thinned_to_a_fraction_of_the_rows():
    sizes = {"metrics": "rare_found", "first_labels": all_labels, "runs": 5}
    for thin in (0.1, {1: 0.1}, {"toy": 0.1}):
        totals = run(thin=thin, **sizes)[["n_labels", "rare_found"]].sum() / 4  # a row is in four pools
        assert totals.tolist() == [(y == 0).sum() + round((y == 0).sum() / 9), round((y == 0).sum() / 9)]


def test_an_error_in_a_run_names_the_run():
    with pytest.raises(ZeroDivisionError) as raised:
        run(methods=Method("broken", query=lambda state, n: n / 0))
    assert raised.value.__notes__ == ["Raised by run 0 of broken on toy."]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"datasets": ["pimma"]}, "pimma"),
        ({"datasets": (X, y)}, "by name"),
        ({"datasets": []}, "no data sets"),
        ({"datasets": ["pima", "pima"]}, "Two data sets"),
        ({"datasets": {"toy": (X, y[1:])}}, "a label for each"),
        ({"datasets": {"toy": (X, np.where(y, 1, np.nan))}}, "without a label"),
        ({"datasets": {"toy": (X, y * 0)}}, "two classes"),
        ({"methods": "cal"}, "cal"),
        ({"methods": ["margin", "margin"]}, "Two methods"),
        ({"metrics": ["auc"]}, "Unknown metric 'auc'"),
        ({"cycles": {"pima": 3}}, "no entry for the data set 'toy'"),
        ({"cycles": -1}, "cycles must be"),
        ({"batch_size": 0}, "batch_size must be"),
        ({"folds": 1}, "folds must be"),
        ({"split": 0.2}, "split must be"),
        ({"split": Holdout(150)}, "Cannot hold out"),
        ({"split": FixedSplit(range(100), range(90, 150))}, "share no row"),
        ({"batch_size": lambda n: 0}, "batch_size must be"),
        ({"metrics": {"kappa": metrics.cohen_kappa_score}}, "make_scorer"),
        ({"metrics": {"one": lambda predictions: 1}}, "a number for each cycle"),
        ({"oracle": 10}, "rate from 0 to 1"),
        ({"oracle": Oracle({"fraud": 0.1})}, "names the class 'fraud'"),
        ({"oracle": lambda X, y, rng: y + 1}, "none of the classes"),
        ({"oracle": lambda X, y, rng: y[1:]}, "each of the pool's 120 rows"),
        ({"thin": 0.6}, "thinning cannot"),
        ({"thin": 0.001}, "thinning cannot"),
        ({"thin": 5}, "between 0 and 1"),
        ({"thin": {"fraud": 0.1}}, "names the class 'fraud'"),
        ({"observe": lambda learner, y: {"gmean": 1}}, "may not be called 'gmean'"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        run(**options)
