"""The sections on using the same model better: min-risk answers, backing off and calibration."""

from collections.abc import Iterator

from hierviz.errors import InputError
from hierviz.metrics.decisions.back_off import PROMISE_LIMITS, BackOff
from hierviz.metrics.glossary import GLOSSARY
from hierviz.plots.calibration import back_off_figure, reliability_figure
from hierviz.review.classes import ClassReview
from hierviz.review.remedies import Remedies
from hierviz.review.report.blocks import Block, Section, Text, chart, numeric_table, text_table
from hierviz.wording import percent

_MOST_CLASSES = 20


def remedies(review: ClassReview) -> Iterator[Section]:
    if given := review.given_back_off:
        yield Section("The model's own answers with a group", _back_off_tables(given))
    parts = {
        "Fewer bad mistakes, without retraining": _min_risk,
        "Answers with a promise": _back_off,
        "Can its confidence be trusted?": _calibration,
    }
    for title, blocks in parts.items():
        try:
            yield Section(title, blocks(review.remedies))
        except InputError as error:  # No probabilities, or too few cases to fit anything on.
            yield Section(title, [Text([str(error)])])
            return


def _min_risk(remedies: Remedies) -> list[Block]:
    changes, table, _ = remedies.min_risk
    rule = (
        "In place of its most probable class, the model can answer with the one of least expected "
        f"{remedies.measure}."
    )
    basis = "first rescaled" if remedies.settings.calibrated else "taken as they are"
    return [Text([rule, changes, f"Its probabilities are {basis}."]), text_table(table)]


def _back_off(remedies: Remedies) -> list[Block]:
    try:
        chosen = remedies.back_off
    except InputError as error:  # Too few cases for this promise, which hinders nothing else.
        return [Text([str(error)])]
    caption = (
        "When unsure of the class, the model can name only a group, or say that it is not sure. "
        "The vaguer its answers (left), the fewer are wrong."
    )
    figure = chart(back_off_figure(remedies.back_off_curves, chosen), caption)
    sentences = [chosen.rule, chosen.sentence, *remedies.abstaining, PROMISE_LIMITS]
    return [Text(sentences), figure, *_back_off_tables(chosen)]


def _back_off_tables(answers: BackOff) -> list[Block]:
    classes = answers.class_table()
    shown = classes.head(_MOST_CLASSES)
    lead = f"By true class, the least correct first: {len(shown):,} of {len(classes):,}."
    return [numeric_table(answers.table()), Text([lead]), numeric_table(shown)]


def _calibration(remedies: Remedies) -> list[Block]:
    tables, errors = remedies.reliability
    before, after = map(percent, errors.values())
    sentence = f"Calibration error is {before} before rescaling and {after} after."
    figure = chart(reliability_figure(tables), GLOSSARY["calibration_error"].explanation)
    return [Text([sentence, remedies.calibration.sentence]), figure]
