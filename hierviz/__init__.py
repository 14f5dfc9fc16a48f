"""Train and review classifiers whose mistakes differ in severity."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hierviz.errors import InputError
    from hierviz.hierarchy.tree import Hierarchy
    from hierviz.metrics.findings.scoring import score_findings
    from hierviz.metrics.scores import Scores, score
    from hierviz.plots.export import save_figure
    from hierviz.review.plotting import plot_confusion, plot_severity
    from hierviz.runs.answering.loading import load, split
    from hierviz.runs.estimator import CascadeClassifier, severity_scorer
    from hierviz.runs.outside.own_model import collect
    from hierviz.runs.reviewing import Review
    from hierviz.runs.train.adding import add_class
    from hierviz.saliency.methods.own_model import saliency_maps

__version__ = "0.1.0"
__all__ = [
    "CascadeClassifier",
    "Hierarchy",
    "InputError",
    "Review",
    "Scores",
    "add_class",
    "collect",
    "load",
    "plot_confusion",
    "plot_severity",
    "saliency_maps",
    "save_figure",
    "score",
    "score_findings",
    "severity_scorer",
    "split",
]

# Loaded on first use, so that `import hierviz` does not pay for torch or pandas.
_HOMES = {
    "CascadeClassifier": "hierviz.runs.estimator",
    "Hierarchy": "hierviz.hierarchy.tree",
    "InputError": "hierviz.errors",
    "Review": "hierviz.runs.reviewing",
    "Scores": "hierviz.metrics.scores",
    "add_class": "hierviz.runs.train.adding",
    "collect": "hierviz.runs.outside.own_model",
    "load": "hierviz.runs.answering.loading",
    "plot_confusion": "hierviz.review.plotting",
    "plot_severity": "hierviz.review.plotting",
    "saliency_maps": "hierviz.saliency.methods.own_model",
    "save_figure": "hierviz.plots.export",
    "score": "hierviz.metrics.scores",
    "score_findings": "hierviz.metrics.findings.scoring",
    "severity_scorer": "hierviz.runs.estimator",
    "split": "hierviz.runs.answering.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'hierviz' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
