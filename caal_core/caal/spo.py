"""Structure preserving oversampling (CAAL, section 2.2; Cao, Li, Woon and Ng, 2011).

1. Find the eigenvalues and eigenvectors of the smaller class's covariance (Eq. 2.6).
2. Keep the M reliable eigenvalues, and model the rest (Eq. 2.7).
3. Draw from the Gaussian that results (Eq. 2.8), and drop the draws that fall among the other class.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_random_state

from caal_core.caal.sampler import Sampler, rows_wanted
from caal_core.parts import Array, Rows, TrainingSet
from caal_core.solvers.gaussian import NearestIsMember, standard_normal
from caal_core.solvers.svd import NEGLIGIBLE, centred, principal_axes, variances_of

MAX_DRAWS = 20  # for each missing row
SPARE_DRAWS = 8  # rows aimed for beyond those missing, so that one round of draws is usually enough
CELLS_AT_A_TIME = 4_000_000


class SPO(Sampler):
    """Tops up each smaller class to the size of the largest, with draws from a Gaussian of its shape.

    A draw is kept if the nearest real row is of its class. Where too few are, real rows are repeated.
    It is a method's `balance` part, and on its own an imbalanced-learn sampler.

    Parameters
    ----------
    random_state : the seed of `fit_resample`. In a method, the draws follow the learner's seed.
    sampling_strategy : "auto" tops up every smaller class; "minority" and "not minority" only those. A ratio
        gives their size as a fraction of the largest's. A dict, or a function from y to one, gives the rows
        that each class should have. No class ever loses rows.
    cap : whether no modelled variance may exceed that of all the rows along its axis. That rule is from the
        authors' later ESPO. False leaves Eq. 2.7 as it is printed.

    Attributes
    ----------
    sampling_strategy_ : the number of rows made for each class that got any.

    Examples
    --------
    >>> X, y = [[0, 0], [1, 1], [5, 4], [6, 5], [7, 4], [6, 3]], ["rare"] * 2 + ["usual"] * 4
    >>> X_even, y_even = SPO(random_state=0).fit_resample(X, y)
    >>> y_even[6:].tolist()
    ['rare', 'rare']
    """

    _sampling_type = "over-sampling"

    def __init__(self, random_state: Any = None, sampling_strategy: Any = "auto", cap: bool = True) -> None:
        self.random_state = random_state
        self.sampling_strategy = sampling_strategy
        self.cap = cap

    def bind(self, pool: Rows) -> Callable[[TrainingSet], TrainingSet]:
        """The step that balances each cycle's training set."""
        return partial(balance, strategy=self.sampling_strategy, cap=self.cap)

    def _resample(self, train: TrainingSet) -> TrainingSet:
        if len(train) < len(train.pool):
            raise ValueError("SPO needs a label for every row, but y has gaps.")
        if len(train.classes) < 2:
            raise ValueError("SPO needs two classes or more, but y has one class.")
        wanted = zip(train.classes.tolist(), rows_wanted(self.sampling_strategy, train).tolist(), strict=True)
        self.sampling_strategy_ = {label: n for label, n in wanted if n}
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        return balance(replace(train, seed=(seed,)), self.sampling_strategy, self.cap)


def balance(train: TrainingSet, strategy: Any = "auto", cap: bool = True) -> TrainingSet:
    """The training set with the synthetic rows that each class needs."""
    balanced = train
    for code, missing in enumerate(rows_wanted(strategy, train).tolist()):
        if missing:
            made = synthesise(train.X, train.y == code, missing, train.rng, cap)
            balanced = balanced.plus_synthetic(made, np.full(missing, code))
    return balanced


def synthesise(X: Array, is_member: Array, n: int, rng: np.random.Generator, cap: bool = True) -> Array:
    """`n` more rows for the class of the members: the paper's P. The other rows of X are its Q."""
    members = X.compress(is_member, axis=0)
    if (members == members[0]).all():
        return members[:1].repeat(n, axis=0)
    spectrum = class_spectrum(members, X, rng, cap)

    # Step 3 works in float32, so it measures from the class's mean, in units of its largest deviation.
    mean, unit = members.mean(axis=0), np.sqrt(spectrum.measured[0])
    shape = (np.sqrt(spectrum.regularised)[:, None] / unit * spectrum.axes).astype(np.float32)
    is_clean = NearestIsMember(((X - mean) / unit).astype(np.float32, order="C"), is_member)
    kept, n_kept, n_drawn = [], 0, 0
    while n_kept < n and n_drawn < MAX_DRAWS * n:
        needed = int((n - n_kept + SPARE_DRAWS) * (n_drawn + 1) / (n_kept + 1))  # at the rate kept so far
        size = min(needed, MAX_DRAWS * n - n_drawn, CELLS_AT_A_TIME // shape.shape[1] + 1)
        # Eq. 2.8, as b = V·D^½·z. The paper prints D^½·Vᵀ·z, which would lose every correlation.
        draws = standard_normal(rng, size, len(shape)) @ shape
        kept.append(draws.compress(is_clean(draws), axis=0))
        n_kept, n_drawn = n_kept + len(kept[-1]), n_drawn + size
    made = np.concatenate(kept)[:n] * unit + mean
    return made if len(made) == n else np.concatenate([made, rng.choice(members, n - len(made))])


class Spectrum(NamedTuple):
    """A class's covariance, as its variance along each of its axes."""

    axes: Array  # Vᵀ: orthonormal rows. With the cap, those along which no row varies are left out
    measured: Array  # the eigenvalues d
    regularised: Array  # the variances to draw with
    n_reliable: int  # M


def class_spectrum(members: Array, everyone: Array, rng: np.random.Generator, cap: bool = True) -> Spectrum:
    """Steps 1 and 2: trust the class's leading eigenvalues, and model the rest."""
    measured, axes = principal_axes(centred(members))  # Eq. 2.6
    rank, n_features = axes.shape
    M = min(max(count_reliable(members, rng), 2), rank, n_features - 1)
    axes, most = _caps(axes, centred(everyone), measured[0]) if cap else _no_caps(axes)
    measured = np.concatenate([measured, np.zeros(len(axes) - rank)])
    most[: max(M, 2) - 1] = np.inf
    return Spectrum(axes, measured, np.minimum(regularise(measured, M), most), M)


def _caps(axes: Array, everyone: Array, largest: float) -> tuple[Array, Array]:
    """The axes, and all the rows' variance along each. Beyond the rank any axes would do: we take theirs."""
    along = everyone @ axes.T
    if len(axes) == everyone.shape[1]:
        return axes, variances_of(along)
    spare, spare_axes = principal_axes(everyone - along @ axes, floor=NEGLIGIBLE * largest)
    return np.concatenate([axes, spare_axes]), np.concatenate([variances_of(along), spare])


def _no_caps(axes: Array) -> tuple[Array, Array]:
    """The axes, completed to a basis of all the features, and no limit along any."""
    return np.linalg.qr(axes.T, "complete").Q.T, np.full(axes.shape[1], np.inf)


def regularise(eigenvalues: Array, M: int) -> Array:
    """Eq. 2.7, λ/(j + μ), written so that equal eigenvalues divide nothing by zero.

    From the M-th on, the reciprocals follow the line through those of the first and the M-th.

    >>> regularise(np.array([4, 2, 1, 0.1, 0]), M=3).round(3)
    array([4.   , 2.   , 1.   , 0.727, 0.571])
    """
    if M < 2:
        return eigenvalues
    first, last = 1 / eigenvalues[0], 1 / eigenvalues[M - 1]
    modelled = 1 / (first + np.arange(M - 1, len(eigenvalues)) * ((last - first) / (M - 1)))
    return np.concatenate([eigenvalues[: M - 1], modelled])


def count_reliable(members: Array, rng: np.random.Generator) -> int:
    """M by two-fold cross-validation, for which the paper gives no rule.

    Ours counts the leading axes of one half of the rows along which the other varies at most twice as much.
    """
    if len(members) < 4:
        return 2
    shuffled = members.take(rng.permutation(len(members)), axis=0)
    halves = centred(shuffled[: len(members) // 2]), centred(shuffled[len(members) // 2 :])
    slack = []
    for one, other in (halves, halves[::-1]):
        variances, axes = principal_axes(one)
        slack.append(2 * variances - variances_of(other @ axes.T))
    rank = min(map(len, slack))
    failed = (slack[0][:rank] + slack[1][:rank] < 0).nonzero()[0]
    return int(failed[0]) if len(failed) else rank
