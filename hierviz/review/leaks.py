"""The figures once more, without the test cases that training had in effect seen."""

from typing import NamedTuple

from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.intervals import proportion
from hierviz.metrics.ranking import mean_auc, rank_findings
from hierviz.metrics.scores import score_predictions
from hierviz.metrics.wording import number_text, share_text
from hierviz.predictions.classes import Predictions
from hierviz.predictions.findings import FindingScores
from hierviz.wording import counted


class WithoutLeaks(NamedTuple):
    """Both are empty if no case is leaked."""

    notes: list[str]
    figures: dict[str, object]


def without_leaks(cases: Predictions | FindingScores, tree: Hierarchy) -> WithoutLeaks:
    if cases.leaked is None or not cases.leaked.any():
        return WithoutLeaks([], {})
    rest, leaked = cases.subset(~cases.leaked), int(cases.leaked.sum())
    figures: dict[str, object] = {"leaked": leaked, "samples": len(rest)}
    others = f"On the other {len(rest):,},"
    if not len(rest):
        result = "No figure here says how the model does on new cases."
    elif isinstance(rest, FindingScores):
        auc = mean_auc(rank_findings(rest)).estimate
        figures["mean_auc"] = auc.value
        result = f"{others} the mean AUC is {number_text(auc)}."
    else:
        scores = score_predictions(rest, tree)
        figures |= scores.as_dict()
        accuracy = share_text(proportion(rest.true == rest.predicted, rest.clusters))
        result = f"{others} accuracy is {accuracy} and severity {scores.severity:.3f}."
    note = (
        f"Leaked: {leaked:,} of {counted(len(cases), 'test case')}, as a training or validation "
        f"sample is a copy or has the same origin. {result}"
    )
    return WithoutLeaks([note], {"without_leaks": figures})
