"""QBM's experiments again, with other values of k and other ways to fill the paper's gaps."""

import pandas as pd

from caal_core.data.datasets import NEWSGROUPS
from support.notebook import Study
from support.qbm.protocol import CLASSIFIERS, Experiment, rivals
from support.qbm.variants import FRESH_SEED, variants

NEIGHBOURS = (1, 3, 5, 10, 20)


def vary_k(study: Study, experiment: Experiment, runs: int, rounds: int) -> pd.DataFrame:
    """Both baselines, and QBM at each `k`. On the newsgroups that is `qbm-cv`."""
    is_text, tables = experiment.name in NEWSGROUPS, []
    for classifier in ["SVM"] if is_text else CLASSIFIERS:
        for k in sorted({*NEIGHBOURS, study.settings.k}):
            qbm, qbm_cv, *baselines = rivals(k, model=CLASSIFIERS[classifier])
            results = experiment.run(study.sweep, [qbm_cv if is_text else qbm, *baselines], runs, rounds)
            tables.append(results.assign(classifier=classifier, k=k))
    return pd.concat(tables, ignore_index=True)


def vary_setup(study: Study, experiment: Experiment, runs: int, rounds: int) -> pd.DataFrame:
    """QBM and both baselines under each `variant`, on splits and first labels that no other study uses."""
    tables = []
    for variant, parts in variants(experiment.name).items():
        qbm, _, *baselines = rivals(study.settings.k, **parts)
        results = experiment.run(study.sweep, [qbm, *baselines], runs, rounds, FRESH_SEED)
        tables.append(results.assign(variant=variant, classifier=variant.partition(",")[0]))
    return pd.concat(tables, ignore_index=True)
