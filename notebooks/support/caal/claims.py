"""The CAAL paper's empirical claims and our further questions, measured on the tables that notebooks save.

Over several sets, each set's mean is one observation. On one set, intervals allow for the overlap of runs.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from caal_core.study.statistics import FIVE_FOLD, Estimate, estimate, paired_leads
from support.caal import published
from support.caal.checks import CHECKS
from support.caal.protocol import WAYS
from support.caal.readings import passes_all
from support.caal.sensitivity import FIXED, QUANTILE, held_out_spreads
from support.caal.tables import counted, factor_from_published
from support.claims import OURS, Claim, exactly, saved_results

CLOSE = 2  # points of G-mean within which two curves are the same for practical purposes
REPRODUCED = 3  # points within which a published score counts as reproduced
MEASURES = {
    "early": "G-mean over cycles 1-20",
    "first_100": "G-mean over cycles 1-100",
    "first_250": "G-mean over cycles 1-250",
    "jitter": "Mean step of G-mean in cycles 1-100, but for steps from zero to zero",
}


def caal_claims(folder: Path, datasets: Sequence[str] = ()) -> list[Claim]:
    """The claims whose tables are in the folder, each under every way of predicting that was run."""
    sources: list[tuple[str, Callable[[pd.DataFrame], Iterator[Claim]], str, str]] = [
        # The table, what judges it, the notebook that saves it, and the figure, in which {} is the way.
        ("caal_table1", _data, "caal_table1", "caal_table1.csv"),
        ("caal_fig2_drops", _cold_start, "caal_fig2", "caal_fig2_drops.png"),
        ("caal_max_gmean", _max_gmean, "caal_table2-3", "caal_max_gmean.csv"),
        ("caal_peaks", _peaks, "caal_table2-3", "caal_peaks.csv"),
        ("caal_cycles", _tables, "caal_table2-3", "caal_table2.csv"),
        ("caal_tables_runs", _steadiness, "caal_table2-3", "caal_curves_spo_{}.png"),
        ("caal_fig3_runs", _figure_3, "caal_fig3", "caal_fig3.png"),
        ("caal_fig4_runs", _figure_4, "caal_fig4", "caal_fig4.png"),
        ("caal_fig4_shapes", _shapes, "caal_fig4", "caal_fig4.png"),
        ("caal_fig4_all_runs", _ablation, "caal_fig4", "caal_fig4_all_{}.png"),
        ("caal_rivals_runs", _rivals, "caal_fig5-6", "caal_fig6.png"),
        ("caal_harmonic_runs", _harmonic_at_half, "caal_fig5-6", "caal_harmonic.csv"),
        ("caal_times", _times, "caal_fig5-6", "caal_times.csv"),
        ("sensitivity_runs", _sensitivity, "caal_sensitivity", "sensitivity_{}.png"),
        ("sensitivity_augmented", _fading, "caal_sensitivity", "sensitivity_augmented.png"),
        ("caal_readings_runs", _thresholds, "caal_readings", "caal_readings_{}.png"),
        ("caal_cap_runs", _cap, "caal_readings", "caal_cap.csv"),
        ("caal_classifiers_runs", _classifiers, "caal_classifiers", "caal_classifiers.png"),
    ]
    claims = []
    for name, judge, notebook, figure in sources:
        if len(table := saved_results(folder / f"{name}.csv", datasets)):
            for way, own in table.groupby("predict", sort=False) if "predict" in table else [("", table)]:
                claims += [_placed(claim, str(way), notebook, figure) for claim in judge(own)]
    if not datasets and (checks := folder / "caal_readings.csv").is_file():
        claims.append(_some_reading(pd.read_csv(checks)))
    order = list(dict.fromkeys(claim.claim for claim in claims))
    return sorted(claims, key=lambda claim: order.index(claim.claim))


def lead(
    place: str, claim: str, runs: pd.DataFrame, column: str, higher: str, lower: str, **more: Any
) -> Claim:
    """The claim that one method is above another in a column of `protocol.summarise`."""
    leads = paired_leads(runs, higher, column)[lower]
    by_set = leads.groupby("dataset").mean().dropna()
    if len(by_set) > 1:
        ours, more = estimate(by_set), {"by_set": _tally(by_set)} | more
    else:
        ours = estimate(leads, FIVE_FOLD)
    measure = f"{MEASURES[column]}: {higher} less {lower}, on {_named(runs)}"
    more.setdefault("above", 0)
    return Claim(place, claim, measure, "points", ours, **more)


def fewer_cycles(place: str, claim: str, needed: pd.DataFrame, better: str, worse: str, **more: Any) -> Claim:
    """The claim that one method reaches the levels of Tables 2 and 3 sooner than another."""

    def log_ratios(column: str) -> pd.Series:
        logs = needed.assign(log=np.log(counted(needed, column))).pivot_table("log", "dataset", "method")
        return logs[worse] - logs[better]

    if needed.loc[needed["method"].isin([better, worse]), "printed"].all():
        more["published"] = np.exp(log_ratios("published").mean())
    ours = log_ratios("cycles")
    measure = (
        f"Cycles of {worse} over those of {better}: a geometric mean over the levels and {_named(needed)}, "
        "in which never counts as the last cycle"
    )
    return Claim(place, claim, measure, "times", _geometric(ours), above=1, by_set=_tally(ours), **more)


def _data(table: pd.DataFrame) -> Iterator[Claim]:
    table = table.dropna()
    for what, columns in (("class sizes", ["positives", "negatives"]), ("numbers of features", ["features"])):
        differ = sum((table[name] != table[f"{name}_published"]).sum() for name in columns)
        measure = "Entries that differ from those of the sets as published today, without constant columns"
        if len(table):
            yield Claim(
                "CAAL Table 1", f"The {what} are as listed", measure, "differ", exactly(differ), below=0.5
            )


def _cold_start(drops: pd.DataFrame) -> Iterator[Claim]:
    sharp = binomtest(int((drops["largest_drop"] >= published.FIGURE_2_DROP).sum()), len(drops))
    low, high = sharp.proportion_ci()
    ours = Estimate(100 * sharp.statistic, 100 * low, 100 * high, np.nan)
    claim = f"One more label can cut accuracy by {published.FIGURE_2_DROP} points"
    yield Claim("CAAL Fig. 2", claim, "Runs on our rings that have such a drop", "% of runs", ours, above=0)


def _max_gmean(best: pd.DataFrame) -> Iterator[Claim]:
    gaps = 100 * (best["gmean"] - best["published"]).abs().dropna()
    if len(gaps):
        measure = "Distance between the published Max GMean and ours"
        yield Claim(
            "CAAL Table 2", "Max GMean is as listed", measure, "points", estimate(gaps), below=REPRODUCED
        )


def _peaks(peaks: pd.DataFrame) -> Iterator[Claim]:
    excess = estimate(100 * (peaks["peak"] - peaks["max_gmean"]))
    measure = "Highest point of the paper's methods' mean curves in cycles 0-250, less Max GMean"
    claim = "Max GMean is typically the best outcome"
    yield Claim("CAAL Table 2", claim, measure, "points", excess, below=REPRODUCED)


def _tables(entries: pd.DataFrame) -> Iterator[Claim]:
    needed, by_f_measure = (entries[entries["metric"] == metric] for metric in ("gmean", "f_measure"))
    for place, whose, methods in [
        ("CAAL Table 2", "CAAL's", ["caal"]),
        ("CAAL Table 2", "Entropy's and random's", ["paper-entropy", "paper-random"]),
        ("CAAL Table 3", "Entropy+SPO's and random+SPO's", ["entropy+spo", "random+spo"]),
    ]:
        factors = factor_from_published(needed[needed["method"].isin(methods)])
        if len(factors):
            ours = _geometric(np.log(factors).groupby(needed["dataset"]).mean())
            measure = "Geometric mean of the factor between a published entry and ours, whichever is larger"
            yield Claim(place, f"{whose} cycles are as listed", measure, "times off", ours, below=2)
    for place, words, worse, key in [
        ("CAAL Table 2", "entropy", "paper-entropy", True),
        ("CAAL Table 2", "random", "paper-random", False),
        ("CAAL Table 3", "entropy+SPO", "entropy+spo", True),
        ("CAAL Table 3", "random+SPO", "random+spo", False),
    ]:
        claim = f"CAAL needs fewer cycles than {words}"
        yield fewer_cycles(place, claim, needed, "caal", worse, key=key)
        yield fewer_cycles(place, f"{claim} by the F-measure", by_f_measure, "caal", worse)
    for query in ("entropy", "random"):
        claim = f"SPO speeds up {query}"
        yield fewer_cycles("CAAL Table 3", claim, needed, f"{query}+spo", f"paper-{query}")
    yield fewer_cycles(
        OURS, "CAAL needs fewer cycles than margin on a balanced SVM", needed, "caal", "margin"
    )


def _steadiness(runs: pd.DataFrame) -> Iterator[Claim]:
    for query in ("entropy", "random"):
        yield lead("CAAL Table 3", f"SPO steadies {query}", runs, "jitter", f"paper-{query}", f"{query}+spo")
    claim = "CAAL starts better than margin on a balanced SVM"
    yield lead(OURS, claim, runs, "early", "caal", "margin", figure="caal_curves_{}.png")


def _figure_3(runs: pd.DataFrame) -> Iterator[Claim]:
    for query in ("entropy", "random"):
        other, sets = f"paper-{query}", _named(runs)
        yield lead("CAAL Fig. 3", f"CAAL starts better than {query} on {sets}", runs, "early", "caal", other)
        yield lead("CAAL Fig. 3", f"CAAL is steadier than {query} on {sets}", runs, "jitter", other, "caal")


def _figure_4(runs: pd.DataFrame) -> Iterator[Claim]:
    claim = f"Augmentation lifts the start on {_named(runs)}"
    yield lead("CAAL Fig. 4", claim, runs, "early", "caal", "entropy+spo")


def _shapes(runs: pd.DataFrame) -> Iterator[Claim]:
    def judged(place: str, claim: str, column: str, check: str, **more: Any) -> Claim:
        _, measure, limit, unit = CHECKS[check]
        ours = estimate(runs[column], FIVE_FOLD)
        return Claim(place, f"{claim} on {_named(runs)}", measure, unit, ours, below=limit, **more)

    yield judged("CAAL Fig. 3", "CAAL's curve is steady", "fall", "Steady on Pima", key=True)
    if runs["distance"].notna().any():
        claim = "With and without augmentation, the curves meet from cycle 70"
        yield judged("CAAL Fig. 4", claim, "distance", "Figure 4's curves meet")


def _ablation(runs: pd.DataFrame) -> Iterator[Claim]:
    place = "CAAL Fig. 4"
    yield lead(place, "Augmentation lifts the start", runs, "early", "caal", "entropy+spo")
    yield lead(place, "CAAL is lower without SPO", runs, "first_250", "caal", "caal-no-spo")
    yield lead(place, "CAAL fluctuates more without augmentation", runs, "jitter", "entropy+spo", "caal")
    yield lead(place, "CAAL fluctuates more without SPO", runs, "jitter", "caal-no-spo", "caal")


def _rivals(runs: pd.DataFrame) -> Iterator[Claim]:
    place = "CAAL Fig. 6"
    for rule, rival in {"Simple": "svm-al", "MaxMin": "maxmin"}.items():
        if rival in runs["method"].to_numpy():
            yield lead(place, "CAAL beats svm-al", runs, "first_250", "caal", rival, variant=rule)
    for rival in ("harmonic", "tsvm"):
        yield lead(place, f"CAAL beats {rival}", runs, "first_250", "caal", rival, key=rival == "harmonic")
    for rival in ("svm-al", "harmonic"):
        yield lead(place, f"tsvm does better than {rival}", runs, "first_250", "tsvm", rival)
    yield lead(place, "CAAL is steadier than tsvm", runs, "jitter", "tsvm", "caal")


def _harmonic_at_half(runs: pd.DataFrame) -> Iterator[Claim]:
    yield lead(
        "CAAL Fig. 6", "CAAL beats harmonic", runs, "first_100", "caal", "harmonic at ½", variant="at ½"
    )


def _times(times: pd.DataFrame) -> Iterator[Claim]:
    logs = np.log(times.pivot(index="run", columns="method", values="seconds"))
    obstacle = "The ratio belongs to the authors' implementations, which are not public"
    for slower, faster, theirs in [
        ("tsvm", "caal", published.SECONDS_ON_CMC["tsvm"] / published.SECONDS_ON_CMC["caal"]),
        ("caal", "svm-al", 2),
        ("caal", "harmonic", 2),
    ]:
        ratio = _geometric(logs[slower] - logs[faster])
        measure = f"CPU time of our {slower} over that of our {faster}, on {_named(times)}"
        timed = partial(Claim, "CAAL times", measure=measure, unit="times", ours=ratio, published=theirs)
        if slower == "tsvm":
            yield timed("tsvm is slower than caal", above=1)
        claim = f"{slower} takes about {theirs:.0f} times as long as {faster}"
        yield timed(claim, above=theirs / 2, below=theirs * 2, obstacle=obstacle)


def _sensitivity(runs: pd.DataFrame) -> Iterator[Claim]:
    for varied, own in runs.groupby("varied", sort=False):
        means = own.pivot_table("first_100", "dataset", "value")
        spread = means.max(axis=1) - means.min(axis=1)
        place, name, variant = {
            "K": ("CAAL sensitivity", "K", ""),
            "Jr": ("CAAL sensitivity", "Jr", "the radius follows Jr"),
            FIXED: ("CAAL sensitivity", "Jr", "a fixed radius"),
            QUANTILE: (OURS, "the radius", ""),
        }[str(varied)]
        measure = (
            f"{MEASURES['first_100']}: each set's best value less its worst (at most {spread.max():.1f}, on "
            f"{spread.idxmax()}). Noise widens that, so the interval's lower end picks the two on other runs"
        )
        held_out = estimate(held_out_spreads(own))
        ours = estimate(spread)
        ours = ours._replace(low=np.minimum(ours.low, held_out.low).clip(0))
        yield Claim(
            place, f"CAAL is insensitive to {name}", measure, "points", ours, below=CLOSE, variant=variant
        )


def _fading(curves: pd.DataFrame) -> Iterator[Claim]:
    added = curves[curves["method"].str.startswith("added")]
    rows = added.pivot_table("mean", "dataset", "cycle", aggfunc="sum").ffill(axis=1)
    gone = estimate(100 * (1 - rows.iloc[:, -1] / rows.max(axis=1)))
    measure = f"Share of the peak number of augmented rows that is gone by cycle {rows.columns[-1]}"
    yield Claim("CAAL sensitivity", "Augmentation fades as labels arrive", measure, "%", gone, above=10)


def _classifiers(runs: pd.DataFrame) -> Iterator[Claim]:
    for classifier, own in runs.groupby("classifier", sort=False):
        for words, other in (("entropy", "paper-entropy"), ("entropy+SPO", "entropy+spo")):
            claim = f"CAAL starts better than {words} with other classifiers"
            yield lead(OURS, claim, own, "early", "caal", other, variant=str(classifier))


def _thresholds(runs: pd.DataFrame) -> Iterator[Claim]:
    for other in ("once", "labelled"):
        claim = f"The threshold '{other}' does better than our default"
        yield lead(OURS, claim, runs, "first_250", other, "unlabelled")


def _cap(runs: pd.DataFrame) -> Iterator[Claim]:
    for name in ("caal", "entropy+spo"):
        yield lead(OURS, f"The cap in SPO helps {name}", runs, "first_100", name, f"{name}, no cap")


def _some_reading(checks: pd.DataFrame) -> Claim:
    passes = passes_all(checks)
    return Claim(
        OURS,
        "Some reading of Algorithm 1 passes every check from the paper's text",
        f"Readings that do, of {len(passes)}: each threshold by each way of predicting",
        "readings",
        exactly(int(passes.sum())),
        above=0.5,
        notebook="caal_readings",
        figure="caal_readings.csv",
    )


def _placed(claim: Claim, way: str, notebook: str, figure: str) -> Claim:
    """The claim under its way of predicting, and with where to find it."""
    if claim.place == "CAAL Table 3":
        figure = figure.replace("table2", "table3")
    variant = ", ".join(filter(None, [WAYS.get(way), claim.variant]))
    return replace(claim, variant=variant, notebook=notebook, figure=(claim.figure or figure).format(way))


def _geometric(logs: pd.Series) -> Estimate:
    mean, low, high, p = estimate(logs)
    return Estimate(np.exp(mean), np.exp(low), np.exp(high), p)


def _tally(leads: pd.Series) -> str:
    signs = np.sign(leads.round(9))
    return f"{(signs > 0).sum()} won, {(signs == 0).sum()} tied, {(signs < 0).sum()} lost"


def _named(table: pd.DataFrame) -> str:
    sets = table["dataset"].unique()
    return sets[0] if len(sets) == 1 else f"{len(sets)} sets"
