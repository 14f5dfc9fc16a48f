"""The decision rule that a run keeps, and what its test cases say of a promise."""

from dataclasses import replace

from hierviz.errors import InputError
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.costs import Costs
from hierviz.metrics.decisions.back_off import back_off_at
from hierviz.metrics.decisions.calibration import fit_temperature, with_temperature
from hierviz.metrics.wording import share_text
from hierviz.review.classes import ClassReview
from hierviz.review.findings import FindingReview
from hierviz.review.opening import open_review
from hierviz.runs.answering.rule import DecisionRule
from hierviz.workspace.damage import Damaged, note_damage, set_aside
from hierviz.workspace.models.run_records import read_stored, write_stored
from hierviz.workspace.models.runs import RULE_FILE, Run
from hierviz.workspace.reviews.settings import ReviewSettings, SavedSettings


def run_rule(run: Run, correctness: float | None = None) -> DecisionRule:
    """The run's rule. `correctness` makes it a promise, with the same tree and temperature."""
    if (run.folder / RULE_FILE).exists():
        rule = read_stored(DecisionRule, run.folder / RULE_FILE)
    else:
        rule = threshold_rule(run) if run.multi_label else DecisionRule(paths=run.tree.paths)
    if correctness is None:
        return _judged(rule, _review(run, rule.tree)) if rule.decision == "promise" else rule
    return fit_rule(run, rule.tree, correctness=correctness, calibrated=rule.temperature != 1)


def keep_rule(run: Run, rule: DecisionRule) -> None:
    path = run.folder / RULE_FILE
    try:
        if path.exists():
            read_stored(DecisionRule, path)
    except Damaged as damage:
        remedy = "A new rule was kept in its place, so you can delete this."
        note_damage(Damaged(set_aside(path), damage.problem, remedy))
    write_stored(rule, path)


def fit_rule(
    run: Run,
    tree: Hierarchy,
    *,
    calibrated: bool = False,
    min_risk: bool = False,
    costs: Costs | None = None,
    correctness: float | None = None,
) -> DecisionRule:
    """Fit a promise if `correctness` is given, else min-risk or top-1. `costs` follow `tree`.

    Where the test cases contradict a promise's threshold, the one that they support is taken.
    """
    if run.multi_label:
        raise InputError(
            f"Run {run.id} scores each finding on its own, so it cannot promise a correctness. "
            "Set its thresholds on the Errors page."
        )
    own, validation = tree.aligned_to(run.tree.classes), run.validation()
    temperature = fit_temperature(validation) if calibrated else 1.0
    rule = DecisionRule(paths=own.paths, temperature=temperature)
    if correctness is not None:
        return _promise(rule, _review(run, own), correctness, calibrated)
    if not min_risk:
        return rule
    places = tree.class_indices(own.classes)
    rows = None if costs is None else costs[places][:, places].tolist()
    return DecisionRule.model_validate(rule.model_dump() | {"decision": "min-risk", "costs": rows})


def _review(run: Run, tree: Hierarchy) -> ClassReview:
    """The review of the test cases, with the truth that the Errors page uses."""
    truth = SavedSettings(run.workspace, run.id, tree, run.tree.classes).truth()
    review = open_review(run, tree, run.tree_name, ReviewSettings(truth=truth))
    assert isinstance(review, ClassReview)
    return review


def _promise(
    rule: DecisionRule, review: ClassReview, correctness: float, calibrated: bool
) -> DecisionRule:
    settings = replace(review.settings, correctness=correctness, calibrated=calibrated)
    fitted = replace(review, settings=settings).remedies.back_off
    chosen = fitted if fitted.promised else fitted.supported
    if chosen is None:
        raise InputError(fitted.rule)
    changes = {
        "decision": "promise",
        "correctness": correctness,
        "thresholds": (chosen.threshold,),
        "is_set_on_test": chosen is not fitted,
    }
    return _judged(rule.model_copy(update=changes), review)


def _judged(rule: DecisionRule, review: ClassReview) -> DecisionRule:
    """Check a promise on the test cases. It is done at each use, as their truth may change."""
    cases = with_temperature(review.stored, rule.temperature)
    answers, claimed = back_off_at(cases, rule.tree, rule.thresholds[0]), rule.correctness
    measured = f"{share_text(answers.correct)} of its {len(cases):,} test cases get no wrong answer"
    if claimed is None or answers.contradicts(claimed):
        claimed = None
        evidence = (
            f"It makes no promise, since only {measured}. Ask for the promise again, on the Errors "
            "page or with --correctness, to get the threshold that they support."
        )
    elif rule.is_set_on_test:
        evidence = (
            "Its test cases contradict the threshold from its validation cases, so this one was "
            f"set on them, to keep {100 * claimed:g}% of answers right. No other cases have "
            "tested it."
        )
    else:
        evidence = (
            f"That keeps {100 * claimed:g}% of answers right on cases like its validation ones, "
            f"and {measured}."
        )
    return rule.model_copy(update={"correctness": claimed, "evidence": evidence})


def threshold_rule(run: Run) -> DecisionRule:
    """The thresholds that the Errors page shows for a run that scores each finding."""
    findings = run.tree.classes[1:]
    settings = SavedSettings(run.workspace, run.id, run.tree, findings).load()
    review = open_review(run, run.tree, run.tree_name, settings, may_propose=True)
    assert isinstance(review, FindingReview)
    shown = review.assessment.reports.thresholds
    thresholds = tuple(shown[name].value for name in findings)
    return DecisionRule(paths=run.tree.paths, decision="thresholds", thresholds=thresholds)
