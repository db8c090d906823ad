"""Settings, above all those for reading a file, from the text typed after `make`."""

import ast
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
ITEM = rf"\s*({QUOTED}|[^,]+?)\s*"
TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def reading_options(given: Mapping[str, str]) -> dict[str, Any]:
    """The keyword arguments of `read_table` that the texts stand for.

    A value is typed plainly, or in Python as an error message spells it.

    >>> reading_options({"dayfirst": "true", "na_values": "?,n/a", "dtype": "{'zip': str}"})
    {'dayfirst': True, 'na_values': ['?', 'n/a'], 'dtype': {'zip': <class 'str'>}}
    """
    options = {}
    for name, text in given.items():
        if name not in PARSERS:
            raise ValueError(
                f"Unknown setting {name.upper()}. Those for reading a file are {' '.join(PARSERS).upper()}."
            )
        parse, example = PARSERS[name]
        try:
            options[name] = parse(text)
        except ValueError, KeyError, SyntaxError:
            raise ValueError(
                f"Cannot use {name.upper()}={text}. Write it as in {name.upper()}={example}"
            ) from None
    return options


def items(text: str) -> list[str]:
    """The names in a list with commas between. One that holds a comma goes in quotes.

    >>> items("id, 'town, state'")
    ['id', 'town, state']
    """
    return [_unquoted(item) for item in re.findall(rf"{ITEM}(?:,|$)", text) if item.strip()]


def truth(text: str) -> bool:
    """Yes or no, however it is spelt. Other text raises a KeyError."""
    return TRUTHS[text.strip().lower()]


def share(name: str, text: str) -> float:
    """The setting of this name, as a number between 0 and 1.

    >>> share("recall", "0.9"), share("recall", "90%")
    (0.9, 0.9)
    """
    with suppress(ValueError):
        if 0 <= (number := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) <= 1:
            return number
    raise ValueError(f"Cannot use {name.upper()}={text}. It is a share between 0 and 1, such as 0.9.")


def _unquoted(text: str) -> str:
    return ast.literal_eval(text) if re.fullmatch(QUOTED, text) else text


def _inside(text: str, brackets: str) -> str:
    return text[1:-1] if text[:1] + text[-1:] == brackets else text


def _character(text: str) -> str:
    return "\t" if text.lower() in ("tab", r"\t") else _unquoted(text)


def _header(text: str) -> int | None:
    return None if text.lower() == "none" else int(text)


def _lines(text: str) -> int | list[int]:
    return int(text) if text.isdecimal() else [int(line) for line in items(_inside(text, "[]"))]


def _gaps(text: str) -> list[str] | dict[str, list[str]]:
    if text.startswith("{"):  # for some columns only
        pairs = re.findall(rf"{ITEM}:\s*\[((?:{QUOTED}|[^]])*)\]\s*(?:,|$)", _inside(text, "{}"))
        if not pairs:
            raise ValueError(text)
        return {_unquoted(name): items(gaps) for name, gaps in pairs}
    return items(_inside(text, "[]"))


def _types(text: str) -> dict[str, type]:
    pair, text = rf"{ITEM}[:=]\s*(str|float)\s*(?:,|$)", _inside(text, "{}")
    if re.sub(pair, "", text):
        raise ValueError(text)
    return {_unquoted(name): str if kind == "str" else float for name, kind in re.findall(pair, text)}


PARSERS: dict[str, tuple[Callable[[str], Any], str]] = {  # each with an example
    "header": (_header, "0 or HEADER=none"),
    "skiprows": (_lines, "2 or SKIPROWS=[0,5]"),
    "sep": (_character, "tab"),
    "quote": (_character, "'\"'"),
    "decimal": (_character, ","),
    "encoding": (_unquoted, "cp1252"),
    "pad": (truth, "true"),
    "na_values": (_gaps, "unknown,n/a"),
    "dtype": (_types, "zip:str,price:float"),
    "dayfirst": (truth, "true"),
    "sheet": (_unquoted, "Orders"),
    "references": (truth, "false"),
}
