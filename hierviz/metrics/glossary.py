"""The title and one-line explanation of every figure, for readers who know no machine learning."""

from collections.abc import Iterable
from dataclasses import dataclass

DISCLAIMER = "For research and teaching, not for diagnosis."
INTERVALS = (
    "Ranges in brackets are 95% intervals: how far a figure could move on another set of cases "
    "like these. Cases that are known to share a source count as one unit."
)
FEW_CASES = 20


@dataclass(frozen=True)
class Term:
    title: str
    explanation: str
    is_share: bool = False


GLOSSARY = {
    "accuracy": Term("Accuracy", "The share of cases given exactly the right class.", True),
    "balanced_accuracy": Term(
        "Balanced accuracy",
        "The average sensitivity of the classes, so that rare ones count as much as common ones.",
        True,
    ),
    "error_per_level": Term(
        "Share in the wrong group",
        "The share of cases placed in the wrong group at this level of the tree.",
        True,
    ),
    "distance": Term(
        "Distance",
        "On how many levels of the tree the answer was wrong: 0 is right, 1 is a close neighbour.",
    ),
    "severity": Term(
        "Severity",
        "How far off the answers are on average: 0 if all are right, 1 if all cross the top split.",
    ),
    "mistake_severity": Term(
        "Mistake severity",
        "The average distance of the wrong answers alone. Many small mistakes lower it, "
        "so read it beside accuracy.",
    ),
    "catastrophic_coefficient": Term(
        "Catastrophic coefficient",
        "Severity in another convention: the average steps up and down the tree to the answer "
        "(2 x levels x severity).",
    ),
    "hierarchical_f1": Term(
        "Hierarchical F1",
        "Severity in another convention: how much of the true path the answer shares "
        "(1 - severity).",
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
    "missed": Term(
        "Missed findings", "Of the cases with a finding, the share that were called normal.", True
    ),
    "false_alarms": Term(
        "False alarms", "Of the normal cases, the share that were given a finding.", True
    ),
    "wrong_findings": Term(
        "Wrong findings", "Of the cases with a finding, the share given a different finding.", True
    ),
    "auc": Term(
        "AUC",
        "Area under the curve: the chance that a case with it scores higher than one without. 1 is "
        "perfect, 0.5 is a coin toss. No threshold changes it.",
    ),
    "mean_auc": Term("Mean AUC", "The average AUC of the findings that have one."),
    "findings_found": Term(
        "Findings reported", "Of all true findings, the share that the model reports.", True
    ),
    "average_precision": Term(
        "Average precision",
        "The PPV averaged over all sensitivities. A coin toss scores the share of cases with it.",
    ),
    "positives": Term("Cases with it", "How many cases truly have the finding."),
    "finding_threshold": Term("Threshold", "A score at or above it reports the finding."),
    "finding_sensitivity": Term(
        "Sensitivity", "Of the cases with the finding, the share in which it is reported.", True
    ),
    "finding_specificity": Term(
        "Specificity", "Of the cases without it, the share in which it is not reported.", True
    ),
    "ppv": Term(
        "PPV",
        "Positive predictive value: of the reports of the finding, the share that are true. It "
        "falls with rarity.",
        True,
    ),
    "npv": Term(
        "NPV",
        "Negative predictive value: of the cases with no report of it, the share free of it.",
        True,
    ),
    **{
        f"cross_fitted_{name.lower()}": Term(
            f"Cross-fitted {name}",
            f"The {name} to expect on new cases: each case is judged at a threshold set on others.",
            True,
        )
        for name in ("sensitivity", "specificity", "PPV", "NPV")
    },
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
    "mean_cost": Term("Cost per case", "The average cost of the answers, by your cost matrix."),
    "total_cost": Term("Total cost", "The number of these mistakes times the cost of each."),
    "share_of_class": Term(
        "Share of the true class",
        "Of the cases of the true class, the share given this answer.",
        True,
    ),
    "confidence": Term("Confidence", "The probability that the model gave its answer.", True),
    "few_cases": Term(
        "Too few cases",
        f"Fewer than {FEW_CASES} independent cases: these figures are very uncertain.",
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


def explanations(keys: Iterable[str]) -> dict[str, str]:
    """Title to explanation, for those of these keys (a table's columns, say) that have one."""
    return {GLOSSARY[key].title: GLOSSARY[key].explanation for key in keys if key in GLOSSARY}
