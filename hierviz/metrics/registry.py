"""Every metric, by key. Tables, JSON, criteria and comparisons are all made from this list.

To add one, define a `Metric` or a `FindingMetric` in a module of its own and name it in `METRICS`.
"""

from hierviz.metrics import class_metrics, finding_metrics
from hierviz.metrics.intervals import Estimate, Measured
from hierviz.metrics.metric import FindingMetric, Graded, Metric

METRICS: dict[str, Metric | FindingMetric] = {
    metric.key: metric for metric in (*class_metrics.METRICS, *finding_metrics.METRICS)
}


def of_classes() -> dict[str, Metric]:
    return {key: metric for key, metric in METRICS.items() if isinstance(metric, Metric)}


def of_findings() -> dict[str, FindingMetric]:
    return {key: metric for key, metric in METRICS.items() if isinstance(metric, FindingMetric)}


def headline_scores(cases: Graded) -> dict[str, Measured]:
    """What matters most first: cost and missed findings where they apply."""
    return {
        key: metric.measure(cases)
        for key, metric in of_classes().items()
        if metric.is_headline and metric.applies(cases)
    }


def headline_estimates(cases: Graded) -> dict[str, Estimate]:
    return {key: score.estimate for key, score in headline_scores(cases).items()}


def overall_estimates(cases: Graded) -> dict[str, Estimate]:
    """Every metric that applies."""
    metrics = of_classes().items()
    return {key: metric.measure(cases).estimate for key, metric in metrics if metric.applies(cases)}
