"""The topics' blocks, made ready for the template."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from hierviz.plots.export import on_paper
from hierviz.review.blocks import Block, Plot, Section, still

FIGURE_PIXELS = 680
"""The text's width, which fits both A4 and Letter."""


@dataclass(frozen=True)
class Chart:
    """A plot that has been drawn."""

    figure_json: str
    height: int
    caption: str
    kind: str = "chart"


@dataclass(frozen=True)
class Chapter:
    title: str
    sections: Sequence[Section]
    style: str = ""


def printable(blocks: Iterable[Block]) -> Iterator[Block | Chart]:
    return (_chart(each) if isinstance(each, Plot) else each for each in still(blocks))


def _chart(plot: Plot) -> Chart:
    figure = plot.draw()
    if plot.matrix_rows:  # Tall enough for the numbers in its cells, as far as the width allows.
        wanted = min(280 + 32 * plot.matrix_rows, FIGURE_PIXELS + 80)
        figure.update_layout(height=max(figure.layout.height, wanted))
    paper = on_paper(figure, FIGURE_PIXELS, tallest_matrix=round(0.88 * FIGURE_PIXELS))
    return Chart(paper.to_json(), paper.layout.height, plot.caption)
