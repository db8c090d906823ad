"""What the README and the manual say of the papers is what the committed results say."""

import pandas as pd
import pytest

from support.caal.claims import caal_claims
from support.caal.readings import as_one_table
from support.claims import as_markdown, as_table
from support.notebook import FIGURES
from support.qbm.claims import qbm_claims

CLAIMS = pd.read_csv(FIGURES / "claims.csv")
README, MANUAL = (
    (FIGURES.parent / name).read_text(encoding="utf-8") for name in ("README.md", "docs/reproduction.md")
)
FEWER, MARGIN = "CAAL needs fewer cycles than entropy", "CAAL starts better than margin on a balanced SVM"
NOMAO, TOPICS = "QBM beats uncertainty on nomao with {}", "SVM, 50 topics"
PAIRS = ("atheism-religion", "graphics-windows")
FINDINGS = [  # the README's words, with a place for the size of each claim that they rest on, and its verdict
    (
        "takes {:.1f} times as many if the SVM predicts by its sign, and {:.1f} times by",
        [(FEWER, "sign"), (FEWER, "sigmoid")],
        "supported",
    ),
    (
        "starts {:.1f} and {:.1f} points of G-mean above CAAL, though neither lead is clear",
        [(MARGIN, "sign"), (MARGIN, "sigmoid")],
        "undecided",
    ),
    (
        "No reading of CAAL reproduces all of its paper",
        [("Some reading of Algorithm 1 passes every check from the paper's text", "")],
        "contradicted",
    ),
    ("its curve falls by {:.0f} points", [("CAAL's curve is steady on pima", "sigmoid")], "contradicted"),
    (
        "trails uncertainty sampling on Nomao, by {:.1f} points with the SVM and {:.1f} with AdaBoost",
        [(NOMAO.format(name), "") for name in ("SVM", "AdaBoost")],
        "contradicted",
    ),
    (
        "mostly random sampling, and cannot be tested",
        [(f"QBM beats uncertainty on {on} with {by}", "") for on in PAIRS for by in ("SVM", "AdaBoost")],
        "not testable",
    ),
    (
        "beats uncertainty sampling by {:.1f} and {:.1f} points",
        [(f"QBM beats uncertainty on {on} with SVM", TOPICS) for on in PAIRS],
        "supported",
    ),
    (
        "does not clearly beat random sampling",
        [(f"QBM beats random on {on} with SVM", TOPICS) for on in PAIRS],
        "undecided",
    ),
]


@pytest.mark.parametrize(("words", "claims", "verdict"), FINDINGS)
def test_the_readmes_findings_are_the_committed_claims(words, claims, verdict):
    rows = CLAIMS.fillna({"variant": ""}).set_index(["claim", "variant"]).loc[claims]
    assert set(rows["verdict"]) == {verdict}
    assert words.format(*rows["ours"].abs()) in " ".join(README.split())


def test_the_manuals_tables_are_the_committed_ones():
    assert as_markdown(CLAIMS[CLAIMS["key"]], measures=False) in MANUAL
    assert as_one_table(pd.read_csv(FIGURES / "caal_readings.csv")) in MANUAL


def test_the_committed_claims_follow_from_the_committed_runs():
    judged = as_table(caal_claims(FIGURES) + qbm_claims(FIGURES))
    assert judged["verdict"].tolist() == CLAIMS["verdict"].tolist()
    assert judged["ours"].tolist() == pytest.approx(CLAIMS["ours"].tolist(), rel=1e-4, abs=1e-6)
    assert all((FIGURES / name).is_file() for name in CLAIMS["figure"])
