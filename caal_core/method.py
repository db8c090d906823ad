"""A method: the parts of one active-learning cycle, as a value."""

from __future__ import annotations

import dataclasses
import sys
from typing import Any

from caal_core.checks import as_count
from caal_core.data.scaling import unit_range
from caal_core.models.classifier import Classifier
from caal_core.models.svm import FAIR_SVM
from caal_core.queries.sampling import spread
from caal_core.queries.uncertainty import margin


@dataclasses.dataclass(frozen=True)
class Method:
    """Names the parts of a cycle; `caal_core.parts` gives their signatures.

    The defaults are margin sampling on a balanced SVM. `model` may be any scikit-learn classifier.

    >>> Method.named("caal").replace(name="caal-no-spo", balance=None)
    """

    name: str
    prepare: Any = unit_range
    start: Any = spread
    augment: Any = None
    balance: Any = None
    model: Any = FAIR_SVM
    query: Any = margin
    working_set: int | None = None  # the most rows to work on at a time; by default what the parts can bear

    def __post_init__(self) -> None:
        if not hasattr(self.model, "bind"):
            object.__setattr__(self, "model", Classifier(self.model))
        for place in ("prepare", "start", "augment", "balance", "query"):
            part, optional = getattr(self, place), place in ("augment", "balance")
            if not (callable(part) or hasattr(part, "bind") or (optional and part is None)):
                raise TypeError(f"A method's {place} is a function or has bind(pool), unlike {part!r}.")
        if self.working_set is not None and as_count(self.working_set, "working_set") < 2:
            raise ValueError("A working set needs two rows or more.")

    @staticmethod
    def named(method: str | Method) -> Method:
        """The method of that name. A method value is returned as it is."""
        from caal_core.methods import METHODS

        if isinstance(method, Method):
            return method
        if not isinstance(method, str) or method not in METHODS:
            raise ValueError(f"Unknown method {method!r}. Give a Method or one of: {', '.join(METHODS)}.")
        return METHODS[method]

    def replace(self, **changes: Any) -> Method:
        return dataclasses.replace(self, **changes)

    def using(self, classifier: Any) -> Method:
        """This method with a scikit-learn classifier in its model's place, if one is given."""
        if classifier is None:
            return self
        own_rule = getattr(self.model, "using", None)
        return self.replace(model=own_rule(classifier) if own_rule else classifier)

    @property
    def max_rows(self) -> int:
        """The largest pool that is worked on whole."""
        return self.working_set or self._least("max_rows")

    @property
    def max_classes(self) -> int:
        return self._least("max_classes")

    def _least(self, limit: str) -> int:
        parts = (self.start, self.augment, self.balance, self.model, self.query)
        return min(getattr(part, limit, None) or sys.maxsize for part in parts)
