"""From rows as a user gives them to the features that a method's parts see."""

import copy
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import gen_batches

from caal_core.data.columns.embeddings import embeddings_in, unit_length
from caal_core.data.columns.encoding import Encoder
from caal_core.data.text.embedding import Embedder
from caal_core.data.text.texts import Texts
from caal_core.methods import Method
from caal_core.parts import Array, Matrix, Rows

BLOCK = 20_000  # rows predicted at a time
EMBEDDING_NOTE = "not rescaled, and compared by cosine"


class Preparer:
    """Encodes and scales rows for a method, in blocks.

    If the method's `prepare` keeps embeddings, they lead the features, and it scales only the rest. A pool
    of text alone is then its embedding, unless a part reads the texts itself. The last rows asked for are
    kept, so that a model can update their scores and not compute them afresh.

    Parameters
    ----------
    encoder : the encoded pool.
    method : the method whose parts get the rows.
    embedder : gives the vectors of texts.
    embedding : whether the pool's vectors are an embedding, or None to go by their look.

    Attributes
    ----------
    texts : the pool's texts, or None.
    embedded_texts : the same, if the method has them embedded.
    """

    def __init__(self, encoder: Encoder, method: Method, embedder: Embedder, embedding: bool | None) -> None:
        def declares(trait: str) -> bool:
            return any(getattr(part, trait, False) for part in vars(method).values())

        found, keeps = embeddings_in(encoder, embedding), declares("keeps_embeddings")
        self._encoder, self._embeddings = encoder, found if keeps else {}
        self._others = np.ones(encoder.X.shape[1], bool)
        for block in self._embeddings.values():
            self._others[block] = False
        self._reads_texts = declares("reads_texts")
        self._text_note = getattr(method.model, "text_note", attrgetter("note"))  # how it reads them
        self._embeds_texts = (
            keeps
            and encoder.is_text
            and embedding is not False
            and not (self._reads_texts or declares("reads_table"))
            and embedder.available
        )
        is_scaled = self._others.any() and not self._embeds_texts
        self._transform = method.prepare(self._without_embeddings(encoder.X)) if is_scaled else None
        is_word = encoder.words[np.argsort(self._others, kind="stable")]
        self.texts = None if (cells := encoder.texts()) is None else Texts(cells, embedder, is_word)
        self._pool_table: pd.DataFrame | None = None
        self.forget()

    @property
    def embedded_texts(self) -> Texts | None:
        return self.texts if self._reads_texts or self._embeds_texts else None

    @property
    def columns(self) -> pd.DataFrame:
        """How each column of the pool was treated."""
        columns = self._encoder.columns.copy()

        def remark(names: Any, note: str) -> None:
            columns.loc[names, "note"] = (columns.loc[names, "note"] + f"; {note}").str.removeprefix("; ")

        if (texts := self.embedded_texts) is not None:
            remark(self._encoder.text_columns, self._text_note(texts))
        if self._embeddings:
            names = columns["features"] > 0 if None in self._embeddings else list(self._embeddings)
            columns.loc[names, "treatment"] = "embedding"
            remark(names, EMBEDDING_NOTE)
        return columns

    def forget(self) -> None:
        """Drop the rows that are kept, and all that models have cached on them."""
        self._last_new: tuple[Any, Rows] | None = None
        self._last_at: tuple[Array, Rows] | None = None

    def without_pool(self) -> Preparer:
        """A preparer of new rows alone."""
        light = copy.copy(self)
        light._encoder, light._pool_table = self._encoder.without_pool(), None
        light.texts = None if self.texts is None else self.texts.like([])
        light.forget()
        return light

    def pool(self, which: Array | slice) -> Rows:
        """Some rows of the pool."""
        if self._pool_table is None:
            self._pool_table = self._encoder.table(self._encoder.pool)
        return next(self._prepared(self._encoder.X, self._pool_table, self.texts, [which]))

    def at(self, positions: Array | None) -> Iterable[Rows]:
        """Blocks of the pool's rows at these positions, or of all."""
        if positions is None:
            return map(self.pool, gen_batches(self._encoder.X.shape[0], BLOCK))
        if len(positions) > BLOCK:
            return (self.pool(positions[block]) for block in gen_batches(len(positions), BLOCK))
        if self._last_at is None or not np.array_equal(positions, self._last_at[0]):
            self._last_at = (positions, self.pool(positions))
        return [self._last_at[1]]

    def new(self, rows: Any) -> Iterable[Rows]:
        """Blocks of rows like the pool's, or of a file's."""
        if self._last_new is not None and _same(rows, self._last_new[0]):
            return [self._last_new[1]]
        encoder, read = self._encoder, self._encoder.read(rows)
        X, texts = encoder.transform(read), self.texts
        cells = encoder.texts(read)
        texts = None if texts is None or cells is None else texts.like(cells)
        blocks = self._prepared(X, encoder.table(read), texts, gen_batches(X.shape[0], BLOCK))
        if X.shape[0] > BLOCK or not hasattr(rows, "shape") or not hasattr(rows, "copy"):
            return blocks
        self._last_new = (rows.copy(), next(blocks))
        return [self._last_new[1]]

    def _prepared(self, X: Matrix, table: Any, texts: Any, blocks: Iterable[Any]) -> Iterator[Rows]:
        for block in blocks:
            some = None if texts is None else texts[block]
            features, width = self._features(X[block], some)
            yield Rows(features, None if table is None else table.iloc[block], some, width)

    def _features(self, X: Matrix, texts: Any) -> tuple[Matrix, int]:
        """The features of encoded rows, and how many of the first are an embedding."""
        blocks = [texts.vectors()] if self._embeds_texts else [X[:, at] for at in self._embeddings.values()]
        scaled = None if self._transform is None else self._transform(self._without_embeddings(X))
        if not blocks:
            return scaled, 0
        vectors = unit_length(blocks[0] if len(blocks) == 1 else np.hstack([*map(unit_length, blocks)]))
        return vectors if scaled is None else np.hstack([vectors, scaled]), vectors.shape[1]

    def _without_embeddings(self, X: Matrix) -> Matrix:
        return X.compress(self._others, axis=1) if self._embeddings else X


def _same(rows: Any, before: Any) -> bool:
    if type(rows) is not type(before):
        return False
    if type(rows) is np.ndarray:
        return rows.dtype.kind in "biuf" and rows.shape == before.shape and bool((rows == before).all())
    if sparse.issparse(rows):
        return rows.shape == before.shape and not (rows != before).nnz
    return isinstance(rows, pd.DataFrame | pd.Series) and rows.equals(before)
