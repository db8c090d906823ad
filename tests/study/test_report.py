import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from caal_core import Method, sweep
from caal_core.study import redraw, report
from caal_core.study.latex import as_latex
from caal_core.study.protocols import Holdout
from caal_core.study.ranking import areas, friedman, pairwise_tests
from caal_core.study.statistics import paired_tests

# The ranks of four variants of C4.5 on 14 data sets, from Table 6 of Demšar, "Statistical Comparisons of
# Classifiers over Multiple Data Sets" (JMLR 7, 2006).
DEMSAR = pd.DataFrame(
    {
        "C4.5": [4, 1, 4, 4, 4, 1, 3, 2.5, 4, 2.5, 4, 3, 4, 3],
        "m": [3, 2, 1, 1, 2, 2.5, 2, 2.5, 3, 2.5, 2.5, 2, 1, 1],
        "cf": [2, 3, 2, 3, 3, 4, 4, 4, 2, 2.5, 1, 4, 2, 4],
        "m+cf": [1, 4, 3, 2, 1, 2.5, 1, 1, 1, 2.5, 2.5, 1, 3, 2],
    }
)
MINE = r"my_$100% \win"


@pytest.fixture
def results():
    """Straight curves that end at 0.9, 0.8 and 0.8, with a little noise in each run."""
    levels = [["a&b", "c", "d", "e"], [MINE, "margin", "random"], range(6), [10, 20, 30, 50]]
    table = pd.MultiIndex.from_product(levels, names=["dataset", "method", "run", "n_labels"]).to_frame(
        index=False
    )
    noise = np.random.default_rng(0).normal(0, 0.002, len(table))
    gmean = 0.3 + table.n_labels / 100 + 0.1 * (table.method == MINE) + noise
    return table.assign(gmean=gmean, log_loss=1 - gmean, model="SVM()", test_ratio=0.25)


def test_friedman_gives_demsars_worked_example():
    test = friedman(-DEMSAR)
    assert test.ranks.round(3).to_dict() == {"m+cf": 1.964, "m": 2.0, "cf": 2.893, "C4.5": 3.143}
    ties = 1 - (3 * (2**3 - 2) + 4**3 - 4) / (14 * (4**3 - 4))  # the paper's χ² is not corrected for them
    assert test.statistic * ties == pytest.approx(9.28, abs=0.005)
    assert test.critical_difference == pytest.approx(1.25, abs=0.005)
    assert 0.05 < test.pairs.loc["C4.5", "m+cf"] < 0.1  # the paper's critical difference at 10% is 1.12
    assert friedman(DEMSAR * 0).p == 1


def test_areas_use_the_runs_and_labels_that_all_methods_have(results):
    ragged = results.query("method != 'margin' or (run < 4 and n_labels != 20)")
    ragged = ragged.query("dataset != 'c' or run != 1 or n_labels < 50")
    for log_x, along in ((False, np.array), (True, np.log)):
        table = areas(ragged, log_x=log_x).set_index(["dataset", "method", "run"]).gmean
        assert len(table) == 4 * 3 * 4
        for name, counts in (("c", [10, 30]), ("d", [10, 30, 50])):
            curve = results.query(
                "dataset == @name and method == 'random' and run == 0 and n_labels in @counts"
            )
            expected = np.trapezoid(curve.gmean, along(counts)) / np.ptp(along(counts))
            assert table[name, "random", 0] == pytest.approx(expected)


def test_pairs_are_tested_as_scipy_does_with_holms_correction_on_each_set(results):
    by_run = areas(results.assign(test_ratio=0))
    tests = pairwise_tests(by_run).query("dataset == 'c'")
    runs = by_run.query("dataset == 'c'").groupby("method").gmean
    expected = [
        stats.ttest_rel(*map(runs.get_group, pair)).pvalue
        for pair in zip(tests.method, tests.rival, strict=True)
    ]
    np.testing.assert_allclose(tests.p, expected, rtol=1e-6)
    assert tests.p_holm.min() == pytest.approx(3 * min(expected)) and tests.outcome.tolist() == [
        "win",
        "win",
        "tie",
    ]


def test_a_report_writes_what_a_results_section_needs(results, tmp_path):
    found = report(results, tmp_path / "new", "gmean")
    kinds = {"area": "csv tex", "labels": "csv tex", "wins": "csv tex", "tests": "csv", "nemenyi": "csv"}
    kinds |= {"curves": "csv png pdf", "ranks": "csv tex png pdf"}
    files = {f"{name}_gmean.{kind}" for name, each in kinds.items() for kind in each.split()}
    files |= {"models.csv", "report.txt", "report.json", "report_results.csv.gz"}
    assert {path.name for path in (tmp_path / "new").iterdir()} == files
    area = pd.read_csv(tmp_path / "new/area_gmean.csv")
    np.testing.assert_allclose(area.area, [0.7, 0.6, 0.6] * 4, atol=0.003)
    labels = (
        found.tables["labels_gmean"]
        .query("dataset == 'c'")
        .pivot(index="level", columns="method", values="labels")
    )
    assert labels[MINE].tolist() == [50, 50, 50] and labels["margin"].tolist() == [50, pd.NA, pd.NA]
    source = (tmp_path / "new/wins_gmean.tex").read_text()
    assert r"my\_\$100\% \textbackslash{}win & -- & 4/0/0 & 4/0/0 \\" in source
    assert r"a\&b & \textbf{0.70" in found.latex["area_gmean"]
    assert "same model" in found.text and "Friedman's test on 4 data sets" in found.text


def test_the_table_marks_the_best_and_those_that_tie_with_it(results):
    noise = np.where(results.run % 2, 0.01, -0.01)
    close = results.assign(gmean=results.gmean + (results.method == "margin") * (0.098 + noise))
    for ours in (None, "random"):
        found = report(close.query("dataset == 'c'"), metrics="gmean", ours=ours, curves=False)
        assert found.table("area", "gmean").standing.tolist() == ["best", "tie", "worse"]
        assert re.findall(r"& \\?(textbf|underline|)\{?0\.", found.latex["area_gmean"]) == [
            "textbf",
            "underline",
            "",
        ]


@pytest.mark.parametrize(
    ("column", "values", "named"),
    [("oracle", (None, 0.1), ()), ("mood", "ab", "mood")],
)
def test_a_factors_levels_are_reported_as_each_would_be_alone(results, column, values, named):
    results = results.query("dataset in ['c', 'd'] and method != 'random'")
    parts = [results, results.assign(gmean=1 - results.gmean).query("n_labels > 10")]
    joined = pd.concat(part.assign(**{column: value}) for part, value in zip(parts, values, strict=True))
    options = {"metrics": "gmean", "ours": MINE, "curves": False}
    found, alone = report(joined, factors=named, **options), report(parts[1], **options)
    for name in ("area_gmean", "labels_gmean", "tests_gmean", "wins_gmean"):
        second = found.tables[name].query(f"{column} == '{values[1]}'").drop(columns=column)
        pd.testing.assert_frame_equal(second.reset_index(drop=True), alone.tables[name])
    assert found.table("wins", "gmean")[["wins", "losses"]].to_numpy().tolist() == [[2, 0], [0, 2]]


def test_methods_swept_under_different_settings_are_compared_and_it_is_said(results):
    mixed = results.assign(batch_size=np.where(results.method == MINE, 10, 1), data_digest="same")
    found = report(mixed.query("dataset == 'c'"), metrics="gmean", curves=False)
    assert (
        "differ in their batch size" in found.text
        and "differ in their batch size" in found.latex["area_gmean"]
    )


def test_a_folder_holds_what_one_call_needs_to_write_it_again(tmp_path):
    methods = [Method.named("margin").replace(name="NA"), Method.named("random").replace(name="007")]
    options = {"budget": 20, "runs": 2, "random_state": 7, "n_jobs": 1, "cache": False, "progress": False}
    results = sweep("pima", methods, batch_size=[2, 5], **options)
    report(results, tmp_path, "gmean", ours="NA", log_x=True, styles={"007": {"linestyle": (0, (3, 1))}})
    written = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for path in tmp_path.glob("*_gmean.*"):
        path.unlink()
    pd.testing.assert_frame_equal(redraw(tmp_path).results, results, check_exact=True)
    assert [path.name for path in written if path.read_bytes() != written[path]] == []
    record = json.loads(written[tmp_path / "report.json"])
    assert record["datasets"] == {
        "pima": {"runs": 2, "data_digest": [results.data_digest[0]], "random_state": [7]}
    }
    assert f"numpy {np.__version__}" in record["swept_with"][0]
    with pytest.raises(FileNotFoundError, match="that report has written"):
        redraw(tmp_path / "elsewhere")


def test_a_loss_is_better_when_lower_and_a_method_may_lack_a_set(results):
    fewer = results.query("method != 'random' or dataset != 'e'")
    found = report(fewer, reference=MINE, curves=False)
    for metric in ("gmean", "log_loss"):
        assert found.tables[f"wins_{metric}"].wins.tolist() == [4, 3]
        assert found.tables[f"ranks_{metric}"].iloc[0][["method", "mean_rank", "sets"]].tolist() == [
            MINE,
            1,
            3,
        ]
    assert found.tables["labels_log_loss"].dropna().method.unique().tolist() == [MINE]


def test_latex_takes_no_name_for_markup():
    source = as_latex(pd.DataFrame({"a<b": ["#1"]}, index=["[x]^2\n~{y}"]), "5% off")
    assert r"{[}x]\textasciicircum{}2 \textasciitilde{}\{y\} & \#1 \\" in source
    assert r"a\textless{}b" in source and r"\caption{5\% off}" in source


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda table: table.drop(columns="run"), {}, "no column 'run'"),
        (lambda table: table.drop(columns=["gmean", "log_loss"]), {}, "metrics="),
        (lambda table: table, {"reference": "mine"}, "'mine' is not among"),
        (
            lambda table: table.assign(rare_predicted_ratio=1),
            {"metrics": "rare_predicted_ratio"},
            "best at 1",
        ),
        (
            lambda table: table.assign(n_labels=table.n_labels + (table.method == MINE)),
            {},
            "every method was scored",
        ),
    ],
)
def test_a_table_that_cannot_be_reported_is_refused(results, change, options, message):
    with pytest.raises(ValueError, match=message):
        report(change(results), **options)


def test_a_random_query_ties_with_random_sampling_also_after_a_trip_through_csv(tmp_path):
    mine = Method(
        "mine", query=lambda state, n: state.rng.choice(np.flatnonzero(state.available), n, replace=False)
    )
    options = {
        "cycles": 30,
        "split": Holdout(0.5),
        "repeats": 10,
        "n_jobs": 1,
        "cache": False,
        "progress": False,
    }
    results = sweep("pima", [mine, "random", "paper-random"], **options)
    results.to_csv(tmp_path / "results.csv", index=False)
    read = pd.read_csv(tmp_path / "results.csv")
    tests = paired_tests(read, "mine")
    pd.testing.assert_frame_equal(tests, paired_tests(results, "mine", test_ratio=1))
    assert abs(tests.lead[0]) < 0.05 and tests.p[0] > 0.2 and tests.lead[1] > 0.3
    assert "differ in their model" in report(read, metrics="gmean", curves=False).text
    fair = report(read.query("method != 'paper-random'"), metrics="gmean", curves=False)
    assert "same model" in fair.text and fair.tables["wins_gmean"].ties.tolist() == [1, 1]
