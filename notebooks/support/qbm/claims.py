"""The QBM paper's empirical claims and our further questions, measured on the runs that notebooks save.

The paper gives curves and no numbers, so its claims are comparisons: in points of accuracy, paired by run.
"""

from collections.abc import Iterator, Sequence
from math import inf
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import stats

from caal_core.study.statistics import SIGNIFICANT, Estimate, estimate, leads, paired_leads
from support.claims import OURS, Claim, saved_results
from support.qbm.protocol import EARLY, FEW_TOPICS, FIGURES, accuracies, file_of

BASELINES = ("uncertainty", "random")
FIRST = slice(1, EARLY)
MOSTLY = 50  # the percentage of random rows above which a batch says little about QBM
# The figure, variant and rival of the claims that matter most.
KEY = [
    *((number, "", "uncertainty") for number in (3, 4, 5)),
    *((8, FEW_TOPICS, rival) for rival in BASELINES),
]


class _Figure:
    """The runs behind one of the paper's figures, and the claims that can be made of them."""

    def __init__(self, number: int, runs: pd.DataFrame, variant: str = "") -> None:
        self.number, self.runs, self.variant, self.points = number, runs, variant, accuracies(runs)
        self.place, self.dataset = f"QBM Fig. {number}", runs["dataset"].iloc[0]
        self.setting = f"on {self.dataset} with {runs['classifier'].iloc[0]}"
        self.is_drawn = variant in (
            "",
            FEW_TOPICS,
        )  # such runs empty the pool, and so end with the same labels
        self.last = int(runs["cycle"].max()) - self.is_drawn
        self.every = slice(1, self.last)
        early = runs[(runs["method"] == "qbm") & runs["cycle"].between(1, EARLY)]
        share = self.estimate(100 * early.groupby("run")["fallback"].mean())
        self.at_random = share._replace(low=max(share.low, 0), high=min(share.high, 100))

    def estimate(self, by_run: pd.Series) -> Estimate:
        return estimate(by_run, self.runs["test_ratio"].iloc[0])

    def mean(self, method: str, rounds: slice) -> pd.Series:
        return self.points.loc[method, rounds].mean(axis=1)

    def claim(self, claim: str, measure: str, ours: Estimate, **more: Any) -> Claim:
        given: dict[str, Any] = {"place": self.place, "unit": "points", "above": 0, "variant": self.variant}
        if self.is_drawn:
            given |= {"notebook": "qbm_fig3-8", "figure": f"{file_of(self.number, self.variant)}.png"}
        else:
            given |= {"notebook": "qbm_sensitivity", "figure": "sensitivity_qbm_variants.csv"}
        return Claim(claim=claim, measure=measure, ours=ours, **given | more)

    def lead(self, claim: str, method: str, rival: str, rounds: slice, **more: Any) -> Claim:
        """The claim that one method is ahead of another in these rounds."""
        if "qbm" in (method, rival) and self.at_random.mean > MOSTLY:
            more["obstacle"] = f"QBM draws {self.at_random.mean:.0f}% of its first batches at random"
        measure = f"Accuracy in rounds {rounds.start}-{rounds.stop}: {method} less {rival}"
        runs = self.runs[self.runs["cycle"].between(rounds.start, rounds.stop)]
        ours = self.estimate(100 * paired_leads(runs, method, "accuracy")[rival])
        return self.claim(claim, measure, ours, **more)


def qbm_claims(folder: Path, datasets: Sequence[str] = ()) -> list[Claim]:
    """The claims that the results in this folder bear on."""
    saved = [saved_results(folder / f"{name}.csv", datasets) for name in ("qbm_runs", "sensitivity_qbm_runs")]
    figures = sorted(
        (figure for runs in saved for figure in _figures(runs)), key=lambda figure: figure.number
    )
    claims = [claim for figure in figures for claim in _on_every_figure(figure)]
    whole = {(each.number, each.variant): each for each in figures if each.is_drawn and each.last > EARLY}
    if {(3, ""), (4, "")} <= whole.keys():
        claims += _on_nomao(whole[3, ""], whole[4, ""])
    claims += [claim for (number, _), each in whole.items() if number == 7 for claim in _on_figure_7(each)]
    order = list(dict.fromkeys(claim.claim for claim in claims))
    return sorted(claims, key=lambda claim: (claim.place, order.index(claim.claim)))


def _figures(runs: pd.DataFrame) -> Iterator[_Figure]:
    if len(runs):
        runs = runs.assign(variant=runs["variant"].astype(object).fillna("") if "variant" in runs else "")
        for (dataset, classifier, variant), own in runs.groupby(
            ["dataset", "classifier", "variant"], sort=False
        ):
            if number := FIGURES.get((str(dataset), str(classifier))):
                yield _Figure(number, own, str(variant))


def _on_every_figure(figure: _Figure) -> Iterator[Claim]:
    # The paper makes its main claim of Nomao's first rounds, and excepts Figure 7 from it.
    rounds, place = (
        FIRST if figure.number in (3, 4) else figure.every,
        OURS if figure.number == 7 else figure.place,
    )
    for rival in BASELINES:
        key = (figure.number, figure.variant, rival) in KEY
        yield figure.lead(f"QBM beats {rival} {figure.setting}", "qbm", rival, rounds, place=place, key=key)
    if figure.is_drawn:
        claim, measure = (
            f"QBM seldom draws at random {figure.setting}",
            "Random rows in the first five batches",
        )
        yield figure.claim(claim, measure, figure.at_random, unit="%", above=-inf, below=MOSTLY)
    if "qbm-cv" in figure.points.index:
        claim = f"qbm-cv beats uncertainty {figure.setting}"
        yield figure.lead(claim, "qbm-cv", "uncertainty", figure.every, place=OURS)


def _on_nomao(svm: _Figure, boosted: _Figure) -> Iterator[Claim]:
    gaps = (svm.points.loc["qbm"] - svm.points.loc["uncertainty"]).abs()
    early, late = (gaps.loc[:, part].mean(axis=1) for part in (FIRST, slice(svm.last - EARLY + 1, svm.last)))
    measure = "Their absolute gap in the first five rounds, less that in the five before the pool is empty"
    yield svm.claim("QBM and uncertainty draw together", measure, svm.estimate(early - late))

    yield boosted.lead("With AdaBoost, uncertainty starts well", "uncertainty", "random", slice(1, 1))
    fall = boosted.mean("uncertainty", FIRST) - boosted.mean("uncertainty", slice(EARLY + 1, boosted.last))
    measure = "Its accuracy in the first five rounds, less that in the later ones"
    yield boosted.claim("With AdaBoost, uncertainty then declines", measure, boosted.estimate(fall))

    curves = [svm.mean(rival, svm.every) for rival in BASELINES]
    curves += [boosted.mean(rival, svm.every) for rival in ("qbm", *BASELINES)]
    lead = svm.mean("qbm", svm.every) - max(curves, key=pd.Series.mean)
    measure = "Its accuracy over all rounds, less that of the best other curve of Figures 3 and 4"
    yield boosted.claim("QBM with the SVM is the best of the six curves", measure, boosted.estimate(lead))


def _on_figure_7(figure: _Figure) -> Iterator[Claim]:
    third = round(figure.last / 3)
    middle, end = slice(third + 1, figure.last - third), slice(figure.last - third + 1, figure.last)
    yield figure.lead(f"Uncertainty leads QBM midway {figure.setting}", "uncertainty", "qbm", middle)
    yield figure.lead(f"QBM leads uncertainty at the end {figure.setting}", "qbm", "uncertainty", end)

    runs = figure.runs[figure.runs["cycle"].between(1, figure.last)]
    by_round = 100 * leads(runs, "random", "accuracy")["uncertainty"].unstack("n_labels")
    mean, _, high, p = figure.estimate(by_round[by_round.mean().idxmax()])
    # The round is picked for its result, so the interval is widened to hold in every round at once.
    one, every = stats.t.isf([SIGNIFICANT / 2 / n for n in (1, figure.last)], len(by_round) - 1)
    half = (high - mean) * every / one
    measure = "Random's largest lead over uncertainty in one round, with Bonferroni's correction"
    claim = "Active learning sometimes loses to random sampling"
    yield figure.claim(claim, measure, Estimate(mean, mean - half, mean + half, p))
