import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from support import execution, runner

TOP = Path(__file__).parents[2]
AWKWARD = 'it\'s "my" $(shell touch x) `touch y` {0} $HOME #1; é.csv'
USUAL = 'profile = "demo"\ndatasets = None\noutput = None\nscheduler = None\n'


def add_notebook(name, code="", parameters=USUAL, **declared):
    cells = [new_code_cell(parameters, metadata={"tags": ["parameters"]})] * bool(parameters)
    notebook = new_notebook(
        cells=[*cells, new_code_cell(code)], metadata={"caal": declared} if declared else {}
    )
    nbformat.write(notebook, f"notebooks/{name}.ipynb")


def run(command):
    runner.main(command.split())


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CAAL_DATA", str(tmp_path / "no data"))
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setenv("PYTHONPATH", os.environ.get("PYTHONPATH", ""))  # which the runner extends
    (tmp_path / "notebooks").mkdir()


@pytest.fixture
def started(monkeypatch):
    """A checkout of four notebooks, and the parameters of those that the runner starts."""
    add_notebook("claims", profile="paper", datasets=[])
    add_notebook(
        "table", "", USUAL + "K = 3\nJr = 5\npredict = None", profile="paper", datasets=["pima", "cmc"]
    )
    add_notebook("more", "", USUAL + "k: int = 5", profile="extended", datasets=["pima", "wave"])
    add_notebook("speed", profile="tool", datasets=[])
    runs = {}

    def execute(notebook, parameters, copy):
        if notebook.cells[-2].source == "idle":
            raise execution.papermill.PapermillExecutionError(0, 0, "", "NothingToRun", "no sets", [])
        runs[copy.stem] = parameters

    monkeypatch.setattr(execution, "execute", execute)
    return runs


@pytest.mark.parametrize(
    ("command", "names", "output"),
    [
        ("figures", ["more", "table", "claims"], "figures/quick"),
        ("figures PROFILE=paper", ["table", "claims"], "figures"),
        ("bench", ["speed"], "figures"),
        (
            "figures PROFILE=extended DATASETS=pima,cmc",
            ["more", "claims"],
            "figures/narrowed/extended-cmc-pima",
        ),
        ("figures DATASETS=pima", ["more", "table", "claims"], "figures/narrowed/quick-pima"),
        ("figures PROFILE=paper K=6 JR=8", ["table", "claims"], "figures/narrowed/paper-Jr=8-K=6"),
        ("figures k=3", ["more", "claims"], "figures/narrowed/quick-k=3"),
        ("figures K=6 NOTEBOOKS=table OUTPUT=mine", ["table"], "mine"),
    ],
)
def test_a_profile_runs_its_notebooks_into_its_folder(started, command, names, output):
    run(command)
    assert [(name, given["output"]) for name, given in started.items()] == [(name, output) for name in names]
    assert pd.read_csv(f"{output}/times.csv").notebook.tolist() == names


def test_a_setting_reaches_only_the_notebooks_that_have_it(started):
    run("figures K=0.5 k=7 PREDICT=../sign")
    assert (
        started["table"].items() >= {"K": 0.5, "predict": "../sign"}.items() and "k" not in started["table"]
    )
    assert started["more"]["k"] == 7 and "K" not in started["more"]
    assert Path(started["table"]["output"]).parent == Path("figures/narrowed")


def test_a_new_notebook_needs_no_metadata_and_no_parameters(started):
    add_notebook("bare", parameters="")
    add_notebook("small", parameters="output = None", profile="paper")
    add_notebook("my.csv.label")
    run("figures PROFILE=paper")
    assert list(started) == ["bare", "small", "table", "claims"]
    assert (started["bare"], started["small"]) == ({}, {"output": "figures"})


def test_the_quick_profile_names_what_it_leaves_out(started, capsys):
    add_notebook("idle", "idle", profile="paper", datasets=[])
    run("figures")
    printed = capsys.readouterr().out
    assert "Left out, as not available here: wave." in printed and "had nothing to run: no sets" in printed


@pytest.mark.parametrize("names", ["idle", "idle,claims", "idle,table"])
def test_running_nothing_is_an_error(started, names):
    add_notebook("idle", "idle", profile="paper", datasets=[])
    with pytest.raises(SystemExit, match=r"Nothing was run|Not every notebook"):
        run(f"figures NOTEBOOKS={names}")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("figures PROFILE=extended", "To supply it, put wave.csv.gz"),
        ("figures DATASETS=wave", "To supply it, put wave.csv.gz"),
        ("figures PROFILE=full", "Unknown profile 'full'"),
        ("figures DATASETS=pimma", "Unknown data set 'pimma'"),
        ("figures NOTEBOOKS=tabel", "no notebook 'tabel'"),
        ("figures PROFIL=paper", "Unknown setting PROFIL.*PROFILE.*Jr"),
        ("figures K=6 NOTEBOOKS=more", "None of these notebooks takes K. Those that do: table"),
        ("figures PROFILE=paper K=6 OUTPUT=figures", "full protocol"),
        ("figures OUTPUT=notebooks/../figures", "full protocol"),
        ("notebooks K=6", "Unknown setting K. The settings are NOTEBOOKS"),
        ("draw", "Usage"),
    ],
)
def test_mistakes_stop_the_runner_before_any_notebook(started, command, message):
    with pytest.raises(SystemExit, match=message):
        run(command)
    assert not started


def test_a_misspelt_parameter_is_an_error():
    add_notebook("one")
    with pytest.raises(ValueError, match="no parameter 'profil'"):
        execution.execute(execution.read("one"), {"profil": "paper"})


def test_a_failure_names_the_notebook_and_its_error():
    add_notebook("one", "raise KeyError(profile, K)", USUAL + "K = 3", datasets=[])
    with pytest.raises(SystemExit, match=r"one failed with KeyError: \('quick', 6\)"):
        run("figures K=6")


def test_refreshing_runs_this_checkouts_code_and_stores_nothing_about_the_run():
    Path("caal_core.py").write_text("WHOSE = 'this checkout'")
    add_notebook("one", "import caal_core; print(profile, caal_core.WHOSE)")
    run("notebooks")
    stored = Path("notebooks/one.ipynb").read_text()
    assert json.loads(stored)["cells"][1]["outputs"][0]["text"] == ["demo this checkout\n"]
    assert "papermill" not in stored


def make(*arguments):
    command = ["make", "--no-print-directory", "VENV=", f"PYTHON={sys.executable}", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def test_make_hands_any_text_to_this_checkouts_command():
    shutil.copy(TOP / "Makefile", ".")
    shutil.copy(TOP / ".python-version", ".")
    Path("notebooks/support").mkdir()
    shutil.copy(runner.__file__, "notebooks/support")
    Path("notebooks/support/__init__.py").touch()
    Path("notebooks/support/label.py").write_text(
        "import json, os\ndef label(data, **rest): print(json.dumps([data, rest, os.environ['CAAL_DATA']]))"
    )
    done = make("label", f"DATA={AWKWARD}", "SEP=", "NA_VALUES=a b", "dayfirst=True", "CAAL_DATA=here")
    assert json.loads(done.stdout) == [
        AWKWARD,
        {"sep": "", "na_values": "a b", "dayfirst": "True"},
        "here",
    ]
    assert set(os.listdir()) == {".python-version", "Makefile", "notebooks"}


def test_make_refuses_a_setting_for_a_target_that_takes_none():
    done = make("-C", TOP, "help", "PROFIL=paper")
    assert done.returncode and "Unknown setting PROFIL" in done.stderr
