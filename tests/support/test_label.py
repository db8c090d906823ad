"""`make label`: the notebook that it leaves beside a file, run here as a kernel would run it."""

import os
import shutil
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from caal_core import ActiveLearner, read_table
from support import label as command
from support.label_copy import is_plain

AWKWARD = 'it\'s "my" $(file) {0}\\.csv'
RELEASED = Path(__file__).parents[1] / "label_notebook_v1.json"


@pytest.fixture
def started(tmp_path, monkeypatch):
    """The commands that would have started JupyterLab."""
    commands = []
    monkeypatch.setattr(os, "execv", lambda _, arguments: commands.append(arguments))
    monkeypatch.chdir(tmp_path)
    return commands


def table(name, first="size"):
    lines = [f"{i * 7 % 31},0{1 + i % 9}/02/2024,{'ab'[i % 2]},{i % 2 if i < 2 else ''}" for i in range(20)]
    Path(name).write_text("\n".join([f"{first},day,shelf,the outcome", *lines]))
    return name


def read(name):
    return nbformat.read(f"{name}.label.ipynb", 4)


def run(name):
    """The variables that the copy's code leaves, and its widget."""
    space = {}
    for cell in read(name).cells:
        if cell.cell_type == "code":
            exec(cell.source, space)
            if cell.id == "widget":
                space["widget"] = eval(cell.source, space)
    return space


def edit(name, change):
    notebook = read(name)
    change(notebook.cells)
    nbformat.write(notebook, f"{name}.label.ipynb")


def test_each_copy_is_tied_to_its_file_and_holds_no_demo(started, tmp_path, monkeypatch):
    about = {"label": "the outcome", "ignore": "shelf", "dayfirst": "True", "classes": "1,2"}
    command.label(table(AWKWARD), **about)
    command.label(table("other.csv", "weight"), dayfirst="no", allow_root="1")
    assert [Path(arguments[-1]).name for arguments in started] == [
        f"{n}.label.ipynb" for n in (AWKWARD, "other.csv")
    ]
    assert ["--allow-root" in arguments for arguments in started] == [False, True]
    notebook = read(AWKWARD)
    nbformat.validate(notebook)
    assert is_plain(notebook)
    assert notebook.cells[-1].id == "widget"
    assert not [cell for cell in notebook.cells if cell.get("outputs") or "digits" in cell.source]

    monkeypatch.chdir(shutil.copytree(tmp_path, tmp_path.with_name(f"{tmp_path.name}-moved")))
    space = run(AWKWARD)
    assert space["learner"].path.resolve() == Path(AWKWARD).resolve()
    assert [name for name, _ in space["widget"].question["content"]["fields"]] == ["size", "day"]
    assert space["classes"] == [1, 2]
    assert space["learner"].labels.tolist() == [0, 1]


def test_the_advice_of_an_error_can_be_followed_and_is_remembered(started):
    with pytest.raises(ValueError, match="dayfirst=True"):
        command.label(table("my.csv"))
    assert sorted(os.listdir()) == ["my.csv"]
    command.label("my.csv", dayfirst="True", dtype="{'size': str}")
    command.label("my.csv", na_values="['?']")
    assert run("my.csv")["reading"] == {"dayfirst": True, "dtype": {"size": str}, "na_values": ["?"]}
    assert is_plain(read("my.csv"))


@pytest.mark.parametrize(
    "mistake", [{"label": "outcom"}, {"goal": "speed"}, {"key": "shelf"}, {"dayfrist": "1"}]
)
def test_a_mistake_is_refused_and_the_copy_stays_as_it_was(started, mistake):
    command.label(table("my.csv"), dayfirst="true")
    before = read("my.csv")
    with pytest.raises(ValueError, match=r"(?i)outcom|speed|shelf|dayfrist"):
        command.label("my.csv", **mistake)
    assert (read("my.csv"), len(started)) == (before, 1)


def test_settings_stay_text(started):
    text = "'''\"; import os\nos.mkdir('ran') # \\ \N{LINE SEPARATOR}"
    command.label(table("my.csv"), dayfirst="true", find=text)
    command.label("my.csv", goal="balanced")
    space = run("my.csv")
    assert (space["find"], space["goal"], Path("ran").exists()) == (text, "balanced", False)


def test_edits_are_kept_and_a_copy_with_code_of_its_own_is_not_run_unasked(started):
    command.label(table("my.csv"), dayfirst="true")
    edit("my.csv", lambda cells: cells[1].update(source=cells[1].source.replace("[]", "['x', 'y']")))
    command.label("my.csv", ignore="shelf")
    assert is_plain(read("my.csv"))
    assert (run("my.csv")["classes"], run("my.csv")["ignore"]) == (["x", "y"], ["shelf"])
    for code in ("render = lambda row: 'mine'", "key = None; print()", "key = print()", "%time 1"):
        notebook = read("my.csv")
        notebook.cells[1].source += f"\n{code}"
        assert not is_plain(notebook)
    edit("my.csv", lambda cells: cells.append(new_code_cell("mine = 1")))
    command.label("my.csv")
    assert not is_plain(read("my.csv"))
    assert run("my.csv")["mine"] == 1


def test_a_damaged_copy_is_left_alone(started):
    Path("my.csv.label.ipynb").write_text("{ half")
    with pytest.raises(ValueError, match="is not a notebook"):
        command.label(table("my.csv"), dayfirst="true")
    command.label(table("other.csv"), dayfirst="true")
    assert Path("my.csv.label.ipynb").read_text() == "{ half"


@pytest.mark.parametrize("start", [lambda: command.label(table("b.csv"), dayfirst="true"), command.lab])
def test_an_untouched_released_copy_becomes_a_fresh_one(started, start):
    shutil.copy(RELEASED, "a.csv.label.ipynb")
    start()
    upgraded = read("a.csv")
    os.remove("a.csv.label.ipynb")
    Path("a.csv").write_text("x\n1.5\n2.5\n0.5")
    command.label("a.csv")
    assert upgraded.cells == read("a.csv").cells


def test_a_released_copy_keeps_what_the_user_added(started):
    def add(cells):
        cells[1].source = (
            cells[1].source.replace("classes = []", "classes = [0, 1]") + "\nignore += ['shelf']"
        )
        cells[5].source = "widget = Labeller(learner, classes, render=lambda row: SVG('<svg></svg>'))"
        count = new_code_cell("n = len(results) + len(read_table(data, dayfirst=True))")
        count.outputs = [new_output("stream", text="kept")]
        cells += [new_markdown_cell("My notes"), count]

    shutil.copy(RELEASED, f"{table('my.csv')}.label.ipynb")
    edit("my.csv", add)
    command.label("my.csv", label="the outcome", dayfirst="true")
    notebook, space = read("my.csv"), run("my.csv")
    assert [output.text for cell in notebook.cells for output in cell.get("outputs", [])] == ["kept"]
    assert notebook.cells[-2].source == "My notes"
    assert (space["n"], space["classes"], space["ignore"]) == (40, [0, 1], ["shelf"])
    assert (space["widget"].question["file"], list(space["widget"].question["content"])) == (
        "my.csv",
        ["image"],
    )
    command.label("my.csv")
    assert read("my.csv") == notebook


def test_a_released_copy_that_makes_its_own_pool_keeps_it_and_its_log(started, capsys):
    def shrink(cells):
        own = "pool = read_table(data, dayfirst=True)[['size']] * 2.5"
        cells[3].source = f"{own}\nlearner = ActiveLearner(pool, log=f'{{data}}.labels.db')"

    pool = read_table(table("my.csv"), dayfirst=True)[["size"]] * 2.5
    ActiveLearner(pool, log="my.csv.labels.db").teach([3], ["mine"])
    shutil.copy(RELEASED, "my.csv.label.ipynb")
    edit("my.csv", shrink)
    command.label("my.csv", dayfirst="true", goal="balanced")
    assert "`goal` unused" in capsys.readouterr().out
    assert run("my.csv")["widget"].learner.labels.to_dict() == {3: "mine"}
