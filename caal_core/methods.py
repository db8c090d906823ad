"""The named methods."""

from __future__ import annotations

from caal_core.data.softening import soften
from caal_core.data.standardising import standardise
from caal_core.method import Method
from caal_core.models.committee import Committee
from caal_core.models.harmonic import Harmonic, least_risk
from caal_core.models.linear_svm import LinearSVM
from caal_core.models.svm import FAIR_SVM, PAPER_SVM
from caal_core.models.tsvm import TransductiveSVM
from caal_core.queries.coverage import SettleDoubt
from caal_core.queries.qbm import QBM
from caal_core.queries.sampling import at_random
from caal_core.queries.uncertainty import entropy, margin
from caal_core.sampling.augmentation import ClassAugmenter
from caal_core.sampling.spo import SPO

METHODS = {
    method.name: method
    for method in [
        Method("auto", prepare=soften, start=SettleDoubt(), model=Committee(), query=SettleDoubt()),
        Method("caal", augment=ClassAugmenter(), balance=SPO(), model=PAPER_SVM, query=entropy),
        Method("caal-no-spo", augment=ClassAugmenter(), model=PAPER_SVM, query=entropy),
        Method("entropy", model=PAPER_SVM, query=entropy),
        Method("random", start=at_random, model=PAPER_SVM, query=at_random),
        Method("entropy+spo", balance=SPO(), model=PAPER_SVM, query=entropy),
        Method("random+spo", start=at_random, balance=SPO(), model=PAPER_SVM, query=at_random),
        Method("margin", model=FAIR_SVM, query=margin),
        Method("svm-al", model=PAPER_SVM, query=margin),
        Method("harmonic", model=Harmonic(), query=least_risk),
        Method("tsvm", model=TransductiveSVM(), query=entropy),
        Method("qbm", prepare=standardise, model=LinearSVM(), query=QBM()),
        Method("qbm-cv", prepare=standardise, model=LinearSVM(), query=QBM(folds=3)),
    ]
}
