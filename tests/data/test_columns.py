"""A column is read one way, and none gives the answer away unnoticed."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from caal_core.data.columns.encoding import Encoder
from caal_core.data.names import folded
from caal_core.data.tables.reading import read_table

pytestmark = [
    pytest.mark.filterwarnings("error", "ignore:(Left out as|Kept as features, but may be) ids"),
    pytest.mark.filterwarnings("ignore:.*is read as"),
]


@pytest.fixture
def save(tmp_path):
    def write(text, name="pool.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def csv(cells, sep=","):
    return pd.DataFrame({"c": cells, "x": 0.5}).to_csv(index=False, sep=sep)


def noise(n=60, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame({"size": rng.normal(size=n), "shop": rng.choice(list("abc"), n)})


@pytest.mark.parametrize(
    ("some", "others"),
    [
        (["401.10", "250.00", "38.9"], ["V45.81", "E878.8"]),
        (["10%", "2.5%"], ["other", "unknown"]),
        (["01", "02"], ["A1", "B2"]),
        (["01234", "90210"], ["00501"]),
        (["None", "mild"], ["", "severe", "NA"]),
        (["TRUE", "FALSE"], ["maybe"]),
        (["1", "2"], ["3+", "many"]),
        (["01/02/2024", "03/04/2024"], ["25/12/2023"]),
        (["01/02/2024 10:00", "03/04/2024 09:15"], ["25/12/2023 00:00"]),
        (["1,234", "2,500"], ["7.5", "8"]),
        (["$1,234.50", "$3"], ["$0.25", ""]),
        (["6%", "12.5%"], ["40%"]),
        (["TRUE", ""], ["", "TRUE"]),
        (["90210", "10001"], ["A1B 2C3", "SW1"]),
    ],
)
@pytest.mark.parametrize("pool_as", [str, read_table, pd.read_csv])
def test_a_later_file_with_some_of_the_values_gets_the_pools_reading(save, some, others, pool_as):
    encoder = Encoder(pool_as(save(csv((some + others) * 6))))
    later = save(csv(some), "later.csv")
    for rows in (later, pd.read_csv(later), pd.read_csv(later, dtype=str, na_filter=False)):
        assert_allclose(encoder.transform(rows), encoder.X[: len(some)])
    if "/" not in some[0]:  # on its own, that file is refused as ambiguous
        assert_allclose(encoder.transform(read_table(later)), encoder.X[: len(some)])


def test_a_number_that_could_be_two_codes_is_refused_but_its_text_is_not(save):
    encoder = Encoder(save(csv(["401.1", "401.10", "V45"] * 4)))
    later = save(csv(["401.1", "401.10"]), "later.csv")
    assert_array_equal(encoder.transform(later), encoder.X[:2])
    with pytest.raises(ValueError, match=r"'c'.*'401.1', '401.10'"):
        encoder.transform(pd.read_csv(later))


def test_percentages_and_units_must_agree_with_the_pools(save, tmp_path):
    text, sheet = save(csv(["6%", "12.5%", "40%"])), tmp_path / "book.xlsx"
    pd.DataFrame({"c": [0.06, 0.125, 0.4], "x": 0.5}).to_excel(sheet, index=False)
    for pool, later in [(text, sheet), (sheet, text)]:
        for form in (str, read_table):
            with pytest.raises(ValueError, match=r"'c'.*fractions"):
                Encoder(form(pool)).transform(form(later))
    kilos = Encoder(pd.DataFrame({"c": ["3 kg", "4.5 kg"]}))
    with pytest.raises(ValueError, match="'c' is in 'lb'"):
        kilos.transform({"c": "3 lb"})
    mixed = Encoder(save(csv(["6%", "40%", "other"] * 3)))
    assert_array_equal(mixed.transform(pd.DataFrame({"c": [0.06, 0.4], "x": 0.5})), mixed.X[:2])


def test_the_pools_options_and_marks_reach_later_files_and_frames(save):
    head = "Sales\n\nn;w;day\npcs;kg;date\n"
    pool = save(head + "1.200;0,5;01/02/2024\ntbd;-99;03/02/2024\n7;2,25;05/02/2024\nend;;\n")
    encoder = Encoder(pool, skiprows=[3, 7], na_values=["tbd", -99], dayfirst=True)
    assert json.loads(json.dumps(encoder.options)) == encoder.options
    assert_array_equal(Encoder(pool, **encoder.options).X, encoder.X)
    body = "1.200;0,5;01/02/2024\ntbd;-99;03/02/2024\n"
    for later in (head + body, "n;w;day\n" + body, "n,w,day\n1200,0.5,1 Feb 2024\n,,3 Feb 2024\n"):
        assert_array_equal(encoder.transform(save(later, "later.csv")), encoder.X[:2])
    assert_array_equal(encoder.transform(pool), encoder.X)
    assert encoder.transform(save("n;w;day\n1.200;1;01/02/2024\n", "later.csv"))[0, 0] == 1200
    assert_array_equal(encoder.transform({"n": "tbd", "w": -99, "day": "03/02/2024"}), encoder.X[1:2])
    assert [dtype.kind for dtype in encoder.table(pool).dtypes] == ["i", "f", "M"]


def test_later_dates_may_have_other_times_but_not_another_order():
    encoder = Encoder(pd.DataFrame({"day": ["31/01/2000 12:00", "01/02/2000 00:00"]}))
    assert_array_equal(encoder.transform({"day": ["01/02/2000", "01/02/2000 06:00:00"]}), [[31], [31.25]])
    with pytest.raises(ValueError, match="'day' has '01/31/2000'"):
        encoder.transform({"day": ["01/02/2000", "01/31/2000"]})


def test_a_file_without_names_is_matched_by_position(save):
    encoder = Encoder(save("a,1.5,2\nb,2.5,7\na,0.5,2\n"), label=0)
    assert_array_equal(encoder.transform(save("2.5,7\n", "later.csv")), encoder.X[1:2])


def test_a_path_to_predict_is_told_from_a_text(save):
    encoder = Encoder(save("text\nthe cat sat down\na dog ran off\nbirds sing at dawn\n"))
    later = save("text\nthe cat, a dog\nbirds, at dawn\n", "later.csv")
    assert encoder.texts(str(later)).tolist() == ["the cat, a dog", "birds, at dawn"]
    assert Encoder(["the cat", "a dog"]).texts(save("comment\nthe dog\n", "one.csv")).tolist() == ["the dog"]
    assert encoder.texts(save("n,text\n1,a cat\n", "two.csv")).tolist() == ["a cat"]
    assert encoder.texts("the cat").tolist() == ["the cat"]
    with pytest.raises(FileNotFoundError):
        encoder.transform("absent.csv")


def test_mostly_unseen_values_and_words_are_reported():
    pool = noise().assign(note=[f"word{i} is on line{i}" for i in range(60)])
    encoder = Encoder(pool)
    with pytest.warns(UserWarning, match="'shop'.*60 of 60"):
        encoder.transform(pool.assign(shop="elsewhere"))
    with pytest.warns(UserWarning, match="'note'.*words"):
        encoder.transform(pool.assign(note="ganz andere Wörter"))
    encoder.transform(pool.assign(shop=["new", "a", "b"] * 20))


def test_ignored_columns_and_keys_are_no_reason_to_refuse_a_file(save):
    path = save("ref,page,x\n" + "".join(f"{i},{i % 7},0.5\n" for i in range(30)) + "x1,S16,1.5\n")
    encoder = Encoder(path, key="REF", ignore=["page"])
    assert encoder.roles == {"ref": "key", "page": "ignored", "x": "feature"}
    assert encoder.cells.iloc[-1].tolist() == ["x1", "S16", "1.5"]
    with pytest.raises(ValueError, match="must be a path"):
        Encoder(noise(), sep=";")


def test_a_workbooks_cells_are_its_own_values(tmp_path):
    rows = [["007", 2, 1.25, pd.Timestamp("2024-01-31 10:00"), "NA"], ["x", 3, 0.5, "", "b"]]
    pd.DataFrame(rows, columns=list("abcde")).to_excel(
        tmp_path / "book.xlsx", index=False, startrow=2, startcol=1
    )
    assert Encoder(tmp_path / "book.xlsx").cells.to_numpy().tolist() == rows


def test_quantities_are_what_a_spreadsheet_would_hold(save):
    path = save("rate,day,x\n50%,31/01/2024,0.5\n25%,01/02/2024,1.5\n")
    found = {name: values.tolist() for name, values in Encoder(pd.read_csv(path)).quantities().items()}
    assert found == {"rate": [0.5, 0.25], "day": [pd.Timestamp("2024-01-31"), pd.Timestamp("2024-02-01")]}
    assert Encoder(read_table(path)).quantities()["rate"].tolist() == [0.5, 0.25]


def test_an_encoder_travels_without_the_pool(save):
    pool = noise().assign(secret=[f"hush{i}" for i in range(60)], ref=[f"k{i}z" for i in range(60)])
    pool.loc[::7, "size"] = np.nan
    encoder = Encoder(
        path := save(pool.assign(whole=np.arange(60) % 4).to_csv(index=False)), ignore=["secret"]
    )
    stored = pickle.dumps(encoder.without_pool())
    assert not any(word in stored for word in (b"hush", b"k59z", path.name.encode()))
    light, rows = pickle.loads(stored), pool[["shop", "size"]].assign(whole=np.nan)
    assert_array_equal(light.transform(rows), encoder.transform(rows))
    assert_array_equal(light.transform(path), encoder.X)
    assert light.columns.equals(encoder.columns)


def test_text_columns_and_their_features():
    titles = [f"title {i} of many" for i in range(8)]
    encoder = Encoder(pd.DataFrame({"title": titles, "x": [0.5, np.nan] * 4, "more": ["NA", *titles[1:]]}))
    assert encoder.text_columns == ["title", "more"]
    assert encoder.texts()[:2].tolist() == [titles[0], f"{titles[1]}\n{titles[1]}"]
    assert_array_equal(encoder.X[:, ~encoder.words], [[0.5, 0], [0.5, 1]] * 4)
    assert Encoder(noise()).texts() is None


@pytest.mark.parametrize("tick", ["1", "TRUE", "x"])
def test_a_tick_box_is_a_feature(save, tick):
    path = save(csv([tick, "", "", tick]))
    for pool in (path, pd.read_csv(path)):
        X = Encoder(pool).X
        assert (X[0] != X[1]).any() and (X[0] == X[3]).all()


def test_a_column_that_is_blank_in_the_pool_may_hold_anything_later(save):
    encoder = Encoder(save(csv(["", ""])))
    assert_array_equal(encoder.transform(save(csv(["a note"]), "later.csv")), [[0.5]])


@pytest.mark.parametrize(
    ("name", "values", "treatment"),
    [
        ("zip", 10_000 + 100 * np.arange(20), "category"),
        ("area", np.random.default_rng(0).integers(10_000, 99_999, 20), "category"),
        ("price", 1_999 + 500 * np.arange(20), "number"),
        ("year", 1990 + np.arange(20), "number"),
        ("c", [f"${i},234.50" for i in range(1, 21)], "number"),
        ("c", [f"{i}.5%" for i in range(20)], "number"),
        ("c", [f"{i},5" for i in range(20)], "number"),
        *(
            ("c", pd.date_range("2024-05-01", periods=20).strftime(form), "date")
            for form in ("%d.%m.%y", "%Y.%m.%d", "%d%b%Y", "%b %d %Y")
        ),
    ],
)
def test_columns_are_known_by_their_values(name, values, treatment):
    assert Encoder(pd.DataFrame({name: np.tile(values, 10)})).columns.loc[name, "treatment"] == treatment


def test_keep_and_dtype_are_the_users_word(save):
    pool = noise().assign(rank=np.arange(60), zip=np.arange(60) % 9, label=["a", "b"] * 30)
    encoder = Encoder(pool, keep=["rank", "zip", "label"])
    assert encoder.columns["treatment"].tolist() == ["number", "category", "number", "number", "category"]
    assert_array_equal(Encoder(encoder.table(pool)).X, encoder.X)
    assert Encoder(save(csv([1, 2, 3] * 4)), dtype={"c": str}).columns.loc["c", "treatment"] == "category"


def test_image_paths_get_advice(tmp_path):
    paths = [tmp_path / f"my photos/cat {i}.JPG" for i in range(30)]
    for pool in (paths, [*map(str, paths)], pd.DataFrame({"file": [*map(str, paths)], "id": range(30)})):
        with pytest.raises(ValueError, match="embedding"):
            Encoder(pool)


CLASSES = np.random.default_rng(1).choice(["fraud", "ok"], 60)


@pytest.mark.parametrize(
    "name", ["label", "Class", "label_included", "groundTruth", "y", "category", "included"]
)
def test_a_label_like_column_and_its_copy_are_left_out_and_reported(name):
    pool = noise().assign(**{name: CLASSES}, flag=(CLASSES == "fraud").astype(int))
    with pytest.warns(UserWarning, match=f"'flag' .a copy of '{name}'.*looks like a label.*keep="):
        encoder = Encoder(pool)
    assert_array_equal(encoder.X, Encoder(noise()).X)
    assert encoder.roles[name] == encoder.roles["flag"] == "answer"
    assert list(encoder.table(pool)) == ["size", "shop"]


def test_the_label_given_to_read_table_and_copies_of_a_partly_known_label(save):
    path = save(noise().assign(verdict=CLASSES).to_csv(index=False))
    with pytest.warns(UserWarning, match="'verdict'"):
        assert Encoder(read_table(path, label="verdict")[:50]).roles["verdict"] == "answer"
    for n, copy in [(25, CLASSES == "ok"), (6, pd.Series(CLASSES[:6] == "ok") * 1.0)]:
        with pytest.warns(UserWarning, match="'other' .a copy of 'verdict'"):
            Encoder(noise().assign(verdict=pd.Series(CLASSES[:n]), other=copy), label="verdict")


def test_features_that_only_sound_like_labels_stay():
    pool = noise().assign(x=0.5, y=np.arange(60) % 11, category=["a", "b", "c"] * 20, verdict=CLASSES)
    pool["label"] = [f"product {i} in a box" for i in range(60)]
    encoder = Encoder(pool, label="verdict")
    assert list(encoder.roles.values()).count("feature") == 6
    assert_array_equal(Encoder(encoder.table(pool)).X, encoder.X)


@pytest.mark.parametrize("prefix", ["", "caal_"])
def test_an_export_gives_only_real_labels(prefix):
    added = {
        "label": [1, 0, 1, 0, 1, 0],
        "source": ["labelled", "audit", "predicted", "predicted", "predicted", "labelled"],
        "prediction": [1.0, 1.0, 1.0, 0.0, 0.0, 0.0],
        "confidence": 0.75,
    }
    pool = noise(6).assign(**{prefix + name: values for name, values in added.items()})
    with pytest.warns(UserWarning, match="confidence' .added by an export"):
        encoder = Encoder(pool, label=prefix + "label")
    assert encoder.labels.to_dict() == {0: 1, 1: 0, 4: 1, 5: 0}
    assert_array_equal(encoder.X, Encoder(noise(6)).X)
    with pytest.raises(ValueError, match="added by an export"):
        Encoder(pool, label=prefix + "prediction")
    again = pool.assign(**{f"caal_{prefix}{name}": values for name, values in added.items()})
    with pytest.warns(UserWarning, match="added by an export"):
        encoder = Encoder(again, label=prefix + "label")
    assert (len(encoder.labels), list(encoder.table(again))) == (4, ["size", "shop"])


def test_a_feature_that_an_exports_predictions_follow_is_no_copy_of_the_label():
    pool = noise().assign(paid=CLASSES == "ok", label=CLASSES, source="predicted", prediction=CLASSES)
    with pytest.warns(UserWarning, match="added by an export"):
        assert Encoder(pool, label="label").roles["paid"] == "feature"


@pytest.mark.parametrize("form", [str, lambda cell: cell])
def test_labels_in_lists(form):
    pool = pd.DataFrame({"x": 0.5, "tags": [*map(form, [["a"], [], ["b, c"], []])]})
    assert Encoder(pool, "tags").labels.to_dict() == {0: "a", 2: "b, c"}
    with pytest.raises(ValueError, match="several labels"):
        Encoder(pool.assign(tags=[form(["a", "b"])] * 4), "tags")


def test_minus_one_for_no_label_is_not_taken_for_a_class(save):
    path = save("x,y\n" + "".join(f"-1,{y}\n" for y in [0, 1, 0] + [-1] * 9))
    with pytest.raises(ValueError, match=r"-1 in 9 of 12.*na_values=\{'y': \['-1'\]\}.*keep="):
        Encoder(path, "y")
    encoder = Encoder(path, "y", na_values={"y": ["-1"]})
    assert (encoder.labels.tolist(), encoder.X.max()) == ([0, 1, 0], -1)
    assert len(Encoder(path, "y", keep=["y"]).labels) == 12
    assert len(Encoder(pd.DataFrame({"x": 0.5, "y": [-1, -1, -1, 1]}), "y").labels) == 4


def test_amounts_are_refused_as_labels_but_many_classes_are_not():
    rng = np.random.default_rng(0)
    for amounts in (rng.random(40), rng.integers(1, 10**5, 300), np.arange(300).astype(str)):
        with pytest.raises(ValueError, match="amounts or ids"):
            Encoder(pd.DataFrame({"x": 0.5, "price": amounts}), "price")
    assert Encoder(pd.DataFrame({"x": 0.5, "kind": np.arange(300) % 150}), "kind").labels.nunique() == 150


def test_class_names_fold_across_unicode_forms():
    assert folded("Cafe\u0301") == folded("CAFÉ") != folded("cafe")
    pool = pd.DataFrame({"x": 0.5, "y": ["ok", "ｏｋ", "ok", "né", "ne\u0301"]})
    assert Encoder(pool, "y").labels.tolist() == ["ok", "ok", "ok", "né", "né"]


def test_a_column_that_reproduces_the_labels_is_found():
    rng, is_fraud = np.random.default_rng(0), CLASSES == "fraud"
    pool = noise().assign(
        flag=is_fraud,
        desk=np.where(is_fraud, "risk", rng.choice(["front", "back"], 60)),
        refund=np.where(is_fraud, rng.random(60), np.nan),
        score=is_fraud + rng.random(60),
    )
    encoder, rows = Encoder(pool), np.arange(60)
    assert encoder.leaks(rows, CLASSES) == ["flag", "desk", "refund", "score"]
    assert encoder.leaks(rows[:25], CLASSES[:25]) == ["flag", "desk", "refund"]
    slipped = ["ok" if is_fraud[0] else "fraud", *CLASSES[1:]]
    assert encoder.leaks(rows, slipped) == ["flag", "desk", "refund"]
    assert encoder.leaks(rows[:8], CLASSES[:8]) == encoder.leaks([], []) == []
    assert Encoder(pool, keep=["flag", "desk"]).leaks(rows, CLASSES) == ["refund", "score"]


def test_unrelated_columns_raise_no_alarm_as_labels_come_in():
    rng = np.random.default_rng(0)
    encoder = Encoder(pd.DataFrame(rng.geometric(np.linspace(0.05, 0.97, 40), (60, 40))))
    for share in (0.05, 0.2, 0.5):
        labels = rng.random(60) < share
        assert not any(encoder.leaks(np.arange(n), labels[:n]) for n in range(1, 61, 2))


def reference(i, note=""):
    fields = {"AD": "Owl Institute, " * 90, "N1": note, "AB": f"We watched {i} owls hunt.", "TI": f"Owls {i}"}
    return "TY  - JOUR\n" + "".join(f"{tag}  - {text}\n" for tag, text in fields.items() if text) + "ER  - \n"


def test_of_references_the_model_reads_the_title_and_abstract_alone(save):
    files = [str(save(reference(1) + reference(2), "a.ris")), save(reference(3), "b.ris")]
    encoder = Encoder(files)
    assert encoder.texts().tolist() == [f"Owls {i}\nWe watched {i} owls hunt." for i in (1, 2, 3)]
    plain = Encoder(read_table(files)[["title", "abstract"]])
    assert (encoder.X != plain.X).nnz == (encoder.transform(files[1:]) != plain.X[2]).nnz == 0
    assert (encoder.id_columns, len(encoder.paths)) == (["reference_id"], 2)


def test_another_tools_decisions_are_offered_as_labels(save):
    path = save(
        reference(1, "ASReview_relevant") + reference(2, "ASReview_irrelevant") + reference(3), "a.ris"
    )
    with pytest.warns(UserWarning, match="'decision' .another tool's decisions.*label="):
        encoder = Encoder(path)
    assert [name for name, role in encoder.roles.items() if role == "feature"] == ["title", "abstract"]
    assert Encoder(path, "decision").labels.to_dict() == {0: "relevant", 1: "irrelevant"}


def test_na_values_settles_that_a_word_in_the_label_column_is_a_gap(save):
    path = save("x,y\n" + "0.5,wet\n1.5,dry\n2.5,NA\n" * 3)
    assert set(Encoder(path, "y", na_values={"y": ["NA"]}).labels) == {"wet", "dry"}
