"""Numbers as people read them, the same on the page, in the report and in the terminal."""

import math

import pandas as pd

from hierviz.hierarchy.tree import Hierarchy
from hierviz.hierarchy.vague_answers import without_vague
from hierviz.metrics.glossary import GLOSSARY
from hierviz.metrics.intervals import Estimate
from hierviz.wording import NOT_DEFINED, amount, percent


def share_text(estimate: Estimate, *, exact: bool = False) -> str:
    """`58.3% (57.3 to 59.2)`, or `58% (41 to 74)` where the interval supports no more."""
    points = estimate.scaled(100)
    if exact or _decimals(points, 1, 100) == 1:
        return percent(estimate.value) + _range(points, ".1f")
    return f"{points.value:.0f}%{_range(points, '.0f')}"


def number_text(estimate: Estimate, *, exact: bool = False) -> str:
    """`0.216 (0.210 to 0.222)`, or `0.22 (0.12 to 0.34)`."""
    if math.isnan(estimate.value):
        return NOT_DEFINED
    most = 3 if abs(estimate.value) < 10 else 1
    style = f",.{most if exact else max(most - 1, _decimals(estimate, most, 1))}f"
    return format(estimate.value, style) + _range(estimate, style)


def estimate_text(key: str, estimate: Estimate, *, exact: bool = False) -> str:
    """`exact` keeps every decimal, for a score that is held against a limit."""
    return (share_text if GLOSSARY[key].is_share else number_text)(estimate, exact=exact)


def difference_text(key: str, difference: Estimate) -> str:
    """`+0.8 points (-0.2 to +1.7)` for shares, else `-0.006 (-0.012 to -0.001)`."""
    if math.isnan(difference.value):
        return NOT_DEFINED
    is_share = GLOSSARY[key].is_share
    shown = difference.scaled(100) if is_share else difference
    style = f"+,.{_decimals(shown, 2 if is_share else 4)}f"
    return f"{shown.value:{style}}{' points' if is_share else ''}{_range(shown, style)}"


def _decimals(estimate: Estimate, most: int, whole: float = 0) -> int:
    """Enough for two digits of the interval's width, and to round nothing to 0 or to `whole`."""
    numbers, width = (estimate.value, estimate.low, estimate.high), estimate.high - estimate.low
    if not 0 < width < math.inf:
        return most
    for decimals in range(max(0, 1 - math.floor(math.log10(width))), most):
        if all((round(each, decimals) in (0, whole)) == (each in (0, whole)) for each in numbers):
            return decimals
    return most


def level_name(hierarchy: Hierarchy, level: int) -> str:
    kind = "classes" if level == hierarchy.depth - 1 else "groups"
    return f"Level {level + 1} ({without_vague(hierarchy).group_counts[level]:,} {kind})"


def tree_text(hierarchy: Hierarchy, name: str | None = None) -> str:
    """`tree 'chexpert' (2 / 4 / 6 groups)`, so that every plot can name its tree."""
    counts = [f"{count:,}" for count in without_vague(hierarchy).group_counts]
    shape = " / ".join(counts if len(counts) <= 9 else [*counts[:3], "...", counts[-1]])
    return f"tree '{name}' ({shape} groups)" if name else f"tree of {shape} groups"


def with_tree(table: pd.DataFrame, hierarchy: Hierarchy) -> pd.DataFrame:
    """Notes in `attrs["tree"]` what a table was scored on, for its plot to say."""
    table.attrs["tree"] = tree_text(hierarchy)
    return table


def estimate_columns(**estimates: Estimate) -> dict[str, float]:
    """A table's numeric form of estimates: the columns `key`, `key_low` and `key_high`."""
    return {
        key + ending: number
        for key, estimate in estimates.items()
        for ending, number in zip(
            ("", "_low", "_high"), (estimate.value, estimate.low, estimate.high), strict=True
        )
    }


def title_of(key: str) -> str:
    return GLOSSARY[key].title if key in GLOSSARY else key[:1].upper() + key[1:].replace("_", " ")


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """A numeric table for people: titled columns, each value with its interval."""
    shown = {}
    for key in table.columns:
        if key.endswith(("_low", "_high")) and key.rpartition("_")[0] in table:
            continue
        values = table[key]
        if f"{key}_low" in table:
            triples = zip(values, table[f"{key}_low"], table[f"{key}_high"], strict=True)
            values = [estimate_text(key, Estimate(*triple)) for triple in triples]
        elif key in GLOSSARY and GLOSSARY[key].is_share:
            values = values.map(percent)
        elif pd.api.types.is_bool_dtype(values):
            values = values.map({True: "yes", False: ""})
        elif pd.api.types.is_float_dtype(values):
            values = values.map(amount)
        shown[title_of(key)] = values
    return pd.DataFrame(shown, index=table.index)


def _range(estimate: Estimate, style: str) -> str:
    if math.isnan(estimate.low):
        return ""
    return f" ({estimate.low:{style}} to {estimate.high:{style}})"


def variant_names(table: pd.DataFrame) -> pd.Series:
    """Each row's method, with its decision unless that is top-1."""
    is_plain = table["decision"] == "top1"
    return table["method"].where(is_plain, table["method"] + ", " + table["decision"])
