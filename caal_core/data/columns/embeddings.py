"""Which features of a pool are an embedding: a direction for each row, whose columns are never rescaled."""

from collections.abc import Hashable

import numpy as np

from caal_core.data.columns.encoding import Encoder
from caal_core.parts import Array

LEAST_WIDTH, USUAL_WIDTH = 16, 192  # of an embedding whose rows have length 1, and of any other
SPREAD = 10  # columns are on one scale if none varies so many times as much as the median one
SAMPLE = 1_000  # rows that are looked at
UNIT, EXACTLY = 1e-3, 1e-5  # how near 1 a length is taken for 1, and is left as it is

type Blocks = dict[Hashable, slice]  # the features of each column of vectors; or of all columns, under None


def is_embedding(X: Array) -> bool:
    """Whether the rows all have length 1, or there are 192 columns or more of fractions on one scale.

    >>> X = np.random.default_rng(0).normal(size=(50, 200))
    >>> is_embedding(X), is_embedding(X[:, :50]), is_embedding(unit_length(X[:, :50]))
    (True, False, True)
    """
    if X.shape[1] < LEAST_WIDTH:
        return False
    X = X[:: max(len(X) // SAMPLE, 1)]
    if (X.round() == X).all():
        return False
    if np.median(abs(np.linalg.norm(X, axis=1) - 1)) < UNIT:
        return True
    spreads = X.std(axis=0)
    return bool(X.shape[1] >= USUAL_WIDTH and spreads.max() < SPREAD * np.median(spreads))


def embeddings_in(encoder: Encoder, embedding: bool | None) -> Blocks:
    """The pool's embeddings. With `embedding` True or False, all its vectors are one, or none is."""
    if embedding not in (None, True, False):
        raise TypeError(f"embedding= takes True, False or None, not {embedding!r}.")
    if embedding and not encoder.vectors and not encoder.is_text:
        raise ValueError(
            "embedding=True needs a pool of dense numbers with no gaps, or one with a column of vectors."
        )
    return {
        name: block
        for name, block in encoder.vectors.items()
        if (is_embedding(encoder.X[:, block]) if embedding is None else embedding)
    }


def unit_length(X: Array) -> Array:
    """The rows at length 1, so that distance ranks them as the cosine does. Rows of zeros stay so."""
    lengths = np.sqrt(np.einsum("ij,ij->i", X, X, dtype=float))
    if (is_right := (abs(lengths - 1) < EXACTLY) | (lengths == 0)).all():
        return X
    return X / np.where(is_right, 1, lengths).astype(X.dtype)[:, None]
