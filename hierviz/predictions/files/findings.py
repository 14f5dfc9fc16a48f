"""Truth and scores per finding, from one table or from a table of each."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.errors import InputError, listing
from hierviz.files.tables.columns import column_key
from hierviz.hierarchy.names import check_distinct
from hierviz.predictions.classes import Floats
from hierviz.predictions.files.classes import PredictionFile
from hierviz.predictions.files.columns import case_fields, split_rows
from hierviz.predictions.files.layout import Layout
from hierviz.predictions.files.pairing import Pairing, likely_scores
from hierviz.predictions.files.probabilities import score_matrix
from hierviz.predictions.files.truth import Presence, blank_cells
from hierviz.predictions.findings import ABSENT, PRESENT, UNCERTAIN, FindingScores, without_unread
from hierviz.wording import counted


def read_findings(layout: Layout, folder: Path) -> PredictionFile:
    """Each finding's scores with its truth. Image paths start at `folder`."""
    frame, join, found, pairing = layout.frame, layout.join, layout.found, layout.pairing
    truth = pairing.truth
    if not pairing.pairs:
        truths = f" The truth has {listing(truth.columns, 8)}." if truth.columns else ""
        pair = (
            "" if truth.lists else " choose one pair with --column score=NAME --column truth=NAME,"
        )
        raise InputError(
            f"No finding has both a truth and a score among {listing(frame.columns, 12)}.{truths} "
            f"Name each column of scores after its finding,{pair} or pair them on the Data page."
        )

    def of_cases(marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return marked if join is None else join.any_row(marked)

    def presence(name: str) -> Presence:
        """Among a case's rows, present outweighs uncertain, and uncertain absent."""
        states, cells = (PRESENT, UNCERTAIN), truth.presence(name)
        return np.select([of_cases(cells == each) for each in states], states).astype(np.int8)

    cases, roles = layout.cases()
    fields, id_warnings = case_fields(cases, roles, folder)
    names = tuple(map(pairing.finding, pairing.pairs))
    check_distinct(names)
    values, score_notes = _read_scores(cases, pairing)
    everything = FindingScores(
        names,
        np.column_stack([presence(name) for name in pairing.pairs.values()]),
        values,
        threshold=None,
        normal_class=None if truth.normal in pairing.pairs.values() else truth.normal,
        other_findings=_other_findings(pairing, found, presence, len(cases)),
        **fields,
    )
    test, validation, split_notes = split_rows(cases, roles.one("split"))
    unread_rows = replace(found, pairs=found.pairs | pairing.pairs).unread
    unread = ~of_cases(~unread_rows)
    test = np.ones(len(everything), bool) if test is None else test
    scored = everything if test.all() else everything.subset(test)
    scored, unread_notes = without_unread(scored, unread[test])
    held_out = None
    if validation is not None:
        read = validation & ~unread
        held_out = everything.subset(read) if read.any() else None
        if lost := int(validation.sum() - read.sum()):
            unread_notes.append(f"Left out as unread: {counted(lost, 'validation row')}.")
    warnings = (
        *layout.notes,
        *split_notes,
        *unread_notes,
        *_pairing_notes(pairing, frame, unread_rows),
        *score_notes,
        *scored.scale.notes,
        *id_warnings,
    )
    return PredictionFile.of_findings(scored, warnings, held_out)


def _read_scores(frame: pd.DataFrame, pairing: Pairing) -> tuple[Floats, list[str]]:
    columns = list(pairing.pairs)
    are_logits = pairing.scores.kind == "logit" or column_key(columns[0]) in ("logit", "logits")
    values = score_matrix(frame, columns, are_logits=are_logits, allow_gaps=True)
    blank = np.isnan(values)
    if blank.all():
        raise InputError(f"The columns {listing(columns)} hold no scores. Export them again.")
    notes = []
    if blank.any():
        counts = zip(map(pairing.finding, columns), blank.sum(axis=0), strict=True)
        notes.append(
            f"{counted(int(blank.sum()), 'blank score')}, the first on line "
            f"{frame.index[blank.any(axis=1).argmax()]}: "
            f"{', '.join(f'{count:,} of {name}' for name, count in counts if count)}. "
            "Each leaves its case out of that finding's figures only."
        )
    if are_logits:
        values = 0.5 + 0.5 * np.tanh(values / 2)
        notes.append("Each logit was turned into a score from 0 to 1 by its own sigmoid.")
    return values, notes


def _other_findings(
    pairing: Pairing, found: Pairing, presence: Callable[[str], Presence], count: int
) -> NDArray[np.bool_]:
    """The cases with an unscored finding: named, or implied by being abnormal with no other."""
    truth, others = pairing.truth, np.zeros(count, bool)
    for name in pairing.unscored:
        if truth.kind != "bare" or name in found.pairs.values():
            others |= presence(name) != ABSENT
    if truth.normal is not None and truth.normal not in pairing.pairs.values():
        others |= np.all([presence(name) == ABSENT for name in pairing.pairs.values()], axis=0)
        others &= presence(truth.normal) != PRESENT
    return others


def _pairing_notes(pairing: Pairing, frame: pd.DataFrame, unread: NDArray[np.bool_]) -> list[str]:
    truth, names = pairing.truth, pairing.scores.columns
    no_truth = [names[c] for c in likely_scores(frame, pairing.scores) if c not in pairing.pairs]
    no_score = [] if truth.kind == "bare" else pairing.unscored
    unlisted = [name for name in pairing.pairs.values() if name not in truth.columns]
    is_blank = truth.lists is None and any(
        blank_cells(truth.table[truth.columns[name]])[~unread].any()
        for name in pairing.pairs.values()
    )
    notes = {
        f"Left out for having scores but no truth: {listing(no_truth, 20)}.": no_truth,
        f"Ignored for having a truth but no scores: {listing(no_score, 20)}.": no_score,
        f"No case lists {listing(unlisted, 20)}, so all are taken not to have it.": unlisted,
        "An empty truth cell was read as absent, as is NA.": is_blank,
    }
    return [note for note, applies in notes.items() if applies]
