"""What a method is shown of a pool with text.

The peers' features are found once from all of a task's rows, the test's too, which can only help them.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.linalg import cholesky
from sklearn.decomposition import PCA
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import normalize

from caal_core.parts import Array
from support.benchmark.pools import joined, vectors_of

AXES = 32  # of an embedding that stands beside a table's columns, which all 384 would drown

type Features = Callable[[pd.DataFrame], pd.DataFrame | Array]


def tfidf(texts: pd.DataFrame) -> Array:
    """Sublinear TF-IDF of words, as dense rows. If that is narrower, they are turned into their own span."""
    X = TfidfVectorizer(sublinear_tf=True).fit_transform(joined(texts))
    if X.shape[1] > X.shape[0]:
        return cholesky((X @ X.T).toarray() + 1e-9 * np.eye(X.shape[0]), lower=True).astype(np.float32)
    return X.astype(np.float32).toarray()


def tfidf_and_embedding(texts: pd.DataFrame) -> Array:
    """The two side by side, with equal weight."""
    return normalize(np.hstack([tfidf(texts), vectors_of(texts)]))


def table_alone(pool: pd.DataFrame) -> pd.DataFrame:
    """A mixed pool without its text."""
    return pool.drop(columns="text")


def text_alone(pool: pd.DataFrame) -> pd.DataFrame:
    """A mixed pool's text."""
    return pool[["text"]]


def table_and_embedding(pool: pd.DataFrame) -> pd.DataFrame:
    """A mixed pool with the leading principal axes of its text's embedding in the text's place."""
    axes = PCA(AXES, random_state=0).fit_transform(vectors_of(text_alone(pool)))
    return table_alone(pool).join(pd.DataFrame(axes).add_prefix("axis "))
