"""Tables as LaTeX, in which names stay text."""

import pandas as pd

LINE = 56  # characters; a wider table may not fit across a page
_FITTED = "\\resizebox{\\ifdim\\width>\\linewidth\\linewidth\\else\\width\\fi}{!}{%\n"
# pandas escapes no caption, and leaves the last five of these and ± as they are.
_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}", "±": r"$\pm$"}
    | {character: f"{{{character}}}" for character in "[*"}  # at a row's start, these would be options of \\
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)


def escape(text: object) -> str:
    r"""Text that LaTeX prints as it is, on one line.

    >>> print(escape("top_5% & more"))
    top\_5\% \& more
    """
    return " ".join(str(text).split()).translate(_ESCAPES)


def as_latex(cells: pd.DataFrame, caption: str, marks: pd.DataFrame | None = None) -> str:
    """A `table` with booktabs rules, shrunk if it is wider than the text.

    Parameters
    ----------
    cells : the table. Its index gives the first columns.
    caption : plain text.
    marks : for each cell, in the same order, a command such as "textbf" or else "".
    """
    body = cells.map(escape)
    if marks is not None:
        body = body.mask(marks != "", "\\" + marks + "{" + body + "}")
    names = cells.index.to_frame(index=False)
    repeats = (names == names.shift()).cummin(axis=1)
    table = pd.concat([names.map(escape).mask(repeats, ""), body.reset_index(drop=True)], axis=1)
    if names.shape[1] > 1:  # a gap before each block of rows
        gaps = ~repeats.iloc[:, 0] & (table.index > 0)
        table.isetitem(0, table.iloc[:, 0].mask(gaps, "\\addlinespace " + table.iloc[:, 0]))
    table.columns = [*(escape(name or "") for name in cells.index.names), *map(escape, cells.columns)]
    source = table.style.hide().to_latex(
        caption=escape(caption),
        column_format="l" * names.shape[1] + "r" * cells.shape[1],
        hrules=True,
        position_float="centering",
    )
    packages, before, after = "booktabs", "\\smallskip\n", ""
    if max(map(len, cells.to_string().splitlines())) > LINE:
        packages, before, after = "booktabs, graphicx", before + _FITTED, "}"
    source = source.replace("\\begin{tabular}", before + "\\begin{tabular}")
    return f"% Needs \\usepackage{{{packages}}}\n" + source.replace(
        "\\end{tabular}", "\\end{tabular}" + after
    )
