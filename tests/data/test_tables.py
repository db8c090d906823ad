"""Files as people save them read as a clean one does, or are refused with the cause."""

import csv
import gzip
import json
import os
import zipfile
from datetime import time, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from caal_core.data.tables import delimited, grid, options
from caal_core.data.tables.reading import read_file, read_table

pytestmark = pytest.mark.filterwarnings("error")

TABLE = pd.DataFrame(
    {
        "city": ["Köln", "Málaga", "Saint Étienne", "Köln", "Besançon", "Málaga"],
        "amount": [1234.5, 87.25, -15000.75, 3.5, 420.0, 0.125],
        "count": [3, 1, 4, 1, 5, 9],
        "label": ["yes", "no", "yes", "no", "no", "yes"],
    }
)
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)
SIX = "Which of these do you like"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="table.csv", **arguments):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **arguments)

    return write_and_read


def cells(table):
    return table.astype(object).where(table.notna(), None).to_numpy().tolist()


SAVED = {
    "clean": CLEAN,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1234", "1.234").replace("15000", "15.000"),
    "thousands spaces": EUROPEAN.replace("1234", "1\u00a0234"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "typographic minus": CLEAN.replace("-", "−"),
    "negatives in brackets": CLEAN.replace("-15000.75", "(15000.75)"),
    "trailing minus": CLEAN.replace("-15000.75", "15000.75-"),
    "spaces after separators": CLEAN.replace(",", ", "),
    "spaces around separators": CLEAN.replace(",", " , "),
    "spaces before quotes": TABLE.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "padded with spaces": TABLE.to_csv(index=False, sep=" ").replace('" ', '"   ').replace("\n", " \n  "),
    "title": "Sales, by city\n\n" + CLEAN,
    "title without a gap": "Sales by city\n" + CLEAN,
    "padded title": "Sales,,,\nRows:,6,,\n,,,\n" + CLEAN,
    "title with commas": "Sales, costs, and more\n\n" + CLEAN,
    "comments": "# made by a, b, c, d\n# in 2024\n" + CLEAN,
    "line for excel": "sep=;\n" + EUROPEAN,
    "empty rows": CLEAN.replace("no\n", "no\n\n  \n,,,\n"),
    "empty row under the header": f"{HEADER}\n\n{BODY}",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separators in the rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "label spellings": CLEAN.replace("4,yes", "4, YES ").replace("5,no", "5,No"),
    "joined": CLEAN.replace("\nKöln,3.5", f"\n\ufeff{HEADER}\nKöln,3.5"),
    "padding with nul": CLEAN.replace("Köln", "Köln\0"),
    **{name: EUROPEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be")},
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_form_reads_as_the_clean_file_with_either_parser(read, form, monkeypatch):
    assert_frame_equal(read(SAVED[form]), TABLE)
    monkeypatch.setattr(delimited, "BULK", 100)
    assert_frame_equal(read(SAVED[form]), TABLE)


def test_a_fault_deep_in_a_file_is_found_by_its_line(read, monkeypatch):
    monkeypatch.setattr(delimited, "BULK", 100)
    text = "Title\n\na,b\n" + "1,2\n\n" * 500
    with pytest.raises(ValueError, match="Line 1004 has 3 cells"):
        read(text + "1,2,3")
    with pytest.warns(UserWarning, match="Line 1004 has 'oops'"):
        read(text + "oops,1")


@pytest.mark.parametrize("word", ["grün", "Coruña", "Søren", "ação", "it’s “fine”"])
def test_western_windows_text(read, word):
    assert cells(read(f"name;x\n{word};1,5\n".encode("cp1252"))) == [[word, 1.5]]


@pytest.mark.parametrize(("word", "encoding"), [("Москва", "cp1251"), ("Łódź", "cp1250")])
def test_another_code_page_is_read_and_reported(read, word, encoding):
    with pytest.warns(UserWarning, match=f"{encoding[2:]}.*encoding="):
        assert cells(read(f"name;x\n{word};1,5\n".encode(encoding))) == [[word, 1.5]]


@pytest.mark.parametrize("word", ["très bien à", "coût", "a £", "°C µm"])
def test_text_that_fits_several_code_pages_is_not_misread_silently(read, word, recwarn):
    content = f"name;x\n{word};1,5\n".encode("cp1252")
    assert cells(read(content)) == [[word, 1.5]] or "encoding=" in str(recwarn.pop().message)
    assert cells(read(content, encoding="cp1252")) == [[word, 1.5]]


def test_compressed_text(read):
    for name in ("table.csv.gz", "TABLE.CSV.GZ"):
        assert_frame_equal(read(gzip.compress(CLEAN.encode()), name), TABLE)


def test_rows_are_joined_across_chunks(read, monkeypatch):
    monkeypatch.setattr(grid, "CHUNK", 7)
    assert_frame_equal(read(CLEAN), TABLE)


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        (BODY, [0, 1, 2, 3], 6),
        ("Sales\n\n" + BODY, [0, 1, 2, 3], 6),
        ("1,2,3\n4,5,6\n7,8,9\n", [0, 1, 2], 3),
        ("1,,,\n4,5,6,2\n7,8,9,1\n3,3,2,1\n", [0, 1, 2, 3], 4),
        ("?,?,b\n4,5,a\n7,8,b\n1,1,a\n", [0, 1, 2], 4),
        ("1,5;2,5\n3,5;4,5\n", [0, 1], 2),
        ("x,s,p\nx,y,e\nb,s,e\nx,y,p\nb,s,e\n", [0, 1, 2], 5),
        (
            'ham\tSee you at ten, then\nspam\tWin a prize\nham\t"Fine by me\nham\tok\nspam\tCall now\n',
            [0, 1],
            5,
        ),
        ("the film was far too long for me\nI loved it\nnever again\n", [0], 3),
        ("0,1,2\n0.5,0.25,1.5\n0.1,0.3,2.5\n", ["0", "1", "2"], 2),
        ("0,1,2,label\n5,2,1,a\n1,3,2,b\n", ["0", "1", "2", "label"], 2),
        ("land,2019,2020\nPeru,0.5,0.7\nChad,0.1,0.2\n", ["land", "2019", "2020"], 2),
        (",a,b\n0,1,2\n1,3,4\n", ["Unnamed: 0", "a", "b"], 2),
        (",text\n0,good one\n1,bad one\n", ["Unnamed: 0", "text"], 2),
        ('"a" "b"\n"1" 5 2\n"2" 3 4\n', ["Unnamed: 0", "a", "b"], 2),
        ("a,a,a.1\n1,2,3\n", ["a", "a.2", "a.1"], 1),
        ("name,city\nAnn,Paris\nBob,Rome\n", ["name", "city"], 2),
        ("Colour,Size\nRed,Big\nRed,Small\nBlue,Big\nRed,Big\n", ["Colour", "Size"], 4),
        ("text\nhello there\nfine, thanks\ngood day\n", ["text"], 3),
        ("text,label\ngood one,\nbad one,\nso so,\n", ["text", "label"], 3),
        ("text,label\ngood one\nbad one,a\nso so\n", None, 3),
        ("My notes\ntext,label\ngood one,\nbad one,\nso so,\n", ["text", "label"], 3),
        ("x\n1\n2\n", ["x"], 2),
        ("A C G\nT T A\n" * 10, [0, 1, 2], 20),
        pytest.param(
            "text;x\n" + ('"' + "a | b | c\n" * 150 + '";1\n') * 2, ["text", "x"], 2, id="long cells"
        ),
        pytest.param(
            "id,text,x\n" + "".join(f"{i},a; b; {'c ' * 600 * i},1\n" for i in range(5)),
            ["id", "text", "x"],
            5,
            id="long lines",
        ),
        ("Sales, by city\n\n1,5;a\n2,5;b\n3,5;a\n", [0, 1], 3),
        ("Sales\n" + BODY, [0, 1, 2, 3], 6),
        ("Report\nof today\nby me\nfor you\nx;y\n1,5;2\n2,5;3\n", ["x", "y"], 2),
        ('Posts\ntext;x\n"one\n\ntwo\nthree";1\n"four\nfive\nsix\nseven";2\n', ["text", "x"], 2),
        ("text\nI have 2 cats\nYou have 3 dogs\n", ["text"], 2),
        ("# a,b\n1,2\n3,4\n", ["# a", "b"], 2),
        ("TI\tID\n" + "on soil and rain\tA; B; C; D\nof hearts\tE; F; G; H\n" * 9, ["TI", "ID"], 18),
        ("it rained, and then it stopped raining\nno sun at all\nwind, hail, snow\ncold, too\n", [0], 4),
        ("Team,Which of these do you like\nred,Tea\nred,Jam\nblue,Figs\nred,Nuts\n", ["Team", SIX], 4),
        ("id,Which of these do you like\nk1,tea\nk2,jam\nk3,figs\n", ["id", SIX], 3),
        ("at,x\n10:30,1\n11:45,2\n", ["at", "x"], 2),
    ],
)
def test_the_header_is_found_and_no_row_is_lost(read, text, names, n_rows):
    table = read(text) if names else read(text, pad=True)
    assert (list(table.columns), len(table)) == (names or ["text", "label"], n_rows)


@pytest.mark.parametrize(
    ("text", "message", "settled", "expected"),
    [
        ("a\tb\n1,234\t5\n2,500\t6\n", "Line 2.*1,234.*decimal=", {"decimal": "."}, [[1234, 5], [2500, 6]]),
        ("a;b\n1.234;5\n2.500;6\n", "Line 2.*decimal=", {"decimal": "."}, [[1.234, 5], [2.5, 6]]),
        ("a;b\n1.234;5\n2.500;6\n", "decimal=", {"decimal": ","}, [[1234, 5], [2500, 6]]),
        ("d\n01/02/2024\n", "Line 2.*dayfirst=", {"dayfirst": True}, [[pd.Timestamp("2024-02-01")]]),
        ("d\n01/02/2024\n", "dayfirst=", {"dayfirst": False}, [[pd.Timestamp("2024-01-02")]]),
        (
            "a\tb\n1,234\t5\n2\t6\ntbd\t7\n",
            "1,234.*decimal=",
            {"dtype": {"a": float}, "decimal": "."},
            [[1234, 5], [2, 6], [None, 7]],
        ),
        (
            "a;b\n1,5;5\n2.5;6\n1,234;7\n",
            "Line 4.*decimal=",
            {"dtype": {"a": str}},
            [["1,5", 5], ["2.5", 6], ["1,234", 7]],
        ),
        ("a,b\n1,2\n3\n5,6\n", "Line 3 has 1.*pad=True", {"pad": True}, [[1, 2], [3, None], [5, 6]]),
        ("1 2\n3 4\n5 6\n7\n", "Line 4 has 1", {"pad": True}, [[1, 2], [3, 4], [5, 6], [7, None]]),
        ("a,b\n1,2\n3,4,5\n6,7\n", r"Line 3 has 3.*skiprows=\[2\]", {"skiprows": [2]}, [[1, 2], [6, 7]]),
        ("a,b\nkg,m\n1,2\n3,4\n", r"Lines 1 and 2.*skiprows=\[1\]", {"skiprows": [1]}, [[1, 2], [3, 4]]),
        ("a,b,c\n,$,\nx,2,y\nx,4,y\n", "Lines 1 and 2", {"skiprows": [1]}, [["x", 2, "y"], ["x", 4, "y"]]),
        ("a,b\nkg,m\n1,2\n3,4\n", "header=1", {"header": 1}, [[1, 2], [3, 4]]),
        ("a,b\nAge,Size\nq1,q2\n1,2\n", r"skiprows=\[1, 2\]", {"skiprows": [1, 2]}, [[1, 2]]),
        ("n,x\np,1\nq,2\nTotal,3\n", r"totals.*skiprows=\[3\]", {"skiprows": [3]}, [["p", 1], ["q", 2]]),
        ("x\n1,5\n2,5\n", 'sep=""', {"sep": ""}, [[1.5], [2.5]]),
        ("Ann,Oslo\nBob,Rome\n", "header=None", {"header": None}, [["Ann", "Oslo"], ["Bob", "Rome"]]),
        ('a,b\n1,"x\n2,y\n', 'Line 2.*quote=""', {"quote": ""}, [[1, '"x'], [2, "y"]]),
    ],
)
def test_an_ambiguous_file_names_the_argument_that_settles_it(read, text, message, settled, expected):
    with pytest.raises(ValueError, match=f"table.csv.*{message}"):
        read(text)
    assert cells(read(text, **settled)) == expected


def test_one_message_names_every_doubtful_column_and_its_advice_works(read):
    text = "size\tday\n" + "".join(f"{i},250\t01/0{i}/2024\n" for i in range(1, 9))
    with pytest.raises(ValueError, match=r"(?s)2 columns.*decimal=.*dayfirst") as error:
        read(text)
    assert str(error.value).endswith("dtype={'size': str, 'day': str}.")
    assert read(text, dtype={"size": str, "day": str}).shape == (8, 2)


@pytest.mark.parametrize("stray", ["1-2", "S17", "tbd", "3 March", "<0,5"])
def test_text_among_numbers_is_kept_and_reported(read, stray):
    text = f"a;b\n1,250;1\n2;2\n{stray};3\n4;1\n"
    with pytest.warns(UserWarning, match=f"Line 4 has '{stray}'.*na_values"):
        table = read(text)
    assert (table["a"].tolist(), options.Metadata.of(table).decimal) == (["1,250", "2", stray, "4"], ",")
    assert cells(read(text, na_values={"a": [stray], "b": [1]})) == [
        [1.25, None],
        [2, 2],
        [None, 3],
        [4, None],
    ]
    assert cells(read(text, dtype={"a": float}, decimal=","))[2] == [None, 3]


def test_times_of_day_and_durations_are_seconds(read, tmp_path):
    from openpyxl import Workbook

    book = Workbook()
    for row in ["at", "took"], [time(9, 30), timedelta(hours=26, seconds=1.5)], [None, timedelta(minutes=2)]:
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    expected = [[34_200, 93_601.5], [None, 120]]
    assert cells(read_table(tmp_path / "book.xlsx")) == expected
    assert cells(read("at,took\n09:30,26:00:01.5\n-,0 days 00:02:00\n")) == expected


def test_label_studio_gives_its_choices_as_a_column(read):
    def made(choice, **more):
        return {"result": [{"from_name": "mood", "value": {"choices": [choice]}}], **more}

    given = [[made("glad")], [], [made("sad"), made("glad", was_cancelled=True)], [made("sad"), made("glad")]]
    tasks = [
        {"id": i, "data": {"text": f"t{i}"}, "annotations": a, "total": len(a)} for i, a in enumerate(given)
    ]
    with pytest.warns(UserWarning, match="differ on 1 "):
        table = read(json.dumps(tasks, indent=1))
    assert cells(table[["annotation"]]) == [["glad"], [None], ["sad"], [None]]
    about = options.Metadata.of(table)
    assert (about.decisions, about.bookkeeping) == ("annotation", ["annotations", "total"])


def test_a_list_of_files_is_one_table_though_each_has_its_own_dialect(tmp_path):
    def saved(*texts):
        for i, text in enumerate(texts):
            (tmp_path / f"{i}.csv").write_text(text, encoding="utf-8")
        return [tmp_path / f"{i}.csv" for i in range(len(texts))]

    other = TABLE.iloc[:, ::-1].rename(columns=str.upper).to_csv(index=False, sep=";", decimal=",")
    assert_frame_equal(read_table(saved(CLEAN, other)), pd.concat([TABLE, TABLE], ignore_index=True))
    table = read_table(saved("code,x\n1.50,1\n", "code,x,y\nA,2,u\n"), label="y")
    assert cells(table) == [["1.50", 1, None], ["A", 2, "u"]]
    with pytest.warns(UserWarning, match="0.csv lacks 'y'"):
        read_table(saved("a,x\n1,1\n", "a,x,y\n1,2,3\n"))
    with pytest.raises(ValueError, match=r"1\.csv has columns that 0\.csv lacks: 'b'"):
        read_table(saved("a,x\n1,1\n", "b,x\n1,2\n"))
    with pytest.raises(ValueError, match=r"'g' in 1\.csv, but in 'kg'"):
        read_table(saved("a,x\n1 kg,1\n", "a,x\n900 g,2\n"))


@pytest.mark.parametrize("bulk", [10, 10**6])
def test_cells_are_kept_as_written(tmp_path, monkeypatch, bulk):
    monkeypatch.setattr(delimited, "BULK", bulk)
    rows = [
        ["00001", "NA", "$20.50", "19%", "01/03/2024", "1.10", "Yes "],
        ["2", "", "$1", "2%", "", "?", "yes"],
    ]
    (tmp_path / "t.csv").write_text("a,b,c,d,e,f,label\n" + "\n".join(map(",".join, rows)))
    assert cells(read_file(tmp_path / "t.csv").cells) == rows


def test_json_lines(read):
    lines = [
        '{"id": 1, "text": "cut \\ud83d", "meta": {"n": 9007199254740993}, "label": ["a"], "v": [1, 2.5]}',
        '{"id": 2, "text": "one\u2028line", "label": [], "v": [3, 4], "ok": true}',
    ]
    for text in ("\r\n\n".join(lines), f"[\n{','.join(lines)}]"):
        table = read(text, "rows.jsonl")
        assert list(table.columns) == ["id", "text", "meta.n", "label", "v", "ok"]
        assert cells(table) == [
            [1, "cut ?", 2**53 + 1, ["a"], [1, 2.5], None],
            [2, "one\u2028line", None, [], [3, 4], True],
        ]


def test_other_columns_settle_the_decimal_mark(read):
    assert cells(read("a\tb\n1,234\t0,5\n")) == [[1.234, 0.5]]
    assert cells(read("a\tb\n1,234\t0.5\n")) == [[1234, 0.5]]
    assert cells(read("a;b\n1.234;0,5\n")) == [[1234, 0.5]]


def test_gaps_keep_numbers_numeric_and_whole(read):
    table = read("n,x,kind,flag\n1,0.5,none,TRUE\n?,NA,some,\n9007199254740993,#DIV/0!,?,false\n")
    assert cells(table) == [
        [1, 0.5, "none", True],
        [None, None, "some", None],
        [2**53 + 1, None, None, False],
    ]
    assert [dtype.kind for dtype in table.dtypes] == ["i", "f", "O", "b"]


@pytest.mark.parametrize(
    "codes",
    [
        ["01234", "90210"],
        ["+15550100123", "+15550100124"],
        ["123456789012345678901234", "5"],
    ],
)
def test_codes_stay_as_written_and_that_is_reported(read, codes):
    text = "code,x\n" + "".join(f"{code},1\n" for code in codes)
    with pytest.warns(UserWarning, match="'code'.*read as text"):
        assert read(text)["code"].tolist() == codes
    assert read(text, dtype={"code": str})["code"].tolist() == codes


def test_a_unit_on_every_cell_is_taken_off_and_reported(read):
    with pytest.warns(UserWarning, match="without its"):
        assert cells(read('a,b,c\n"$1,200.50",5%,3 kg\n-$3,7.5%,4 kg\n')) == [[1200.5, 5, 3], [-3, 7.5, 4]]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%d/%m/%Y",
        "%m/%d/%y",
        "%d.%m.%Y %H:%M",
        "%d %b %Y",
        "%B %d, %Y",
        "%d.%m.%y",
        "%Y.%m.%d",
        "%d%b%Y",
        "%b %d %Y",
    ],
)
def test_dates(read, form):
    dates = pd.to_datetime(["2024-01-05", "2023-11-23", None])
    table = read(pd.DataFrame({"day": dates.strftime(form), "x": 1}).to_csv(index=False))
    assert table["day"].tolist() == dates.tolist()


def test_only_labels_are_respelt(read):
    text = "x,gene,verdict,z\n1,Aa,Good,1\n2,AA,good,1\n3,aa,good,1\n"
    table = read(text, label="verdict")
    assert (table["gene"].tolist(), set(table["verdict"])) == (["Aa", "AA", "aa"], {"good"})


@settings(max_examples=20, deadline=None, derandomize=True)
@given(
    rows=st.lists(
        st.tuples(
            st.integers(-(2**62), 2**62),
            st.text('ab ,;\t"\n|é', max_size=8).map("<{}>".format),
            st.floats(allow_nan=False, allow_infinity=False),
        ),
        min_size=4,
        max_size=12,
    ),
    sep=st.sampled_from(",;\t|"),
)
def test_what_pandas_writes_comes_back(tmp_path_factory, rows, sep):
    table, path = pd.DataFrame(rows, columns=["n", "text", "x"]), tmp_path_factory.mktemp("t") / "t.csv"
    table.to_csv(path, sep=sep, index=False, decimal="," if sep == ";" else ".")
    assert_frame_equal(read_table(path), table, check_exact=True)


def test_workbook_with_a_title_an_offset_and_notes(tmp_path):
    table = TABLE.assign(day=pd.date_range("2024-01-01", periods=6), ratio=1.234, text="0,5")
    with pd.ExcelWriter(tmp_path / "book.xlsx", engine="openpyxl") as book:
        pd.DataFrame(["Please cite us"]).to_excel(book, sheet_name="notes", index=False, header=False)
        table.to_excel(book, sheet_name="data", index=False, startrow=3, startcol=1)
        book.sheets["data"]["B2"] = "Sales"
    assert cells(read_table(tmp_path / "book.xlsx")) == cells(table.assign(text=0.5))
    assert list(read_table(tmp_path / "book.xlsx", header=3).columns) == list(table.columns)


def test_workbook_with_two_tables(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        TABLE.to_excel(book, sheet_name="train", index=False)
        TABLE[:3].to_excel(book, sheet_name="test", index=False)
    with pytest.raises(ValueError, match=r"'train', 'test'.*sheet="):
        read_table(tmp_path / "book.xlsx")
    with pytest.raises(ValueError, match="no sheet 'other'"):
        read_table(tmp_path / "book.xlsx", sheet="other")
    for sheet in ("test", 1):
        assert_frame_equal(read_table(tmp_path / "book.xlsx", sheet=sheet), TABLE[:3])


def test_parquet_keeps_types_and_a_named_index(tmp_path):
    table = TABLE.assign(count=pd.array([1, None, 2**60 + 1, 4, 5, 6]), city=TABLE["city"].astype("category"))
    table.set_axis([5, 3, 1, 8, 9, 2]).to_parquet(tmp_path / "a")
    assert_frame_equal(read_table(tmp_path / "a"), table)
    TABLE.set_index("city").to_parquet(tmp_path / "b")
    assert_frame_equal(read_table(tmp_path / "b"), TABLE, check_like=True)
    TABLE.set_axis(pd.RangeIndex(10, 22, 2, name="ticket")).to_parquet(tmp_path / "c")
    assert_frame_equal(read_table(tmp_path / "c"), TABLE.assign(ticket=range(10, 22, 2)))


def test_arff(read):
    table = read(
        "% note\n@RELATION data\n@attribute 'the size' REAL [0, 9]\n@attribute\tkind{a, 'b, c', 1}\n"
        '@attribute day date "yyyy-MM-dd"\n@attribute note string\n@attribute n integer\n\n@DATA\n'
        "1.5,'b, c',2024-01-31,'it\\'s',3.5\n% note\n?,1,?,\"x y\",?\n"
    )
    assert list(table.columns) == ["the size", "kind", "day", "note", "n"]
    assert cells(table) == [
        [1.5, "b, c", pd.Timestamp("2024-01-31"), "it's", 3.5],
        [None, "1", None, "x y", None],
    ]
    header = "@relation r\n@attribute x numeric\n@attribute y {a,b}\n@data\n"
    assert cells(read(header + "{0 2}\n{1 b}\n")) == [[2, "a"], [0, "b"]]
    with pytest.raises(ValueError, match=r"ARFF.*c.*line 6"):
        read(header + "1,a\n2,c\n")
    with pytest.raises(ValueError, match=r"ARFF.*line 5"):
        read(header + "1,a,5%\n")


def test_libsvm(read):
    table = read("# note\n-1\n+1 1:0.5 3:2 \r\n\n-1 2:-1e-1 # note\n", "data")
    assert list(table.columns) == ["label", "x1", "x2", "x3"]
    assert cells(table) == [[-1, 0, 0, 0], [1, 0.5, 0, 2], [-1, 0, -0.1, 0]]
    assert read("1 1:2", "data").shape == (1, 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("\n \n", "no rows"),
        ("a,b\n", "names but no rows"),
        ('{"a": {"0": 1}, "b": {"0": 2}}', "JSON, but not one object for each row"),
        ('{"a": 1}\n{"a": \n', "not valid JSON Lines.*line 2"),
        ("<html><table>", "markup"),
        (np.random.default_rng(0).bytes(4000), "not text"),
        (b"PK\x03\x04 cut off", "not a workbook"),
        (b"PAR1\x15 cut off", "damaged Parquet"),
        ("1 1:2\n2 oops\n", "not valid LIBSVM"),
        ("1 1:2 900000000:1\n", "limit.*sparse matrix"),
        (",".join(["1"] * 50_001), "limit"),
    ],
    ids=range(12),
)
def test_what_is_no_table_is_refused(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_bad_paths_and_arguments(read, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(IsADirectoryError):
        read_table(tmp_path)
    for arguments in ({"decimal": ";"}, {"sep": "::"}, {"header": -1}, {"dtype": {"city": int}}):
        with pytest.raises(ValueError, match=next(iter(arguments))):
            read(CLEAN, **arguments)
    with pytest.raises(ValueError, match="encoding="):
        read(CLEAN, encoding="ascii")
    with pytest.raises(ValueError, match=r"no column 'nope'.*'city'"):
        read(CLEAN, label="nope")


def test_sizes_past_the_limits_are_refused(read, tmp_path, monkeypatch):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(options.MAX_BYTES + 1)
    with pytest.raises(ValueError, match="limit"):
        read_table(tmp_path / "huge.csv")
    with zipfile.ZipFile(tmp_path / "far.xlsx", "w") as book:
        book.writestr("xl/worksheets/sheet1.xml", '<worksheet><dimension ref="A1:XFD1048576"/>')
    with pytest.raises(ValueError, match="stray cells"):
        read_table(tmp_path / "far.xlsx")
    monkeypatch.setattr(options, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="limit"):
        read(gzip.compress(b"1,2\n" * 1000), "small.csv.gz")


FILES = Path(os.environ.get("CAAL_DATA", "absent")) / "files"


@pytest.mark.skipif(not FILES.is_dir(), reason="CAAL_DATA has no files/ folder")
@pytest.mark.parametrize(
    ("name", "shape", "n_numeric", "n_gaps"),
    [
        ("winequality-red.csv", (1599, 12), 12, 0),
        ("bank-additional.csv", (4119, 21), 10, 0),
        ("breast-cancer-wisconsin.data", (699, 11), 11, 16),
        ("german.data-numeric", (1000, 25), 25, 0),
        ("ItalyPowerDemand_TEST.tsv", (1029, 25), 25, 0),
        ("credit-g.arff", (1000, 21), 7, 0),
        ("heart_scale", (270, 14), 14, 0),
        ("Raisin_Dataset.xlsx", (900, 8), 7, 0),
    ],
)
def test_published_files(name, shape, n_numeric, n_gaps):
    table = read_table(FILES / name)
    assert table.shape == shape
    assert (table.select_dtypes("number").shape[1], table.isna().sum().sum()) == (n_numeric, n_gaps)
