"""Truth and scores per finding, from one table or from a table of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.errors import InputError, listing
from hierviz.files.tables.columns import column_key
from hierviz.hierarchy.names import check_distinct
from hierviz.predictions.classes import Floats
from hierviz.predictions.files.columns import (
    Roles,
    assign_roles,
    case_fields,
    families,
    split_rows,
    with_text_columns,
)
from hierviz.predictions.files.joining import Join, join_rows, row_counters
from hierviz.predictions.files.pairing import Pairing, fractions, likely_scores, pair_findings
from hierviz.predictions.files.probabilities import has_independent_scores, score_matrix
from hierviz.predictions.files.truth import blank_cells, share_of_flags
from hierviz.predictions.findings import ABSENT, PRESENT, FindingScores, without_unread
from hierviz.wording import counted

CASE_ROLES = ("id", "group", "path", "split")


@dataclass(frozen=True)
class FindingFile:
    scores: FindingScores
    warnings: tuple[str, ...]
    validation: FindingScores | None = None
    """The rows to fit thresholds on, if the file names any."""
    join: Join | None = None
    """How the rows of two tables were matched."""


def holds_findings(frame: pd.DataFrame, truth_frame: pd.DataFrame | None = None) -> bool:
    """Whether a table has a score per finding, and no one answer or distribution for each case."""
    roles = assign_roles(frame)
    if "predicted" in roles:
        is_truth = "true" in roles and share_of_flags(frame[roles["true"]]) == 1
        return is_truth and bool(fractions(frame, [roles["predicted"]]))
    free = [column for column in frame.columns if column not in roles.values()]
    if "true" in roles:
        labels = frame[roles["true"]]
        if labels.str.contains("|", regex=False).any():
            return True
        if has_independent_scores(frame, free, labels.unique().tolist()):
            return True
        pairing = pair_findings(frame, None, roles)
        if pairing.truth.lists is None:
            return bool(pairing.pairs)
        return len(pairing.pairs) == len(likely_scores(frame, pairing.scores)) == 1
    marked = (families(free, kind) for kind in ("truth", "probability", "logit"))
    return any([fractions(frame, free), *marked]) or bool(
        pair_findings(frame, truth_frame, roles).pairs
    )


def holds_truth(frame: pd.DataFrame) -> bool:
    """Whether any column could be a finding's truth. If not, that is in another table."""
    roles = assign_roles(frame)
    pairing = pair_findings(frame, None, roles)
    return bool("true" in roles or pairing.pairs or pairing.truth.kind == "truth")


def findings_from_tables(
    frame: pd.DataFrame,
    folder: Path,
    truth_frame: pd.DataFrame | None = None,
    *,
    roles: Roles | None = None,
    findings: Sequence[str] | None = None,
    join_on: Sequence[str] | None = None,
    pairs: Mapping[str, str] | None = None,
) -> FindingFile:
    """Pair each finding's scores with its truth, in `frame` itself or in `truth_frame`.

    Image paths start at `folder`. `roles` may point at columns of either table. `findings` keeps
    only those, and ignores the truth of others. `join_on` names the column of ids in each table,
    and `pairs` each column of scores with its finding in the truth; both are otherwise found.
    """
    found = pair_findings(frame, truth_frame, assign_roles(frame))
    pairing = _choose(found, pairs, findings, frame)
    every_pair = found.chosen(found.pairs | pairing.pairs)
    cases, join = case_table(frame, truth_frame, every_pair, join_on)
    rows = np.arange(len(frame)) if join is None else np.flatnonzero(join.positions >= 0)
    truth_rows = rows if join is None else join.positions[rows]
    assigned = case_roles(cases, join, roles)
    cases = with_text_columns(cases, assigned.values())
    fields, id_warnings = case_fields(cases, assigned, row_counters(cases), folder)

    names = tuple(map(pairing.finding, pairing.pairs))
    check_distinct(names)
    truth = pairing.truth
    values, score_notes = _read_scores(frame.iloc[rows], pairing)
    everything = FindingScores(
        names,
        np.column_stack([truth.presence(name) for name in pairing.pairs.values()])[truth_rows],
        values,
        threshold=None,
        normal_class=None if truth.normal in pairing.pairs.values() else truth.normal,
        other_findings=_other_findings(pairing, found)[truth_rows],
        **fields,
    )
    test, validation, split_notes = split_rows(cases, assigned.get("split"))
    unread = every_pair.unread
    test = np.ones(len(everything), bool) if test is None else test
    scored = everything if test.all() else everything.subset(test)
    scored, unread_notes = without_unread(scored, unread[truth_rows][test])
    held_out = None
    if validation is not None:
        read = validation & ~unread[truth_rows]
        held_out = everything.subset(read) if read.any() else None
        if lost := int(validation.sum() - read.sum()):
            unread_notes.append(f"Left out as unread: {counted(lost, 'validation row')}.")
    warnings = (
        *([] if join is None else [join.sentence, *truth.table.attrs["notes"]]),
        *frame.attrs["notes"],
        *split_notes,
        *unread_notes,
        *_pairing_notes(found if pairs is None else pairing, frame, unread),
        *score_notes,
        *scored.scale.notes,
        *id_warnings,
    )
    return FindingFile(scored, warnings, held_out, join)


def case_table(
    frame: pd.DataFrame,
    truth_frame: pd.DataFrame | None,
    pairing: Pairing,
    join_on: Sequence[str] | None = None,
) -> tuple[pd.DataFrame, Join | None]:
    """What the tables say of each matched case besides its findings: id, patient, sex, site."""
    ours, theirs = fact_columns(frame, truth_frame, pairing)
    if truth_frame is None:
        return frame[ours], None
    join = join_rows(frame[ours], truth_frame[theirs], join_on)
    matched = join.positions >= 0
    cases = frame.loc[matched, ours]
    known = {*map(column_key, ours), column_key(join.columns[1]) if join.columns else None}
    facts = truth_frame[[column for column in theirs if column_key(column) not in known]]
    cases = cases.join(facts.iloc[join.positions[matched]].set_axis(cases.index))
    cases.attrs = frame.attrs
    return cases, join


def fact_columns(
    frame: pd.DataFrame, truth_frame: pd.DataFrame | None, pairing: Pairing
) -> tuple[list[str], list[str]]:
    """The columns of each table that hold neither a finding's scores nor its truth."""
    truth = pairing.truth
    scored = {*pairing.pairs, *likely_scores(frame, pairing.scores)}
    # A column of 0 and 1 with no prefix and no partner may as well be a fact, such as `smoker`.
    paired = {*pairing.pairs.values(), truth.normal}
    true = {c for name, c in truth.columns.items() if truth.kind != "bare" or name in paired}
    if truth_frame is None:
        return [column for column in frame.columns if column not in scored | true], []
    ours = [column for column in frame.columns if column not in scored]
    return ours, [column for column in truth_frame.columns if column not in true]


def case_roles(cases: pd.DataFrame, join: Join | None, chosen: Roles | None) -> dict[str, str]:
    """The columns for `CASE_ROLES`. The id is the column that was joined on, unless it repeats."""
    assigned = assign_roles(cases, {"true": None, "predicted": None, **(chosen or {})})
    is_open = "id" not in (chosen or {})
    if is_open and join is not None and join.columns and cases[join.columns[0]].is_unique:
        assigned["id"] = join.columns[0]
    return assigned


def _choose(
    found: Pairing,
    pairs: Mapping[str, str] | None,
    findings: Sequence[str] | None,
    frame: pd.DataFrame,
) -> Pairing:
    if pairs is None and not found.pairs:
        named = found.truth.columns
        truths = f" The truth has {listing(named, 8)}." if named else ""
        raise InputError(
            f"No finding has both a truth and a score among {listing(frame.columns, 12)}.{truths} "
            "Name the columns true:NAME and score:NAME, give the truth as a second table with the "
            "same names, or pair them on the Data page. For one class per case, name the columns "
            "true and predicted."
        )
    pairing = found if pairs is None else found.chosen(pairs)
    if findings is not None:
        kept = {c: name for c, name in pairing.pairs.items() if pairing.finding(c) in findings}
        pairing = pairing.chosen(kept)
    if not pairing.pairs:
        raise InputError("No finding is chosen. Pair a column of scores with its truth.")
    return pairing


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


def _other_findings(pairing: Pairing, found: Pairing) -> NDArray[np.bool_]:
    """The cases with an unscored finding: named, or implied by being abnormal with no other."""
    truth = pairing.truth
    others = np.zeros(len(truth.table), bool)
    for name in pairing.unscored:
        if truth.kind != "bare" or name in found.pairs.values():
            others |= truth.presence(name) != ABSENT
    if truth.normal is not None and truth.normal not in pairing.pairs.values():
        others |= np.all(
            [truth.presence(name) == ABSENT for name in pairing.pairs.values()], axis=0
        )
        others &= truth.presence(truth.normal) != PRESENT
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
