"""One HTML file that holds a whole review, opens offline and prints."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

import jinja2
from plotly.offline import get_plotlyjs

import hierviz
from hierviz.metrics.glossary import DISCLAIMER
from hierviz.review.acceptance import Judgement, judge_all
from hierviz.review.classes import ClassReview
from hierviz.review.findings import FindingReview
from hierviz.review.privacy import blanking, public_label
from hierviz.review.report import (
    case_sections,
    closing,
    costs,
    cover,
    finding_sections,
    model_sections,
    remedy_sections,
    shared_sections,
)
from hierviz.review.report.blocks import (
    FIGURE_PIXELS,
    Chapter,
    Section,
)
from hierviz.review.report.case_sections import CaseImages
from hierviz.review.review import Review
from hierviz.review.subgroups import masked_gaps
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.overlaps import latest_overlaps
from hierviz.workspace.reviews.documents import DEFAULT_TITLE, load_document
from hierviz.workspace.reviews.marks import shown_reviews

_IDENTIFYING = "It may identify people: share it only as you would the data."
_VALUE_AND_INTERVAL = re.compile(r"([^(]*) (\([-+\d.,]+ to [-+\d.,]+\))")


def build_report(
    workspace: Workspace,
    reviews: Sequence[Review],
    pairs: Sequence[tuple[Review, Review]],
    *,
    include_cases: bool = False,
    images: CaseImages | None = None,
    names: Sequence[str] = (),
) -> str:
    """Write out reviews on one tree, and compare each of `pairs`, whose baseline comes first.

    The first page, the texts and the signatures are those of the first review.

    Only `include_cases` lets in what could identify a patient: ids, `images`, the text of notes,
    the names of files, and the values of columns other than the likes of sex and site.
    """
    names = names or model_names(reviews, include_cases)
    labels = {
        review: name if names.count(name) == 1 else f"{name} ({number})"
        for number, (review, name) in enumerate(zip(reviews, names, strict=True), start=1)
    }
    first, document = reviews[0], load_document(workspace, reviews[0].result.id)
    parts = [_Part(workspace, each, labels[each], include_cases, images) for each in reviews]
    discreet = str if include_cases else blanking(n for part in parts for n in part.public_names())
    own, title = parts[0], document.title.strip() or DEFAULT_TITLE
    made = f"hierviz {hierviz.__version__} on {datetime.now(UTC):%Y-%m-%d at %H:%M} UTC"
    subject = f"“{title}”, the report on {labels[first]} made by {made}"

    chapters = [Chapter(f"Results: {labels[p.review]}", list(p.sections())) for p in parts]
    if pairs:
        chapters.append(Chapter("Side by side", list(_side_by_side(labels, pairs))))
    truth = " ".join(map(discreet, first.basis))
    method = [closing.method(first, truth, document, include_cases), shared_sections.tree(first)]
    method += [*costs.costs(labels), closing.files(labels, include_cases)]
    signing = closing.signing(document, subject, own.judgements)
    chapters += [
        *_overlap(workspace, labels),
        Chapter("Reader agreement", closing.agreement(workspace, labels, include_cases)),
        Chapter("Method", method),
        Chapter("Conclusion", signing, "whole"),
    ]
    facts = {
        "Authors": "; ".join(document.author_names),
        "Model": labels[first],
        "Compared with": ", ".join(labels[each] for each in reviews[1:]),
        "Truth": "adjudicated by readers" * first.settings.truth.adjudicated,
        "Costs": costs.in_brief(first),
        "Made by": made,
    }
    cautions = [closing.NOT_AN_APPROVAL, DISCLAIMER]
    return _template(discreet).render(
        title=title,
        facts={name: fact for name, fact in facts.items() if fact},
        cautions=cautions + [_IDENTIFYING] * include_cases,
        footer=" ".join(cautions),
        made=made,
        cover=cover.cover(first, document, own.judgements, own.groups, own.scan),
        chapters=chapters,
        width=FIGURE_PIXELS,
        plotly_js=get_plotlyjs(),
    )


def model_names(reviews: Sequence[Review], include_cases: bool) -> list[str]:
    """What a report calls its models, unless it is told."""
    return [
        review.result.label if include_cases else public_label(review.result, f"Model {number}")
        for number, review in enumerate(reviews, start=1)
    ]


class _Part:
    """One model's part of the report, with the figures that the first page shares."""

    def __init__(
        self,
        workspace: Workspace,
        review: Review,
        label: str,
        include_cases: bool,
        images: CaseImages | None,
    ) -> None:
        self.review, self._include_cases, self._images = review, include_cases, images
        self._label = label
        self._marks = shown_reviews(workspace, review.result.id)
        self.judgements = judge_all(review, load_document(workspace, review.result.id))
        if not include_cases:
            self.judgements = [
                case_sections.with_numbered_groups(review, each) for each in self.judgements
            ]
        self.groups = case_sections.shown_groups(review, include_cases)
        self.scan, self._is_masked = masked_gaps(review, include_cases)

    def public_names(self) -> Iterator[str]:
        """The only texts of the user's that a sentence may hold without `include_cases`."""
        review, columns = self.review, self.review.cases.columns
        yield from (self._label, *review.classes)
        yield from (name for path in review.tree.paths for name in path)
        yield from () if columns is None else map(str, columns)
        yield from (each.criterion.column or "" for each in self.judgements)
        yield from (str(value) for each in self.groups for value in each.values.categories)

    def sections(self) -> Iterator[Section]:
        review, marks, include_cases = self.review, self._marks, self._include_cases
        yield model_sections.opening(review)
        yield from cover.criteria_in_detail(self.judgements)
        gaps = model_sections.gaps(self.scan, self._is_masked)
        if isinstance(review, FindingReview):
            yield from (*finding_sections.curves(review), *gaps)
            yield from finding_sections.confusions(review)
        elif isinstance(review, ClassReview):
            yield from (*model_sections.aucs(review), *gaps)
            yield from (model_sections.split_by(review, each) for each in self.groups)
            yield model_sections.confusions(review)
            yield model_sections.severity(review, self._label)
            yield model_sections.nodes(review)
            yield from (*model_sections.heads(review), *remedy_sections.remedies(review))
        yield from case_sections.worst(review, marks, include_cases, self._images)
        yield from case_sections.reviewed(review, marks, include_cases)


def _side_by_side(
    labels: Mapping[Review, str], pairs: Sequence[tuple[Review, Review]]
) -> Iterator[Section]:
    if of_classes := {r: label for r, label in labels.items() if isinstance(r, ClassReview)}:
        yield shared_sections.overview(of_classes)
    if of_findings := {r: label for r, label in labels.items() if isinstance(r, FindingReview)}:
        yield finding_sections.overview(of_findings)
    for one, other in pairs:
        if isinstance(one, FindingReview) and isinstance(other, FindingReview):
            yield finding_sections.comparison(one, other, (labels[one], labels[other]))
        else:
            yield shared_sections.comparison(one, other, (labels[one], labels[other]))


def _overlap(workspace: Workspace, labels: Mapping[Review, str]) -> Iterator[Chapter]:
    found = {label: latest_overlaps(workspace, each.result.id) for each, label in labels.items()}
    if scores := [replace(each, label=label) for label, each in found.items() if each is not None]:
        yield Chapter("Where the model looks", [shared_sections.overlap(scores)])


def _template(discreet: Callable[[str], str]) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["discreet"] = discreet
    environment.filters["apart"] = _value_and_interval
    environment.filters["span"] = _span
    return environment.get_template("report.html")


def _value_and_interval(cell: str) -> tuple[str, str]:
    """Parts a cell so that its interval can be set smaller, and never broken across lines."""
    match = _VALUE_AND_INTERVAL.fullmatch(cell)
    return (match[1], match[2]) if match else (cell, "")


def _span(judgement: Judgement) -> tuple[float, float]:
    """The start and length of an axis that holds a criterion's bound and its intervals."""
    measured = [check.estimate for check in judgement.checks if check.is_measured]
    ends = [judgement.criterion.bound, *(end for each in measured for end in (each.low, each.high))]
    length = max(max(ends) - min(ends), 0.05)
    return min(ends) - 0.05 * length, 1.1 * length
