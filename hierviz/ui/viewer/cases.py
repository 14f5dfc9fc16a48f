"""What the viewer is given: cases to show, and what a person may do with each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from hierviz.review.case_list import Mask
from hierviz.review.case_sheet import Sheet
from hierviz.runs.case_images import ImageSource
from hierviz.saliency.masks import Heatmap
from hierviz.saliency.regions.index import Region
from hierviz.workspace.models.image_stamps import ImageChanges
from hierviz.workspace.reviews.marks import CaseReview
from hierviz.workspace.reviews.readers import Reader


@dataclass(frozen=True)
class Maps:
    subjects: Callable[[int], Sequence[str]]
    """The classes that a case has a saliency map of, the most telling first."""
    make: Callable[[int, str], tuple[Heatmap, str]]
    """The map of one of them, and what made it."""


@dataclass(frozen=True, eq=False)
class CaseSet:
    """Each function takes a position in `ids`. Those that read files may raise InputError."""

    ids: Sequence[str]
    sheet: Callable[[int], Sheet]
    image: Callable[[int], ImageSource | None] = lambda _: None
    filters: Mapping[str, Callable[[], Mask]] = field(default_factory=dict)
    orders: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    """By name: the keys to sort by, one for each id."""
    caption: Callable[[int], str] | None = None
    """A tile's words, where the sheet's headline would take too long to make."""
    regions: Callable[[int], Mapping[str, Region]] | None = None
    maps: Maps | None = None
    changes: Callable[[int], ImageChanges] | None = None
    source: str = ""
    """What the ids belong to, such as a result's id. It keeps apart two sets with the same ids."""


@dataclass(frozen=True)
class Action:
    name: str
    key: str
    asks: bool = False
    """Whether it goes on to ask what is right."""


@dataclass(frozen=True, eq=False)
class Marking:
    actions: Sequence[Action]
    load: Callable[[], Mapping[str, CaseReview]]
    """This person's marks, by case id."""
    save: Callable[..., str | None]
    """Takes a case's id, the `CaseReview` that the tab showed, and `mark`, `right` or `note` by
    name. It may return a sentence to show, or refuse with InputError."""
    choices: Sequence[str] = ()
    none_of_them: str | None = None
    """With this, several choices can be right at once; these are the words for none."""
    notes: bool = True
    advance: bool = False
    """Whether the next case opens once this one is dealt with."""
    reader: Reader | None = None
    history: Callable[[], Sequence[CaseReview]] = tuple
    """Every change that this person may see, their own included, oldest first."""
