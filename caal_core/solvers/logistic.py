"""Multinomial logistic regression in single precision, on the rows' whitened principal axes."""

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import minimize

from caal_core.parts import Array

CURVATURE = 0.01  # a guess at p(1 − p) · √classes, which bears only on the number of steps
STOP = {"maxcor": 4, "ftol": 1e-6, "gtol": 1e-4}


def fit_logistic(X: Array, y: Array, weights: Array, alpha: float) -> tuple[Array, Array]:
    """The W and b, a row for each class, that minimise α‖W‖²/2 − Σ weight · log softmax(Wx + b)[y]."""
    centre, labels, n_classes = X.mean(axis=0), (y, np.arange(len(y))), int(y.max()) + 1
    X, weights = (X - centre).astype(np.float32), weights.astype(np.float32)
    curvature = CURVATURE / n_classes**0.5
    wide = len(X) < X.shape[1]  # then W lies in the span of the rows, and has fewer unknowns there
    variances, axes = eigh(X @ X.T if wide else X.T @ X, driver="evd")
    variances, axes = variances[kept := variances > 1e-5 * variances[-1]], axes[:, kept]
    axes = (X.T @ axes / np.sqrt(variances) if wide else axes) / np.sqrt(curvature * variances + alpha)
    unit = (curvature * len(y)) ** -0.5  # the intercept's feature
    Z = np.column_stack([X @ axes, np.full(len(y), unit, np.float32)])
    penalties = np.append(alpha / (curvature * variances + alpha), np.float32(0))

    def objective(flat: Array) -> tuple[float, Array]:
        logits = (W := flat.reshape(n_classes, -1).astype(np.float32)) @ Z.T
        logits -= logits.max(axis=0)
        sums = (errors := np.exp(logits)).sum(axis=0)
        errors *= weights / sums
        errors[labels] -= weights
        loss = weights @ (np.log(sums, dtype=float) - logits[labels]) + np.vdot(W, penalties * W) / 2
        return loss, (errors @ Z + penalties * W).ravel()

    best = minimize(objective, np.zeros(n_classes * Z.shape[1]), method="L-BFGS-B", jac=True, options=STOP)
    W = best.x.reshape(n_classes, -1).astype(np.float32)
    return (slopes := W[:, :-1] @ axes.T), unit * W[:, -1] - slopes @ centre
