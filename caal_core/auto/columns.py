"""The two sides of a pool: its embedding or texts, and its other columns. Either may be missing."""

from caal_core.data.text.texts import Texts
from caal_core.parts import Rows


def has_embedding(rows: Rows) -> bool:
    """Whether the rows have an embedding, or texts to make one from."""
    return rows.texts is not None or rows.embedding_width > 0


def without_texts(rows: Rows) -> Rows | None:
    """The rows without the features that come from texts, or None if that leaves nothing."""
    if rows.texts is None:
        return rows
    if (is_word := rows.texts.is_word) is None or is_word.all():
        return None
    width = rows.embedding_width
    return rows.cached(
        "without texts", lambda: Rows(rows.X.compress(~is_word, axis=1), embedding_width=width)
    )


def other_columns(rows: Rows) -> Rows | None:
    """The rows without their texts and their embedding, or None if that leaves nothing."""
    rest = without_texts(rows)
    if rest is None or not rest.embedding_width:
        return rest
    return (
        None if rest.is_embedding else rest.cached("table", lambda: Rows(rest.X[:, rest.embedding_width :]))
    )


def texts_of(rows: Rows) -> Texts:
    """The texts of rows that are known to have them."""
    assert rows.texts is not None
    return rows.texts
