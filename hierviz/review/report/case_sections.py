"""The sections that can point at a person: single cases, reviewers' notes and users' columns.

Ids, images, the text of notes and the values of unfamiliar columns appear only with
`include_cases`. Readers' names, and images that declare burned-in text, never do.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hierviz.predictions.cases import Cases
from hierviz.review.acceptance import Judgement
from hierviz.review.case_table import case_table, marked_cases
from hierviz.review.findings import FindingReview
from hierviz.review.report.blocks import (
    Block,
    Gallery,
    Section,
    Text,
    note,
    numeric_table,
    picture_address,
)
from hierviz.review.review import Review
from hierviz.review.subgroups import Subgroups, is_impersonal, subgroups
from hierviz.wording import counted
from hierviz.workspace.models.image_stamps import image_changes
from hierviz.workspace.models.results import Result
from hierviz.workspace.reviews.marks import MARKS, CaseReview
from hierviz.workspace.reviews.readers import VERDICT, Reader

Marks = Mapping[str, Mapping[Reader, CaseReview]]
CaseImage = NDArray[np.uint8] | Literal["burned-in text"] | None
CaseImages = Callable[[Result, Cases], Sequence[CaseImage]]
"""Finds the image of each of these cases, where it has one."""

WORST_CASES = 12


def shown_groups(review: Review, include_cases: bool) -> list[Subgroups]:
    return [
        groups
        for name in review.columns
        if (include_cases or is_impersonal(name)) and (groups := subgroups(review, name))
    ]


def with_numbered_groups(review: Review, judgement: Judgement) -> Judgement:
    """Numbers a criterion's groups as the gaps do, if their values could be people's names."""
    column = judgement.criterion.column
    if column is None or is_impersonal(column):
        return judgement
    named, numbered = subgroups(review, column), subgroups(review, column, named=False)
    if named is None or numbered is None:
        return judgement
    numbers = dict(zip(named.stated, numbered.stated, strict=True))
    overall, *checks = judgement.checks
    checks = [replace(each, group=numbers.get(each.group, each.group)) for each in checks]
    return replace(judgement, checks=(overall, *checks))


def worst(
    review: Review, saved: Marks, include_cases: bool, images: CaseImages | None
) -> Iterator[Section]:
    if isinstance(review, FindingReview):
        rows = review.mistake_rows[:WORST_CASES]
        table = case_table(review, rows, {}).set_axis(rows)
        table = table[["id", "true", "predicted", "set_severity"]]
    else:
        table = review.as_classes().worst_cases.head(WORST_CASES)
    if table.empty:
        return
    marks = [
        ", ".join(dict.fromkeys(each.mark for each in saved.get(case, {}).values() if each.mark))
        for case in table["id"]
    ]
    shown = table if include_cases else table.drop(columns="id")
    blocks: list[Block] = [numeric_table(shown.assign(mark=marks) if any(marks) else shown)]
    if include_cases and images is not None:
        cases = review.cases.subset(table.index)
        found, cautions = images(review.result, cases), image_changes(review.result, cases).notes
        pictures = [
            (picture_address(pixels), f"{row.id}: '{row.true}' called '{row.predicted}'", caution)
            for row, pixels, caution in zip(table.itertuples(), found, cautions, strict=True)
            if isinstance(pixels, np.ndarray)
        ]
        blocks.append(Gallery(pictures))
        if burned := sum(isinstance(each, str) for each in found):
            why = "for declaring burned-in text, which may name the patient"
            blocks.append(note(f"Left out {why}: {counted(burned, 'DICOM image')}."))
    yield Section("The worst cases", blocks)


def reviewed(review: Review, saved: Marks, include_cases: bool) -> Iterator[Section]:
    table = marked_cases(review, _with_numbered_readers(saved))
    table = table[["id", "true", "predicted", "reader", "mark", "note"]]
    if table.empty:
        return
    marks = Counter(table["mark"])
    tally = [f"{marks[mark]:,} marked '{mark}'" for mark in MARKS if marks[mark]]
    tally.append(f"{(table['note'] != '').sum():,} with a note")
    sentences = [f"Reviewed: {counted(table['id'].nunique(), 'case')}; {', '.join(tally)}."]
    if table["id"].duplicated().any():
        sentences.append("Each reader's mark and each final verdict counts once.")
    blocks: list[Block] = [Text(sentences)]
    if include_cases:
        blocks.append(numeric_table(table))
    else:
        # Sets of findings are nearly all different, so their counts would list single cases.
        counts = table[table["mark"] != ""].value_counts(["mark", "true", "predicted"])
        if len(counts) and not isinstance(review, FindingReview):
            blocks.append(numeric_table(counts.reset_index(name="marks")))
        blocks.append(note("The text of notes is left out, as it may identify someone."))
    yield Section("Readers' marks and notes", blocks)


def _with_numbered_readers(saved: Marks) -> Marks:
    readers = dict.fromkeys(each for marks in saved.values() for each in marks if not each.final)
    numbered = {each: Reader(f"Reader {number}") for number, each in enumerate(readers, start=1)}
    return {
        case: {who: replace(mark, reader=numbered.get(who, VERDICT)) for who, mark in marks.items()}
        for case, marks in saved.items()
    }
