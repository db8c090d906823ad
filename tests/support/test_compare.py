import re
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from caal_core import sweep
from support import compare
from support.compare import compare_methods, read_labelled

TOP = Path(__file__).parents[2]
AWKWARD = "it's a $(file) {0}; é.csv"
here = partial(sweep, n_jobs=1, cache=False, progress=False)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(common, rare):
    rng = np.random.default_rng(0)
    outcome = rng.permutation(np.repeat(["ok", "fraud"], [common, rare]))
    size = rng.normal(2.0 * (outcome == "fraud")).round(2)
    return pd.DataFrame(
        {"size": size, "region": rng.choice(["north", "south"], len(size)), "outcome": outcome}
    )


def saved(frame):
    frame.to_csv("my.csv", index=False)
    return "my.csv"


def test_make_compare_takes_any_file_name_a_goal_and_reading_options():
    for name in ("Makefile", ".python-version"):
        (TOP / name).copy(name)
    frame = table(30, 15).assign(leak=lambda rows: rows.outcome.str[0], day="01/02/2024")
    frame.loc[:1, "outcome"] = "unsure"
    frame.to_csv(AWKWARD, index=False)
    settings = [
        f"DATA={AWKWARD}",
        "LABEL=outcome",
        "IGNORE=leak,region",
        "METHODS=margin,random",
        "GOAL=fraud=5",
    ]
    settings += ["NA_VALUES=unsure", "DAYFIRST=true", "BUDGET=12", "RUNS=3"]
    command = [
        "env",
        "LOKY_MAX_CPU_COUNT=1",
        "make",
        "compare",
        "VENV=",
        f"PYTHON={sys.executable}",
        *settings,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for said in (
        f"{AWKWARD}: 43 rows",
        "no label: 2.",
        "3 runs of 5-fold",
        "to 12.",
        "the best (the lowest)",
    ):
        assert said in done.stdout
    folder = Path("figures/compare", AWKWARD)
    curves = pd.read_csv(folder / "curves.csv")
    assert curves.metric.unique().tolist() == ["cost", "f_measure", "balanced_accuracy", "average_precision"]
    assert 0.6 < curves.query("metric == 'average_precision'")["mean"].max() < 1  # the leak would give 1
    assert (folder / "report.txt").read_text() in done.stdout and (folder / "curves.pdf").exists()


def test_a_large_file_keeps_every_rare_row_and_its_proportions(monkeypatch):
    for name, rows in {"POOL_ROWS": 200, "TEST_ROWS": 100, "RARE_ROWS": 5, "REPEATED_ROWS": 1}.items():
        monkeypatch.setattr(compare, name, rows)
    tested = []

    def watched(*arguments, metrics, **options):
        def note(p):
            tested.append((np.bincount(p.y).tolist(), p.actual.tolist()))
            return p.found[:, 0]

        in_pool = {"observe": lambda learner, y: {"pool": len(y), "rare": np.sum(y == "fraud")}}
        return here(*arguments, metrics=metrics | {"found": note}, **in_pool, **options)

    found = compare_methods(
        read_labelled(saved(table(3960, 40)), "outcome"), "random", budget=1, sweep=watched
    )
    assert tested[-5:] == [([8, 92], pytest.approx([8, 792]))] * 5
    assert set(found.results.pool) == {500} and set(found.results.rare) <= {4, 5, 6}
    assert found.results.average_precision.tolist() == pytest.approx([0.01] * 5)  # one label ranks nothing


def test_a_file_that_is_large_enough_is_cut_into_parts_that_share_no_row(monkeypatch):
    monkeypatch.setattr(compare, "POOL_ROWS", 100)
    given = []

    def watched(datasets, *arguments, **options):
        given.extend(datasets.values())
        return here(datasets, *arguments, **options)

    rows = read_labelled(saved(table(1080, 120)), "outcome")
    found = compare_methods(rows, "random", budget=1, sweep=watched)
    assert sorted(row for X, _ in given for row in X.index) == list(range(1200))
    assert [np.sum(y == "fraud") for _, y in given] == [20] * 6
    assert found.results.run.tolist() == list(range(6)) and set(found.results.test_ratio) == {0}
    assert found.results.average_precision.tolist() == pytest.approx([0.1] * 6)


def test_a_class_of_three_rows_is_in_every_fold():
    found = compare_methods(read_labelled(saved(table(200, 3)), "outcome"), "margin", budget=1, sweep=here)
    assert found.results.balanced_accuracy.tolist() == [0.5] * 15
    assert "15 runs of 3-fold" in str(found) and "only 3 rows" in str(found)


def test_the_goal_steers_all_but_the_papers_method_and_leads_the_verdict():
    found = compare_methods(
        read_labelled(saved(table(40, 10)), "outcome"), goal="balanced", budget=4, runs=2, sweep=here
    )
    steered = found.results.groupby("method", sort=False).model.first().str.contains("'balanced'$")
    assert steered.to_dict() == {"auto": True, "margin": True, "caal": False, "random": True}
    assert found.results.model[0].startswith("Committee(),")
    assert found.metrics[0] == "balanced_accuracy" and "caal keeps its paper's rule" in str(found)


def test_one_run_gives_no_verdict():
    rows = read_labelled(saved(table(40, 10)), "outcome")
    found = compare_methods(rows, "margin,random", budget=4, runs=1, sweep=here)
    assert "no verdict" in str(found) and not re.search("nan|worse|best", str(found))
    assert set(found.report.table("tests", "f_measure").outcome) == {"untested"}
    assert (
        "a test needs two runs" in found.report.text
        and "underline" not in found.report.latex["area_f_measure"]
    )


def test_embeddings_are_said_to_be_so_unless_that_is_overridden():
    rows = table(40, 20)
    vectors = np.random.default_rng(0).normal(size=(60, 16))
    unit = pd.DataFrame(vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).add_prefix("x")
    file = saved(unit.assign(outcome=rows.outcome))
    assert read_labelled(file, "outcome").columns.treatment["x0"] == "embedding"
    assert read_labelled(file, "outcome", embedding=False).columns.treatment["x0"] == "number"


def test_what_is_left_out_or_suspect_is_said(monkeypatch, tmp_path):
    frame = table(60, 30).assign(paid=lambda rows: rows["size"] / 100 + (rows.outcome == "ok"))
    frame.loc[0, "outcome"] = "frod"
    saved(frame)
    monkeypatch.setattr(compare, "TOP", tmp_path)
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir("notebooks")
    rows = read_labelled("my.csv", "outcome", "size,region")
    assert list(rows.X) == ["paid"] and len(rows.X) == len(rows.y) == 89
    assert "tested: 'frod'" in str(rows) and "'paid' alone reproduces" in str(rows)
    with warnings.catch_warnings(action="error"):
        compare_methods(rows, "random", budget=70, runs=1, sweep=here)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"data": ""}, "Name the file"),
        ({"data": "mine.csv"}, "no file mine.csv"),
        ({"label": ""}, "Name the column"),
        ({"label": "outcom"}, "outcom"),
        ({"label": "size"}, "different values"),
        ({"goal": "frod=3"}, "cost for 'frod'"),
        ({"goal": "best"}, "Unknown goal"),
        ({"methods": "margin,cal"}, "Unknown method 'cal'"),
        ({"budget": "many"}, "BUDGET must be a whole number"),
        ({"embedding": "maybe"}, "EMBEDDING=true"),
        ({"dayfrist": "true"}, "Unknown setting DAYFRIST"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        compare.compare(**{"data": saved(table(30, 10)), "label": "outcome"} | settings)


def test_a_label_without_a_file_is_refused_and_so_is_a_class_of_one_row():
    with pytest.raises(ValueError, match="name it in `data`"):
        read_labelled(None, "outcome")
    with pytest.raises(ValueError, match="Label more rows"):
        read_labelled(saved(table(30, 1)), "outcome")
