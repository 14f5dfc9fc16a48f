"""The labels that readers have corrected, and whether a review is scored on them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hierviz.workspace.home import Workspace
from hierviz.workspace.reviews.marks import (
    LABEL_WRONG,
    CaseReview,
    Marks,
    counts_for,
    shown_reviews,
)
from hierviz.workspace.reviews.reading_lists import (
    RANDOM,
    VERDICT,
    Reader,
    ReadingList,
    reading_lists,
)


@dataclass(frozen=True)
class Truth:
    adjudicated: bool = False
    """Whether the corrections are applied."""
    corrections: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Pairs of a case's id and its true class, or all of its true findings."""
    is_selective: bool = False
    """Whether a corrected case was reread outside a random sample."""
    judged: tuple[str, ...] = ()
    """The classes or findings that the readers chose among."""
    unsettled: int = 0
    """How many labels are called wrong with no agreement, or no word, on what is right."""


def load_truth(
    workspace: Workspace, result_id: str, adjudicated: bool, judged: tuple[str, ...]
) -> Truth:
    """A label is corrected by the case's final verdict, or else by its deciding readers alike."""
    lists, shown = reading_lists(workspace, result_id), shown_reviews(workspace, result_id)
    corrected, unsettled = _corrections(lists, shown)
    sampled = {case for e in lists if e.origin == RANDOM for case in finished_cases(e, shown)}
    is_selective = not sampled.issuperset(corrected)
    return Truth(adjudicated, tuple(corrected.items()), is_selective, judged, unsettled)


def corrections_resting_on(workspace: Workspace, chosen: ReadingList) -> int:
    """How many corrections have no verdict and no other list, and so would go with this one."""
    lists = reading_lists(workspace, chosen.result_id)
    shown = shown_reviews(workspace, chosen.result_id)
    others = [each for each in lists if each.id != chosen.id]
    return len(_corrections(lists, shown)[0].keys() - _corrections(others, shown)[0].keys())


def _corrections(
    lists: Sequence[ReadingList], shown: Marks
) -> tuple[dict[str, tuple[str, ...]], int]:
    """What is right by case, and how many more labels are called wrong without being settled."""
    corrected, unsettled = {}, 0
    for case, marks in deciding_marks(lists, shown).items():
        deciding = [marks[VERDICT]] if has_verdict(marks) else list(marks.values())
        said = {each.right for each in deciding}
        if len(said) == 1 and (right := said.pop()) is not None:
            corrected[case] = right
        elif any(each.mark == LABEL_WRONG for each in deciding):
            unsettled += 1
    return corrected, unsettled


def finished_cases(chosen: ReadingList, shown: Marks) -> list[str]:
    """Those of a list's cases that all of its readers have read. A blind list has none yet."""
    return [
        case
        for case in (() if chosen.blind else chosen.cases)
        if sum(counts_for(chosen, each) for each in shown.get(case, {}).values())
        == len(chosen.readers)
    ]


def deciding_marks(lists: Sequence[ReadingList], shown: Marks) -> Marks:
    """On each case, its final verdict and the marks of the lists that have finished it.

    So a later list changes nothing about a case until all of its readers have read it.
    """
    deciding: Marks = {}
    for chosen in lists:
        for case in finished_cases(chosen, shown):
            deciding.setdefault(case, {}).update({r: shown[case][r] for r in chosen.readers})
    for case, marks in shown.items():
        if VERDICT in marks and marks[VERDICT].mark:
            deciding.setdefault(case, {})[VERDICT] = marks[VERDICT]
    return deciding


def has_verdict(marks: Mapping[Reader, CaseReview]) -> bool:
    """Whether a final verdict settles the case: "label wrong" must say what is right."""
    verdict = marks.get(VERDICT, CaseReview())
    return verdict.right is not None or verdict.mark not in (None, LABEL_WRONG)
