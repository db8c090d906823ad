"""The methods of QBM's experiments again, with other values of k."""

from collections.abc import Iterator

from caal_core.data.datasets import NEWSGROUPS
from caal_core.methods import Method
from support.qbm.protocol import CLASSIFIERS, rivals

NEIGHBOURS = (1, 3, 5, 10, 20)


def at_each_k(dataset: str, usual: int) -> Iterator[tuple[str, int, list[Method]]]:
    """A classifier's name, a `k`, and QBM with both baselines. On the newsgroups QBM is `qbm-cv`."""
    is_text = dataset in NEWSGROUPS
    for classifier in ["SVM"] if is_text else CLASSIFIERS:
        for k in sorted({*NEIGHBOURS, usual}):
            yield classifier, k, rivals(k, cv=is_text, model=CLASSIFIERS[classifier])[-3:]
