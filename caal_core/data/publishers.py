"""Where each set is published, and how the publisher's file becomes a table with the label last."""

from __future__ import annotations

import re
import tarfile
import zipfile
from collections.abc import Callable
from io import BytesIO
from typing import NamedTuple

import pandas as pd

from caal_core.data.catalogue import CATALOGUE, NEWSGROUPS

TIMEOUT = (4, 30)  # seconds to connect, and between bytes


class Source(NamedTuple):
    url: str
    parse: Callable[[BytesIO], pd.DataFrame]

    def fetch(self) -> pd.DataFrame:
        from pooch import HTTPDownloader

        reply = BytesIO()
        HTTPDownloader(timeout=TIMEOUT, chunk_size=1 << 16)(self.url, reply, None)
        reply.seek(0)
        return self.parse(reply)


def _named(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis([*(f"x{i}" for i in range(1, table.shape[1])), "class"], axis=1)


def _headless(file: BytesIO) -> pd.DataFrame:
    return _named(pd.read_csv(file, header=None))


def _tabbed(file: BytesIO) -> pd.DataFrame:
    return _named(pd.read_csv(file, header=None, sep="\t"))


def _openml(file: BytesIO) -> pd.DataFrame:
    _, rows = re.split(rb"(?im)^@data\s*$", file.read())
    return _named(pd.read_csv(BytesIO(rows), header=None, quotechar="'", comment="%"))


def _steel(file: BytesIO) -> pd.DataFrame:
    """The last seven columns flag the fault. Copies differ in how they spell the faults' names."""
    table, faults = pd.read_csv(file), list(CATALOGUE["steel"].counts)
    labels = table.iloc[:, -len(faults) :].set_axis(faults, axis=1).idxmax(axis=1)
    return table.iloc[:, : -len(faults)].join(labels.rename("class"))


def _swedish_leaf(file: BytesIO) -> pd.DataFrame:
    with zipfile.ZipFile(file) as archive:
        parts = [BytesIO(archive.read(f"SwedishLeaf_{part}.txt")) for part in ("TRAIN", "TEST")]
    table = pd.concat([pd.read_csv(part, header=None, sep=r"\s+") for part in parts], ignore_index=True)
    return _named(table.iloc[:, 1:].join(table[0].astype(int)))


def _splice(file: BytesIO) -> pd.DataFrame:
    table = pd.read_csv(file, names=["class", "donor", "sequence"])
    return _named(pd.DataFrame([list(bases.strip()) for bases in table["sequence"]]).join(table["class"]))


def _newsgroups(file: BytesIO) -> pd.DataFrame:
    groups = {group for name in NEWSGROUPS for group in CATALOGUE[name].counts}
    posts = []
    with tarfile.open(fileobj=file) as archive:
        for member in archive:
            path = re.search(r"bydate-(train|test)/([^/]+)/(\d+)$", member.name)
            if path and path[2] in groups and (post := archive.extractfile(member)):
                posts.append((path[2], path[1], int(path[3]), post.read().decode("latin-1")))
    table = pd.DataFrame(posts, columns=["group", "split", "id", "text"])
    return table.sort_values(["split", "group", "id"], ascending=[False, True, True])


_UCI = "https://archive.ics.uci.edu/static/public"
_UCI_FILES = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_OPENML = "https://www.openml.org/data/download"

SOURCES = {
    "steel": Source(f"{_UCI}/198/data.csv", _steel),
    "wave": Source(f"{_UCI}/107/data.csv", pd.read_csv),
    "sleaf": Source("https://www.timeseriesclassification.com/aeon-toolkit/SwedishLeaf.zip", _swedish_leaf),
    "nomao": Source(f"{_OPENML}/1592278/phpDYCOet", _openml),
    **dict.fromkeys(NEWSGROUPS, Source("https://ndownloader.figshare.com/files/5975967", _newsgroups)),
    "ionosphere": Source(f"{_UCI_FILES}/ionosphere/ionosphere.data", _headless),
    "banknote": Source(f"{_UCI_FILES}/00267/data_banknote_authentication.txt", _headless),
    "splice": Source(f"{_UCI_FILES}/molecular-biology/splice-junction-gene-sequences/splice.data", _splice),
    "spambase": Source(f"{_UCI_FILES}/spambase/spambase.data", _headless),
    "shuttle": Source(f"{_OPENML}/4965262/shuttle.arff", _openml),
    "skin": Source(f"{_UCI_FILES}/00229/Skin_NonSkin.txt", _tabbed),
}
