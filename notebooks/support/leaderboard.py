"""For `my_method.ipynb`: a newcomer's rivals on the benchmark, and the leaderboard as LaTeX."""

import pandas as pd

from caal_core.study.latex import as_latex
from caal_core.study.sections import BEST
from support.benchmark.results import BUDGETS

FIRST = ("margin", "random")  # the rivals that any reader looks for


def rivals(places: pd.DataFrame, newcomer: str, model: str) -> list[str]:
    """The other peers on this model: margin and random sampling, then the rest in the leaderboard's order.

    >>> names = ["BADGE, svm", "mine, svm", "margin, svm C=10", "margin, svm"]
    >>> rivals(pd.DataFrame(index=names), "mine, svm", "svm")
    ['margin, svm', 'BADGE, svm']
    """
    found = [name for name in places.index if name.endswith(f", {model}") and name != newcomer]
    return sorted(found, key=lambda name: name.partition(",")[0] not in FIRST)


def typeset(places: pd.DataFrame, curves: pd.DataFrame) -> str:
    """A table from `results.places`, made of these curves, with each first place in bold."""
    scores, ranks = (places.xs(kind, axis=1, level=1) for kind in ("score", "place"))
    *early, last = map(str, BUDGETS)
    caption = (
        f"Mean score in percent at {', '.join(early)} and {last} labels, and its place, "
        f"over {curves['dataset'].nunique()} tasks in {curves['run'].nunique()} runs. The best is in bold."
    )
    cells = scores.map("{:.1f}".format) + ranks.map(" ({})".format)
    return as_latex(cells, caption, ranks.map(lambda place: BEST if place == 1 else ""))
