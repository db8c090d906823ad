"""Turning what a person typed into a class."""

import math
import unicodedata
from collections.abc import Collection
from typing import Any

from caal_core.data.names import folded


def as_class(text: str, known: Collection[Any]) -> Any:
    """The known class that the text names, or else a new class of the same type as the others.

    Case, outer spaces and Unicode's forms of a letter make no difference, nor does a spreadsheet's way of
    writing a number.

    >>> as_class(" FRAUD", ["fraud", "ok"]), as_class("1.0", [0, 1]), as_class("2", [0, 1])
    ('fraud', 1, 2)
    """
    name, number = unicodedata.normalize("NFC", text).strip(), _number(folded(text))
    if not folded(name):
        raise ValueError("A class needs a name.")
    for matches in (
        [label for label in known if str(label) == text],
        [label for label in known if folded(label) == folded(name)],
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
