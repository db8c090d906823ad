"""Named sets load as the paper describes them, and only a correct download is ever cached."""

import gzip
import io
import os
import tarfile
import threading
import time
import zipfile
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import platformdirs
import pytest
from sklearn.datasets import load_breast_cancer

from caal_core.data import download
from caal_core.data.catalogue import DIGESTS, STEEL_FEATURES
from caal_core.data.columns.embeddings import is_embedding
from caal_core.data.datasets import (
    BUNDLED,
    CATALOGUE,
    NEWSGROUPS,
    PAPER_SETS,
    DatasetUnavailable,
    digest,
    is_available,
    load_dataset,
)
from caal_core.data.publishers import SOURCES
from caal_core.data.text.embedding import Pretrained

TABLE_1 = {  # positive and negative rows
    "steel": (673, 1268), "rwine": (681, 918), "cmc": (629, 844), "gcredit": (300, 700), "imseg": (330, 1980),
    "bcancer": (212, 357), "pima": (268, 500), "wave": (1696, 3304), "digits": (1144, 9848),
    "sleaf": (75, 1050),
}  # fmt: skip


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CAAL_DATA", str(tmp_path / "data"))
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / "user")
    return tmp_path / "data"


@pytest.fixture
def publisher(folder, monkeypatch):
    """A server on loopback in place of every publisher.

    A set's n-th source has the paths /n/0, /n/1 and so on. Each path gives its `replies` in turn, the last of
    them from then on. A reply is a body, a status, or a function that answers.
    """

    class Handler(BaseHTTPRequestHandler):
        replies, asked = {}, []

        def do_GET(self):
            self.asked.append(self.path)
            queue = self.replies.get(self.path, [404])
            reply = queue.pop(0) if len(queue) > 1 else queue[0]
            reply(self) if callable(reply) else self.answer(reply)

        def answer(self, reply, length=None):
            status, body = (reply, b"") if isinstance(reply, int) else (200, reply)
            self.send_response(status)
            self.send_header("Content-Length", str(length or len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        host = f"http://127.0.0.1:{server.server_port}"
        for name, sources in SOURCES.items():
            local = [
                source._replace(urls=tuple(f"{host}/{n}/{part}" for part in range(len(source.urls))))
                for n, source in enumerate(sources)
            ]
            monkeypatch.setitem(SOURCES, name, local)
        monkeypatch.setattr(download, "BACKOFF_SECONDS", 0)
        monkeypatch.delenv("CAAL_OFFLINE", raising=False)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield Handler
        server.shutdown()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def made_up(name, source=0, order=0, values=0):
    """Random X and y of the set's shape and class counts, and their files in the form that a source has."""
    entry = CATALOGUE[name]
    y = np.repeat(list(entry.counts), list(entry.counts.values()))
    X = np.random.default_rng(values).integers(0, 4, (len(y), entry.n_features))
    shuffle = np.random.default_rng(order).permutation(len(y))
    X, y = X[shuffle], y[shuffle]

    def lines(*blocks, sep=","):
        return "".join(sep.join(map(str, row)) + "\n" for row in np.column_stack(blocks).tolist()).encode()

    if name == "steel":
        flags = y[:, None] == list(entry.counts)
        names = [*STEEL_FEATURES, *(fault.replace("Scatch", "Scratch") for fault in entry.counts)]
        table = pd.DataFrame(np.c_[X, flags], columns=names).sample(frac=1, axis=1, random_state=order)
        return (
            X,
            y,
            [
                table.to_csv(index=False).encode()
                if source
                else zipped({"Faults.NNA": lines(X, flags, sep="\t")})
            ],
        )
    if name == "wave":
        return X, y, [b"class," + lines(np.arange(21)[None]) + lines(y, X)]
    if name in ("nomao", "shuttle"):
        return X, y, [b"@relation r\n@attribute a numeric\n\n@DATA\n%\n" + lines(X, y)]
    if name == "splice":
        X = np.array(list("ACGT"))[X]
        return X, y, [lines(y, y, ["   " + "".join(row) for row in X])]
    if name == "sleaf":
        parts = {"TRAIN": slice(500), "TEST": slice(500, None)}
        texts = {
            f"SwedishLeaf_{part}.txt": lines(y[rows] * 1.0, X[rows], sep="  ") for part, rows in parts.items()
        }
        series = [
            lines([",".join(map(str, row)) for row in X[rows]], y[rows], sep=":") for rows in parts.values()
        ]
        return (
            X,
            y,
            [zipped(texts)] if source else [b"#Leaves: 15\n@problemName L\n@data\r\n" + s for s in series],
        )
    return X, y, [lines(X, y, sep="\t" if name == "skin" else ",")]


@pytest.fixture
def steel(publisher, folder, monkeypatch):
    """A made-up steel set that stands for the known one: its X and y as they load, and its first file."""
    publisher.replies["/0/0"] = [file] = made_up("steel")[2]
    X, y = load_dataset("steel", binary=False, verify=False)
    monkeypatch.setitem(DIGESTS, "steel", digest(X, y))
    (folder / "steel.csv.gz").unlink()
    publisher.asked.clear()
    return X, y, file


def assert_loads_as(X, y):
    for found, expected in zip(load_dataset("steel", binary=False), (X, y), strict=True):
        np.testing.assert_array_equal(found, expected)


def rows_of(X, y):
    return sorted(zip(np.asarray(X).tolist(), y.tolist(), strict=True))


def test_the_catalogue_is_the_papers_table_1():
    assert tuple(TABLE_1) == PAPER_SETS
    assert set(BUNDLED) ^ set(SOURCES) == {name.removesuffix("-minilm") for name in CATALOGUE}


@pytest.mark.parametrize("name", [*BUNDLED, *SOURCES])
def test_a_set_has_its_shape_classes_and_digest(name):
    if not is_available(name) and name not in BUNDLED:
        pytest.skip("not cached")
    (X, y), entry = load_dataset(name), CATALOGUE[name]
    assert X.shape == (entry.n_rows, entry.n_features)
    assert isinstance(X, np.ndarray) == (entry.kind == "numbers")
    two = TABLE_1.get(name, (entry.n_positive, len(y) - entry.n_positive))
    assert Counter(y.tolist()) == (entry.counts if entry.positive is None else {1: two[0], 0: two[1]})


def test_bcancer_equals_scikit_learns_copy():
    (X, y), (expected, benign) = load_dataset("bcancer", binary=False), load_breast_cancer(return_X_y=True)
    assert rows_of(X, y) == rows_of(expected, np.where(benign, "B", "M"))


def test_a_bundled_set_ignores_the_cache(folder):
    folder.mkdir()
    (folder / "pima.csv.gz").write_bytes(b"rubbish")
    assert load_dataset("pima")[0].shape == (768, 8)


def test_an_unknown_name_lists_the_known():
    with pytest.raises(ValueError, match=r"'iris'.*pima"):
        load_dataset("iris")


@pytest.mark.parametrize(
    ("name", "source"),
    [(name, 0) for name in SOURCES if CATALOGUE[name].kind != "text"] + [("steel", 1), ("sleaf", 1)],
)
def test_a_download_is_parsed_and_cached(publisher, folder, name, source, monkeypatch):
    entry = CATALOGUE[name]
    monkeypatch.setitem(CATALOGUE, name, entry._replace(counts=dict.fromkeys(entry.counts, 40)))
    X, y, files = made_up(name, source)
    publisher.replies.update({f"/{source}/{part}": [file] for part, file in enumerate(files)})
    assert not is_available(name)
    assert rows_of(*load_dataset(name, binary=False, verify=False)) == rows_of(X, y)
    assert is_available(name) and publisher.asked.count(f"/{source}/0") == 1
    assert os.listdir(folder) == [f"{name}.csv.gz"]


def by_date(counts, text="café"):
    """An archive of newsgroups, as published."""
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        for group, count in counts.items():
            for i in range(count):
                member = tarfile.TarInfo(f"20news-bydate-{'test' if i < 1 else 'train'}/{group}/{i}")
                member.size = len(post := f"{text}\n{group}".encode("latin-1"))
                archive.addfile(member, io.BytesIO(post))
    return [file.getvalue()]


def shrink(monkeypatch, *names):
    """Give these sets three rows of each class."""
    for name in names:
        entry = CATALOGUE[name]
        monkeypatch.setitem(CATALOGUE, name, entry._replace(counts=dict.fromkeys(entry.counts, 3)))


def test_one_download_gives_both_newsgroup_pairs_which_vouch_for_the_twenty(publisher, monkeypatch):
    shrink(monkeypatch, *NEWSGROUPS, "20newsgroups")
    counts = CATALOGUE["20newsgroups"].counts
    publisher.replies["/0/0"] = by_date(counts)
    for name in NEWSGROUPS:
        X, y = load_dataset(name, binary=False, verify=False)
        assert X["text"].tolist() == [f"café\n{group}" for group in y]
        assert (X.index == "test").sum() == 2
        monkeypatch.setitem(DIGESTS, name, digest(X, y))
    assert publisher.asked.count("/0/0") == 1
    publisher.replies = {"/0/0": by_date(counts, "other"), "/1/0": by_date(counts)}
    X, y = load_dataset("20newsgroups")
    assert X["text"].tolist() == [f"café\n{group}" for group in y] and len(set(y)) == 20


@pytest.fixture
def banking(publisher, monkeypatch):
    """A made-up banking77, each of whose texts names its intent."""
    shrink(monkeypatch, "banking77")
    monkeypatch.setenv("CAAL_UNVERIFIED", "steel, banking77")
    intents = list(CATALOGUE["banking77"].counts)
    for part, words in enumerate((["Why", '"So",\n'], ["Help"])):
        rows = [(f"{word} {intent}", intent) for intent in intents for word in words]
        table = pd.DataFrame(rows, columns=["text", "category"])
        publisher.replies[f"/0/{part}"] = [table.to_csv(index=False).encode()]


def test_banking77_keeps_its_intents_and_its_split(banking):
    X, y = load_dataset("banking77")
    assert [text.split()[-1] for text in X["text"]] == y.tolist() and len(set(y)) == 77
    assert (X["text"].str.startswith("Help") == (X.index == "test")).all() and is_available("banking77")


def test_a_set_of_embeddings_has_its_texts_vectors_in_their_order(banking, real_model):
    (X, y), (texts, labels) = load_dataset("banking77-minilm"), load_dataset("banking77")
    assert X.shape == (231, 384) and (y == labels).all() and is_available("banking77-minilm")
    np.testing.assert_allclose(X[[200, 7]], Pretrained()(texts["text"].iloc[[200, 7]].tolist()))
    assert is_embedding(X)


def test_embeddings_without_the_model_are_refused(banking, monkeypatch):
    monkeypatch.setattr(Pretrained, "available", False)
    monkeypatch.setattr(Pretrained, "note", "words alone")
    with pytest.raises(DatasetUnavailable, match=r"caal\[text\]"):
        load_dataset("banking77-minilm")


@pytest.mark.parametrize("source", [0, 1])
def test_a_copy_with_its_rows_and_columns_shuffled_loads_the_same(publisher, steel, source):
    publisher.replies = {f"/{source}/0": made_up("steel", source, order=7)[2]}
    assert_loads_as(*steel[:2])
    assert publisher.asked[-1] == f"/{source}/0"


def test_so_does_a_shuffled_copy_in_the_cache(folder, steel):
    X, y, _ = steel
    table = pd.DataFrame(X, columns=STEEL_FEATURES).sample(frac=1, axis=1, random_state=0).assign(fault=y)
    table.sample(frac=1, random_state=0).to_csv(folder / "steel.csv.gz", index=False)
    assert_loads_as(X, y)


def test_the_order_is_neither_by_class_nor_by_value():
    X, y = load_dataset("imseg", binary=False)
    assert len(set(y[:40])) == 7
    assert abs(np.corrcoef(np.arange(len(y)), X[:, -1])[0, 1]) < 0.1


def test_sources_are_tried_in_turn_until_passing_errors_end(publisher, steel, capsys):
    X, y, file = steel
    cut_short = lambda handler: handler.answer(file[:5000], len(file))  # noqa: E731
    publisher.replies = {"/0/0": [502, 403, cut_short], "/1/0": [404, *made_up("steel", 1)[2]]}
    assert_loads_as(X, y)
    assert publisher.asked == ["/0/0"] * 3 + ["/1/0"] * 2
    assert "B/s" in capsys.readouterr().err  # the progress bar


def test_a_slow_reply_is_waited_for_and_a_stalled_one_is_asked_again(publisher, steel, monkeypatch):
    X, y, file = steel
    monkeypatch.setattr(download, "READ_SECONDS", 0.4)

    def trickle(handler):  # in all, slower than the limit between bytes
        handler.answer(b"", len(file))
        for piece in np.array_split(np.frombuffer(file, np.uint8), 25):
            time.sleep(0.02)
            handler.wfile.write(piece)

    publisher.replies = {"/0/0": [lambda handler: time.sleep(0.6), trickle]}
    assert_loads_as(X, y)
    assert publisher.asked == ["/0/0", "/0/0"]


def test_a_copy_with_the_known_values_is_preferred(publisher, steel):
    publisher.replies = {"/0/0": made_up("steel", values=1)[2], "/1/0": [502, *made_up("steel", 1)[2]]}
    assert_loads_as(*steel[:2])


def test_one_changed_value_is_refused_unless_the_copy_is_used_knowingly(folder, steel, monkeypatch):
    X, y, _ = steel
    X[100, 5] += 0.001
    pd.DataFrame(X).assign(fault=y).to_csv(folder / "steel.csv.gz", index=False)
    with pytest.raises(DatasetUnavailable, match=r"steel\.csv\.gz.*not the values.*verify=False"):
        load_dataset("steel")
    assert load_dataset("steel", verify=False)[0].sum() == pytest.approx(X.sum(), abs=1e-6)
    monkeypatch.setenv("CAAL_UNVERIFIED", "steel")
    assert len(load_dataset("steel")[1]) == len(y)


@pytest.mark.parametrize(("name", "error"), [("pima", ValueError), ("pima", OSError), ("steel", MemoryError)])
def test_a_failure_that_is_not_the_copys_fault_keeps_its_cause(folder, monkeypatch, name, error):
    def failing(*arguments, **options):
        raise error("the real cause")

    folder.mkdir()
    (folder / "steel.csv.gz").touch()
    monkeypatch.setattr(pd, "read_csv", failing)
    with pytest.raises(error, match=r"^the real cause$"):
        load_dataset(name)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda body: lambda handler: handler.answer(body[:5000], len(body)), "download failed"),
        (lambda body: body[:5000], "not this data set.*shape"),
        (lambda body: b"<html>Moved</html>", "not this data set"),
        (lambda body: b"", "not this data set"),
        (lambda body: body.replace(b"\n1,", b"\n0,"), "class counts"),
        (lambda body: body.replace(b",3\n", b",\n"), "empty cells"),
        (lambda body: 502, "502"),
        (lambda body: body, "not the values.*CAAL_UNVERIFIED=wave"),
    ],
)
def test_a_bad_reply_is_refused_and_leaves_no_cache(publisher, folder, fault, message):
    publisher.replies["/0/0"] = [fault(*made_up("wave")[2])]
    with pytest.raises(DatasetUnavailable, match=rf"(?s)/0/0: .*{message}.*wave\.csv\.gz.*CAAL_DATA"):
        load_dataset("wave")
    assert not list(folder.glob("*"))


def test_offline_asks_nobody(publisher, monkeypatch):
    monkeypatch.setenv("CAAL_OFFLINE", "1")
    with pytest.raises(DatasetUnavailable, match=r"CAAL_OFFLINE.*wave\.csv\.gz"):
        load_dataset("wave")
    assert not publisher.asked


def test_a_read_only_folder_sends_downloads_to_the_users_cache(publisher, folder, monkeypatch):
    folder.mkdir()
    monkeypatch.setattr(os, "access", lambda path, mode: path != folder)  # root ignores permissions
    publisher.replies["/0/0"] = made_up("banknote")[2]
    load_dataset("banknote", verify=False)
    assert os.listdir(folder) == [] and is_available("banknote")


@pytest.mark.parametrize("content", [b"rubbish", gzip.compress(b"a,class\n1,2\n")], ids=["damaged", "wrong"])
def test_a_bad_cached_copy_is_named(folder, content):
    folder.mkdir()
    (folder / "wave.csv.gz").write_bytes(content)
    with pytest.raises(DatasetUnavailable, match=r"wave\.csv\.gz is not a correct copy"):
        load_dataset("wave")
