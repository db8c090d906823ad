"""The named methods."""

from __future__ import annotations

from caal_core.method import Method
from caal_core.models.svm import FAIR_SVM, PAPER_SVM
from caal_core.queries.sampling import at_random
from caal_core.queries.uncertainty import entropy, margin

METHODS = {
    method.name: method
    for method in [
        Method("caal", model=PAPER_SVM, query=entropy),
        Method("entropy", model=PAPER_SVM, query=entropy),
        Method("random", start=at_random, model=PAPER_SVM, query=at_random),
        Method("margin", model=FAIR_SVM, query=margin),
    ]
}
