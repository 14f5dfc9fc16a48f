"""Tables of text as Markdown and LaTeX, with users' names kept as text."""

import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal

import pandas as pd

from hierviz.runs.studies.summary import CONDITIONS, condition_title

Choose = Callable[[list[float]], float]
_NAME_COLUMNS = ("Method", "Model")
_NUMBER = re.compile(r"([-+]?\d+(?:\.\d+)?(?:e[-+]\d+)?)?(?: (± [\d.]+|\([-+\d.]+ to [-+\d.]+\)))?")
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


def summary_latex(table: pd.DataFrame, caption: str) -> str:
    """A `readable_summary` for a paper, without its timings or a column of one decision."""
    idle = ["Decision"] if table["Decision"].nunique() < 2 else []
    kept = table.drop(columns=[*idle, "Epochs", "Seconds"], errors="ignore")
    best = {"Accuracy %": max, "Severity": min, "Catastrophic coefficient": min}
    return latex_table(kept, caption, best, within=tuple(map(condition_title, CONDITIONS)))


def latex_table(
    table: pd.DataFrame, caption: str, best: Mapping[str, Choose], within: Sequence[str] = ()
) -> str:
    """A table that needs the booktabs package, with numbers aligned on their decimal points.

    `best` chooses the value to set in bold in a column, among rows that agree on those `within`.
    """
    titles, *body = _cells(table)
    keys = [tuple(row[at] for at, name in enumerate(titles) if name in within) for row in body]
    shapes, heads, columns = [], [], []
    for title, cells in zip(titles, zip(*body, strict=True), strict=True):
        parts = [_NUMBER.fullmatch(cell) for cell in cells]
        if title in _NAME_COLUMNS or not all(parts):
            shapes.append("l")
            heads.append(_escaped(title))
            columns.append(list(map(_escaped, cells)))
            continue
        numbers, tails = zip(*(part.groups("") for part in parts if part), strict=True)
        column = _numbers(numbers, _winners(numbers, keys, best.get(title)))
        if any(tails):
            column = [f"{cell} & {_tail(tail)}" for cell, tail in zip(column, tails, strict=True)]
        shapes.append(r"r@{\ }l" if any(tails) else "r")
        heads.append(
            rf"\multicolumn{{2}}{{c}}{{{_escaped(title)}}}" if any(tails) else _escaped(title)
        )
        columns.append(column)
    head, *rows = (" & ".join(row) + r" \\" for row in (heads, *zip(*columns, strict=True)))
    lines = [
        r"\begin{table}",
        r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
        rf"\caption{{{_escaped(caption)} The best is in bold.}}",
        rf"\begin{{tabular}}{{{''.join(shapes)}}}",
        *(r"\toprule", head, r"\midrule", *rows, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _winners(numbers: Sequence[str], keys: Sequence[object], choose: Choose | None) -> list[bool]:
    rivals: dict[object, list[float]] = {}
    for number, key in zip(numbers, keys, strict=True):
        rivals.setdefault(key, []).extend([float(number)] if number else [])
    return [
        bool(choose and number and float(number) == choose(rivals[key]))
        for number, key in zip(numbers, keys, strict=True)
    ]


def _numbers(numbers: Sequence[str], bold: Sequence[bool]) -> list[str]:
    """All to as many places, so that aligning them on the right aligns their points."""
    places = max(-min(int(Decimal(number or 0).as_tuple().exponent), 0) for number in numbers)
    cells = []
    for number, is_bold in zip(numbers, bold, strict=True):
        sign = "+" if number.startswith("+") else ""
        text = format(Decimal(number or 0), f"{sign}.{places}f")
        cells.append("" if not number else rf"$\mathbf{{{text}}}$" if is_bold else f"${text}$")
    return cells


def _tail(text: str) -> str:
    """A spread or an interval."""
    inner = text.replace("±", r"\pm").replace(" to", ",").replace("(", "[").replace(")", "]")
    return f"${inner}$" if text else ""


def _escaped(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def _cells(table: pd.DataFrame) -> list[list[str]]:
    rows = [table.columns, *table.itertuples(index=False)]
    return [[" ".join(str(cell).split()) for cell in row] for row in rows]
