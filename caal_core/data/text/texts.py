"""The texts of a table's rows, whose features are computed when first needed and then kept."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from caal_core.data.text.embedding import as_embedder
from caal_core.parts import Array, Matrix

# The work of embedding a text is counted in characters: its own, as far as the model reads, and some more.
LONGEST, OVERHEAD = 1_200, 40
SAMPLE_WORK, SAMPLE_ROWS = 600_000, (2_500, 5_000)  # about 5 s of one core, within these numbers of rows


class Texts:
    """A text for each of some rows. `texts[positions]` gives those of fewer rows, sharing all that is kept.

    Parameters
    ----------
    cells : a string for each row.
    embed : see `caal_core.data.text.embedding.as_embedder`.
    is_word : which of the rows' encoded features came from these texts; by default, all.
    """

    def __init__(self, cells: Iterable[str], embed: Any = True, is_word: Array | None = None) -> None:
        self.embedder, self.is_word = as_embedder(embed), is_word
        self._source = _Source(np.array(pd.Series(cells, dtype=object)))
        self._rows = np.arange(len(self._source.cells))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, which: slice | Array) -> Texts:
        return self._at(self._rows[which])

    def like(self, cells: Iterable[str]) -> Texts:
        """Other texts, to be read in the same way."""
        return Texts(cells, self.embedder, self.is_word)

    @property
    def cells(self) -> list[str]:
        """The texts themselves."""
        return self._source.cells[self._rows].tolist()

    @property
    def note(self) -> str:
        """Which model embeds the texts, or why none does."""
        return self.embedder.note

    @property
    def work(self) -> Array:
        """What embedding each text takes, in characters."""
        return self._source.work[self._rows]

    @property
    def order(self) -> Array:
        """A fixed shuffle of the positions of all the texts that these were taken from."""
        return self._source.order

    @property
    def sample(self) -> Texts:
        """The first texts in that order, which stand for all, and are few enough to embed at once."""
        size = int(np.clip(SAMPLE_WORK / self._source.work.mean(), *SAMPLE_ROWS))
        return self._at(np.sort(self.order[:size]))

    def vectors(self) -> Array:
        """The embeddings, a row for each text."""
        return self.per_row("vectors", lambda texts: self.embedder(texts.cells))

    def per_row(self, key: Hashable, compute: Callable[[Texts], Matrix]) -> Matrix:
        """The rows of `compute(self)`. It is only ever given texts that it has not met under this key."""
        if not len(self):
            return self._at(self.order[:1]).per_row(key, compute)[:0]
        kept = self._source.features
        places, known = kept.get(key) or (np.full(len(self._source.cells), -1), None)
        if len(new := np.unique(self._rows[places[self._rows] < 0])):
            more, places = compute(self._at(new)), places.copy()
            places[new] = np.arange(len(new)) + (0 if known is None else known.shape[0])
            stack = partial(sparse.vstack, format="csr") if sparse.issparse(more) else np.vstack
            kept[key] = places, more if known is None else stack([known, more])
        return kept[key][1][places[self._rows]]

    def fitted[T](self, key: Hashable, fit: Callable[[Texts], T]) -> T:
        """`fit(self.sample)`, computed once for all the texts that these were taken from."""
        kept = self._source.fits
        if key not in kept:
            kept[key] = fit(self.sample)
        return kept[key]

    def _at(self, rows: Array) -> Texts:
        texts = copy(self)
        texts._rows = rows
        return texts


def term_options(texts: Sequence[str]) -> dict[str, Any]:
    """For scikit-learn's vectorizers: none if the texts have words, else those for groups of characters."""
    spaced = [re.search(r"\w\w.* |\s.*\w\w", text[:LONGEST]) is not None for text in texts[:1000] if text]
    return {} if 4 * sum(spaced) > len(spaced) else {"analyzer": "char_wb", "ngram_range": (1, 3)}


class _Source:
    """All of a table's texts, and what has been computed from them. A copy leaves the latter behind."""

    def __init__(self, cells: Array) -> None:
        self.cells = cells
        self.features: dict[Hashable, tuple[Array, Matrix]] = {}  # each row's place in a matrix, or -1
        self.fits: dict[Hashable, Any] = {}

    def __reduce__(self) -> tuple[type, tuple[Array]]:
        return _Source, (self.cells,)

    @cached_property
    def work(self) -> Array:
        return np.fromiter(map(len, self.cells), int, len(self.cells)).clip(max=LONGEST) + OVERHEAD

    @cached_property
    def order(self) -> Array:
        return np.random.default_rng(0).permutation(len(self.cells))
