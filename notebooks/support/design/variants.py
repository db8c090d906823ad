"""`auto` with other values of its constants."""

from dataclasses import replace
from functools import partial

from caal_core.auto.committee import Committee
from caal_core.auto.constants import CONSTANTS
from caal_core.auto.query import SettleDoubt
from caal_core.auto.scaling import rank_scale
from caal_core.methods import Method
from caal_core.parts import KeepEmbeddings


def auto_with(name: str, **changes: float) -> Method:
    """`auto` with other values of some constants, in its scaling, its model and its queries alike."""
    constants = replace(CONSTANTS, **changes)  # type: ignore[arg-type]
    scale, query = (
        KeepEmbeddings(partial(rank_scale, rank_share=constants.rank_share)),
        SettleDoubt(constants),
    )
    return Method.named("auto").replace(
        name=name, prepare=scale, start=query, model=Committee(constants), query=query
    )
