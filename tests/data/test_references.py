"""Exports of literature databases: every record is counted, read once, and can be written back."""

import csv
import io
import os
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
import rispy

from caal_core.data.tables.options import Metadata
from caal_core.data.tables.reading import are_paths, read_file, read_table
from caal_core.data.tables.ris import write_ris

pytestmark = pytest.mark.filterwarnings("error", "ignore:Of the .* records")


def work(i):
    return {
        "title": f"How owls hunt in the fog of valley {i}",
        "abstract": f"We followed {i} owls, and 5% of them hunted. They flew low.",
        "authors": f"Müller{i}, Ana; Okoro, Ben",
        "year": 2000 + i,
        "journal": "Night Letters",
        "doi": f"10.1000/owl.{i}",
    }


RIS = (
    "TY  - JOUR\nAU  - Müller{i}, Ana\nAU  - Okoro, Ben\nTI  - {title}\nAB  - {start}\n  {end}\n"
    "PY  - {year}\nT2  - {journal}\nDO  - {doi}\nER  - \n\n"
)
FORMS = {  # a file's heading, a record, and its last line
    "ris": ("", RIS, ""),
    "ovid": (
        "Provider: Owl & Sons, Ltd\n\n",
        "{i}. \nTY  - JOUR\nA1  - Müller{i}, Ana\nA1  - Okoro, Ben\nT1  - {title}\nN2  - {start}\n"
        "N2  - {end}\nY1  - {year}/05//\nJF  - {journal}\nDO  - {doi}\nUK  - stray\nER  -\n\n"
        "Link to the text: http://a,b\n",
        "",
    ),
    "type last": ("", RIS.removeprefix("TY  - JOUR\n").replace("ER  -", "TY  - JOUR\nER  -"), ""),
    "pubmed": (
        "",
        "PMID- {i}\nDP  - {year} May 3\nTI  - {title}\nLID - S1 [pii]\nLID - {doi} [doi]\nAB  - {start}\n"
        "      {end}\nFAU - Müller{i}, Ana\nAU  - Müller{i} A\nFAU - Okoro, Ben\nJT  - {journal}\n\n",
        "",
    ),
    "web of science": (
        "FN Clarivate Analytics Web of Science\nVR 1.0\n",
        "PT J\nAU Müller{i}, Ana\n   Okoro, Ben\nTI {title}\nSO {journal}\nAB {start}\n   {end}\nPY {year}\n"
        "DI {doi}\nZ9 4\nER\n\n",
        "EF",
    ),
    "bibtex": (
        "% Encoding: UTF-8\n@string{nl = {Night Letters}}\n",
        '@Article{{same,\n  Author = {{M{{\\"u}}ller{i}, Ana and\n Okoro, Ben}},\n'
        '  title = {{{{{title}}}}},\n  abstract = "{start}\n  {end}",\n  year = {year},\n'
        "  journal = nl,\n  doi = {{{doi}}}\n}}\n\n",
        "",
    ),
}
SHEETS = {  # the names of the fields of `work`, and another column
    "scopus": ["Title", "Abstract", "Authors", "Year", "Source title", "DOI", "Cited by"],
    "embase": ["Title", "Abstract", "Author Names", "Publication Year", "Source title", "DOI", "PUI"],
    "covidence": ["Title", "Abstract", "Authors", "Published Year", "Journal", "DOI", "Covidence #"],
    "zotero": ["Title", "Abstract Note", "Author", "Publication Year", "Publication Title", "DOI", "Key"],
    "web of science": [
        "Article Title",
        "Abstract",
        "Authors",
        "Publication Year",
        "Source Title",
        "DOI",
        "X",
    ],
}


def export(form, *numbers):
    heading, record, last = FORMS[form]
    halves = {
        i: dict(zip(("start", "end"), work(i)["abstract"].split(" and "), strict=True)) for i in numbers
    }
    return (
        heading
        + "".join(
            record.format(i=i, **work(i), start=halves[i]["start"], end="and " + halves[i]["end"])
            for i in numbers
        )
        + last
    )


def ris(*records):
    return "".join(
        "TY  - JOUR\n" + "".join(f"{tag}  - {value}\n" for tag, value in record.items()) + "ER  - \n"
        for record in records
    )


def works(table):
    return table[list(work(0))].to_dict("records")


@pytest.fixture
def save(tmp_path):
    def write(text, name="search.txt", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return tmp_path / name

    return write


@pytest.mark.parametrize("form", FORMS)
def test_each_format_gives_the_same_fields(save, form):
    text = export(form, 1, 2)
    for saved in (text, text.replace("\n", "\r\n"), text.replace("\n", "\r\r\n"), text.replace("\n", "\r")):
        table = read_table(save(saved, encoding="utf-8-sig"))
        assert works(table) == [work(1), work(2)]
    assert list(table.columns[:2]) == ["title", "abstract"]
    about = Metadata.of(table)
    assert (about.references, about.records, about.duplicates) == (True, {"search.txt": 2}, 0)


@pytest.mark.parametrize("first", FORMS)
def test_files_joined_in_any_way_lose_no_record(save, first):
    parts = []
    for second, joint in product(FORMS, ("", "\ufeff", "\n")):
        if second in ("ovid", "type last") and first not in ("ris", "type last"):
            joint = "\n\n"  # nothing else shows where these begin
        if {first, second} != {"bibtex", "type last"}:
            following = export(second, 2 * len(parts) + 1).replace("% Encoding: UTF-8\n", "")
            parts.append(export(first, 2 * len(parts)).rstrip("\n") + joint + following)
    assert works(read_table(save("\n".join(parts)))) == [work(i) for i in range(2 * len(parts))]


@pytest.mark.parametrize("wrap", [" \n      and", "\nand"])
def test_pubmeds_wrapped_lines(save, wrap):
    assert works(read_table(save(export("pubmed", 1, 2).replace("\n      and", wrap)))) == [work(1), work(2)]


def test_web_of_science_with_tabs_and_tags_for_names(save):
    rows = [["PT", "TI", "AB", "AU", "PY", "SO", "DI", "UT"], *(["J", *work(i).values(), i] for i in (1, 2))]
    text = "".join("\t".join(map(str, row)) + "\n" for row in rows)
    assert works(read_table(save(text, encoding="utf-16"))) == [work(1), work(2)]


def test_records_without_an_end_and_tags_pasted_from_a_page(save):
    text = export("ris", 1, 2, 3).replace("ER  - \n", "")
    assert works(read_table(save(text))) == [work(1), work(2), work(3)]
    assert works(read_table(save(export("ris", 1).replace("  - ", "\xa0\xa0– ")))) == [work(1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (export("ris", 1) + "title,year\nOn rain,2001\n", "from line 13 on is no RIS.*'title,year"),
        (export("bibtex", 1) + export("type last", 2), "from line 14 on is no RIS"),
        (export("ris", 1) + "%0 Journal Article\n%T On rain\n", "from line 13 on"),
        (export("pubmed", 1).replace("      and", "\nand"), "from line 8 on is no RIS"),
        (export("type last", 1, 2).replace("ER  - \n", ""), "where the record at line 1 ends"),
        (export("bibtex", 1, 2).replace("valley 2}}", "valley 2}"), "entry at line 14 is broken"),
        ("%0 Journal Article\n%T On rain\n", "EndNote.*as RIS"),
        ("1: Doe J. On rain. Rain. 2001.\nPMID: 12.\n", 'format "PubMed"'),
        ("TY  - JOUR\nPY  - 2001\nER  - \n", "neither titles nor abstracts"),
    ],
    ids=range(9),
)
def test_what_would_lose_records_is_refused_by_name(save, text, message):
    with pytest.raises(ValueError, match=f"Cannot read bad.txt.*{message}"):
        read_table([save(export("ris", 9), "good.ris"), save(text, "bad.txt")])


def test_a_long_bibtex_file_keeps_its_strings_and_line_numbers(save):
    text = export("bibtex", *range(99))
    assert works(read_table(save(text))) == [work(i) for i in range(99)]
    with pytest.raises(ValueError, match=f"line {text.count('\n') + 1} is broken"):
        read_table(save(text + "@book{a, title={"))


def test_latex_becomes_text_and_bare_signs_stay(save):
    title = r"{\'E}t\'{e} \& \c{c}a in \textit{E. coli}: {DNA} at 5\% or 6% for $3, \ss{} {\o}"
    text = f"@book{{a,\ntitle={{{title}}},\nauthor={{{{Owl and Sons}} and Li, B}},\npages={{3--9}}}}"
    (row,) = read_table(save(text)).to_dict("records")
    assert row["title"] == "Été & ça in E. coli: DNA at 5% or 6% for $3, ß ø"
    assert (row["authors"], row["start_page"], row["end_page"]) == ("Owl and Sons; Li, B", "3", "9")


@pytest.mark.parametrize("source", SHEETS)
def test_a_databases_sheet_gets_the_common_names(tmp_path, source):
    sheet = pd.DataFrame([[*work(i).values(), ["7", "S1"][i]] for i in range(2)], columns=SHEETS[source])
    path = tmp_path / ("sheet.xlsx" if source == "web of science" else "sheet.csv")
    (sheet.iloc[:, ::-1].to_excel if path.suffix == ".xlsx" else sheet.to_csv)(path, index=False)
    table = read_table(path)
    assert works(table) == [work(0), work(1)]
    assert table[SHEETS[source][-1]].tolist() == ["7", "S1"]


def test_embase_with_a_line_for_each_field(save):
    lines = io.StringIO()
    for i in (1, 2):
        fields = dict(zip(map(str.upper, SHEETS["embase"]), work(i).values(), strict=False))
        rows = [[name, *str(value).split("; ")] for name, value in fields.items()]
        csv.writer(lines, quoting=csv.QUOTE_ALL).writerows([*rows, []])
    assert works(read_table(save(lines.getvalue()))) == [work(1), work(2)]


def test_a_plain_table_stays_one_unless_it_is_declared_or_joined_to_references(save):
    plain = save("Title,Abstract,n\nOn rain,It falls,1\nOn rain,It falls,2\n", "plain.csv")
    assert list(read_table(plain)) == ["Title", "Abstract", "n"]
    assert len(read_table(plain, references=True)) == 1
    assert len(read_table([plain, save(export("ris", 1))])) == 2
    as_written = read_table(save(export("ris", 1, 1)), references=False)
    assert as_written["secondary_title"].tolist() == ["Night Letters"] * 2
    assert not Metadata.of(as_written).references


def test_duplicates_across_files_are_read_once_and_counted(save):
    bare = ris({"TI": work(3)["title"].upper() + ".", "PY": 2003, "KW": "fog"})
    paths = [
        save(bare + export("ris", 1, 2), "a.ris"),
        save(export("pubmed", 2, 4), "b.nbib"),
        save(export("bibtex", 3, 4, 5), "c.bib"),
    ]
    with pytest.warns(UserWarning, match="Of the 8 records, 3 repeat.*leaves 5"):
        table = read_table(paths)
    about = Metadata.of(table)
    assert (about.records, about.duplicates) == ({"a.ris": 3, "b.nbib": 2, "c.bib": 3}, 3)
    assert table.loc[0, ["keywords", "abstract"]].tolist() == ["fog", work(3)["abstract"]]
    assert table["reference_id"].tolist()[:3] == read_table(paths[0])["reference_id"].tolist()
    assert sorted(read_file(paths[::-1]).cells["doi"]) == [work(i)["doi"] for i in range(1, 6)]


LONG = "A trial of warm socks for cold feet"


@pytest.mark.parametrize(
    ("one", "other", "n"),
    [
        ({"TI": "Socks", "DO": "10.1/A"}, {"TI": "Chaussettes", "DO": "https://doi.org/10.1%2Fa"}, 1),
        ({"TI": "Socks", "DO": "10.1/a", "AU": "Li, B"}, {"TI": "Hose", "DO": "10.1/a", "AU": "Li B"}, 1),
        ({"TI": "Socks", "DO": "10.1/a", "AU": "Li, B"}, {"TI": "Hats", "DO": "10.1/a", "AU": "Ng, C"}, 2),
        (
            {"TI": LONG + " at the café", "PY": 2001},
            {"TI": f"[{LONG}: at the <i>cafe</i>]", "Y1": "2001//"},
            1,
        ),
        ({"TI": LONG, "DO": "10.1//a"}, {"TI": LONG, "DO": "doi:10.1/a."}, 1),
        ({"TI": LONG, "PY": 2001}, {"TI": LONG, "PY": 2002}, 2),
        ({"TI": LONG, "DO": "10.1/a"}, {"TI": LONG, "DO": "10.1/b"}, 2),
        ({"TI": "Editorial", "AU": "Li, B"}, {"TI": "Editorial", "AU": "Ng, C"}, 2),
        ({"TI": "Socks", "DO": "n/a"}, {"TI": "Hats", "DO": "n/a"}, 2),
        ({"TI": "", "PY": 2001}, {"TI": "?", "PY": 2001}, 2),
        ({"TI": "寒い足"}, {"TI": "暖かい靴下"}, 2),
    ],
)
def test_which_records_are_the_same_work(save, one, other, n):
    ids = read_file(save(ris(one, other))).cells["reference_id"]
    assert len(ids) == ids.nunique() == n


def test_decisions_of_asreview_and_rayyan_are_a_column(save):
    notes = {
        "<p>ASReview_relevant</p>": "relevant",
        "Seen twice\nN1  - ASReview_irrelevant": "irrelevant",
        "ASReview_not_seen": "",
        'RAYYAN-INCLUSION: {"A"=>"Included", "B"=>"Included"} | RAYYAN-LABELS: x': "relevant",
        'RAYYAN-INCLUSION: {"A"=>"Excluded"}': "irrelevant",
        'RAYYAN-INCLUSION: {"A"=>"Included", "B"=>"Excluded"}': "",
        'RAYYAN-INCLUSION: {"A"=>"Maybe"}': "",
    }
    table = read_table(save(ris(*({"TI": f"Study {i}", "N1": note} for i, note in enumerate(notes)))))
    assert Metadata.of(table).decisions == "decision"
    assert table["decision"].fillna("").tolist() == list(notes.values())
    assert table["notes"].fillna("").tolist()[:3] == ["", "Seen twice", ""]
    sheet = read_table(save("title,abstract,asreview_label\nA,x,1\nB,y,\nC,z,0\n"))
    assert sheet["decision"].fillna("").tolist() == ["relevant", "", "irrelevant"]


def test_copies_share_a_label_and_none_overrules_another(save):
    rows = ["A,x,10.1/a,", "A,x,10.1/a,1", "B,y,10.1/b,1", "B,y,10.1/b,0", "C,z,10.1/c,0"]
    with pytest.warns(UserWarning, match="differ in 'keep'.*1 of them, such as 'B'"):
        table = read_table(save("\n".join(["title,abstract,doi,keep", *rows])), label="keep")
    assert table["keep"].tolist() == [1, pd.NA, 0]
    differing = ris(*({"TI": "A", "N1": f"ASReview_{note}"} for note in ("relevant", "irrelevant")))
    assert read_file(save(differing)).cells["decision"].tolist() == [""]


def test_in_an_export_with_copies_a_given_label_beats_a_prediction(save):
    text = "title,abstract,doi,label,source,prediction\n"
    text += "A,x,10.1/a,no,predicted,no\nA,x,10.1/a,yes,labelled,no\n"
    assert read_table(save(text), label="label").loc[0, ["label", "source"]].tolist() == ["yes", "labelled"]


def test_written_ris_has_every_field_and_asreviews_note_first(save, tmp_path):
    fields = {"TI": "On rain", "AD": "Oslo", "N1": "Cited: 3; twice", "C5": "77", "WE": "Index", "IS": "3-4"}
    source = save(ris(fields) + export("pubmed", 1) + export("bibtex", 2))
    cells = read_file(source).cells
    table = cells.assign(
        label=["in", "out", None], rank=[1, 3, 2], note=["not ASReview_irrelevant", None, None]
    )
    write_ris(table, path := tmp_path / "out.ris", [True, False, None], ["label", "rank", "note"])
    first, second, third = rispy.load(path, encoding="utf-8")
    (original,) = rispy.loads(ris(fields))
    assert original.pop("notes")[0] in first["notes"]
    assert original.items() <= first.items()
    assert first["notes"][:3] == ["ASReview_relevant", 'caal_label: "in"', "caal_rank: 1"]
    assert [second["notes"][0], third["notes"][0]] == ["ASReview_irrelevant", "ASReview_not_seen"]
    assert (second["authors"], third["type_of_reference"]) == (["Müller1, Ana", "Okoro, Ben"], "JOUR")

    back = read_file(path).cells
    expected = table.drop(columns="type_of_reference").astype("str").fillna("")
    assert back[expected.columns].to_dict("list") == expected.to_dict("list")
    assert back["decision"].tolist() == ["relevant", "irrelevant", ""]
    assert read_table(path)["rank"].tolist() == [1, 3, 2]


def test_a_decision_that_was_not_taken_over_is_kept(save, tmp_path):
    cells = read_file(save(ris(*({"TI": t, "N1": "ASReview_relevant"} for t in "ABC")))).cells
    write_ris(cells, tmp_path / "out.ris", [True, False, None])
    back = read_file(tmp_path / "out.ris").cells
    assert back["decision"].tolist() == ["relevant", "irrelevant", ""]
    assert back["earlier_decision"].tolist() == ["", "relevant", "relevant"]


def test_no_text_breaks_out_of_its_field(tmp_path):
    pieces = ["a", "\n", "\r", "ER  - ", "TY  - JOUR", "PMID- 1", "@a{b,", '"', "\u2028", "ASReview_relevant"]
    texts = ["".join(three) for three in product(pieces, repeat=3)]
    table = pd.DataFrame({"title": [f"{i:04} {text}" for i, text in enumerate(texts)]})
    table = table.assign(**dict.fromkeys(["abstract", "keywords", "volume", "notes", "other", "note"], texts))
    write_ris(table, path := tmp_path / "out.ris", [False] * len(texts), ["note"])
    assert len(rispy.load(path, encoding="utf-8")) == len(texts)
    back = read_file(path).cells
    assert back["decision"].tolist() == ["irrelevant"] * len(texts)
    assert back["note"].tolist() == back["other"].tolist() == texts


def test_a_list_of_names_is_told_from_a_list_of_texts(save):
    assert are_paths(["a.RIS", Path("b.nbib"), save("x", "savedrecs")])
    assert not any(map(are_paths, ([], ["cat.png", "dog.png"], ["see a.ris", "no"], [{"a": 1}], [[1, 2]])))


REFERENCES = Path(os.environ.get("CAAL_DATA", "absent")) / "references"
REAL = {
    "WoS_79.ris": 79, "pubmed_46.ris": 46, "psycinfo_64.ris": 64, "medline_84.ris": 84, "embase.ris": 10,
    "PubMed_example.txt": 3, "WoS_txt_example.txt": 4, "psychInfo_ovid.ris": 10, "rayyan.ris": 10,
    "covidence.csv": 10, "pubmed.csv": 10, "rayyan.csv": 10, "zotero.csv": 10,
}  # fmt: skip


@pytest.mark.skipif(not REFERENCES.is_dir(), reason="CAAL_DATA has no references/ folder")
def test_real_exports_as_a_list_and_joined(tmp_path):
    table = read_table([REFERENCES / name for name in REAL])
    assert Metadata.of(table).records == REAL
    assert table[["title", "authors", "year"]].notna().all(axis=None)
    tagged = [name for name in REAL if not name.endswith(".csv")]
    (tmp_path / "all").write_bytes(b"".join((REFERENCES / name).read_bytes() for name in tagged))
    assert Metadata.of(read_table(tmp_path / "all")).records == {"all": sum(map(REAL.get, tagged))}
