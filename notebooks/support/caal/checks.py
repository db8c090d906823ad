"""What the CAAL paper's text says of its results, as checks on a reading of Algorithm 1.

A reading is a threshold w₀ with a way of predicting. The checks and their limits come from the text alone,
and were fixed before the readings were run. The paper counted its tables in one way, which it does not name,
so a reading passes all if it passes both checks of the tables under one rule of counting, and every other.
"""

from typing import NamedTuple

SMOOTHED = 5  # cycles over which a mean curve is averaged before its fall is measured
MEET_FROM = 70
CHECKED_DECAYS, CHECKED_NEIGHBOURS = (1, 3, 6), (3, 5, 10)  # about half and twice the paper's K and Jr


class Check(NamedTuple):
    """A reading passes if its measure is below the limit."""

    text: str  # what the paper says
    measure: str
    limit: float
    unit: str


_FACTOR = "Geometric mean of the factor between a published entry and ours, whichever is larger"
_SPREAD = "Mean over the sets of the gap in G-mean (cycles 1-100) between the best and the worst of"
CHECKS = {
    "CAAL's entries": Check("Tables 2 and 3 list CAAL's cycles", _FACTOR, 2, "times"),
    "Baselines' entries": Check("They list the cycles of four baselines", _FACTOR, 2, "times"),
    "Steady on Pima": Check(
        'The curves of Figure 3 are "relatively stable"',
        f"Largest fall of the mean G-mean from an earlier peak, over {SMOOTHED} cycles at a time",
        5,
        "points",
    ),
    "Figure 4's curves meet": Check(
        f'From cycle {MEET_FROM}, CAAL and CAAL without augmentation "saturate at about the same level"',
        f"Mean distance between the two mean curves on Pima, from cycle {MEET_FROM} on",
        2,
        "points",
    ),
    "Insensitive to K": Check(
        'Performance is "insensitive" to K',
        f"{_SPREAD} K = {CHECKED_DECAYS}, picked on other runs",
        2,
        "points",
    ),
    "Insensitive to Jr": Check(
        'Performance is "insensitive" to Jr',
        f"{_SPREAD} Jr = {CHECKED_NEIGHBOURS}, picked on other runs",
        2,
        "points",
    ),
}
