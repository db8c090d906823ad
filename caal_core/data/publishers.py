"""Where each set is published, and how the publisher's file becomes a table with the label last."""

import re
import tarfile
import zipfile
from collections.abc import Callable
from io import BytesIO

import pandas as pd

from caal_core.data.catalogue import BANKING, CATALOGUE, NEWSGROUPS, SPLITS, STEEL_FEATURES, TWENTY_GROUPS
from caal_core.data.copies import joined_splits
from caal_core.data.download import Source

_FAULTS = list(CATALOGUE["steel"].counts)


def _named(table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis([*(f"x{i}" for i in range(1, table.shape[1])), "class"], axis=1)


def _headless(file: BytesIO) -> pd.DataFrame:
    return _named(pd.read_csv(file, header=None))


def _tabbed(file: BytesIO) -> pd.DataFrame:
    return _named(pd.read_csv(file, header=None, sep="\t"))


def _openml(file: BytesIO) -> pd.DataFrame:
    return _named(pd.read_csv(BytesIO(_after_header(file)), header=None, quotechar="'", comment="%"))


def _wave(file: BytesIO) -> pd.DataFrame:
    table = pd.read_csv(file)
    return _named(table.drop(columns="class").join(table["class"]))


def _steel(table: pd.DataFrame) -> pd.DataFrame:
    """Seven columns flag the fault. The original misspells one of them."""
    faults = table.rename(columns={"K_Scratch": "K_Scatch"})[_FAULTS].idxmax(axis=1)
    return table[STEEL_FEATURES].join(faults.rename("class"))


def _steel_csv(file: BytesIO) -> pd.DataFrame:
    return _steel(pd.read_csv(file))


def _steel_zip(file: BytesIO) -> pd.DataFrame:
    with zipfile.ZipFile(file) as archive, archive.open("Faults.NNA") as rows:
        return _steel(pd.read_csv(rows, sep="\t", names=STEEL_FEATURES + _FAULTS))


def _leaves_zip(file: BytesIO) -> pd.DataFrame:
    with zipfile.ZipFile(file) as archive:
        parts = [BytesIO(archive.read(f"SwedishLeaf_{part}.txt")) for part in ("TRAIN", "TEST")]
    table = pd.concat([pd.read_csv(part, header=None, sep=r"\s+") for part in parts], ignore_index=True)
    return _named(table.iloc[:, 1:].join(table[0].astype(int)))


def _leaves_ts(*files: BytesIO) -> pd.DataFrame:
    """After its header, a line of a `.ts` file has the values, a colon and the label."""
    return _headless(BytesIO(b"\n".join(_after_header(file).replace(b":", b",") for file in files)))


def _after_header(file: BytesIO) -> bytes:
    _, rows = re.split(rb"(?im)^@data\s*$", file.read())
    return rows


def _splice(file: BytesIO) -> pd.DataFrame:
    table = pd.read_csv(file, names=["class", "donor", "sequence"])
    return _named(pd.DataFrame([list(bases.strip()) for bases in table["sequence"]]).join(table["class"]))


def _banking(*files: BytesIO) -> pd.DataFrame:
    return joined_splits([pd.read_csv(file, keep_default_na=False) for file in files])


def _pairs_of_groups(file: BytesIO) -> pd.DataFrame:
    posts = _newsgroups(file)
    return posts[posts["group"].isin([group for name in NEWSGROUPS for group in CATALOGUE[name].counts])]


def _newsgroups(file: BytesIO) -> pd.DataFrame:
    posts = []
    with tarfile.open(fileobj=file) as archive:
        for member in archive:
            path = re.search(r"bydate-(train|test)/([^/]+)/(\d+)$", member.name)
            if path and (post := archive.extractfile(member)):
                posts.append((path[2], path[1], int(path[3]), post.read().decode("latin-1")))
    return pd.DataFrame(posts, columns=["group", "split", "id", "text"])


def _at(parse: Callable[[BytesIO], pd.DataFrame], *mirrors: str) -> list[Source]:
    return [Source((url,), parse) for url in mirrors]


_UCI = "https://archive.ics.uci.edu/static/public"
_UCI_FILES = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_OPENML = ("https://www.openml.org/data/download", "https://api.openml.org/data/v1/download")
_ZENODO = "https://zenodo.org/records/11198315/files"
_FIGSHARE = ("https://ndownloader.figshare.com/files", "https://api.figshare.com/v2/file/download")
_BY_DATE = [f"{host}/5975967" for host in _FIGSHARE]
_POLYAI = (
    "https://raw.githubusercontent.com/PolyAI-LDN/task-specific-datasets/"
    "57ec275d8078af65b7731c2a98be812d844a6d6b"
)

SOURCES = {  # in the order in which they are tried
    "steel": _at(_steel_zip, f"{_UCI}/198/steel+plates+faults.zip") + _at(_steel_csv, f"{_UCI}/198/data.csv"),
    "wave": _at(_wave, f"{_UCI}/107/data.csv"),
    "sleaf": [
        Source((f"{_ZENODO}/SwedishLeaf_TRAIN.ts", f"{_ZENODO}/SwedishLeaf_TEST.ts"), _leaves_ts),
        *_at(_leaves_zip, "https://www.timeseriesclassification.com/aeon-toolkit/SwedishLeaf.zip"),
    ],
    "nomao": _at(_openml, *(f"{host}/1592278/phpDYCOet" for host in _OPENML)),
    **{name: _at(_pairs_of_groups, *_BY_DATE) for name in NEWSGROUPS},
    TWENTY_GROUPS: _at(_newsgroups, *_BY_DATE),
    BANKING: [Source(tuple(f"{_POLYAI}/banking_data/{split}.csv" for split in SPLITS), _banking)],
    "ionosphere": _at(_headless, f"{_UCI_FILES}/ionosphere/ionosphere.data"),
    "banknote": _at(_headless, f"{_UCI_FILES}/00267/data_banknote_authentication.txt"),
    "splice": _at(_splice, f"{_UCI_FILES}/molecular-biology/splice-junction-gene-sequences/splice.data"),
    "spambase": _at(_headless, f"{_UCI_FILES}/spambase/spambase.data"),
    "shuttle": _at(_openml, *(f"{host}/4965262/shuttle.arff" for host in _OPENML)),
    "skin": _at(_tabbed, f"{_UCI_FILES}/00229/Skin_NonSkin.txt"),
}
