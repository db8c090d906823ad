"""The QBM paper's protocol, and the rules that judge its claims."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.feature_extraction.text import CountVectorizer

from caal_core import load_dataset, sweep
from caal_core.data.datasets import is_available
from support.claims import CONTRADICTED, NOT_TESTABLE, OURS, SUPPORTED
from support.qbm.claims import qbm_claims
from support.qbm.plots import with_lead
from support.qbm.protocol import CLASSIFIERS, FEW_TOPICS, FIGURES, Experiment, accuracies, rivals

ROUNDS = np.arange(13)


def save_runs(folder, lead, fallback=0.0, figures=FIGURES):
    """Made-up runs, in which `lead(figure, method)` gives the points above 80% in each round."""
    rng = np.random.default_rng(0)
    lucks = rng.normal(scale=3, size=10)  # shared within a run, so only a paired test sees through them
    tables = []
    for (dataset, classifier), number in figures.items():
        for run, luck in enumerate(lucks):
            for method in ("qbm", "qbm-cv", "uncertainty", "random"):
                points = (
                    80
                    + luck
                    + lead(number, method.removesuffix("-cv"))
                    + rng.normal(scale=0.01, size=len(ROUNDS))
                )
                names = {"dataset": dataset, "classifier": classifier, "method": method, "run": run}
                numbers = {"cycle": ROUNDS, "n_labels": ROUNDS + 1, "accuracy": points / 100}
                tables.append(pd.DataFrame(names | numbers).assign(fallback=fallback, test_ratio=0.0))
    runs = pd.concat(tables)
    runs.to_csv(folder / "qbm_runs.csv", index=False)
    return runs


def as_published(figure, method):
    if figure == 7:
        return {"qbm": 1, "uncertainty": np.where(ROUNDS < 8, 3, 0), "random": 2}[method]
    early = ROUNDS <= 5
    return {"qbm": 3, "uncertainty": np.where(early == (figure == 4), 2, 1), "random": 0}[method] + (
        figure == 3
    )


def papers_verdicts(folder):
    return [claim.verdict for claim in qbm_claims(folder) if claim.place != OURS]


def test_results_like_the_papers_support_every_claim(tmp_path):
    save_runs(tmp_path, as_published)
    assert papers_verdicts(tmp_path) == [SUPPORTED] * 23


def test_opposite_results_contradict_every_comparison(tmp_path):
    def opposite(figure, method):
        if figure == 7:
            return {"qbm": 2, "uncertainty": np.where(ROUNDS < 8, 1, 9), "random": 0}[method]
        return -as_published(figure, method) * (1 + ROUNDS * (method == "qbm"))

    save_runs(tmp_path, lambda f, m: opposite(f, m) + ROUNDS * (m == "uncertainty") / 10)
    assert {
        claim.verdict for claim in qbm_claims(tmp_path) if claim.unit == "points" and claim.place != OURS
    } == {CONTRADICTED}


def test_random_batches_cannot_test_qbm_however_well_it_does(tmp_path):
    save_runs(tmp_path, as_published, fallback=0.9, figures={("graphics-windows", "SVM"): 6})
    assert papers_verdicts(tmp_path) == [NOT_TESTABLE, NOT_TESTABLE, CONTRADICTED]


def test_figures_7_and_8_are_judged_on_topics_where_words_cannot_test_them(tmp_path):
    boosted = {setting: number for setting, number in FIGURES.items() if number >= 7}
    words = save_runs(tmp_path, as_published, fallback=1.0, figures=boosted)
    pd.concat([words, words.assign(variant=FEW_TOPICS, fallback=0.0)]).to_csv(tmp_path / "qbm_runs.csv")
    claims = [claim for claim in qbm_claims(tmp_path) if claim.place != OURS and "QBM" in claim.claim]
    verdicts = {(claim.variant, claim.verdict, claim.figure) for claim in claims if claim.unit == "points"}
    assert verdicts == {
        *(("", NOT_TESTABLE, f"qbm_fig{number}.png") for number in (7, 8)),
        *((FEW_TOPICS, SUPPORTED, f"qbm_fig{number}_topics.png") for number in (7, 8)),
    }


def test_each_baseline_is_judged_apart_with_the_paired_interval(tmp_path):
    leads = {"qbm": 1, "uncertainty": 2, "random": 0}
    runs = save_runs(tmp_path, lambda _, method: leads[method], figures={("graphics-windows", "SVM"): 6})
    claim = next(claim for claim in qbm_claims(tmp_path) if claim.claim.startswith("QBM beats uncertainty"))
    means = 100 * runs.query("1 <= cycle <= 11").groupby(["method", "run"])["accuracy"].mean()
    assert papers_verdicts(tmp_path)[:2] == [CONTRADICTED, SUPPORTED]
    assert claim.ours[1:3] == pytest.approx(
        stats.ttest_rel(means["qbm"], means["uncertainty"]).confidence_interval()
    )


def test_no_results_give_no_claims(tmp_path):
    assert qbm_claims(tmp_path) == []


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_methods_share_their_first_labels_and_end_with_the_whole_pool(classifier):
    experiment = Experiment.on("pima")._replace(batch_size=200)
    methods = rivals(cv=True, model=CLASSIFIERS[classifier])
    runs = sweep(
        experiment.data, methods, runs=2, n_jobs=1, cache=False, progress=False, **experiment.protocol
    )
    assert runs["n_labels"].unique().tolist() == [66, 266, 466, 666, 669]
    spread = accuracies(runs).groupby("run").std()
    assert not spread[0].any()
    assert spread[1].any()
    assert (spread[4] < 1).all()
    assert runs.dropna(subset="fallback")["method"].unique().tolist() == ["qbm", "qbm-cv"]
    leads = with_lead(runs).set_index(["method", "run", "cycle"])["lead"].unstack()
    np.testing.assert_allclose(leads.loc["qbm"], accuracies(runs).loc["qbm"] - accuracies(runs).loc["random"])


def test_nomao_has_the_papers_sizes():
    if not is_available("nomao"):
        pytest.skip("nomao is not cached")
    experiment = Experiment.on("nomao")
    pool, test = experiment.split(experiment.y, np.random.default_rng(0))
    assert (len(pool), len(test), experiment.n_first, experiment.batch_size) == (30_000, 4_465, 3_000, 1_000)


def test_the_vocabulary_comes_from_the_training_posts_alone():
    if not is_available("atheism-religion"):
        pytest.skip("the newsgroups are not cached")
    experiment, posts = Experiment.on("atheism-religion"), load_dataset("atheism-religion")[0]
    assert sparse.issparse(experiment.X)
    assert experiment.X.shape[1] == len(CountVectorizer().fit(posts["text"]["train"]).vocabulary_)
