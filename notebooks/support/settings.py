"""What a researcher may vary in the papers' notebooks. Values may arrive as text, as from `make`."""

import math
from dataclasses import dataclass, fields
from typing import Any

from caal_core.caal.augmentation import THRESHOLDS

PREDICTIONS = ("sign", "platt")
_NUMBERS = {  # the type and the least value of each
    "K": (float, 0),
    "Jr": (int, 1),
    "r": (float, 0),
    "k": (int, 1),
    "runs": (int, 1),
    "cycles": (int, 1),
    "batch_size": (int, 1),
}


@dataclass
class Settings:
    """The defaults are those of the committed figures. None leaves a value to the notebook.

    Parameters
    ----------
    K, Jr, r : CAAL's decay, the neighbours that make a row dense, and the radius (None measures it).
    threshold : the reading of CAAL's Algorithm 1, as for `ClassAugmenter`.
    k : QBM's number of labelled neighbours.
    runs, cycles, batch_size : the runs on each set, the batches in each run, and the rows in each batch.
    predict : whether CAAL's SVM predicts by the "sign" of its score, by "platt"'s sigmoid, or "both" ways.

    Examples
    --------
    >>> Settings(K="0.5", runs="3").changed()
    {'K': 0.5, 'runs': 3}
    """

    K: float = 3
    Jr: int = 5
    r: float | None = None
    threshold: str = THRESHOLDS[0]
    k: int = 5
    runs: int | None = None
    cycles: int | None = None
    batch_size: int | None = None
    predict: str | None = None

    def __post_init__(self) -> None:
        for name, (kind, least) in _NUMBERS.items():
            value = getattr(self, name)
            number = getattr(Settings, name) if value in (None, "") else _as_number(name, value, kind, least)
            setattr(self, name, number)
        if self.predict not in (*PREDICTIONS, "both", None):
            raise ValueError(f"predict must be 'sign', 'platt' or 'both', not {self.predict!r}.")
        if self.threshold not in THRESHOLDS:
            raise ValueError(f"threshold must be one of {', '.join(THRESHOLDS)}, not {self.threshold!r}.")

    @property
    def ways(self) -> tuple[str, ...]:
        """The ways of predicting to run."""
        return PREDICTIONS if self.predict in (None, "both") else (str(self.predict),)

    def changed(self) -> dict[str, Any]:
        """The settings that differ from their defaults."""
        return {f.name: getattr(self, f.name) for f in fields(self) if getattr(self, f.name) != f.default}


def _as_number(name: str, value: Any, kind: type, least: int) -> Any:
    try:
        number = float(value)
    except TypeError, ValueError:
        number = math.nan
    if not (least <= number < math.inf and kind(number) == number):
        what = "a whole number" if kind is int else "a number"
        raise ValueError(f"{name} must be {what} of at least {least}, not {value!r}.")
    return kind(number)
