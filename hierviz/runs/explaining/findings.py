"""A model's scores per finding, as its answer to each case of `data.by_finding`."""

import numpy as np
from numpy.typing import NDArray

from hierviz.data.by_finding import image_ids
from hierviz.data.dataset import Dataset, Indices
from hierviz.hierarchy.names import match_names
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.findings.assessment import Evidence
from hierviz.predictions.classes import Predictions
from hierviz.review.findings import FindingReview
from hierviz.saliency.regions.index import case_places
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.results import Result
from hierviz.workspace.reviews.settings import SavedSettings


def finding_answers(
    workspace: Workspace, result: Result, dataset: Dataset, rows: Indices
) -> tuple[NDArray[np.bool_], Predictions]:
    """Which rows the model has scored, and its answers to those.

    Each case is predicted as its own finding if the model reports that, else as its top report.
    Thresholds are those of the Errors page. `probabilities` holds the independent scores, and for
    No Finding, 1 less the highest of them.
    """
    test, validation = result.findings(), result.findings("validation")
    assert test is not None
    held_out = [test] if validation is None else [test, validation]
    tree = result.tree or Hierarchy.flat(result.predictions().class_names)
    settings = SavedSettings(workspace, result.id, tree, test.findings).load()
    evidence = Evidence(test, validation)
    review = FindingReview(result, tree, "", settings, evidence=evidence, may_propose=True)
    thresholds = review.assessment.reports.thresholds

    match = match_names(dataset.class_names[1:], test.findings)
    match.require_all(result.label)
    findings = [test.findings[match.positions[name]] for name in dataset.class_names[1:]]
    names = [str(name) for cases in held_out for name in cases.ids]
    places = case_places(names, image_ids(dataset, rows).tolist())
    answered = places >= 0
    rows, places = rows[answered], places[answered]
    scores = np.concatenate([cases.scores for cases in held_out])[places]
    scores = scores[:, [test.findings.index(name) for name in findings]]
    reported = scores >= np.array([thresholds[name].value for name in findings], scores.dtype)

    scores = np.column_stack([1 - np.fmax.reduce(scores, axis=1), scores])
    reported = np.column_stack([~reported.any(axis=1), reported])
    true, top = dataset.labels[rows], np.where(reported, scores, -np.inf).argmax(axis=1)
    predicted = np.where(reported[np.arange(len(rows)), true], true, top)
    return answered, Predictions(
        dataset.class_names, true, predicted, ids=dataset.ids[rows], probabilities=scores
    )
