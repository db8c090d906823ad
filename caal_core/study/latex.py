"""Tables as LaTeX, in which names stay text."""

import pandas as pd

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "#$%&_{}"}
    | {character: f"{{{character}}}" for character in "[*"}  # at a row's start, these would be options of \\
    | {"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
)


def escape(text: object) -> str:
    r"""Text that LaTeX prints as it is, on one line.

    >>> print(escape("top_5% & more"))
    top\_5\% \& more
    """
    return " ".join(str(text).split()).translate(_ESCAPES)


def as_latex(cells: pd.DataFrame, caption: str, bold: pd.DataFrame | None = None) -> str:
    """A `table` with booktabs rules, of which the first columns are the index. `bold` marks cells."""
    body = cells.map(escape)
    if bold is not None:
        body = body.mask(bold, r"\textbf{" + body + "}")
    names = cells.index.to_frame().map(escape).to_numpy().tolist()
    header = [escape(name or "") for name in cells.index.names] + [escape(name) for name in cells.columns]
    rows = [header, *(name + row for name, row in zip(names, body.to_numpy().tolist(), strict=True))]
    head, *lines = (" & ".join(row) + r" \\" for row in rows)
    return "\n".join(
        [
            r"\begin{table}  % needs \usepackage{booktabs}",
            r"\centering",
            rf"\caption{{{escape(caption)}}}",
            rf"\begin{{tabular}}{{{'l' * cells.index.nlevels}{'r' * cells.shape[1]}}}",
            *(r"\toprule", head, r"\midrule", *lines, r"\bottomrule"),
            r"\end{tabular}",
            r"\end{table}",
            "",
        ]
    )
