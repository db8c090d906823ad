"""Turning what a person typed into a class."""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import Any

from caal_core.learner import ActiveLearner


def known_classes(learner: ActiveLearner) -> list[Any]:
    """The classes of the labels and of the audit's answers, in the order first given."""
    return list(dict.fromkeys(e.label for e in learner.ledger.entries.values() if e.label is not None))


def as_class(text: str, known: Collection[Any]) -> Any:
    """The known class that the text names, or else a new class of the same type as the others.

    Case and outer spaces make no difference, nor does a spreadsheet's way of writing a number.
    """
    name, number = text.strip(), _number(text)
    if not name:
        raise ValueError("A class needs a name.")
    for matches in (
        [label for label in known if str(label) == text],
        [label for label in known if str(label).strip().casefold() == name.casefold()],
        [label for label in known if number is not None and _rewritten(label, name, number)],
    ):
        if len(matches) > 1:
            raise ValueError(f"{text!r} could be any of the classes {matches}.")
        if matches:
            return matches[0]
    kinds = {type(label) for label in known}
    if kinds <= {bool} and name.casefold() in ("true", "false"):
        return name.casefold() == "true"
    if number is None or not kinds <= {int, float}:
        return name
    if name.removeprefix("-").isdecimal() and float not in kinds:
        return int(name) if str(int(name)) == name else name  # a code such as 007 stays text
    return number if kinds else name


def _rewritten(label: Any, name: str, number: float) -> bool:
    """Whether a spreadsheet could have turned the label into this name, as 007 into 7 or 0.5 into 0,5."""
    if isinstance(label, str):
        return _number(label) == number and name.replace(",", ".") == f"{number:.15g}"
    return bool(label == number)


def _number(text: str) -> float | None:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in text else None
