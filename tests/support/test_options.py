"""Reading options as they are typed after `make`."""

import inspect

import pytest

from caal_core import read_table
from support.options import PARSERS, reading_options


def test_every_option_of_read_table_can_be_typed():
    assert set(PARSERS) == set(inspect.signature(read_table).parameters) - {"path", "label"}


@pytest.mark.parametrize(
    ("name", "texts", "value"),
    [
        ("header", ["None", "none"], None),
        ("header", ["2"], 2),
        ("skiprows", ["3"], 3),
        ("skiprows", ["[3]"], [3]),
        ("skiprows", ["0,4", "[0, 4]"], [0, 4]),
        ("sep", ["tab", r"\t", "\t", r"'\t'"], "\t"),
        ("sep", ["", '""'], ""),
        ("quote", ['"'], '"'),
        ("decimal", [",", '","'], ","),
        ("dayfirst", ["False", "no"], False),
        ("na_values", ["?,1.10", "['?', '1.10']", "[?, 1.10]"], ["?", "1.10"]),
        ("na_values", ["""["don't know, sorry"]"""], ["don't know, sorry"]),
        (
            "na_values",
            ["{'y': ['-1', '[]'], 'z': ['?']}", "{y:[-1,'[]'],z:[?]}"],
            {"y": ["-1", "[]"], "z": ["?"]},
        ),
        ("dtype", ["a b=str,c:float", "{'a b': str, 'c': float}"], {"a b": str, "c": float}),
        ("dtype", ["{'a: b, c': str}"], {"a: b, c": str}),
        ("sheet", ["2024", "'2024'"], "2024"),
    ],
)
def test_plain_and_python_spellings_agree(name, texts, value):
    for text in texts:
        assert reading_options({name: text}) == {name: value}


@pytest.mark.parametrize("given", [{"dayfirst": "maybe"}, {"dtype": "a:int"}, {"header": "x"}, {"sepp": ";"}])
def test_a_mistake_names_its_setting(given):
    with pytest.raises(ValueError, match=next(iter(given)).upper()):
        reading_options(given)
