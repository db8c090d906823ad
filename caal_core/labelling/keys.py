"""The key, and with it the colour, of each class in the widget."""

from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from typing import Any

from caal_core.learner.active_learner import ActiveLearner
from caal_core.learner.classes import as_class

DIGITS, LETTERS = "1234567890", "abcdefghijklmopqrtvwxyz"  # n, s and u are new class, skip and undo
KEYS = DIGITS + LETTERS


def current_keys(learner: ActiveLearner, offered: list[Any], before: Mapping[Any, str]) -> dict[Any, str]:
    """The classes to choose from and their keys, which the learner remembers.

    A class that was on show `before` and has lost its last answer, as a misspelling does, gives up its key.
    """
    stored, renamed = learner.class_keys, learner.former_names
    classes = dict.fromkeys([*(renamed.get(label, label) for label in offered), *learner.known_classes])
    if learner.find is not None:
        wanted = wanted_class(learner, classes)
        opposite = type(wanted)(not wanted) if wanted in (0, 1) else f"not {wanted}"
        classes = dict.fromkeys([wanted, *([label for label in classes if label != wanted] or [opposite])])
    keys = with_keys({c: key for c, key in stored.items() if c in classes or c not in before}, classes)
    if keys != stored:
        with suppress(OSError):  # a read-only log can be looked through; an answer will say what is wrong
            learner.class_keys = keys
    return {label: key for label, key in keys.items() if label in classes}


def wanted_class(learner: ActiveLearner, classes: Collection[Any]) -> Any:
    """The class that `find` names, as the labels spell it."""
    return as_class(str(learner.find), classes or [learner.find])


def with_keys(keys: Mapping[Any, str], classes: Iterable[Any]) -> dict[Any, str]:
    """The keys already given, and one for each new class; "" once they have run out.

    A class named by one digit or letter has that key if it is free. Where a class is a number, digits
    are kept for the classes that they name, so that key 1 is never class 12.

    >>> with_keys({"cat": "1"}, ["dog", "B"])
    {'cat': '1', 'dog': '2', 'B': 'b'}
    >>> with_keys({}, [12, 1])
    {12: 'a', 1: '1'}
    """
    new = {label: _name(label) for label in classes if label not in keys}
    numbered = any(_name(label).lstrip("-").isdecimal() for label in [*keys, *new])
    free = [key for key in KEYS if key not in keys.values()]
    spare = (key for key in free if key not in new.values() and not (numbered and key in DIGITS))
    keys = dict(keys)
    for label, name in new.items():
        keys[label] = name if name in free and name not in keys.values() else next(spare, "")
    return keys


def hues(keys: Mapping[Any, str]) -> dict[Any, int]:
    """Each class's place in the page's palette. It follows the key, and so lasts as long."""
    return {label: KEYS.index(key) if key else len(KEYS) + i for i, (label, key) in enumerate(keys.items())}


def _name(label: Any) -> str:
    return f"{label:g}" if isinstance(label, float) else str(label).lower()
