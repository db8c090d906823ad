"""`auto` with one thing taken away or exchanged, and peers given `auto`'s calibration."""

from dataclasses import replace
from typing import Any

from caal_core.auto.committee import Committee
from caal_core.auto.constants import CONSTANTS
from caal_core.auto.query import SettleDoubt
from caal_core.methods import Method
from support.benchmark.peers import MARGIN_PEERS, herding_then_margin, max_herding


def auto_with(name: str, **changes: Any) -> Method:
    """`auto` with other values of some constants, in its model and its queries alike."""
    constants = replace(CONSTANTS, **changes)
    query = SettleDoubt(constants)
    return Method.named("auto").replace(name=name, start=query, model=Committee(constants), query=query)


_AUTO, (*_, _SVM, _TREES) = Method.named("auto"), MARGIN_PEERS
ABLATIONS = [
    _AUTO.replace(name="auto's model, the peers' queries", start=max_herding, query=herding_then_margin),
    _TREES.replace(name=f"{_TREES.name} + auto's calibration", goal="f1"),
    _SVM.replace(name=f"{_SVM.name} + auto's calibration", goal="f1"),
    auto_with(
        "auto, no trees", forest_weight=0, disagreement_weight=0, ridge_weight=2 * CONSTANTS.ridge_weight
    ),
    auto_with(
        "auto, no ridges", ridge_weight=0, disagreement_weight=0, forest_weight=2 * CONSTANTS.forest_weight
    ),
    auto_with("auto, no outlier scores", search_outliers=0, search_clusters=0, outlier_penalty=0),
]
