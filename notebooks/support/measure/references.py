"""Print the figures of docs/references.md: `python -m support.measure.references [N]`."""

import csv
import io
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from textwrap import wrap
from time import process_time

import numpy as np

from caal_core import read_table
from caal_core.data.tables.ris import write_ris

N_RECORDS, DUPLICATES = 50_000, 0.2

type Work = dict[str, list[str]]  # under RIS tags


def invented(n: int) -> list[Work]:
    """Records of a usual size: 250 words of abstract, six authors and eight keywords."""
    rng = np.random.default_rng(0)
    words = np.array([f"wörd{i}" if i % 500 == 499 else f"word{i}" for i in range(20_000)], dtype=object)
    works = []
    for i in range(round(n * (1 - DUPLICATES))):
        drawn = words[rng.zipf(1.2, 280) % len(words)].tolist()
        works.append(
            {
                "TI": [" ".join([*drawn[:12], str(i)])],
                "AU": [f"{name.title()}, A. B." for name in drawn[12:18]],
                "AB": [" ".join(drawn[30:])],
                "KW": drawn[18:26],
                "T2": [" ".join(drawn[26:30])],
                "PY": [str(1990 + i % 35)],
                "VL": [str(i % 90)],
                "DO": [f"10.1000/{i}"],
            }
        )
    return works + works[: n - len(works)]


def as_ris(work: Work) -> str:
    return "TY  - JOUR\n" + "".join(f"{tag}  - {v}\n" for tag in work for v in work[tag]) + "ER  - \n\n"


def as_pubmed(work: Work) -> str:
    tags = {"AU": "FAU", "KW": "OT", "T2": "JT", "PY": "DP", "VL": "VI", "DO": "AID"}
    work = work | {"AB": ["\n      ".join(wrap(work["AB"][0], 80))], "DO": [f"{work['DO'][0]} [doi]"]}
    return "PMID- 1\n" + "".join(f"{tags.get(tag, tag):4}- {v}\n" for tag in work for v in work[tag]) + "\n"


def as_bibtex(work: Work) -> str:
    names = ["title", "author", "abstract", "keywords", "journal", "year", "volume", "doi"]
    values = ((" and " if tag == "AU" else "; ").join(work[tag]) for tag in work)
    fields = "".join(f"  {name} = {{{value}}},\n" for name, value in zip(names, values, strict=True))
    return f"@article{{{work['DO'][0]},\n{fields}}}\n\n"


def as_csv(work: Work) -> str:
    csv.writer(line := io.StringIO()).writerow(map("; ".join, work.values()))
    return line.getvalue()


def main(n: int = N_RECORDS) -> None:
    """CPU seconds to read the records in each format, and to write them as RIS."""
    forms: dict[str, Callable[[Work], str]] = {
        "RIS": as_ris,
        "PubMed": as_pubmed,
        "BibTeX": as_bibtex,
        "CSV": as_csv,
    }
    heading = "Title,Authors,Abstract,Keywords,Journal,Year,Volume,DOI\n"
    works = invented(n)
    warnings.filterwarnings("ignore", "Of the .* records")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "search.txt")
        for name, form in forms.items():
            for some in works[:2], works:  # the first reading imports the parsers
                path.write_text(heading * (name == "CSV") + "".join(map(form, some)), encoding="utf-8")
                start = process_time()
                table = read_table(path)
            size, seconds = path.stat().st_size / 1e6, process_time() - start
            print(f"{name}: {n:,} records, {size:.0f} MB, {len(table):,} references, {seconds:.1f} s")
        start = process_time()
        write_ris(table, path, [None] * len(table))
        print(f"Writing them as RIS: {process_time() - start:.1f} s")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
