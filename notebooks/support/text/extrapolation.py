"""How many finds a search has yet to make, judged by how they have thinned out.

The order of asking is taken to follow a binormal ROC curve: once a part u of the other rows has been read,
a part F(u) = Φ(a + b Φ⁻¹(u)) of the class has been found. Where the finds so far fell gives a posterior over
a grid of such curves. Under each, with a prior of 1/R on the size R of the class, the number still unread
is negative binomial. The constants were chosen on the design reviews. On the others it overstates recall too
often, as `report.estimates` shows, so it is no part of the library.
"""

import numpy as np
from scipy.special import betainc, ndtr, ndtri, softmax

from caal_core.parts import Array

LOSSES = np.geomspace(0.02, 0.5, 24)  # the curves' values of 1 − ROC AUC,
SLOPES = np.linspace(0.5, 1.3, 6)  # and of b
TEMPERING = 0.3  # the likelihood's power, as real searches follow such curves only roughly
BINS, COUNTS = 12, 48  # of the places of the finds, and of the numbers of finds that may be left
MIN_FINDS, MIN_OTHERS = 5, 20  # among the rows read, before recall is estimated
QUANTILES = np.array([0.6, 0.975, 0.025])  # of the finds left: the first errs towards reading on


def likely_recall(hits: Array, unread: int, given: int) -> Array | None:
    """A best estimate of recall and the ends of its 95% range, with `given` finds from before the reading."""
    if hits.sum() < MIN_FINDS or (~hits).sum() < MIN_OTHERS:
        return None
    found = given + hits.sum()
    return found / (found + finds_left(hits, unread, QUANTILES))


def finds_left(hits: Array, unread: int, quantiles: Array) -> Array:
    """Quantiles of the number of finds among the unread rows. `hits` must hold a find."""
    places = np.cumsum(~hits)[hits] + 0.5  # the other rows that were read before each find
    n_finds, n_others = len(places), len(hits) - len(places)
    edges = np.geomspace(1, n_others + 1, BINS).clip(max=n_others + 1)
    losses, b = (values.reshape(-1, 1) for values in np.meshgrid(LOSSES, SLOPES))
    found = ndtr(-ndtri(losses) * np.hypot(1, b) + b * ndtri(edges / (n_others + unread + 2)))
    shares = np.diff(found, prepend=0).clip(min=np.finfo(float).tiny) / found[:, -1:]
    weights = softmax(TEMPERING * np.log(shares) @ np.bincount(edges.searchsorted(places), minlength=BINS))
    left = np.unique(np.geomspace(1, unread + 1, COUNTS).round()) - 1
    at_most = weights @ betainc(n_finds, left + 1, found[:, -1:])
    return np.ceil(np.interp(quantiles * at_most[-1], at_most, left))
