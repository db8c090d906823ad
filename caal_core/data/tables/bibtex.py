"""Read BibTeX entries as plain text."""

import re
from collections.abc import Iterator
from functools import lru_cache

import bibtexparser
from bibtexparser.model import Block, Entry, ImplicitComment, ParsingFailedBlock, String
from pylatexenc.latex2text import LatexNodes2Text

PIECE = 20_000  # about how many characters are parsed at a time
BLOCK = re.compile(r"\n@\w+ *[{(]")
VERBATIM = {"doi", "url", "file", "eprint"}  # fields that hold no LaTeX
COMMAND = re.compile(  # an accent with its letter, a named command, or an escaped sign
    r"""\\(?:[`'^"~=.]|[a-zA-Z](?![a-zA-Z])) ?(?:\{\\?\w\}|\\?\w)|\\[a-zA-Z]+(?: (?=\w))?|\\.|[{}]"""
)
AND = re.compile(r"\sand\s(?![^{]*\})")  # between names, and not within a name in braces


def read_entries(text: str, first_line: int) -> tuple[list[dict[str, str]], list[tuple[int, str]]]:
    """The fields of each entry, and the text between entries with its line. A broken entry is refused."""
    records, comments = [], []
    strings: dict[str, str] = {}
    for line, block in _blocks(text, first_line):
        match _usable(block, line):
            case Entry() as entry:
                records.append(_record(entry, strings))
            case String(key=name, value=value):
                strings[name.lower()] = value
            case ImplicitComment(comment=comment):
                comments.append((line, comment))
    return records, comments


def _blocks(text: str, line: int) -> Iterator[tuple[int, Block]]:
    """Each block with its line. The parser gets the text in pieces, since its objects take much memory."""
    start = 0
    while start < len(text):
        end = found.start() if (found := BLOCK.search(text, start + PIECE)) else len(text)
        for block in bibtexparser.parse_string(text[start:end], parse_stack=[]).blocks:
            yield line + (block.start_line or 0), block
        line, start = line + text.count("\n", start, end), end


def _usable(block: Block, line: int) -> Block:
    """The block, also if the parser objects that its key, or one of its fields, came before."""
    while isinstance(block, ParsingFailedBlock):
        if block.ignore_error_block is None:
            raise ValueError(
                f"The BibTeX entry at line {line} is broken: {(block.raw or '')[:60]!r}. Check its braces "
                "and commas."
            )
        block = block.ignore_error_block
    return block


def _record(entry: Entry, strings: dict[str, str]) -> dict[str, str]:
    record = {"entry_type": entry.entry_type, "id": entry.key}
    for field in entry.fields:
        name, value = field.key.lower(), field.value
        if value[:1] not in '{"':
            value = strings.get(value.lower(), value)
        value = " ".join((value[1:-1] if value[:1] + value[-1:] in ("{}", '""') else value).split())
        if name in ("author", "editor"):
            value = AND.sub("\n", value)
        if name in VERBATIM:
            value = value.strip("{}").replace("\\_", "_")
        elif "\\" in value or "{" in value:
            value = COMMAND.sub(lambda found: _plain(found[0]), value)
        name = "notes" if name == "note" else name
        record[name] = f"{record[name]}\n{value}" if name in record else value
    return record


@lru_cache(4096)
def _plain(command: str) -> str:
    """One command as text. Databases leave % and $ unescaped, so a whole field cannot be read as LaTeX."""
    if command in "{}" or re.fullmatch(r"\\(text(?:it|bf|rm|sc|tt|su\w+)|emph|math\w+|mbox|url) ?", command):
        return ""
    return _converter().latex_to_text(command)


@lru_cache(1)
def _converter() -> LatexNodes2Text:
    return LatexNodes2Text()
