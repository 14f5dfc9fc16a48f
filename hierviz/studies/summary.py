"""Means and spreads over a study's repeats, and each variant's paired difference from E2E."""

import math

import numpy as np
import pandas as pd

from hierviz.evaluation.intervals import UNDEFINED, Estimate

METRICS = ("accuracy", "severity", "catastrophic_coefficient")
CONDITIONS = ("swapped", "exposure")
"""Columns that change the test cases: rows are only ever compared within one condition."""
REPEATS = ("seed", "fold", "draw")


def present(rows: pd.DataFrame, columns: tuple[str, ...]) -> list[str]:
    return [column for column in columns if column in rows]


def baseline_name(rows: pd.DataFrame) -> str | None:
    """The first variant that trains E2E."""
    return next(iter(rows["method"][rows["plan"] == "e2e"]), None)


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    """A row per variant, decision and condition. `*_sd` is the spread over the repeats."""
    if rows.empty:
        return pd.DataFrame()
    conditions, repeats = present(rows, CONDITIONS), present(rows, REPEATS)
    keys = [*conditions, "method", "decision"]
    baseline = rows[(rows["method"] == baseline_name(rows)) & (rows["decision"] == "top1")]
    folds = rows["fold"].max() + 1 if "fold" in rows else None
    summary = []
    for values, group in rows.groupby(keys, sort=False):
        row = dict(zip(keys, values, strict=True)) | {"runs": len(group)}
        pairs = group.merge(baseline, on=conditions + repeats, suffixes=("", "_baseline"))
        is_baseline = group.index.isin(baseline.index).all()
        for metric in METRICS:
            change = paired_difference(pairs[metric] - pairs[f"{metric}_baseline"], folds)
            change = UNDEFINED if is_baseline else change
            row |= {
                metric: group[metric].mean(),
                f"{metric}_sd": group[metric].std(),
                f"{metric}_change": change.value,
                f"{metric}_change_low": change.low,
                f"{metric}_change_high": change.high,
            }
        means = [*rows.filter(regex="^error_level_"), "flops", "epochs", "seconds"]
        summary.append(row | group[means].mean().to_dict())
    table = pd.DataFrame(summary)
    return table.sort_values(conditions, kind="stable", ignore_index=True) if conditions else table


def paired_difference(differences: pd.Series, folds: int | None = None) -> Estimate:
    """Student's 95% interval. Folds share training data, so their variance is widened as Nadeau
    and Bengio (2003) advise."""
    from scipy.special import stdtrit

    count = len(differences)
    if count < 2:
        return Estimate(float(differences.mean()), math.nan, math.nan)
    overlap = 1 / (folds - 1) if folds and folds > 1 else 0
    mean, variance = float(differences.mean()), float(np.var(differences, ddof=1))
    half = float(stdtrit(count - 1, 0.975)) * math.sqrt(variance * (1 / count + overlap))
    return Estimate(mean, mean - half, mean + half)


def verdict(summary: pd.DataFrame, metric: str) -> str:
    """Which variants clearly differ from E2E, for a summary of one condition."""
    low, high = summary[f"{metric}_change_low"], summary[f"{metric}_change_high"]
    if low.isna().all():
        return "One run each cannot tell a method from luck. Repeat them with more seeds."
    names = summary["method"] + " (" + summary["decision"] + ")"
    found = {"Clearly lower": names[high < 0], "Clearly higher": names[low > 0]}
    sentences = [f"{word}: {'; '.join(some)}." for word, some in found.items() if len(some)]
    return " ".join(sentences) or "No clear difference: every interval spans zero."


def readable_summary(summary: pd.DataFrame) -> pd.DataFrame:
    """The summary as text, for people and papers."""
    table = summary[[*present(summary, CONDITIONS), "method", "decision", "runs"]].astype(str)
    table.columns = [column.capitalize() for column in table.columns]
    second = "catastrophic_coefficient" if "exposure" in summary else "severity"
    for metric, title, scale, digits in (
        ("accuracy", "Accuracy %", 100, 2),
        (second, second.replace("_", " ").capitalize(), 1, 4 if second == "severity" else 3),
    ):
        numbers = summary.filter(regex=f"^{metric}") * scale
        table[title] = [
            f"{mean:.{digits}f}" + ("" if math.isnan(sd) else f" ± {sd:.{digits}f}")
            for mean, sd in numbers[[metric, f"{metric}_sd"]].to_numpy()
        ]
        changes = numbers.filter(like="_change").to_numpy()
        table[f"{title.split()[0]} vs E2E"] = [_change_text(Estimate(*c), digits) for c in changes]
    table["TFLOP"] = [f"{flops / 1e12:.3g}" for flops in summary["flops"]]
    table["Epochs"] = [f"{epochs:.0f}" for epochs in summary["epochs"]]
    table["Seconds"] = [f"{seconds:.0f}" for seconds in summary["seconds"]]
    return table


def _change_text(change: Estimate, digits: int) -> str:
    if math.isnan(change.value):
        return ""
    if math.isnan(change.low):
        return f"{change.value:+.{digits}f} (one run)"
    return f"{change.value:+.{digits}f} ({change.low:+.{digits}f} to {change.high:+.{digits}f})"
