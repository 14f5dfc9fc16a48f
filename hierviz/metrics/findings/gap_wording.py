"""The gap scan in plain sentences and as a table."""

from collections.abc import Sequence

import pandas as pd

from hierviz.errors import listing
from hierviz.metrics.findings.gaps import MOST_LEADS, Gap, GapScan
from hierviz.metrics.findings.splits import OTHER_CASES
from hierviz.metrics.glossary import FEW_CASES
from hierviz.metrics.wording import estimate_columns
from hierviz.wording import counted

MEASURE_NAMES = {
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "auc": "AUC",
    "accuracy": "accuracy",
}
A_LEAD = "A gap is a lead, not a verdict: prevalence and case mix differ between groups too."
_MOST_NAMED = 6


def gap_sentences(scan: GapScan, most: int = MOST_LEADS) -> list[str]:
    """The largest first."""
    if not scan.comparisons:
        return ["There is no column, such as sex, age, view or site, to look for gaps in."]
    if not scan.judged:
        return ["Every group is too small to judge, so no gap could be looked for."]
    return [gap_sentence(gap) for gap in scan.leads(most)] or [
        "No gap between groups is larger than chance would explain. A small one, or "
        "one in a small group, could still be there."
    ]


def scan_notes(scan: GapScan) -> list[str]:
    """What was compared, what was too small to judge, and which columns were not tried."""
    notes, small = [], scan.too_small
    if judged := len(scan.judged):
        columns = dict.fromkeys(each.column for each in scan.comparisons)
        notes.append(
            f"Of {counted(judged, 'comparison')} by {listing(columns, 12)}, {len(scan.gaps):,} "
            f"show a gap after allowing for their number. {A_LEAD if scan.gaps else ''}".strip()
        )
    if small:
        notes.append(
            f"Too small to judge, with fewer than {FEW_CASES} independent cases on a side: "
            f"{counted(len(small), 'comparison')} ({_small_ones(small)})."
        )
    if skipped := scan.skipped:
        notes.append(
            f"Not scanned, as they do not sort the cases into groups: {listing(skipped, 8)}."
        )
    return notes


def gap_table(scan: GapScan) -> pd.DataFrame:
    """Every comparison: the gaps, largest first, then the others."""
    gaps = set(map(id, scan.gaps))
    rest = [each for each in scan.comparisons if id(each) not in gaps]
    verdicts = ["gap"] * len(gaps)
    verdicts += ["no clear gap" if each.is_judged else "too small to judge" for each in rest]
    return pd.DataFrame(
        {
            "finding": gap.finding,
            "column": gap.column,
            "value": gap.value,
            "against": gap.other,
            "measure": MEASURE_NAMES[gap.measure],
            "inside": gap.inside,
            "outside": gap.outside,
            **estimate_columns(difference=gap.difference),
            "independent_cases_on_smaller_side": gap.patients,
            "verdict": verdict,
        }
        for gap, verdict in zip((*scan.gaps, *rest), verdicts, strict=True)
    )


def gap_sentence(gap: Gap) -> str:
    where = f"where {gap.column} is {gap.value}"
    elsewhere = "elsewhere" if gap.other == OTHER_CASES else f"where it is {gap.other}"
    if gap.measure == "auc":
        one, other = _told_apart(gap.inside, gap.outside, "f", 2)
        return f"The AUC for {gap.finding} is {one} {where}, against {other} {elsewhere}."
    if gap.measure == "accuracy":
        one, other = _told_apart(gap.inside, gap.outside, "%", 0)
        return f"The answer is right in {one} of the cases {where}, against {other} {elsewhere}."
    if gap.measure == "sensitivity":
        one, other = _told_apart(gap.inside, gap.outside, "%", 0)
        return f"{gap.finding} is found in {one} of its cases {where}, against {other} {elsewhere}."
    one, other = _told_apart(1 - gap.inside, 1 - gap.outside, "%", 0)
    return (
        f"{gap.finding} is falsely reported in {one} of the cases without it {where}, against "
        f"{other} {elsewhere}."
    )


def _told_apart(one: float, other: float, style: str, digits: int) -> tuple[str, str]:
    digits += abs(one - other) < 0.02
    return f"{one:.{digits}{style}}", f"{other:.{digits}{style}}"


def _small_ones(small: Sequence[Gap]) -> str:
    columns: dict[str, dict[str, None]] = {}
    for each in small:
        columns.setdefault(each.finding, {})[each.column] = None
    named = [f"{finding} by {', '.join(names)}" for finding, names in columns.items()]
    more = len(named) - _MOST_NAMED
    return "; ".join(named[:_MOST_NAMED]) + (f"; and {more} more" if more > 0 else "")
