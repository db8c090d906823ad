"""The linear SVM's optimisation problem, solved by Newton's method within the method of multipliers.

    minimise ½‖w‖² + C Σ max(0, 1 − yᵢ(w·xᵢ + b))

Each stage rounds the hinge's corner over a width of C/σ, minimises that, and updates the multipliers.
Only the rows at the corner enter the Hessian, so a step costs little more than one product with X.
"""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from caal_core.parts import PACKAGE, Array, Matrix
from caal_core.solvers.compiling import compiled
from caal_core.solvers.scatter import solve_scatter

MAX_STEPS = 2_000
GROWTH = 4.0  # of σ from one stage to the next


class Solution(NamedTuple):
    """A hyperplane w·x + b, and the dual variables that go with it."""

    w: Array
    b: float
    alpha: Array  # the multipliers, in [0, C]


def minimise_hinge(X: Matrix, y: Array, C: float, tol: float, start: Solution) -> Solution:
    """Solve for y of ±1, from any start, until no row's margin breaks its optimality condition by `tol`."""
    w, b, anchor = start
    slack = 1 - y * (X @ w + b)
    sigma = C
    alpha, pull = np.zeros(len(y)), np.zeros(len(w))
    for _ in range(MAX_STEPS):
        unclipped = anchor + sigma * slack
        before, alpha = alpha, unclipped.clip(0, C)
        changed = (alpha != before).nonzero()[0]
        pull += (y[changed] * (alpha[changed] - before[changed])) @ X[changed]  # Σ αᵢyᵢxᵢ
        dw, db = _newton_step(X[((alpha > 0) & (alpha < C)).nonzero()[0]], sigma, pull - w, alpha @ y)
        gain = y * (X @ dw + db)
        drift = np.abs(alpha - anchor).max() / sigma
        settled = np.abs(gain).max() <= max(drift, tol) / 2
        length = _line_search(unclipped, gain, sigma, C, float(w @ dw), float(dw @ dw))
        w, b, slack = w + length * dw, b + length * db, slack - length * gain
        if settled:
            reached = (anchor + sigma * slack).clip(0, C)
            if np.abs(reached - anchor).max() > tol * sigma:
                anchor, sigma = reached, min(sigma * GROWTH, C / tol)
            elif np.abs(reached - alpha).max() <= tol * C:  # the multipliers are at rest too
                break
    else:
        warnings.warn(
            "The linear SVM did not converge. Scale the features.",
            ConvergenceWarning,
            skip_file_prefixes=PACKAGE,
        )
    return Solution(w, float(b), (anchor + sigma * slack).clip(0, C))


def _newton_step(corner: Matrix, sigma: float, descent_w: Array, descent_b: float) -> tuple[Array, float]:
    """Eliminating the unpenalised intercept centres the rows at the corner."""
    n = corner.shape[0]
    if n == 0:
        return descent_w, descent_b / sigma
    mean = np.full(n, 1 / n) @ corner
    dw = solve_scatter(corner, np.full(n, sigma), 1.0, descent_w - descent_b * mean, tol=0.03)
    return dw, descent_b / (sigma * n) - mean @ dw


@compiled
def _line_search(unclipped: Array, gain: Array, sigma: float, C: float, w_dw: float, dw_dw: float) -> float:
    """The best step's length: the root of a rising, piecewise linear slope, by bracketed Newton steps."""
    low, high, length = 0.0, 1e12, 1.0
    for _ in range(60):
        slope, curvature = w_dw + length * dw_dw, dw_dw
        for i in range(len(gain)):
            alpha = unclipped[i] - length * sigma * gain[i]
            slope -= min(max(alpha, 0.0), C) * gain[i]
            curvature += sigma * gain[i] ** 2 * ((alpha > 0) & (alpha < C))
        if abs(slope) <= 1e-6 * length * curvature:
            break
        low, high = (length, high) if slope < 0 else (low, length)
        guess = length - slope / curvature if curvature > 0 else low
        length = guess if low < guess < high else min(2 * length, (low + high) / 2)
    return length
