"""Tables of text as Markdown and LaTeX, with users' names kept as text."""

import re

import pandas as pd

_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|$~&!]")
_LATEX = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    # After the line break of the row above, these two would be read as its arguments.
    "[": "{[}",
    "*": "{*}",
}


def markdown_table(table: pd.DataFrame) -> str:
    header, *body = [
        [_MARKDOWN_SPECIAL.sub(r"\\\g<0>", cell) for cell in row] for row in _cells(table)
    ]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *body))


def latex_table(table: pd.DataFrame) -> str:
    """A `tabular` that needs the booktabs package."""
    header, *body = [
        " & ".join(cell.translate(str.maketrans(_LATEX)) for cell in row) + r" \\"
        for row in _cells(table)
    ]
    opening = rf"\begin{{tabular}}{{{'l' * len(table.columns)}}}"
    lines = [opening, r"\toprule", header, r"\midrule", *body, r"\bottomrule", r"\end{tabular}"]
    return "\n".join(lines) + "\n"


def _cells(table: pd.DataFrame) -> list[list[str]]:
    rows = [table.columns, *table.itertuples(index=False)]
    return [[" ".join(str(cell).split()) for cell in row] for row in rows]
