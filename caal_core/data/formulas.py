"""CSV cannot mark a cell as text, so what a spreadsheet would run as a formula gets an apostrophe."""

import re

SIGNED_NUMBER = r"[+-](?:[$€£¥₹]?\d*(?:[.,]\d+)*(?<=\d)(?:[eE][+-]?\d+)?(?: ?[%$€£¥₹])?|-?)\Z"
FORMULA = rf"\A'*(?:[\t\r]|\s*(?!{SIGNED_NUMBER})[=+\-@])"  # but not a number, or a dash for a gap
# Where semicolons or tabs separate, a cell splits at them, even between quotes in the middle of a line.
INNER_FORMULA = r"""'*[" ]*(?:=|[+\-@][^;\t\r\n]{0,200}[(|!])"""
UNGUARDED = re.compile(rf"(?={FORMULA})|(?<=[;\t\r\n])(?={INNER_FORMULA})")
INNER_GUARD = re.compile(rf"(?<=[;\t\r\n])'(?={INNER_FORMULA})")


def escaped(text: str) -> str:
    """The text, safe to write in a CSV file.

    >>> escaped("=1+1"), escaped("a;=1+1;"), escaped("-5")
    ("'=1+1", "a;'=1+1;", '-5')
    """
    return UNGUARDED.sub("'", text) if re.search(r"[=+\-@\t\r]", text) else text


def unescaped(text: str) -> str:
    """The text that `escaped` was given."""
    text = INNER_GUARD.sub("", text)
    return text[1:] if text.startswith("'") and re.match(FORMULA, text) else text
