"""What a fitted model remembers about the rows that it has scored."""

from typing import Any
from weakref import WeakKeyDictionary

from caal_core.parts import Rows


class CacheByRows[T](WeakKeyDictionary[Rows, T]):
    """An entry lasts as long as its rows do. A pickle or a deep copy starts empty."""

    def __reduce__(self) -> tuple[Any, ...]:
        return CacheByRows, ()

    def __deepcopy__(self, memo: Any) -> CacheByRows[T]:
        return CacheByRows()
