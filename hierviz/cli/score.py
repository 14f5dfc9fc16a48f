"""`hierviz score`: how severe the mistakes of a run or a predictions file are."""

from typing import TYPE_CHECKING, Annotated

import typer

from hierviz.cli.output import JsonFlag, note, print_json
from hierviz.cli.result_options import (
    ClassesOption,
    CorrectnessOption,
    SensitivityOption,
    SheetOption,
    SpecificityOption,
    ThresholdOption,
    TreeOption,
    TruthOption,
    open_reviews,
)
from hierviz.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from hierviz.metrics.scores import Scores
    from hierviz.review.classes import ClassReview
    from hierviz.review.findings import FindingReview
    from hierviz.review.remedies import Remedies
    from hierviz.review.review import Review


def command(
    source: Annotated[
        str, typer.Argument(metavar="RUN|PREDICTIONS", help="A run's id, or a predictions file.")
    ],
    tree: TreeOption = None,
    decision: Annotated[
        str | None,
        typer.Option(
            metavar="top1|min-risk",
            help="The answers as given (the default), or those of least expected distance.",
        ),
    ] = None,
    calibrate: Annotated[
        bool,
        typer.Option(
            "--calibrate",
            help="Scale by a temperature first, fitted on validation or cross-fitted.",
        ),
    ] = False,
    heads: Annotated[
        bool,
        typer.Option("--heads", help="Add head_severity, on the tree that the run was trained on."),
    ] = False,
    saved: Annotated[
        bool,
        typer.Option("--saved", help="Use the Errors page's tree and settings, as a report does."),
    ] = False,
    truth: TruthOption = None,
    threshold: ThresholdOption = None,
    specificity: SpecificityOption = None,
    sensitivity: SensitivityOption = None,
    correctness: CorrectnessOption = None,
    classes: ClassesOption = None,
    sheet: SheetOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Score a run or a predictions file on a tree."""
    from hierviz.metrics.findings.thresholds import one_rule
    from hierviz.metrics.scores import head_severity
    from hierviz.metrics.wording import tree_text
    from hierviz.review.findings import FindingReview
    from hierviz.workspace.home import Workspace

    (review,) = open_reviews(
        Workspace.open(), [source], tree, classes,
        truth=truth, sheet=sheet, rule=one_rule(threshold, specificity, sensitivity),
        saved=saved, decision=decision, calibrated=calibrate or None, correctness=correctness,
    )  # fmt: skip
    promised = _saved_promise(review) if correctness is None else review.as_classes().remedies
    if isinstance(review, FindingReview) and review.is_unset and not review.is_proposal:
        usual = f"{review.cases.cut:g}"
        note(f"{usual} seldom suits a rare finding. Try --specificity 0.9, which the app proposes.")
    if as_json:
        figures = review.as_dict()
        if promised is not None:
            figures["back_off"] = promised.back_off.as_dict()
            note(promised.back_off.rule)
        if heads:
            own_tree = review.result.tree or review.tree
            figures["head_severity"] = head_severity(review.as_classes().predictions, own_tree)
        if isinstance(review, FindingReview):
            note("\n".join([*review.assessment.limits, review.single_note]))
        print_json(figures)
        return
    answers = "" if isinstance(review, FindingReview) else f" {review.settings.decision} answers,"
    print(f"{review.result.label},{answers} on the {tree_text(review.tree, review.tree_name)}.")
    print("Ranges in brackets are 95% intervals.\n")
    if isinstance(review, FindingReview):
        _print_findings(review)
    else:
        _print_classes(review.as_classes(), heads)
    if promised is not None:
        _print_promise(promised)


def _saved_promise(review: "Review") -> "Remedies | None":
    """The promise that was set in the app, if these cases allow it."""
    from hierviz.review.classes import ClassReview
    from hierviz.workspace.reviews.settings import ReviewSettings

    if (
        not isinstance(review, ClassReview)
        or review.settings.correctness == ReviewSettings.correctness
    ):
        return None
    try:
        _ = review.remedies.back_off
    except InputError as error:
        note(f"The promise that is saved in the app is left out. {error}")
        return None
    return review.remedies


def _print_promise(remedies: "Remedies") -> None:
    from hierviz.metrics.decisions.back_off import PROMISE_LIMITS
    from hierviz.metrics.wording import readable

    chosen = remedies.back_off
    print("", chosen.rule, chosen.sentence, *remedies.abstaining, PROMISE_LIMITS, sep="\n")
    _print_table(readable(chosen.table()))
    print("\nThe least correct classes:")
    _print_table(readable(chosen.class_table().head(10)))


def _print_classes(review: "ClassReview", heads: bool) -> None:
    from hierviz.metrics.wording import readable

    print(*review.sentences, sep="\n")
    _print_table(review.metrics)
    _print_table(readable(review.levels))
    if heads:
        table, sentence = review.heads or (None, None)
        if table is not None:
            _print_table(readable(table))
        print(sentence or "Head severity needs heads at two levels.")


def print_scores(scores: "Scores") -> None:
    """The figures alone, in a few lines."""
    from hierviz.wording import NOT_DEFINED, percent

    of_mistakes = scores.mistake_severity
    lines = {
        "Cases": f"{scores.samples:,}",
        "Accuracy": f"{percent(scores.accuracy)} (balanced {percent(scores.balanced_accuracy)})",
        "Severity": (
            f"{scores.severity:.4f} (catastrophic coefficient "
            f"{scores.catastrophic_coefficient:.3f}, hierarchical F1 {scores.hierarchical_f1:.4f})"
        ),
        "Wrong group per level": ", ".join(map(percent, scores.error_per_level)),
        "Mistake severity": NOT_DEFINED if of_mistakes is None else f"{of_mistakes:.3f}",
    }
    for title, value in lines.items():
        print(f"{title:<23}{value}")


def _print_findings(review: "FindingReview") -> None:
    from hierviz.metrics.gaps import gap_sentences, scan_notes
    from hierviz.metrics.wording import readable

    assessment, scores = review.assessment, review.scores
    print(*review.sentences, sep="\n")
    for table in assessment.tables:
        _print_table(readable(table))
    gaps = *gap_sentences(assessment.gaps), *scan_notes(assessment.gaps)
    print(*assessment.limits, "\nGaps between groups", *gaps, sep="\n")
    _print_table(readable(assessment.sets.level_table()))
    print(f"\n{review.single_note}")
    if scores is not None:
        print_scores(scores)


def _print_table(frame: "pd.DataFrame") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for title in frame.columns:
        table.add_column(title, no_wrap=title != "Meaning")
    for row in frame.astype(str).itertuples(index=False):
        table.add_row(*row)
    # Explanations wrap to fit the terminal; a table of figures alone is never cut to fit.
    width = None if "Meaning" in frame else 200
    Console(markup=False, highlight=False, width=width).print("", table)
