"""The metrics of each finding, for a model that scores every finding on its own."""

from hierviz.metrics.intervals import Mask, Measured, mean
from hierviz.metrics.metric import FindingMetric
from hierviz.metrics.ranking import Ranking


def _share(flags: Mask, among: Mask, ranking: Ranking) -> Measured:
    return mean(flags[among], ranking.patients[among])


METRICS = (
    FindingMetric(
        "AUC",
        "Area under the curve: the chance that a case with it scores higher than one without. 1 is "
        "perfect, 0.5 is a coin toss. No threshold changes it.",
        key="auc",
        measure=lambda ranking, _: ranking.auc,
        needs_threshold=False,
    ),
    FindingMetric(
        "Sensitivity",
        "Of the cases with the finding, the share in which it is reported.",
        key="finding_sensitivity",
        measure=lambda ranking, reported: _share(reported, ranking.present, ranking),
        is_share=True,
    ),
    FindingMetric(
        "Specificity",
        "Of the cases without it, the share in which it is not reported.",
        key="finding_specificity",
        measure=lambda ranking, reported: _share(~reported, ~ranking.present, ranking),
        is_share=True,
    ),
    FindingMetric(
        "PPV",
        "Positive predictive value: of the reports of the finding, the share that are true. It "
        "falls with rarity.",
        key="ppv",
        measure=lambda ranking, reported: _share(ranking.present, reported, ranking),
        is_share=True,
    ),
    FindingMetric(
        "NPV",
        "Negative predictive value: of the cases with no report of it, the share free of it.",
        key="npv",
        measure=lambda ranking, reported: _share(~ranking.present, ~reported, ranking),
        is_share=True,
    ),
    FindingMetric(
        "Average precision",
        "The PPV averaged over all sensitivities. A coin toss scores the share of cases with it.",
        key="average_precision",
        measure=lambda ranking, _: ranking.average_precision,
        needs_threshold=False,
        in_criteria=False,
    ),
)
