"""A notebook's parameters take effect, and never put the committed figures at risk."""

import ast
import io
import json
import symtable
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest
from PIL import Image

from caal_core.data.datasets import DatasetUnavailable
from support import notebook
from support.notebook import FIGURES, NothingToRun, Study
from support.settings import Settings

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


@pytest.fixture(autouse=True)
def shown(tmp_path, monkeypatch):
    """What is displayed, in an empty folder with only the bundled data."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CAAL_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("CAAL_OFFLINE", "1")
    things = []
    monkeypatch.setattr(notebook, "display", lambda *more: things.extend(more))
    with plt.rc_context():
        yield things


def test_settings_are_read_from_text():
    settings = Settings(K="0.5", Jr="10", r="", runs=3.0, predict="platt")
    assert settings.changed() == {"K": 0.5, "Jr": 10, "runs": 3, "predict": "platt"}
    assert isinstance(settings.runs, int)
    assert (settings.ways, Settings().ways) == (("platt",), ("sign", "platt"))


@pytest.mark.parametrize(
    "given",
    [
        {"threshold": "twice"},
        {"K": "many"},
        {"K": -1},
        {"Jr": 2.5},
        {"runs": 0},
        {"r": "nan"},
        {"k": [1]},
        {"predict": "p"},
    ],
)
def test_a_bad_setting_is_named(given):
    with pytest.raises(ValueError, match=f"^{next(iter(given))} must be"):
        Settings(**given)


@pytest.mark.parametrize("given", [{}, {"profile": "paper", "K": 6}, {"profile": "paper", "datasets": "cmc"}])
def test_only_the_reference_run_may_write_to_the_committed_figures(given):
    with pytest.raises(ValueError, match="would overwrite"):
        Study(output=FIGURES / ".." / "figures", **given)
    assert Study(output=FIGURES / "mine", **given).output
    assert Study("paper", output=FIGURES, K="3").is_reference


def test_sets_that_are_asked_for_take_the_place_of_the_default():
    study = Study("paper", "cmc, pima")
    assert study.choose(["bcancer"]) == ["cmc", "pima"]
    assert study.sets(["wave", "pima", "digits"]) == ["pima"]
    with pytest.raises(NothingToRun):
        study.sweep(study.sets(["wave"]), "caal")
    with pytest.raises(ValueError, match="pimma"):
        Study(datasets=["pimma"])


def test_a_missing_set_is_left_out_only_of_a_default_small_run(capsys):
    assert Study("demo").choose(["wave", "pima"]) == ["pima"]
    assert not capsys.readouterr().out
    assert Study("quick").choose(["wave", "pima"]) == ["pima"]
    assert "Left out, as not available here: wave" in capsys.readouterr().out
    for study in (Study("paper"), Study("demo", "wave,pima")):
        with pytest.raises(DatasetUnavailable, match=r"wave\.csv\.gz"):
            study.choose(["wave", "pima"])
    with pytest.raises(NothingToRun):
        Study("quick").choose(["wave"])


def test_profiles_pick_their_sizes_unless_told():
    sizes = {"demo": (1, 10), "quick": (2, 20), "full": (3, None)}
    assert [Study(name).size(**sizes)["runs"] for name in notebook.PROFILES] == [1, 2, 3, 3]
    assert Study("paper", cycles="7").size(**sizes).items() >= {("runs", 3), ("cycles", 7)}
    with pytest.raises(ValueError, match="Unknown profile 'papr'"):
        Study("papr")


def test_a_finding_must_hold_under_the_default_settings(capsys):
    with pytest.raises(AssertionError, match="pigs fly"):
        Study().check(False, "pigs fly")
    for cases in ([True, False], [], None):
        with pytest.raises(AssertionError):
            Study().check(cases, "pigs fly")
        Study(K=6).check(cases, "pigs fly")
    assert capsys.readouterr().out.splitlines() == [
        "Not found with these settings: pigs fly.",
        *["Cannot be tested here: pigs fly."] * 2,
    ]


def test_an_output_folder_is_taken_from_the_top_wherever_the_notebook_runs(tmp_path, monkeypatch, capsys):
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir("notebooks")
    Study(output="figures/mine").save_table(pd.DataFrame({"x": [1]}), "table")
    assert (tmp_path / "figures/mine/table.csv").is_file()
    assert str(tmp_path / "figures/mine") in capsys.readouterr().out


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({}, ["Short run"]),
        ({"profile": "paper", "K": 6}, ["Changed run, K = 6.0"]),
        ({"profile": "paper"}, []),
    ],
)
def test_a_figure_says_when_it_is_not_the_committed_one(given, said):
    study, figure = Study(**given), plt.figure(figsize=(1, 1)).add_subplot().figure
    study.size(demo=(1, 1), quick=(1, 1), full=(1, 1))
    study.save(figure, "figure", pd.DataFrame())
    assert [text.get_text().partition(":")[0] for text in figure.texts] == said


def test_saving_writes_the_same_three_files_each_time_and_none_without_an_output(tmp_path, shown):
    numbers = pd.DataFrame({"x": [1, 2], "y": [0.25, 0.5]})
    for folder in (None, "one", "two"):
        Study(output=folder).save(numbers.plot(figsize=(2, 1)).figure, "fig_0.5", numbers)
    one, two = ({file.name: file.read_bytes() for file in top.iterdir()} for top in tmp_path.iterdir())
    assert one == two
    assert sorted(one) == ["fig_0.5.csv", "fig_0.5.pdf", "fig_0.5.png"]
    pd.testing.assert_frame_equal(Study(output="one").load_table("fig_0.5"), numbers)
    assert len(shown) == 3


@pytest.mark.parametrize("folder", [".", "notebooks"])
def test_the_committed_figure_is_shown_small(tmp_path, monkeypatch, shown, folder):
    for name in ("figures", "notebooks"):
        (tmp_path / name).mkdir()
    Image.new("RGB", (3000, 1500)).save("figures/big.png")
    monkeypatch.chdir(folder)
    Study().show_full("absent")
    assert not shown
    Study().show_full("big")
    assert Image.open(io.BytesIO(shown[-1].data)).size == (1000, 500)


@pytest.fixture
def run(monkeypatch):
    """Run a notebook's cells in this process, rendering no image. Return the tables that it saves."""

    def save(self, figure, name, numbers):
        self.save_table(numbers, name)
        plt.close(figure)

    monkeypatch.setattr(Study, "save", save)
    monkeypatch.setattr(Study, "show_full", lambda self, name: None)

    def run(name, **parameters):
        names = {}
        for cell in json.loads((NOTEBOOKS / f"{name}.ipynb").read_text(encoding="utf-8"))["cells"]:
            if cell["cell_type"] == "code":
                exec("".join(cell["source"]), names)
                if "parameters" in cell["metadata"].get("tags", []):
                    assert parameters.keys() <= names.keys()
                    names |= parameters | {"output": "out"}
        return {path.stem: pd.read_csv(path) for path in Path("out").glob("*.csv")}

    return run


TINY = {"datasets": "cmc", "runs": "2", "cycles": "2"}
SIGN = TINY | {"predict": "sign"}


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("caal_table1", {"datasets": "cmc"}),
        ("caal_fig2", SIGN),
        ("caal_fig3", TINY | {"datasets": "cmc,bcancer", "predict": "platt"}),
        ("caal_fig4", SIGN | {"batch_size": 3}),
        ("caal_table2-3", SIGN),
        ("caal_readings", SIGN),
        ("caal_fig5-6", SIGN | {"datasets": "gcredit"}),
        ("caal_sensitivity", SIGN | {"K": "0.5", "r": "0.3"}),
        ("caal_classifiers", TINY | {"cycles": 1, "runs": 1}),
        ("qbm_fig3-8", TINY | {"k": 2}),
        ("qbm_sensitivity", TINY | {"cycles": 1}),
    ],
)
def test_a_notebook_runs_on_the_sets_asked_for_and_its_results_can_be_judged(run, name, parameters):
    tables = [table for table in run(name, **parameters).values() if "dataset" in table]
    sets = {name for table in tables for name in table["dataset"] if not name.startswith("mean of")}
    assert sets == set(parameters["datasets"].split(","))
    if name.startswith("qbm"):  # the paper claims nothing of other sets
        with pytest.raises(NothingToRun):
            run("claims")
    else:
        assert len(run("claims")["claims"])


def test_the_settings_of_augmentation_change_caal_alone(run):
    def scores(**settings):
        table = run("caal_fig3", **SIGN | {"datasets": "bcancer"} | settings)["caal_fig3_runs"]
        return table.groupby("method")["early"].mean()

    usual = scores()
    for settings in ({"K": 200}, {"Jr": 40}, {"r": 0.01}, {"threshold": "labelled"}):
        assert usual.index[scores(**settings) != usual].tolist() == ["caal"]


def test_k_is_not_judged_where_nothing_is_augmented(run, capsys):
    run("caal_sensitivity", **SIGN | {"Jr": 1, "r": 0})
    said = capsys.readouterr().out
    assert "no row is augmented" in said
    assert "Cannot be tested here" in said
    assert "Checked" not in said


def test_qbm_is_not_judged_where_it_draws_at_random(run, capsys):
    run("qbm_fig3-8", datasets="bcancer", runs=2, cycles=1, batch_size=400)
    assert "Cannot be tested here" in capsys.readouterr().out


@pytest.mark.parametrize(
    "path", sorted([*NOTEBOOKS.glob("caal_*"), *NOTEBOOKS.glob("qbm_*")]), ids=lambda path: path.stem
)
def test_a_cell_can_be_run_again_since_no_later_one_rebinds_what_it_reads(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    sources = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]
    tables = [symtable.symtable(source, path.name, "exec") for source in sources]
    bound = [{name.get_name() for name in table.get_symbols() if name.is_assigned()} for table in tables]
    for place, source in enumerate(sources):
        names = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name | ast.arg)]
        own = {node.arg if isinstance(node, ast.arg) else node.id for node in names if not is_read(node)}
        assert not ({node.id for node in names if is_read(node)} - own) & set().union(*bound[place + 1 :]), (
            source
        )


def is_read(node):
    return isinstance(getattr(node, "ctx", None), ast.Load)
