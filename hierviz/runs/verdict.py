"""How good a finished run is against the simplest guess, and what would help.

It goes by the validation split, so that acting on it does not tune on the test split. That is named
only where it contradicts the validation figure.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hierviz.metrics.findings.ranking import mean_auc, rank_findings
from hierviz.metrics.intervals import proportion
from hierviz.predictions.findings import FindingScores
from hierviz.training.recipes import FEW_A_CLASS, PLENTY_A_CLASS
from hierviz.wording import counted, percent
from hierviz.workspace.models.runs import Run

_ENOUGH_TO_JUDGE = 10
_GOOD_ENOUGH = 0.95
_OVERFITTING_GAP = 0.15
_STILL_RISING = 0.01


@dataclass(frozen=True)
class Verdict:
    sentence: str
    advice: tuple[str, ...]
    beats_guess: bool


def verdict(run: Run) -> Verdict:
    if (scores := run.findings("validation")) is not None:
        return _finding_verdict(run, scores)
    cases = run.predictions("validation")
    noun = run.record.data.modality.noun
    accuracy = proportion(cases.true == cases.predicted, cases.groups)
    counts = np.bincount(cases.true, minlength=1)
    if len(cases) < _ENOUGH_TO_JUDGE:
        sentence = f"With {counted(len(cases), f'validation {noun}')}, it cannot be judged yet."
        return Verdict(sentence, tuple(_advice(run, None, noun)), False)
    guess = counts.max() / len(cases)
    beats = bool(accuracy.low > guess)
    sentence = (
        f"It is right on {percent(accuracy.value)} of {counted(len(cases), f'validation {noun}')}, "
        f"{'against' if beats else 'not clearly better than the'} {percent(guess)} for always "
        f"answering '{cases.class_names[counts.argmax()]}'."
    )
    advice, test = tuple(_advice(run, accuracy.value, noun)), run.predictions()
    tested = proportion(test.true == test.predicted, test.groups)
    if tested.high < accuracy.value:
        sentence += f" On {counted(len(test), f'test {noun}')} it falls to {percent(tested.value)}."
        advice = (_go_by_the_test(noun), *advice)
        beats &= bool(tested.low > np.bincount(test.true).max() / len(test))
    return Verdict(sentence, advice, beats)


def _finding_verdict(run: Run, scores: FindingScores) -> Verdict:
    auc, images = mean_auc(rank_findings(scores)).estimate, counted(len(scores), "validation image")
    advice = tuple(_advice(run, None, "image"))
    if len(scores) < _ENOUGH_TO_JUDGE or np.isnan(auc.value):
        return Verdict(f"With {images}, it cannot be judged yet.", advice, False)
    beats = bool(auc.low > 0.5)
    sentence = (
        f"Its mean AUC over the findings is {auc.value:.2f} on {images}, "
        f"{'against' if beats else 'not clearly better than the'} 0.50 for guessing."
    )
    test = run.findings()
    assert test is not None
    if (tested := mean_auc(rank_findings(test)).estimate).high < auc.value:
        sentence += f" On {counted(len(test), 'test image')} it falls to {tested.value:.2f}."
        advice, beats = (_go_by_the_test("image"), *advice), beats and bool(tested.low > 0.5)
    return Verdict(sentence, advice, beats)


def _go_by_the_test(noun: str) -> str:
    return f"Go by the test figure: the validation {noun}s are too few, or easier."


def _advice(run: Run, accuracy: float | None, noun: str) -> Iterator[str]:
    if run.is_collected or (accuracy is not None and accuracy >= _GOOD_ENOUGH):
        return
    network, each = run.settings.network, len(run.split_ids("train")) / len(run.tree.classes)
    if (
        run.record.data.modality.has_pictures
        and not (network.backbone or network.pretrained)
        and each < PLENTY_A_CLASS
    ):
        yield "It started from nothing. With so few images, a pretrained backbone should help most."
    if accuracy is not None and run.method_facts.iterates:
        stage = [record for record in run.history if record.stage == run.history[-1].stage]
        trained, held_out = stage[-1].accuracy, [one.validation_accuracy or 0 for one in stage]
        if trained - accuracy > _OVERFITTING_GAP:
            shorter = ", as would shorter training" if max(held_out) > held_out[-1] + 0.02 else ""
            yield (
                f"It is overfitting: it gets {percent(trained)} of the {noun}s that it trained on. "
                f"More {noun}s would help{shorter}."
            )
            return
        if len(stage) == 1 or held_out[-1] > max(held_out[:-1]) + _STILL_RISING:
            yield "It was still improving when it ended. Longer training may help."
    if each < FEW_A_CLASS:
        about = counted(max(round(each), 1), noun)
        yield f"It learned from about {about} a class. More {noun}s would help."
