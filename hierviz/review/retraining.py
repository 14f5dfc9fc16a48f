"""Runs from before and after a data set changed, put on the same test cases and labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from hierviz.data.dataset import KEEP, Texts
from hierviz.data.roster import ABSENT
from hierviz.review.classes import ClassReview
from hierviz.wording import counted
from hierviz.workspace.data.samples import split_options
from hierviz.workspace.models.results import Result
from hierviz.workspace.models.run_samples import run_samples
from hierviz.workspace.models.runs import Run
from hierviz.workspace.reviews.adjudication import Truth

FAVOUR = (
    "Labels that were corrected with a model's help favour that model, and others like it: the "
    "wrong labels that it agrees with were never looked at."
)


def is_retrained(first: Result, second: Result) -> bool:
    """Whether both are runs on one data set and split, whose samples or labels then changed."""
    one, other = first.run, second.run
    if one is None or other is None or one.record.data.fingerprint == other.record.data.fingerprint:
        return False
    return _task(one) is not None and _task(one) == _task(other)


def lasting_ids(review: ClassReview, other: ClassReview) -> Texts:
    """The ids that `other` has for the cases of `review`, whose files or rows may have moved."""
    return _ids_in(review.stored.ids, review.result.run, other.result.run)


def carried_truth(truth: Truth, first: Result, second: Result) -> Truth:
    """The first result's truth, with each correction under the id that the second has for it."""
    if not truth.corrections:
        return truth
    cases, rights = zip(*truth.corrections, strict=True)
    ids = _ids_in(np.array(cases, object), first.run, second.run).tolist()
    return replace(truth, corrections=tuple(zip(ids, rights, strict=True)))


def _ids_in(ids: Texts, one: Run | None, two: Run | None) -> Texts:
    if one is None or two is None or one.record.data.fingerprint == two.record.data.fingerprint:
        return np.asarray(ids)
    if _task(one) is None or _task(two) is None:
        return np.asarray(ids)
    mine, theirs = run_samples(one).roster, run_samples(two).roster
    rows = mine.rows_in(theirs)[pd.Index(mine.ids).get_indexer(ids)]
    return np.where(rows == ABSENT, [f"{case} (removed)" for case in ids], theirs.ids[rows])


def on_latest_labels(reviews: Sequence[ClassReview]) -> list[ClassReview]:
    """The reviews, with those of retrained runs on their shared test cases and newest labels."""
    runs = {each: run for each in reviews if (run := each.result.run)}
    families: dict[object, list[ClassReview]] = {}
    for each, run in sorted(runs.items(), key=lambda item: item[1].record.created):
        families.setdefault(_task(run), []).append(each)
    changed: dict[ClassReview, ClassReview] = {}
    for family in families.values():
        if any(is_retrained(each.result, family[-1].result) for each in family):
            corrections = run_samples(runs[family[-1]]).corrections
            changed |= _on_labels_of_last(family, any(one.action != KEEP for one in corrections))
    return [changed.get(each, each) for each in reviews]


def _task(run: Run) -> tuple[object, ...] | None:
    spec = run.settings.data
    if run.settings.shift is not None or spec.multi_label:
        return None
    # A run of the first release recorded only a target that was named.
    target = run.record.data.target or spec.target
    return spec.source, split_options(spec), target


def _on_labels_of_last(
    family: Sequence[ClassReview], is_corrected: bool
) -> dict[ClassReview, ClassReview]:
    newest = family[-1]
    cases = pd.Index(newest.stored.ids, dtype=object)
    places = {each: cases.get_indexer(lasting_ids(each, newest)) for each in family}
    shared = np.arange(len(cases))
    for found in places.values():
        shared = np.intersect1d(shared, found)
    if not len(shared):
        return {}
    changed = {}
    for review, found in places.items():
        rows = np.flatnonzero(np.isin(found, shared))
        own, later = review.stored, newest.stored
        if own.class_names != later.class_names:
            own, later = own.on(review.tree), newest.answers
        true = later.true[found[rows]]
        relabelled = int((true != own.true[rows]).sum())
        is_older = is_retrained(review.result, newest.result)
        notes = [
            _difference(newest, len(rows), len(own) - len(rows), relabelled),
            FAVOUR if is_older and (relabelled or is_corrected) else "",
        ]
        basis = (*filter(None, [" ".join(notes).strip()]), *review.basis)
        changed[review] = replace(review, stored=replace(own.subset(rows), true=true), basis=basis)
    return changed


def _difference(newest: ClassReview, cases: int, left_out: int, relabelled: int) -> str:
    parts = [f"{counted(relabelled, 'label')} changed"] * bool(relabelled)
    parts += [f"{counted(left_out, 'case')} left out"] * bool(left_out)
    if not parts:
        return ""
    return (
        f"Scored on the {counted(cases, 'test case')} that these runs share, by the labels of "
        f"{newest.result.label}: {' and '.join(parts)}."
    )
