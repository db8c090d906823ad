"""The widget's Python half, driven by the messages that the page sends."""

import base64
import json
import re
import threading
import time
import warnings
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from IPython.display import HTML
from matplotlib.figure import Figure
from PIL import Image
from scipy import sparse

from caal_core import ActiveLearner
from caal_core.labelling import Labeller, audit_report, kernel_lock
from caal_core.labelling.widget import IDLE_SECONDS

X = np.random.default_rng(0).normal(size=(80, 3))


def send(widget, action, value=None, turn=None, note=""):
    message = {"turn": turn or widget.question["turn"], "action": action, "value": value, "note": note}
    widget._handle_custom_msg(message, [])
    json.dumps([widget.question, widget.overview, widget.panel, widget.points], allow_nan=False)
    assert "Could not" not in widget.overview["hint"] + widget.panel.get("note", "")
    return widget.question


def view(widget, tab, **changes):
    send(widget, "view", widget.panel["view"] | {"tab": tab} | changes)
    return widget.panel


def listed(panel):
    return {item["row"]: ", ".join(name for name, _ in item["answers"]) for item in panel["rows"]}


def keys(widget):
    return {choice["name"]: choice["key"] for choice in widget.question["classes"]}


@pytest.fixture
def file(tmp_path):
    drinks = dict.fromkeys([5, 9], "Cafe\N{COMBINING ACUTE ACCENT} (a+b)")
    lines = [f"c{i % 7},{X[i, 0]:.2f}0,{drinks.get(i, 'tea')},secret{i % 2}" for i in range(80)]
    path = tmp_path / "my.csv"
    path.write_text("\n".join(["code,size,drink,shelf", *lines]), encoding="utf-8")
    return path


def notices(widget):
    return " ".join(notice["text"] for notice in widget.overview["notices"])


def opened(file, classes=(), overlap=0, **options):
    return Labeller(ActiveLearner(file, "margin", log=f"{file}.db", **options), classes, overlap=overlap)


def test_an_answer_to_an_earlier_row_is_dropped():
    widget = Labeller(ActiveLearner(X, "margin"), ["a", "b"])
    row, turn = widget.row, widget.question["turn"]
    send(widget, "label", 0, turn)
    send(widget, "label", 1, turn)
    assert widget.learner.labels.to_dict() == {row: "a"}


def test_an_answer_on_another_thread_waits_for_the_running_cell(monkeypatch):
    hooks = {}
    shell = SimpleNamespace(events=SimpleNamespace(register=hooks.__setitem__))
    monkeypatch.setattr(kernel_lock, "get_ipython", lambda: shell)
    kernel_lock.between_cells.cache_clear()
    widget = Labeller(ActiveLearner(X, "margin"), ["a"])
    hooks["post_run_cell"](None)
    hooks["pre_run_cell"](None)
    answering = threading.Thread(target=send, args=(widget, "label", 0), daemon=True)
    answering.start()
    answering.join(0.2)
    assert widget.learner.labels.tolist() == []
    hooks["post_run_cell"](None)
    answering.join()
    assert widget.learner.labels.tolist() == ["a"]


def test_classes_keep_their_keys_and_types():
    pool = pd.DataFrame({"x": X[:, 0], "y": [5, 0, 5] + [None] * 77}).astype({"y": "Int64"})
    widget = Labeller(ActiveLearner(pool, "margin", label="y"), [12])
    question = send(widget, "new", " 3 ")
    shown = [(choice["name"], choice["key"], choice["count"]) for choice in question["classes"]]
    assert shown == [("12", "a", 0), ("5", "5", 2), ("0", "0", 1), ("3", "3", 1)]
    assert widget.learner.labels.tolist() == [5, 0, 5, 3]
    assert question["content"] == {"fields": [["x", f"{X[widget.row, 0]:.15g}"]]}


def test_a_label_from_another_notebook_is_not_replaced_unasked(tmp_path):
    ours, theirs = (Labeller(ActiveLearner(X, "margin", log=tmp_path / "a.db"), ["a", "b"]) for _ in range(2))
    row = ours.row
    send(theirs, "open", row)
    send(theirs, "label", 0)
    assert "has since been labelled 'a'" in send(ours, "label", 1)["error"]
    assert (ours.row, ours.learner.labels[row]) == (row, "a")
    send(ours, "label", 1)
    assert theirs.learner.labels[row] == "b"


def test_open_widgets_get_different_rows_until_one_is_idle_or_closed(tmp_path, monkeypatch):
    def widget():
        return Labeller(ActiveLearner(X[:2], "margin", log=tmp_path / "a.db"), ["a"])

    first, second, third = widget(), widget(), widget()
    assert ({first.row, second.row}, third.row) == ({0, 1}, None)
    assert "held" in third.question["title"] and third.question["can"]["back"]
    second.close()
    assert send(third, "back")["row"] == second.row
    send(third, "label", 0)
    assert third.row is None
    later = time.time() + IDLE_SECONDS + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert send(third, "back")["row"] == first.row
    send(third, "leave")
    assert widget().row == first.row


def test_a_note_goes_with_its_answer_and_can_be_changed_alone(file):
    widget = opened(file, ["a", "b"], annotator="ann")
    row = widget.row
    assert send(widget, "label", 0, note=" odd ")["answered"] == row
    skipped = widget.row
    send(widget, "skip", note="ask Bo")
    assert send(widget, "open", row)["note"] == "odd"
    send(widget, "label", 0, note="fine")
    theirs = opened(file, annotator="bo")
    assert [item["remark"] for item in view(theirs, "answers")["rows"]] == ["ann: ask Bo", "ann: fine"]
    question = send(theirs, "open", skipped)
    assert (question["prior"], question["note"]) == ("ann: skipped – ask Bo", "")
    assert question["progress"].endswith("answering as bo")


def test_second_opinions_are_blind_and_their_conflicts_are_settled_in_turn(file):
    ann = opened(file, ["a", "b"], annotator="ann")
    for _ in range(3):
        send(ann, "label", 0, note="a hint")
    ann.close()
    rows, bo = set(ann.learner.labels.index), opened(file, ["a", "b"], overlap=1, annotator="bo")
    for choice in (1, 1, 0):
        assert bo.row in rows and bo.row not in listed(view(bo, "answers"))
        assert [bo.question[name] for name in ("answer", "standing", "prior", "note")] == [None, "", "", ""]
        send(bo, "label", choice)
    first, second = conflicts = listed(view(bo, "conflicts"))
    assert (set(conflicts.values()), bo.overview["waiting"]["conflicts"]) == ({"ann: a, bo: b"}, 2)
    assert send(bo, "open", first)["prior"] == "ann: “a” – a hint\nbo: “b”"
    assert send(bo, "label", 1)["row"] == second
    send(bo, "label", 0)
    assert (ann.learner.labels[[first, second]].tolist(), bo.panel["rows"]) == (["b", "a"], [])
    assert send(bo, "undo")["standing"].startswith("In conflict")


@pytest.mark.filterwarnings("ignore::caal_core.learner.labelled_pool.AbsentWarning")
def test_absent_answers_are_listed_and_likely_rows_confirmed_in_turn(tmp_path):
    table, file = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 6)).round(3)), tmp_path / "my.csv"
    table.add_prefix("c").to_csv(file, index=False)
    opened(file).learner.teach(range(20), ["a", "b"] * 10)
    table.loc[[2, 3], 4] = 9.5
    table.drop(19).add_prefix("c").to_csv(file, index=False)
    widget = opened(file)
    assert "3 answers" in notices(widget) and not widget.question["can"]["confirm"]
    assert listed(view(widget, "absent")) == {2: "a", 3: "b", None: "b"}
    assert re.search("labelled “a”.*c4", send(widget, "open", 2)["prior"])
    assert send(widget, "confirm")["row"] == 3
    send(widget, "confirm")
    assert opened(file).learner.labels[[2, 3]].tolist() == ["a", "b"]
    assert (listed(widget.panel), widget.overview["waiting"]["absent"]) == ({None: "b"}, 1)


@pytest.mark.parametrize("typed", ["pin_bl", "PIN", "blocked", "pin_blokced"])
def test_a_name_close_to_a_class_is_a_question_and_stores_nothing(typed):
    widget = Labeller(ActiveLearner(X, "margin"), ["change_pin", "pin_blocked"])
    row, question = widget.row, send(widget, "new", typed)
    assert (question["unsure"], question["row"]) == ({"typed": typed, "meant": "pin_blocked"}, row)
    assert widget.learner.n_labels == 0
    assert send(widget, "create", typed)["unsure"] is None
    assert widget.learner.labels.to_dict() == {row: typed}


def test_a_warning_becomes_a_notice(recwarn):
    def render(row):
        warnings.warn("The picture is blurred.", stacklevel=1)
        return "a picture"

    widget = Labeller(ActiveLearner(X, "margin"), ["a"], render)
    send(widget, "label", 0)
    assert (notices(widget), len(recwarn)) == ("The picture is blurred.", 0)


def test_the_title_and_abstract_come_first_and_highlighted_words_are_remembered(tmp_path):
    pool = pd.DataFrame({"year": [1, 2], "Abstract": ["b", "c"], "Title": ["d", "e"]})

    def widget(**options):
        return Labeller(ActiveLearner(pool, "margin", log=tmp_path / "a.db"), **options)

    first = widget(highlight="one word")
    assert [name for name, _ in first.question["content"]["fields"]] == ["Title", "Abstract", "year"]
    assert widget().highlight == ["one word"]
    send(first, "highlight", " rat, ,mouse")
    assert (widget().highlight, widget(highlight=[]).highlight) == (["rat", "mouse"], [])


def test_an_answer_goes_to_the_row_on_show_when_the_next_could_not_be_shown(monkeypatch):
    widget = Labeller(ActiveLearner(X, "margin"), ["a"])
    row = widget.row
    with monkeypatch.context() as patch:
        patch.setattr(widget.learner, "cells", lambda rows: 1 / 0)
        question = send(widget, "open", (row + 1) % 80)
    assert (question["row"], "ZeroDivisionError" in question["error"]) == (row, True)
    send(widget, "label", 0)
    assert widget.learner.labels.to_dict() == {row: "a"}


def test_a_renamed_class_keeps_its_key_although_it_is_offered_by_its_old_name():
    widget = Labeller(ActiveLearner(X, "margin"), ["out", "in"])
    send(widget, "label", 1)
    widget.learner.rename({"in": "include"})
    widget.refresh()
    assert keys(widget) == {"out": "1", "include": "2"}


def test_a_refused_class_is_shown_and_not_offered():
    widget = Labeller(ActiveLearner(X, "caal"))
    for name in "abc":
        question = send(widget, "new", name)
    assert "handles 2 classes" in question["error"]
    assert len(question["classes"]) == 2


def test_keys_and_colours_outlast_a_restart_and_a_misspelt_class_goes(file):
    widget = opened(file, ignore=["shelf"])
    first = widget.row
    for name in ["pear", "apple", "plumb"]:
        send(widget, "new", name)
    send(widget, "undo")
    assert keys(widget) == {"pear": "1", "apple": "2"}
    for name in ["plum", "pear"]:
        send(widget, "new", name)
    send(widget, "open", first)
    send(widget, "new", "plum")  # now apple is the oldest answer
    assert keys(widget) == {"pear": "1", "apple": "2", "plum": "3"}
    assert opened(file).question["classes"] == widget.question["classes"]
    assert keys(opened(file, ["fig", "plum"])) == keys(widget) | {"fig": "4"}


def test_a_numbered_class_has_its_own_digit_in_whatever_order_it_is_named():
    widget = Labeller(ActiveLearner(X, "margin"))
    for name in ["12", "3", "10", "1", "2"]:
        send(widget, "new", name)
    assert keys(widget) == {"12": "a", "3": "3", "10": "b", "1": "1", "2": "2"}


def test_the_file_is_named_its_cells_are_as_written_and_ignored_ones_stay_hidden(file):
    opened(file, ignore=["shelf"])
    widget = opened(file)
    question = send(widget, "open", 1)
    assert question["file"] == "my.csv"
    assert question["content"]["fields"] == [["code", "c1"], ["size", f"{X[1, 0]:.2f}0"], ["drink", "tea"]]
    assert view(widget, "search", words="secret")["rows"] == []
    assert "secret" not in json.dumps(view(widget, "search", words="tea"))
    assert [cells[0][0] for cells in view(widget, "columns")["table"]["body"]][-1] == "shelf"


def test_any_past_answer_is_corrected_alone_after_a_restart(file):
    widget, rows = opened(file, ["a", "b"], ignore=["shelf"]), []
    for action, value in [("label", 0), ("skip", None), *[("label", 1)] * 5]:
        rows.append(widget.row)
        send(widget, action, value)
    widget = opened(file)
    before = dict(zip(rows, ["a", "skipped", *"bbbbb"], strict=True))
    assert list(listed(view(widget, "answers")).items()) == list(before.items())[::-1]
    assert listed(view(widget, "answers", only="skipped")) == {rows[1]: "skipped"}
    assert view(widget, "answers", only="class b", limit=2)["more"] == 3
    next_row = widget.row
    assert send(widget, "open", rows[2])["standing"] == "Labelled “b”"
    assert send(widget, "back")["row"] == next_row
    for row, action, value in [(rows[2], "label", 0), (rows[1], "label", 1), (rows[3], "skip", None)]:
        send(widget, "open", row)
        send(widget, action, value)
    del before[rows[3]]
    assert opened(file).learner.labels.to_dict() == before | {rows[2]: "a", rows[1]: "b"}


@pytest.mark.parametrize(
    ("words", "rows"),
    [("CAFÉ", [5, 9]), ("(a+b café", [5, 9]), ("café c2", [9]), ("café tea", []), (".*", []), (" ", [])],
)
def test_search_finds_the_rows_with_every_word(file, words, rows):
    panel = view(opened(file, ignore=["shelf"]), "search", words=words)
    assert [item["row"] for item in panel.get("rows", [])] == rows


def test_a_row_is_found_by_its_number_or_by_a_word_deep_in_its_text():
    texts = ["hay " * 20_000 + "needle", *(f"straw number {i}" for i in range(30))]
    widget = Labeller(ActiveLearner(texts, "margin", embed=False), ["a"])
    (item,) = view(widget, "search", words="needle")["rows"]
    assert item["text"].endswith("hay needle")
    assert send(widget, "open", 0)["content"]["fields"][0][1] == texts[0]
    assert list(listed(view(widget, "search", words="17"))) == [17, 18]


def test_a_wrong_label_is_doubted_until_it_is_corrected_or_confirmed():
    learner, labels = ActiveLearner(X[:, :1], "margin"), np.where(X[:, 0] > 0, "high", "low")
    wrong = X[:, 0].argsort()[[-5, 4]].tolist()
    labels[wrong] = labels[wrong[::-1]]
    learner.teach(range(80), labels)
    widget = Labeller(learner, ["high", "low"])
    assert set(list(listed(view(widget, "doubts")))[:2]) == set(wrong)
    for row in wrong:
        send(widget, "open", row)
        send(widget, "label", 0)
    for panel in (widget.panel, view(Labeller(learner), "doubts")):
        assert not set(wrong) & {item["row"] for item in panel.get("rows", [])}
    assert learner.labels[wrong].tolist() == ["high", "high"]


def test_export_says_where_it_wrote_when_that_is_stale_and_spares_what_was_typed(file):
    widget, path = opened(file, ["a", "b"], ignore=["shelf"]), file.with_name("my.csv.labelled.csv")
    row = widget.row
    send(widget, "label", 1)
    assert not path.exists()
    assert f"Wrote 80 rows to {path}" in send(widget, "export")["exported"]
    assert pd.read_csv(path).loc[row, ["label", "source"]].tolist() == ["b", "labelled"]
    assert "lacks your latest answers" in send(widget, "label", 0)["exported"]
    assert "lacks your latest answers" in opened(file).question["exported"]
    pd.read_csv(path, dtype=str).assign(remark="mine").to_csv(path, index=False)
    typed = path.read_bytes()
    other = re.search(r" to (.*\.csv)\. ", send(widget, "export")["exported"])[1]
    assert (path.read_bytes(), (pd.read_csv(other).source == "labelled").sum()) == (typed, 2)


def test_export_says_that_the_file_has_changed(file):
    widget = opened(file, ["a"], ignore=["shelf"])
    assert "changed" not in send(widget, "export")["exported"] + notices(widget)
    file.write_text(file.read_text(encoding="utf-8") + "\nc1,0.5,tea,secret1", encoding="utf-8")
    assert "has changed" in send(widget, "export")["exported"] and "has changed" in notices(widget)


def test_a_column_that_gives_the_labels_away_is_pointed_out(file):
    widget = opened(file, [0, 1])
    assert notices(widget) == ""
    for _ in range(40):
        send(widget, "label", widget.row % 2)
    assert "'shelf'" in notices(widget)
    assert notices(opened(file, ignore=["shelf"])) == ""


def test_an_audit_is_counted_and_runs_to_a_report_and_its_rows_can_be_skipped():
    widget = Labeller(ActiveLearner(X, "margin"), ["a", "b"])
    send(widget, "label", 0)
    send(widget, "label", 1)
    assert send(widget, "audit")["standing"] == "Audit: 50 left"
    assert send(widget, "skip")["standing"] == "Audit: 49 left"
    assert "table" not in view(widget, "audit")
    predicted = widget.learner.predict()
    for _ in range(49):
        send(widget, "label", int(predicted[widget.row] == "b"))
    assert widget.question["progress"].startswith("51 of 80 labelled, 1 skipped")
    assert len(widget.learner.labels) == 2
    report, (name, _, precision, count) = audit_report(widget.learner), widget.panel["table"]["body"][1]
    assert name == ["b"]
    assert precision[1] == "{0.low:.0%}–{0.high:.0%}".format(report.loc["precision of b"])
    assert count[0] == f"{report.estimate['count of b']:.0f}"


def test_finding_plots_the_rows_found_says_when_to_stop_and_exports_ranked(tmp_path):
    pool = pd.DataFrame({"x": np.random.default_rng(0).permutation(120)})
    learner = ActiveLearner(pool, find="hit", keep=["x"])
    learner.teach(pool.x.argsort()[[0, 119]], ["not hit", "hit"])
    widget, hits = Labeller(learner, export_to=tmp_path / "out.csv", recall=0.9), [False, True]
    while not widget.overview["stop"]:
        assert "keep reading" in widget.overview["hint"].lower()
        hits.append(pool.x[widget.row] >= 80)
        send(widget, "label", 0 if hits[-1] else 1)
    assert widget.overview["curve"]["finds"] == (np.flatnonzero(hits[2:]) + 1).tolist()
    assert widget.overview["curve"]["before"] == 1
    assert sum(hits) >= 36 and len(hits) < 120
    assert "90%" in widget.overview["hint"]
    numbers = {name: int(n) for (name,), (n,) in widget.panel["table"]["body"]}
    assert [numbers[name] for name in ("Records", "Screened", "Included")] == [120, len(hits), sum(hits)]
    send(widget, "export")
    assert (pd.read_csv(tmp_path / "out.csv").x[: sum(hits)] >= 80).all()


def test_finding_embeds_every_text_before_the_first_row():
    embedded = []

    def embed(texts):
        embedded.extend(texts)
        return np.array([[len(text), text.count("1"), 1] for text in texts])

    texts = [f"text number {i}" for i in range(200)]
    Labeller(ActiveLearner(texts, find="hit", embed=embed))
    assert set(embedded) == set(texts)


def test_finding_offers_the_class_and_its_opposite_until_another_is_named():
    widget = Labeller(ActiveLearner(X, find="fraud"))
    assert keys(widget) == {"fraud": "1", "not fraud": "2"}
    send(widget, "new", "ok")
    assert keys(widget) == {"fraud": "1", "ok": "2"}


@pytest.mark.parametrize(
    "pool", [X[:3, :1], np.ones((3, 2)), sparse.csr_matrix(np.eye(3)), ["one text", "another", "a third"]]
)
def test_a_small_pool_of_any_kind_is_labelled_to_its_end(pool):
    widget = Labeller(ActiveLearner(pool, "margin"), [True, False])
    for choice in (0, 1, 0):
        assert widget.question["content"]["fields"]
        question = send(widget, "label", choice)
    assert (question["row"], question["error"]) == (None, "")
    assert widget.learner.labels.tolist() == [True, False, True]
    for tab in ("answers", "search", "doubts", "audit", "columns", "conflicts", "absent"):
        assert view(widget, tab, words="t")["note"]
    assert send(widget, "undo")["row"] is not None


@pytest.mark.parametrize("form", [pd.Series, pd.DataFrame])
def test_rows_are_shown_by_position_whatever_the_index(form):
    texts = [f"text number {i}" for i in range(30)]
    widget = Labeller(ActiveLearner(form(texts, index=range(29, -1, -1)), "margin"))
    assert widget.question["content"]["fields"][0][1] == texts[widget.row]


def test_renderings():
    def content(shown):
        return Labeller(ActiveLearner(X, "margin"), render=lambda row: shown).question["content"]

    assert content("<b>text</b>") == {"text": "<b>text</b>"}
    assert content(HTML("<b>bold</b>")) == {"html": "<b>bold</b>"}
    for picture in (Image.new("L", (2, 2)), Figure((1, 1))):
        kind, data = content(picture)["image"].split(",")
        assert (kind, base64.b64decode(data)[1:4]) == ("data:image/png;base64", b"PNG")


def test_a_failing_renderer_is_shown_beside_the_plain_row():
    question = Labeller(ActiveLearner(X, "margin"), render=lambda row: 1 / 0).question
    assert "ZeroDivisionError" in question["error"]
    assert len(question["content"]["fields"]) == 3
