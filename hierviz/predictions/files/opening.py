"""From a file of any layout to its cases: which sheet, which shape of table, which answers."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from hierviz.errors import InputError, listing
from hierviz.files.checksums import checksums
from hierviz.hierarchy.formats.class_lists import ClassList
from hierviz.predictions.files.arrays import is_array_file, table_of_arrays, with_array_truth
from hierviz.predictions.files.classes import (
    PredictionFile,
    predictions_from_table,
    read_prediction_table,
)
from hierviz.predictions.files.columns import assign_roles
from hierviz.predictions.files.counts import Matrix
from hierviz.predictions.files.findings import findings_from_tables, holds_findings, holds_truth
from hierviz.predictions.files.pairing import fractions

_SURELY_ANSWERS = 3


@dataclass(frozen=True)
class FileOptions:
    """What a predictions file may need besides itself."""

    class_list: ClassList | None = None
    truth: Path | None = None
    sheet: str | None = None


def read_predictions(
    path: Path, options: FileOptions, known_classes: tuple[str, ...] = ()
) -> PredictionFile:
    """`known_classes`, a tree's, settle which spellings are one class."""
    class_list, truth = options.class_list, options.truth
    truth_frame = None
    if is_array_file(path):
        arrays = table_of_arrays(path, truth, class_list)
        frame, class_list = arrays.frame, class_list or arrays.class_list
        of_findings = arrays.of_findings
    else:
        frame = answer_table(path, options.sheet)
        if truth is not None and is_array_file(truth):
            frame = with_array_truth(frame, truth)
        elif truth is not None:
            truth_frame = read_prediction_table(truth)
        elif matrix := Matrix.found_in(frame):
            frame = matrix.as_pairs()
        of_findings = truth_frame is not None or holds_findings(frame)
    if of_findings:
        found = findings_from_tables(frame, path.parent, truth_frame)
        content = PredictionFile.of_findings(found.scores, found.warnings, found.validation)
    else:
        content = predictions_from_table(
            frame, path.parent, class_list=class_list, known_classes=known_classes
        )
    return replace(content, sources=checksums(path, truth))


def answer_table(path: Path, sheet: str | None = None) -> pd.DataFrame:
    """The table of a file; of a workbook, the named sheet or else the first with answers."""
    chosen = read_prediction_table(path, sheet)
    titles, first = chosen.attrs["sheets"], chosen.attrs["sheet"]
    if sheet is not None or len(titles) < 2:
        return chosen
    for title in titles:
        if title != first and _likelihood(chosen) < _SURELY_ANSWERS:
            with suppress(InputError):  # An empty sheet, or a chart's.
                chosen = max(chosen, read_prediction_table(path, title), key=_likelihood)
    unread = [title for title in titles if title != chosen.attrs["sheet"]]
    chosen.attrs["notes"].append(f"To read {listing(unread)} instead, choose it (--sheet NAME).")
    return chosen


def _likelihood(frame: pd.DataFrame) -> int:
    """A matrix or a few scores may only sum up the cases of another sheet."""
    roles = assign_roles(frame)
    if Matrix.found_in(frame):
        return 2
    if "true" in roles and ("predicted" in roles or fractions(frame, list(frame.columns))):
        return _SURELY_ANSWERS
    return holds_findings(frame) + holds_truth(frame)
