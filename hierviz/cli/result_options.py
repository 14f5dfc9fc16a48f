"""What `score`, `compare` and `report` share: finding the predictions, and their tree."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hierviz.cli.data_options import COLUMN_FLAG, Flags, flag
from hierviz.cli.output import note
from hierviz.errors import InputError

if TYPE_CHECKING:
    from hierviz.review.review import Review
    from hierviz.workspace.home import Workspace

_TARGET_HELP = "Set each finding's threshold for this, such as 0.9."

RESULT_FLAGS: Flags = {
    "tree": flag(
        "--tree",
        str,
        "FILE",
        "A tree file, saved:NAME for one saved in the app, builtin:NAME, or dotted for "
        "names such as comp.sys.mac. completed:FILE adds a group for classes that it lacks. "
        "Default: with saved settings, the Errors page's; else a run's own, a built-in one that "
        "fits, or a flat one.",
    ),
    "truth": flag(
        "--truth", Path, "FILE", "The true labels or findings, where a file holds only scores."
    ),
    "columns": COLUMN_FLAG,
    "mapped": flag(
        "--answer",
        list[str],
        "ANSWER=CLASS",
        "Read an answer that names no class as this class. Repeatable.",
    ),
    "threshold": flag(
        "--threshold",
        float,
        "X",
        "Report every finding from this score on. Default: 0.5; 50 for percentages and 0 for "
        "logits; on other scales, set for 90% specificity.",
    ),
    "specificity": flag("--specificity", float, "S", _TARGET_HELP),
    "sensitivity": flag("--sensitivity", float, "S", _TARGET_HELP),
    "correctness": flag(
        "--correctness",
        float,
        "C",
        "Promise this share of right answers, such as 0.95, by answering with a group or "
        "'not sure' where needed.",
    ),
    "classes": flag(
        "--classes",
        Path,
        "FILE",
        "The classes that a file's numbers stand for: one a line, or JSON such as a "
        "model's config.json.",
    ),
    "sheet": flag(
        "--sheet", str, "NAME", "A workbook's sheet. Default: the first with predictions."
    ),
}
"""By the argument of `open_reviews` that each is."""


def open_reviews(
    workspace: "Workspace",
    references: Sequence[str],
    tree: str | None,
    classes: Path | None,
    *,
    saved: bool,
    split: str = "test",
    truth: Path | None = None,
    sheet: str | None = None,
    columns: Sequence[str] | None = None,
    mapped: Sequence[str] | None = None,
    threshold: float | None = None,
    specificity: float | None = None,
    sensitivity: float | None = None,
    **changes: Any,
) -> "list[Review]":
    """Reviews on one tree, by the saved or the default settings, and the `changes` not None.

    A threshold or target holds for every finding. Models that share cases take the first's truth.
    """
    from hierviz.hierarchy.formats.reading import read_class_list
    from hierviz.metrics.findings.thresholds import one_rule
    from hierviz.predictions.files.answers import parse_mapping
    from hierviz.predictions.files.opening import FileOptions
    from hierviz.review.matching import shares_cases
    from hierviz.review.opening import answered_classes, load_answers, open_review
    from hierviz.review.retraining import carried_truth, is_retrained
    from hierviz.review.tags import with_tags
    from hierviz.workspace.models.results import FileResult
    from hierviz.workspace.reviews.settings import ReviewSettings, SavedSettings
    from hierviz.workspace.scoring import chosen_tree, open_on_tree

    rule = one_rule(threshold, specificity, sensitivity)
    class_list = None if classes is None else read_class_list(classes)
    answer_map, per_finding = parse_mapping(mapped or ()), None if rule is None else True
    options = FileOptions(class_list, truth, sheet, columns or (), answer_map, per_finding)
    results, named = open_on_tree(workspace, references, tree, options, saved=saved)
    note(*named.notes)
    hierarchy = named.hierarchy
    reviews: list[Review] = []
    changes = {name: value for name, value in changes.items() if value is not None}
    if "normal" in changes:
        changes["normal"] = hierarchy.classes[hierarchy.class_indices([changes["normal"]])[0]]
    loaded = [load_answers(result, split) for result in results]
    for result, answers in zip(results, loaded, strict=True):
        kept = SavedSettings(workspace, result.id, hierarchy, answered_classes(answers))
        other_tree = chosen_tree(workspace, result.id) not in (None, named.reference)
        if not saved and (kept.stamp or (other_tree and tree is None)):
            note(f"{result.label} has settings saved in the app. To use them, add --saved.")
        settings = kept.load(changes.get("normal")) if saved else ReviewSettings()
        settings = replace(settings, **changes)
        if reviews and (is_retrained(results[0], result) or shares_cases(loaded[0], answers)):
            carried = carried_truth(reviews[0].settings.truth, results[0], result)
            settings = replace(settings, truth=carried)
        if rule is not None:
            settings = replace(settings, thresholds=dict.fromkeys(kept.classes, rule))
        as_in_app = saved and not isinstance(result, FileResult)
        review = open_review(
            result, hierarchy, named.name, settings, answers=answers, may_propose=as_in_app
        )
        reviews.append(with_tags(review, workspace))
    if rule is not None and all(each.subject == "class" for each in reviews):
        raise InputError(
            f"Thresholds are for a score per finding, and {results[0].label} answers one class a "
            "case. Leave out --threshold, --specificity and --sensitivity."
        )
    if "correctness" in changes:
        for review in reviews:
            _ = review.back_off  # Raises where no promise can be made.
    for review in reviews:
        for message in review.notes:
            note(f"{review.result.label}: {message}" if len(reviews) > 1 else message)
    return reviews
