"""The topics' blocks, made ready for the template."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from hierviz.plots.export import on_paper
from hierviz.review.blocks import Block, Plot, Section, still

TEXT_PIXELS = 680
"""The text's width, which fits both A4 and Letter."""
CHART_SCALE = 0.8
"""Charts are laid out larger and then shrunk, which makes their type as small as the text's."""


@dataclass(frozen=True)
class Chart:
    """A plot that has been drawn."""

    figure_json: str
    width: int
    height: int
    caption: str
    kind: str = "chart"


@dataclass(frozen=True)
class Chapter:
    title: str
    sections: Sequence[Section]
    style: str = ""
    is_folded: bool = False
    """Whether it starts closed on a screen. It is always printed."""


def printable(blocks: Iterable[Block]) -> Iterator[Block | Chart]:
    return (_chart(each) if isinstance(each, Plot) else each for each in still(blocks))


def _chart(plot: Plot) -> Chart:
    width = round(TEXT_PIXELS / CHART_SCALE)
    if plot.matrix_rows:  # It is square, so a small one must not take the whole width.
        width = min(width, 360 + 25 * plot.matrix_rows)
    paper = on_paper(plot.draw(), width)
    return Chart(paper.to_json(), width, paper.layout.height, plot.caption)
