"""The decisions that ASReview and Rayyan leave in their exports."""

import re

import pandas as pd

from caal_core.data.tables.fields import cells_of

DECISION = "decision"
RELEVANT, IRRELEVANT = "relevant", "irrelevant"
ASREVIEW_NOTES = {True: "ASReview_relevant", False: "ASReview_irrelevant", None: "ASReview_not_seen"}
ASREVIEW_NOTE = re.compile(r"(?:<p>)?ASReview_(relevant|irrelevant|not_seen)(?:</p>)?(?:\n|; )?")
ASREVIEW_COLUMNS = ("asreview_label", "included")  # of its versions 2 and 1
VERDICTS = {
    "1": RELEVANT, "1.0": RELEVANT, "Included": RELEVANT, "relevant": RELEVANT,
    "0": IRRELEVANT, "0.0": IRRELEVANT, "Excluded": IRRELEVANT, "irrelevant": IRRELEVANT,
}  # fmt: skip


def with_decisions(table: pd.DataFrame) -> pd.DataFrame:
    """One file's references, with a column of decisions if they hold any and have no such column yet."""
    notes = cells_of(table, "notes")
    found = pd.Series([text and _in_notes(text) for text in notes.tolist()], table.index, dtype="str")
    for name in ASREVIEW_COLUMNS:
        found = found.mask(found == "", cells_of(table, name).map(VERDICTS).fillna("").astype("str"))
    if notes.str.contains("ASReview_").any():  # an export writes these afresh
        table = table.assign(notes=[ASREVIEW_NOTE.sub("", text).strip() for text in notes.tolist()])
    return table.assign(**{DECISION: found}) if found.any() and DECISION not in table else table


def _in_notes(notes: str) -> str:
    """ASReview's decision, or else the one that all of Rayyan's reviewers made, or a blank."""
    if (ours := ASREVIEW_NOTE.search(notes)) and ours[1] in VERDICTS:
        return ours[1]
    rayyan = re.search(r"RAYYAN-INCLUSION: *\{(.*?)\}", notes)
    votes = {*re.findall(r'(?:=>|=&gt;|:) *"(\w+)"', rayyan[1])} if rayyan else set()
    return VERDICTS.get(votes.pop(), "") if len(votes) == 1 else ""
