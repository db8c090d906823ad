"""`make label`: the notebook that it leaves beside a file, run here as a kernel would run it."""

import os
import shutil
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from caal_core import ActiveLearner, read_table
from support import label as command
from support.label_copy import is_plain

AWKWARD = 'it\'s "my" $(file) {0}\\.csv'
RELEASED = [Path(__file__).with_name(f"label_notebook_{n}.json") for n in (1, 2)]  # as each release left one


@pytest.fixture
def started(tmp_path, monkeypatch):
    """The options and the notebook with which JupyterLab would have been started."""
    commands = []
    monkeypatch.setattr(command, "serve", lambda options, notebook: commands.append([*options, notebook]))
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
    "mistake",
    [
        {"label": "outcom"},
        {"goal": "speed"},
        {"key": "shelf"},
        {"dayfrist": "1"},
        {"recall": "90"},
        {"recall": "0.9"},  # without FIND
        {"overlap": "0.1"},  # without ANNOTATOR
    ],
)
def test_a_mistake_is_refused_and_the_copy_stays_as_it_was(started, mistake):
    command.label(table("my.csv"), dayfirst="true")
    before = read("my.csv")
    with pytest.raises(ValueError, match=r"(?i)outcom|speed|shelf|dayfrist|recall|find=|overlap"):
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


def test_each_annotator_has_a_notebook_that_starts_from_the_shared_one(started):
    command.label(table("my.csv"), dayfirst="true", classes="x,y")
    command.label("my.csv", annotator="ann")
    command.label("my.csv", annotator="../bo", overlap="10%")
    spaces = [run(name) for name in ("my.csv", "my.csv.ann", "my.csv...%2Fbo")]
    assert [space["learner"].annotator for space in spaces] == [None, "ann", "../bo"]
    assert [(space["classes"], space["overlap"]) for space in spaces[1:]] == [
        (["x", "y"], 0),
        (["x", "y"], 0.1),
    ]
    assert len({space["widget"].row for space in spaces}) == 3


def test_several_files_keep_one_log_in_whatever_order_they_are_named(started):
    os.mkdir("later")
    for name, first in [("a.csv", 0), ("later/b.csv", 5), ("c,d.csv", 10)]:
        Path(name).write_text("\n".join(["x", *(f"{first + i}.5" for i in range(5))]))
    command.label("a.csv,later/b.csv")
    run("a.csv")["learner"].teach([6], ["mine"])
    command.label("'c,d.csv', later/b.csv, a.csv")
    space = run("a.csv")
    assert space["data"] == ["a.csv", "c,d.csv", "later/b.csv"]
    assert space["learner"].cells(space["learner"].labels.index).x.astype(float).tolist() == [6.5]
    command.label("c,d.csv")
    assert run("c,d.csv")["data"] == "c,d.csv"


@pytest.mark.filterwarnings("error")
def test_columns_that_were_left_out_are_named_in_plain_words(started):
    Path("my.csv").write_text(
        "\n".join(["patient_id,x,shelf", *(f"{i + 100},{i % 7}.5,a" for i in range(40))])
    )
    command.label("my.csv", ignore="shelf")
    (notice,) = run("my.csv")["widget"].overview["notices"]
    assert "leaves out 'patient_id'" in notice["text"] and "shelf" not in notice["text"]


def test_a_large_file_is_opened_by_the_notebook_alone(started, monkeypatch):
    monkeypatch.setattr(command, "LARGE", 10)
    command.label(table("my.csv"), dayfirst="true", label="the outcome")
    assert sorted(os.listdir()) == ["my.csv", "my.csv.label.ipynb"]
    assert run("my.csv")["learner"].n_labels == 2


def test_the_last_releases_copy_keeps_its_settings_and_takes_the_new_ones(started):
    Path("my.csv").write_text("x,y\n1.5,a\n2.5,b\n0.5,\n")
    shutil.copy(RELEASED[1], "my.csv.label.ipynb")
    edit("my.csv", lambda cells: cells.append(new_markdown_cell("My notes")))
    command.label("my.csv", highlight="one,two")
    space = run("my.csv")
    assert is_plain(read("my.csv")) and read("my.csv").cells[-1].source == "My notes"
    assert (space["learner"].labels.tolist(), space["widget"].highlight) == (["a", "b"], ["one", "two"])


def test_the_first_releases_copy_keeps_every_line_and_opens_its_file(started):
    Path("my.csv").write_text("x,shelf,y\n1.5,p,a\n2.5,q,b\n0.5,p,\n")
    shutil.copy(RELEASED[0], "my.csv.label.ipynb")
    edit("my.csv", lambda cells: cells[1].update(source=cells[1].source + "\nignore += ['shelf']"))
    before = read("my.csv")
    for _ in range(2):
        command.label("my.csv", label="y", ignore="y")
    after, learner = read("my.csv"), run("my.csv")["learner"]
    old, new = (notebook.cells.pop(1).source.splitlines() for notebook in (before, after))
    assert (after, [line for line in new if line in old], len(new)) == (before, old, len(old) + 3)
    assert (learner.labels.tolist(), learner.hidden_columns) == (["a", "b"], ["shelf", "y"])


def test_a_released_copy_that_makes_its_own_pool_keeps_it_and_its_log(started, capsys):
    def shrink(cells):
        own = "read_table(data, dayfirst=True)[['size']] * 2.5"
        cells[3].source = cells[3].source.replace("read_table(data)", own)

    pool = read_table(table("my.csv"), dayfirst=True)[["size"]] * 2.5
    ActiveLearner(pool, log="my.csv.labels.db").teach([3], ["mine"])
    shutil.copy(RELEASED[0], "my.csv.label.ipynb")
    edit("my.csv", shrink)
    command.label("my.csv", dayfirst="true", goal="balanced")
    assert "`goal` unused" in capsys.readouterr().out
    assert run("my.csv")["learner"].labels.to_dict() == {3: "mine"}
