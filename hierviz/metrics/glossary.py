"""The title and one-line explanation of every score, for readers who know no machine learning."""

from collections.abc import Iterable, Iterator, Mapping

from hierviz.metrics.metric import Term
from hierviz.metrics.registry import METRICS, of_findings

INTERVALS = (
    "Ranges in brackets are 95% intervals: how far a score could move on another set of cases "
    "like these. Cases that are known to share a source count as one unit."
)
FEW_CASES = 20

_TERMS = {
    "error_per_level": Term(
        "Share in the wrong group",
        "The share of cases placed in the wrong group at this level of the tree.",
        True,
    ),
    "distance": Term(
        "Distance",
        "On how many levels of the tree the answer was wrong: 0 is right, 1 is a close neighbour.",
    ),
    "distance_at_k": Term(
        "Distance@k", "The average distance of the model's k most probable classes from the truth."
    ),
    "head_severity": Term(
        "Head severity",
        "Severity from each level's own head, counting every level below the first wrong one. "
        "Not comparable with a model that has one head.",
    ),
    "head_accuracy": Term(
        "Accuracy of this head", "The share of cases that this head put in the right group.", True
    ),
    "final_accuracy": Term(
        "Final answer at that level",
        "The share of cases whose final class lies in the right group at the same level.",
        True,
    ),
    "sensitivity": Term(
        "Sensitivity",
        "Of the cases that truly belong here, the share that the model put here.",
        True,
    ),
    "precision": Term(
        "Precision", "Of the cases that the model put here, the share that truly belong here.", True
    ),
    "mean_auc": Term("Mean AUC", "The average AUC of the findings that have one."),
    "findings_found": Term(
        "Findings reported", "Of all true findings, the share that the model reports.", True
    ),
    "flag_rate": Term("Flag rate", "The share of all cases in which the model reports it.", True),
    "mean_score": Term("Mean score", "The model's average score for it, over all cases."),
    "score_rank": Term(
        "Score rank",
        "The share of the first batch's scores that lie below a case's, on average.",
        True,
    ),
    "mean_confidence": Term("Mean confidence", "How sure the model is, on average.", True),
    "prevalence": Term("Prevalence", "The share of cases that have it, as you set it.", True),
    "flagged_per_1000": Term("Flagged per 1,000", "Of 1,000 cases, those in which it is reported."),
    "missed_per_1000": Term("Missed per 1,000", "Of 1,000 cases, those with it and no report."),
    "false_alarms_per_1000": Term(
        "False alarms per 1,000", "Of 1,000 cases, those without it in which it is reported."
    ),
    "positives": Term("Cases with it", "How many cases truly have the finding."),
    "finding_threshold": Term("Threshold", "A score at or above it reports the finding."),
    "false_reports": Term("False alarms", "Reports of a finding that the case does not have."),
    "share_missed": Term(
        "Share missed", "Of the true groups at this level, the share with no report in them.", True
    ),
    "share_false": Term(
        "Share of reports that are false",
        "Of the groups reported at this level, the share with no true finding in them.",
        True,
    ),
    "set_severity": Term(
        "Set severity",
        "How far each case's reported findings lie from its true ones on the tree: 0 if they are "
        "the same, 1 if all cross the top split.",
    ),
    "alarmed_normals": Term(
        "Normal cases with a false alarm",
        "Of the cases with no finding, the share in which any finding is reported.",
        True,
    ),
    "near_misses": Term("Near misses", "Misses with a false report in the same finest group."),
    "silent_misses": Term("Silent misses", "Misses in a case in which nothing at all is reported."),
    "cost": Term("Cost", "What this mistake costs in your cost matrix."),
    "total_cost": Term("Total cost", "The number of these mistakes times the cost of each."),
    "share_of_class": Term(
        "Share of the true class",
        "Of the cases of the true class, the share given this answer.",
        True,
    ),
    "confidence": Term("Confidence", "The probability that the model gave its answer.", True),
    "few_cases": Term(
        "Too few cases",
        f"Fewer than {FEW_CASES} independent cases: these scores are very uncertain.",
    ),
    "calibration_error": Term(
        "Calibration error",
        "The average gap between how sure the model is and how often it is right; 0 is ideal.",
        True,
    ),
    "temperature": Term(
        "Temperature",
        "One number that softens (above 1) or sharpens (below 1) all probabilities. "
        "The most probable class stays the same.",
    ),
    "correct": Term(
        "Correct", "The share of answers, class or group, that contain the true class.", True
    ),
    "reach": Term(
        "Reach",
        "How far down the tree the answers go: 100% always names a class, 0% is never sure.",
        True,
    ),
    "share_of_cases": Term("Share of cases", "These cases as a share of all.", True),
}


class _Glossary(Mapping[str, Term]):
    """By key: the metrics, their cross-fitted forms, and the other columns that tables have."""

    def __getitem__(self, key: str) -> Term:
        return METRICS.get(key) or _TERMS.get(key) or _cross_fitted_terms()[key]

    def __iter__(self) -> Iterator[str]:
        return iter([*METRICS, *_TERMS, *_cross_fitted_terms()])

    def __len__(self) -> int:
        return sum(1 for _ in self)


GLOSSARY = _Glossary()


def _cross_fitted_terms() -> dict[str, Term]:
    return {
        f"cross_fitted_{each.name}": Term(
            f"Cross-fitted {each.noun}",
            f"The {each.noun} to expect on new cases: each case is judged at a threshold set on "
            "others.",
            each.is_share,
        )
        for each in of_findings().values()
        if each.needs_threshold
    }


def disclaimer(is_medical: bool) -> str:
    return f"For research and teaching{', not for diagnosis' if is_medical else ''}."


def explanations(keys: Iterable[str]) -> dict[str, str]:
    """Title to explanation, for those of these keys (a table's columns, say) that have one."""
    return {GLOSSARY[key].title: GLOSSARY[key].explanation for key in keys if key in GLOSSARY}
