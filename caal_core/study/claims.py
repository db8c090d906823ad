"""A paper's empirical claim, with our measurement and a verdict."""

from __future__ import annotations

from typing import NamedTuple

HOLDS, HOLDS_IN_PART, DOES_NOT_HOLD = "holds", "holds in part", "does not hold"


class Claim(NamedTuple):
    paper: str
    claim: str
    published: str  # the paper's figure, or its words where it gives none
    ours: float
    low: float  # the 95% interval of `ours`
    high: float
    rule: str  # what `ours` measures, and how the verdict follows
    verdict: str


def verdict(holds: bool, in_part: bool) -> str:
    return HOLDS if holds else HOLDS_IN_PART if in_part else DOES_NOT_HOLD
