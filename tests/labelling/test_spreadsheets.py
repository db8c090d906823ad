"""Exports, and batches that go out to a spreadsheet and come back."""

import re
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest
import rispy
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from caal_core import ActiveLearner
from caal_core.data.formulas import escaped, unescaped
from caal_core.labelling import draw_audit, export, read_batch, write_batch
from caal_core.labelling.results import free_path
from caal_core.labelling.sheets import workbook_cells
from caal_core.learner.classes import as_class

TEXTS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "#N/A", "-5", 'a, "b"\nc', "café"]


@pytest.fixture
def pool():
    return pd.DataFrame({"x": np.linspace(-1, 1, 40), "=note": TEXTS * 4})


@pytest.fixture
def learner(pool):
    learner = ActiveLearner(pool, "margin", ignore=["=note"])
    learner.teach([0, 39], ["no", "yes"])
    return learner


def cells(path):
    read = partial(pd.read_excel, engine="openpyxl") if path.suffix == ".xlsx" else pd.read_csv
    return read(path, dtype=str, keep_default_na=False)


def save(table, path, **options):
    (table.to_excel if path.suffix == ".xlsx" else table.to_csv)(path, index=False, **options)


def test_export_says_which_labels_are_predicted(learner, pool):
    audited = draw_audit(learner, 4)[0]
    learner.teach([audited], ["maybe"])
    learner.skip([audited])
    table = export(learner)
    pd.testing.assert_frame_equal(table[pool.columns], pool)
    assert table.prediction.tolist() == ["no"] * 20 + ["yes"] * 20
    assert table.confidence.to_numpy() == pytest.approx(learner.predict_proba().max(axis=1), abs=1e-4)
    known = table[table.source != "predicted"]
    assert known.source.to_dict() == {0: "labelled", 39: "labelled", audited: "audit"}
    assert known.label.to_dict() == {0: "no", 39: "yes", audited: "maybe"}
    assert (table.label == table.prediction).sum() == 39


def test_export_claims_no_confidence_before_two_classes(pool):
    learner = ActiveLearner(pool, "margin")
    assert export(learner).iloc[:, 2:].isna().all(axis=None)
    learner.teach([3], [7])
    table = export(learner)
    assert table.label.tolist() == [7] * 40
    assert table.confidence.isna().all()


def test_export_keeps_the_index_and_columns_of_the_same_names(pool, tmp_path):
    pool = pool.assign(label=["a", *[None] * 38, "b"]).set_axis(pd.Index(range(140, 100, -1), name="id"))
    table = export(ActiveLearner(pool, "margin", label="label", ignore=["=note"]), tmp_path / "out.parquet")
    assert table.label.isna().sum() == 38
    assert table.caal_label.tolist() == ["a"] * 20 + ["b"] * 20
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet").set_index("id"), table)


@pytest.mark.parametrize("name", ["data.csv", "data.xlsx", "data.parquet"])
def test_export_replaces_only_an_earlier_export(learner, pool, tmp_path, name):
    source, out = tmp_path / name, tmp_path / f"out-{name}"
    pool.to_parquet(source) if source.suffix == ".parquet" else save(pool, source)
    before = source.read_bytes()
    with pytest.raises(FileExistsError, match="not an export"):
        export(learner, source)
    assert source.read_bytes() == before

    export(learner, out)
    learner.teach([5], ["no"])
    table = export(learner, out)
    assert (pd.read_parquet if out.suffix == ".parquet" else cells)(out).source[5] == "labelled"
    with pytest.raises(FileExistsError):  # now the export is the source
        export(ActiveLearner(table, "margin", label="label"), out)
    assert sorted(tmp_path.iterdir()) == [source, out]


def test_export_spares_labels_that_only_an_earlier_export_holds(learner, pool, tmp_path):
    path = tmp_path / "out.csv"
    export(learner, path)
    with pytest.raises(FileExistsError, match="labels that this learner lacks"):
        export(ActiveLearner(pool, "margin"), path)  # as after a restart with no log
    table = cells(path)
    table.loc[7, "label"] = "yes"
    save(table, path)
    with pytest.raises(FileExistsError, match="labels that this learner lacks"):
        export(learner, path)
    learner.teach([7], ["yes"])
    assert export(learner, path).source[7] == "labelled"


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize("remembers", [True, False])
def test_export_never_replaces_what_was_typed_in_it(learner, pool, tmp_path, name, remembers):
    path = tmp_path / name
    export(learner, path)
    written = cells(path)
    if not remembers:
        learner = learner.blank()
        learner.teach([0, 39], ["no", "yes"])
    for row, column in [
        (0, "label"),
        (5, "label"),
        (5, "x"),
        (0, "prediction"),
        (5, "confidence"),
        (5, "mine"),
    ]:
        edited = written.copy()
        edited.loc[row, column] = "yes" if column == "label" else "ask Friday"
        save(edited, path)
        before = path.read_bytes()
        with pytest.raises(FileExistsError, match="left as it is"):
            export(learner, path)
        assert path.read_bytes() == before
    assert free_path(learner, path).stem == "out (2)"


def test_export_spares_a_comment_in_a_workbook(learner, tmp_path):
    export(learner, path := tmp_path / "out.xlsx")
    (book := openpyxl.load_workbook(path)).save(path)
    export(learner, path)  # saving it changed nothing
    book.active["C3"].comment = openpyxl.comments.Comment("check this", "me")
    book.save(path)
    with pytest.raises(FileExistsError, match="comments"):
        export(learner, path)


def test_an_untouched_export_is_replaced_unread_though_the_pool_has_changed(pool, tmp_path, monkeypatch):
    def logged(rows):
        return ActiveLearner(rows, "margin", ignore=["=note"], log=tmp_path / "labels.db")

    logged(pool).teach([0, 39], ["no", "yes"])
    export(logged(pool), path := tmp_path / "out.xlsx")
    monkeypatch.setattr("caal_core.labelling.results._read_back", None)
    export(logged(pool.drop(5).reset_index(drop=True)), path)
    assert len(cells(path)) == 39


WRITTEN = [
    ["code", "country", "price", "share", "day", "ratio", "size", "col_x0041_b"],
    ["00001", "NA", "$20.50", "19%", "01/03/2024", "1.10", "3", "a\ufffe"],
    ["00002", "", "-$3.00", "-4%", "25/03/2024", "-1e-05", "", "<r>b</r>"],
    ["00003", "DE", "$1,200.00", "7.5%", "26/03/2024", "2.50", "4.25", "_x0041_"],
]


@pytest.mark.filterwarnings("ignore:.*olumn")
@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "large.xlsx", "out.parquet"])
def test_cells_are_exported_as_written(tmp_path, name, monkeypatch):
    if name == "large.xlsx":
        monkeypatch.setattr("caal_core.labelling.sheets.STREAMED_CELLS", 0)
    pd.DataFrame(WRITTEN[1:], columns=WRITTEN[0]).to_csv(tmp_path / "my.csv", index=False)
    learner, path = ActiveLearner(tmp_path / "my.csv", "margin"), tmp_path / name
    learner.teach([0, 2], ["no", "yes"])
    export(learner, path)
    if path.suffix == ".xlsx":
        (lines,) = workbook_cells(path)
        assert openpyxl.load_workbook(path).active["G2"].value == 3  # a number, where that changes nothing
    else:
        table = cells(path) if name == "out.csv" else pd.read_parquet(path)
        lines = [table.columns.tolist(), *table.to_numpy().tolist()]
    assert [line[:-4] for line in lines] == WRITTEN


def test_a_date_that_no_sheet_holds_is_written_as_text(tmp_path):
    days = pd.to_datetime(["1850-05-04", "2024-03-01", "2024-03-01 12:30"], format="ISO8601")
    export(ActiveLearner(pd.DataFrame({"day": days}), "margin"), tmp_path / "out.xlsx")
    assert [pd.Timestamp(line[0]) for line in workbook_cells(tmp_path / "out.xlsx")[0][1:]] == days.tolist()


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_an_export_opened_as_a_pool_gives_only_real_labels(learner, tmp_path, name):
    export(learner, path := tmp_path / name)
    table = cells(path)
    table.loc[7, "label"] = "yes"
    save(table, path)
    with pytest.warns(UserWarning, match="added by an export"):
        again = ActiveLearner(path, "margin", label="label")
    assert again.labels.to_dict() == {0: "no", 7: "yes", 39: "yes"}
    assert again.hidden_columns == ["label", "source", "prediction", "confidence"]


def test_confidence_is_the_predicted_classs_probability_though_another_is_likelier():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    learner = ActiveLearner(X, "margin", goal={"rare": 20})
    learner.teach(range(100), np.where(X[:100, 0] + rng.normal(size=100) > 1.5, "rare", "usual"))
    table, rare = export(learner), learner.predict_proba()[:, 0]
    assert table.confidence.to_numpy() == pytest.approx(
        np.where(table.prediction == "rare", rare, 1 - rare), abs=1e-4
    )
    assert table.confidence.min() < 0.3


def test_an_export_is_ranked_when_there_is_a_class_to_find(pool, tmp_path):
    learner = ActiveLearner(pool[["x"]], "margin", find="yes")
    learner.teach([0, 35, 3, 30], ["no", "yes", "no", "yes"])
    table = export(learner, tmp_path / "out.csv")
    assert table.index.tolist() == [35, 30, *learner.query(36), 0, 3]
    assert cells(tmp_path / "out.csv")["rank"].tolist() == [str(rank) for rank in range(1, 41)]
    assert export(learner, ranked=False).equals(table.sort_index())


def test_formulas_stay_text(learner, tmp_path):
    learner.teach([1], ["=2+2"])
    export(learner, tmp_path / "out.csv")
    table = cells(tmp_path / "out.csv")
    assert table["'=note"][:10].tolist() == [
        "'=1+1",
        "'+A1",
        "'-2+3",
        "'@SUM(A1)",
        "'\t'=1",
        "' =1",
        *TEXTS[6:],
    ]
    assert (table.x[0], table.label[1]) == ("-1.0", "'=2+2")

    export(learner, tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.value for cell in sheet["B"][:11]] == ["=note", *TEXTS]
    assert {cell.data_type for cell in sheet["B"] + sheet["C"]} == {"s"}
    assert sheet["A2"].value == -1


def test_a_sheet_keeps_what_it_has_no_type_for_as_text(tmp_path):
    when = pd.Timestamp("2024-01-01", tz="UTC")
    pool = pd.DataFrame({"x": [1.0, np.nan], "id": [2**62 + 1, 5], "at": when, "text": ["a\x07", None]})
    export(ActiveLearner(pool, "margin", ignore=["id", "at", "text"]), tmp_path / "out.xlsx")
    assert workbook_cells(tmp_path / "out.xlsx")[0][1][:4] == ["1", str(2**62 + 1), str(when), "a\x07"]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("batch.xlsx", {}),
        ("batch.xlsx", {"startrow": 2, "startcol": 1}),
        ("batch.csv", {}),
        ("batch.csv", {"sep": ";", "encoding": "cp1252"}),
        ("batch.csv", {"sep": "\t", "encoding": "utf-16"}),
        ("batch.csv", {"quoting": 1, "encoding": "utf-8-sig"}),
    ],
)
def test_a_batch_comes_back_after_sorting_and_saving(learner, tmp_path, name, options):
    path = tmp_path / name
    learner.teach([1], ["fermé"])
    rows = write_batch(learner, path, 8).index.tolist()
    typed = ["yes", " No ", "NA", "", "fermé", "YES", "na", "007"]
    save(cells(path).assign(label=typed).sort_values("x").iloc[:, ::-1], path, **options)
    summary = read_batch(learner, path, "cp1252" if "cp1252" in options.values() else None)
    taught = learner.labels.reindex(rows).fillna("").str.replace("na", "NA")
    assert taught.tolist() == ["yes", "no", "NA", "", "fermé", "yes", "NA", "007"]
    assert (summary.rows.sum(), summary.new.sum()) == (7, 2)
    assert len(learner.undo()) == 7


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_arrays_go_out_and_come_back_with_typed_labels(form, tmp_path):
    learner, path = ActiveLearner(form(np.eye(6)), "margin"), tmp_path / "batch.xlsx"
    rows = write_batch(learner, path, 3).index
    save(cells(path).assign(label=[0, 1, None]), path)
    read_batch(learner, path)
    assert learner.labels.to_dict() == {rows[0]: 0, rows[1]: 1}
    assert export(learner, tmp_path / "out.csv").label.dtype == int


def test_a_header_that_was_misread_and_sorted_among_the_rows_is_found(learner, tmp_path):
    path = tmp_path / "batch.csv"
    rows = write_batch(learner, path, 2).index
    first, second = cells(path).row_id
    path.write_text(f"{first},no\nï»¿row_id,label\n{second},yes\n", encoding="utf-8")
    read_batch(learner, path)
    assert learner.labels[rows].tolist() == ["no", "yes"]


def test_a_guessed_encoding_never_makes_up_a_class(learner, tmp_path):
    path = tmp_path / "batch.csv"
    write_batch(learner, path, 8)
    save(cells(path).assign(label="fermé"), path, encoding="cp1252")
    with pytest.raises(ValueError, match="pass encoding="):
        read_batch(learner, path)
    save(pd.read_csv(path, encoding="cp1252").assign(label="yes"), path, encoding="cp1252")
    assert read_batch(learner, path).rows.to_dict() == {"yes": 8}


def test_a_batch_answers_an_audit_first(learner, tmp_path):
    rows, path = draw_audit(learner, 4).tolist(), tmp_path / "batch.csv"
    assert write_batch(learner, path, 6).index[:4].tolist() == rows
    save(cells(path).assign(label="yes"), path)
    read_batch(learner, path)
    assert export(learner).source.value_counts().to_dict() == {"predicted": 32, "audit": 4, "labelled": 4}


@pytest.mark.parametrize("name", ["batch.csv", "batch.xlsx"])
def test_a_filled_batch_is_not_replaced_until_it_is_read(learner, pool, tmp_path, name):
    path = tmp_path / name
    save(pool, path)
    with pytest.raises(FileExistsError, match="not a batch"):
        write_batch(learner, path)
    path.unlink()
    write_batch(learner, path, 3)
    save(cells(path).assign(label="yes"), path)
    with pytest.raises(FileExistsError, match="3 labels that the learner lacks"):
        write_batch(learner, path)
    read_batch(learner, path)
    assert len(write_batch(learner, path)) == 35
    with pytest.raises(ValueError, match="Was it saved"):
        read_batch(learner, path)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda t: t.assign(row_id=["r5-0000", *t.row_id[1:]]), "Line 2 .* no row of this pool"),
        (lambda t: t.assign(row_id=t.row_id.str.replace("-", "0-", n=1)), "Line 2 .* no row of this pool"),
        (lambda t: t.assign(row_id=[*t.row_id[:2], ""]), "Line 4 .* no row of this pool"),
        (lambda t: pd.concat([t, t[:1].assign(label="no")]), "two labels"),
        (lambda t: t.drop(columns="row_id"), "not a batch"),
    ],
)
def test_a_spoilt_batch_teaches_nothing(learner, tmp_path, spoil, cause):
    path = tmp_path / "batch.csv"
    write_batch(learner, path, 3)
    save(spoil(cells(path).assign(label="yes")), path)
    with pytest.raises(ValueError, match=cause):
        read_batch(learner, path)
    assert len(learner.labels) == 2


def test_a_batch_finds_its_rows_in_a_changed_pool_and_its_renamed_classes(learner, pool, tmp_path):
    path = tmp_path / "batch.csv"
    gone, *rows = write_batch(learner, path, 3).index
    save(cells(path).assign(label="yes"), path)
    changed = ActiveLearner(pool.drop(gone)[::-1].assign(**{"=note": "new"}), "margin", ignore=["=note"])
    changed.teach([0], ["yes"])
    changed.rename({"yes": "include"})
    with pytest.warns(UserWarning, match="1 of the labels .* not taught"):
        read_batch(changed, path)
    assert changed.cells(changed.labels.index).index.tolist() == [39, *rows]
    assert changed.known_classes == ["include"]
    with pytest.raises(FileExistsError, match="1 labels that the learner lacks"):
        write_batch(changed, path)
    with pytest.raises(ValueError, match="from another pool"):
        read_batch(ActiveLearner(pool.assign(x=pool.x + 9), "margin", ignore=["=note"]), path)


@pytest.mark.parametrize(
    ("text", "known", "label"),
    [
        ("1.0", [0, 1], 1),
        ("2", [0, 1], 2),
        ("2", [0.5], 2.0),
        ("0,5", [0.5, 1.5], 0.5),
        ("2", ["a"], "2"),
        ("TRUE", [False], True),
        ("1", [False, True], True),
        ("7", ["007", "008"], "007"),
        ("1.10", ["1.1"], "1.10"),
        ("007", [], "007"),
        ("nan", [1], "nan"),
        ("a", ["A", "a"], "a"),
        ("ferme\u0301", ["fermé"], "fermé"),
        ("ＹＥＳ", ["yes"], "yes"),
        ("ferme\u0301", [], "fermé"),
    ],
)
def test_typed_text_becomes_a_class_like_the_others(text, known, label):
    assert repr(as_class(text, known)) == repr(label)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
@pytest.mark.parametrize(
    "classes", [["N/A", "NA", "?"], ["+ve", "-ve", "a;=b"], [1, "NA", 2], ["wet#dry", "wet", "x"]]
)
def test_classes_come_back_from_an_export_as_they_were(pool, tmp_path, name, classes):
    learner = ActiveLearner(pool[["x"]], "margin")
    learner.teach([0, 20, 39], classes)
    export(learner, tmp_path / name)
    assert ActiveLearner(tmp_path / name, "margin", label="label").labels.tolist() == classes


def test_a_label_column_with_na_or_joined_labels_names_the_choice(pool, tmp_path):
    pool.assign(y=["EU", "NA", "US", ""] * 10)[["x", "y"]].to_csv(file := tmp_path / "my.csv", index=False)
    with pytest.warns(UserWarning, match=r"'NA' in 10 rows.*keep=\['y'\]"):
        assert ActiveLearner(file, "margin", label="y").n_labels == 20
    assert ActiveLearner(file, "margin", label="y", keep=["y"]).labels[:3].tolist() == ["EU", "NA", "US"]
    with pytest.raises(ValueError, match="several labels, 'hot#cold'"):
        ActiveLearner(pool[["x"]].assign(y=["hot#cold", "cold#hot"] * 20), label="y")
    assert ActiveLearner(pool[["x"]].assign(y=["C#", "C", "F#", "no #1"] * 10), label="y").n_labels == 40


@given(st.text("a1;\t\n\"'=+-@( ", max_size=12))
def test_no_part_of_a_cell_is_a_formula_wherever_it_is_split(text):
    assert unescaped(escaped(text)) == text
    assert not any(re.match(r'"? *(=|[+@-].*\()', part) for part in re.split("[;\t\n]", escaped(text))[1:])


@pytest.mark.filterwarnings("ignore:Left out")
def test_an_export_with_guarded_cells_has_the_same_rows(tmp_path):
    pool, log = pd.DataFrame({"text": [f"see a;={i}+1; and so on" for i in range(9)]}), tmp_path / "l.db"
    ActiveLearner(pool, "margin", log=log).skip([4])
    export(ActiveLearner(pool, "margin", log=log), tmp_path / "out.csv")
    assert ActiveLearner(tmp_path / "out.csv", "margin", log=log).entry(4).status == "skipped"


@pytest.mark.filterwarnings("ignore:.*(Left out|duplicate)")
def test_files_of_references_share_a_log_and_go_out_as_ris_with_their_labels(tmp_path):
    def record(i):
        return {"TI": f"Grazing and root mass in meadow {i}", "AB": f"We weighed the roots of {i} plots."}

    ris, nbib, log = tmp_path / "a.ris", tmp_path / "b.nbib", tmp_path / "labels.db"
    ris.write_text(
        "".join(
            "TY  - JOUR\nTI  - {TI}\nAB  - {AB}\nPY  - 2020\nER  - \n\n".format(**record(i)) for i in range(6)
        )
    )
    nbib.write_text(
        "".join(
            "PMID- {}\nTI  - {TI}\nAB  - {AB}\nDP  - 2020\n\n".format(i, **record(i)) for i in range(4, 9)
        )
    )
    ActiveLearner(ris, find="in", log=log, annotator="ann").teach(
        [1, 5], ["out", "in"], notes=[None, "see p. 2"]
    )
    learner = ActiveLearner([nbib, ris], log=log)
    learner.teach([4], ["in"])
    assert (learner.n_rows, learner.paths, learner.labels.to_dict()) == (
        9,
        (nbib, ris),
        {6: "out", 1: "in", 4: "in"},
    )
    for _ in range(2):
        export(learner, out := tmp_path / "screened.ris")
    records = rispy.load(out, encoding="utf-8")
    assert (
        len(records) == 9
        and records[0]["title"] == record(5)["TI"]
        and "see p. 2" in str(records[0]["notes"])
    )
    for options in ({}, {"log": log}):
        again = ActiveLearner(out, label="label", **options)
        assert again.labels.to_dict() == {0: "in", 1: "in", 8: "out"}
        assert again.encoder.text_columns == ["title", "abstract"] and not again.n_absent
    out.write_text(out.read_text().replace("Grazing", "Mowing"))
    with pytest.raises(FileExistsError, match="left as it is"):
        export(learner, out)
