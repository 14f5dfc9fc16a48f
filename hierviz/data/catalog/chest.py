"""Chest X-rays: all of an image's findings, or its only one, counting what is left out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.data.dataset import Indices
from hierviz.data.images.findings import choose_findings, with_findings
from hierviz.data.images.samples import ImageSamples
from hierviz.data.spec import DataSpec
from hierviz.errors import listing
from hierviz.hierarchy.names import match_names
from hierviz.predictions.findings import PRESENT, not_single
from hierviz.predictions.normal import NO_FINDING

SIX_FINDINGS = (
    "No Finding", "Cardiomegaly", "Edema", "Pleural Effusion", "Atelectasis", "Consolidation",
)  # fmt: skip


def chosen_findings(spec: DataSpec, offered: Sequence[str]) -> list[str]:
    """The classes; with several findings an image, No Finding is always among them."""
    if not spec.multi_label:
        return choose_findings(spec.findings or SIX_FINDINGS, offered)
    chosen = choose_findings(spec.findings, offered)
    return list(dict.fromkeys([NO_FINDING, *chosen])) if NO_FINDING in offered else chosen


def chest_samples(
    samples: ImageSamples, presence: pd.DataFrame, is_lateral: NDArray[np.bool_], spec: DataSpec
) -> ImageSamples:
    """Label the samples by `presence`, which has a column for each of `chosen_findings`."""
    if not spec.multi_label:
        return _single_finding_samples(samples, presence, is_lateral, spec)
    findings = presence.drop(columns=NO_FINDING, errors="ignore")
    is_normal = presence[NO_FINDING] == PRESENT if NO_FINDING in presence else ~findings.any(axis=1)
    excluded = is_lateral & spec.frontal_only
    left_out = {**samples.left_out, "lateral view": int(excluded.sum())}
    kept = replace(samples, channels=1, left_out=left_out).subset(np.flatnonzero(~excluded))
    return with_findings(kept, findings[~excluded], is_normal.to_numpy()[~excluded])


def _single_finding_samples(
    samples: ImageSamples, presence: pd.DataFrame, is_lateral: NDArray[np.bool_], spec: DataSpec
) -> ImageSamples:
    """Keep the rows where exactly one column of `presence` is positive and none is uncertain."""
    uncertain, none, several = not_single(presence.to_numpy())
    exclusions = {
        "lateral view": is_lateral & spec.frontal_only,
        "an uncertain finding": uncertain,
        "none of the findings": none,
        "several of the findings": several,
    }
    kept = np.ones(len(presence), dtype=bool)
    left_out = dict(samples.left_out)
    for reason, applies in exclusions.items():
        left_out[reason] = int((kept & applies).sum())
        kept &= ~applies
    findings = presence.columns.tolist()
    labels = np.array(findings)[(presence.to_numpy() == PRESENT).argmax(axis=1)]
    rows: Indices = np.flatnonzero(kept)
    warnings = samples.warnings
    if absent := [finding for finding in findings if finding not in labels[rows]]:
        warnings += (f"No image has {listing(absent)} as its only finding.",)
    return replace(
        samples,
        labels=labels,
        class_order=findings,
        channels=1,
        left_out=left_out,
        warnings=warnings,
    ).subset(rows)


def with_names(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Respell the columns that match `names` but for case and spaces."""
    positions = match_names(names, table.columns.tolist()).positions
    return table.rename(columns={table.columns[at]: name for name, at in positions.items()})
