"""What a report is made of. All text is plain: the template escapes it."""

import base64
import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import NDArray

from hierviz.data.images.pixels import as_image
from hierviz.metrics.glossary import explanations
from hierviz.metrics.wording import readable
from hierviz.plots.export import on_paper
from hierviz.review.acceptance import Judgement

FIGURE_PIXELS = 680
"""The text's width, which fits both A4 and Letter."""
_THUMBNAIL_PIXELS = 256


@dataclass(frozen=True)
class Text:
    sentences: Sequence[str]
    kind: str = "text"
    """`text` is a paragraph, `points` a list, `note` small print, `caution` a box, and
    `prose` a person's text with its line breaks. All but `prose`, and the `statement` that
    people sign, pass through `privacy.blanking`."""


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    explanations: dict[str, str] = field(default_factory=dict)
    style: str = ""
    """A class of the style sheet."""
    kind: str = "table"


@dataclass(frozen=True)
class Chart:
    figure_json: str
    height: int
    caption: str
    kind: str = "chart"


@dataclass(frozen=True)
class Gallery:
    pictures: Sequence[tuple[str, str, str | None]]
    """A data address, a caption and perhaps a caution each."""
    kind: str = "gallery"


@dataclass(frozen=True)
class Verdicts:
    judgements: Sequence[Judgement]
    kind: str = "verdicts"
    """`verdicts` has a row for each criterion, `checks` one for each of its groups."""


@dataclass(frozen=True)
class Signatures:
    names: Sequence[str]
    kind: str = "signatures"


Block = Text | Table | Chart | Gallery | Verdicts | Signatures


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Chapter:
    title: str
    sections: Sequence[Section]
    style: str = ""


def points(sentences: Iterable[str]) -> Text:
    return Text(list(sentences), "points")


def note(*sentences: str) -> Text:
    return Text(sentences, "note")


def prose(text: str) -> Text:
    return Text([text.strip()] if text.strip() else [], "prose")


def text_table(frame: pd.DataFrame, explained: Iterable[str] = ()) -> Table:
    """A table that is already worded, followed by the meaning of the `explained` glossary keys."""
    cells = frame.astype(object).fillna("").to_numpy().tolist()
    rows = [[f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row] for row in cells]
    return Table([str(name) for name in frame.columns], rows, explanations(explained))


def numeric_table(frame: pd.DataFrame) -> Table:
    return text_table(readable(frame), frame.columns)


def chart(figure: go.Figure, caption: str) -> Chart:
    paper = on_paper(figure, FIGURE_PIXELS, tallest_matrix=round(0.88 * FIGURE_PIXELS))
    return Chart(paper.to_json(), paper.layout.height, caption)


def matrix_chart(figure: go.Figure, rows: int, caption: str) -> Chart:
    """Tall enough for the numbers in its cells, as far as the paper's width allows."""
    height = max(figure.layout.height, min(280 + 32 * rows, FIGURE_PIXELS + 80))
    return chart(figure.update_layout(height=height), caption)


def picture_address(pixels: NDArray[np.uint8]) -> str:
    """A thumbnail made from the pixels alone, so that none of the file's metadata travels."""
    image = as_image(pixels)
    image.thumbnail((_THUMBNAIL_PIXELS, _THUMBNAIL_PIXELS))
    saved = io.BytesIO()
    image.save(saved, "png")
    return "data:image/png;base64," + base64.b64encode(saved.getvalue()).decode()
