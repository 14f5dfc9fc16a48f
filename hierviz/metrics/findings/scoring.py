"""`hierviz.score_findings`: each finding's metrics, from arrays or tables."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hierviz.errors import InputError, listing
from hierviz.hierarchy.builtin import builtin_tree_for
from hierviz.hierarchy.names import check_distinct, match_names
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.findings.assessment import Assessment, Evidence, FindingSummary
from hierviz.metrics.findings.thresholds import Rule, one_rule, usual_rule
from hierviz.metrics.intervals import Mask
from hierviz.metrics.wording import tree_text
from hierviz.predictions.classes import Floats
from hierviz.predictions.findings import ABSENT, PRESENT, UNCERTAIN, FindingScores, without_unread
from hierviz.predictions.normal import NO_FINDING


def score_findings(
    y_true: ArrayLike,
    y_score: ArrayLike,
    findings: Sequence[str] | None = None,
    *,
    hierarchy: Hierarchy | None = None,
    groups: ArrayLike | None = None,
    columns: pd.DataFrame | Mapping[str, ArrayLike] | None = None,
    threshold: float | Mapping[str, float] | None = None,
    specificity: float | None = None,
    sensitivity: float | None = None,
) -> FindingSummary:
    """Score a model that gives each finding a score of its own. Rows are paired by position.

    Parameters
    ----------
    y_true : array or DataFrame of shape (cases, findings), or (cases,) for one finding
        1 for present, 0 for absent, and -1 or NaN for uncertain. A row of nothing but NaN is
        unread, and is left out.
    y_score : array or DataFrame of the same shape
        Higher means likelier, on any scale; NaN is a missing score. The columns of two
        DataFrames are paired by name.
    findings : sequence of str, optional
        The name of each column. Default: a DataFrame's own, else "0", "1" and so on.
    hierarchy : Hierarchy, optional
        The tree for set severity. Default: a built-in tree that covers the findings, else a flat
        one; a note says which.
    groups : array of shape (cases,), optional
        The patient or other source of each case. Intervals, cross-fitting and the gap scan then
        count those.
    columns : DataFrame or dict of arrays, optional
        Facts such as sex, age or site, which are scanned for gaps.
    threshold : float or dict of finding to float, optional
        A score at or above it reports the finding. Default: 0.5; 50 for percentages and 0 for
        logits; on any other scale, set for 90% specificity. A note names the scale.
    specificity, sensitivity : float, optional
        In place of `threshold`, a share such as 0.9 to set each finding's threshold for. Cases
        are counted at that threshold, and `cross_fitted` holds the estimate for new cases.

    Returns
    -------
    FindingSummary
        With the attributes `cases`, `set_severity`, `findings`, `gaps` and `notes`, as
        `hierviz score --json` gives them. A score that does not exist is None.

    Examples
    --------
    >>> import hierviz
    >>> truth = [[1, 0], [1, 1], [0, 0], [0, 1]]
    >>> scores = [[0.9, 0.2], [0.3, 0.8], [0.4, 0.1], [0.1, 0.7]]
    >>> summary = hierviz.score_findings(truth, scores, ["Edema", "Effusion"])
    >>> summary.findings["Edema"]["auc"], summary.findings["Edema"]["sensitivity"]
    (0.75, 0.5)
    """
    scores, unread = _scores(y_true, y_score, findings)
    facts = None if columns is None else pd.DataFrame(columns).reset_index(drop=True)
    patients = (
        None if groups is None else np.vectorize(str, [object])(np.asarray(groups, object)).ravel()
    )
    if any(each is not None and len(each) != len(scores) for each in (facts, patients)):
        raise InputError(f"groups and columns need one row for each of the {len(scores):,} cases.")
    scores, notes = without_unread(replace(scores, groups=patients, columns=facts), unread)
    notes += scores.scale.notes
    if hierarchy is None:
        classes = (
            (*scores.findings, NO_FINDING) if scores.can_have_normal_class else scores.findings
        )
        name, hierarchy = builtin_tree_for(classes) or ("flat", Hierarchy.flat(classes))
        notes.append(f"No tree was given, so set severity is on the {tree_text(hierarchy, name)}.")
    rules = _rules(scores, threshold, specificity, sensitivity)
    summary = Assessment(Evidence(scores), hierarchy, rules).summary
    return replace(summary, notes=notes + summary.notes)


def _scores(
    y_true: ArrayLike, y_score: ArrayLike, findings: Sequence[str] | None
) -> tuple[FindingScores, Mask]:
    """The cases, and which of them are unread."""
    tables = [each for each in (y_score, y_true) if isinstance(each, pd.DataFrame)]
    own = [list(map(str, table.columns)) for table in tables]
    truth, scores = _matrix(y_true, "y_true"), _matrix(y_score, "y_score")
    if len(own) == 2:
        match = match_names(*own)
        match.require_all("y_true")
        truth = truth[:, [match.positions[name] for name in own[0]]]
    numbered = map(str, range(scores.shape[1]))
    names = tuple(map(str, next(iter(own), numbered) if findings is None else findings))
    check_distinct(names)
    if truth.shape != scores.shape or len(names) != scores.shape[1] or not scores.size:
        raise InputError(
            f"y_true is {truth.shape} and y_score {scores.shape}, for {len(names)} findings. Give "
            "both a row for each case and a column for each finding."
        )
    truth, unread = np.nan_to_num(truth, nan=UNCERTAIN), np.isnan(truth).all(axis=1)
    if len(odd := np.setdiff1d(truth, (PRESENT, ABSENT, UNCERTAIN))):
        raise InputError(f"y_true holds {listing(odd)}. Use 1, 0, or -1 for uncertain.")
    if np.isinf(scores).any():
        raise InputError("y_score holds an infinite score. Clip it, or make it NaN.")
    cases = FindingScores(names, truth.astype(np.int8), scores, None, ids=np.arange(len(scores)))
    return cases, np.asarray(unread)


def _matrix(values: ArrayLike, name: str) -> Floats:
    try:
        table = pd.DataFrame(np.asarray(values))
        kind = np.float32 if (table.dtypes == np.float32).all() else np.float64
        return np.asarray(table.to_numpy(kind, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a table of numbers, a row for each case.") from error


def _rules(
    scores: FindingScores,
    threshold: float | Mapping[str, float] | None,
    specificity: float | None,
    sensitivity: float | None,
) -> dict[str, Rule]:
    is_each = isinstance(threshold, Mapping)
    shared = scores.cut if isinstance(threshold, Mapping) else threshold
    rule = one_rule(shared, specificity, sensitivity)
    rules = dict.fromkeys(scores.findings, usual_rule(scores) if rule is None or is_each else rule)
    if isinstance(threshold, Mapping):
        match = match_names(threshold, scores.findings)
        match.require_all("y_score")
        rules |= {scores.findings[k]: float(threshold[name]) for name, k in match.positions.items()}
    return rules
