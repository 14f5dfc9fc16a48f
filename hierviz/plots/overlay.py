"""A picture of an image with its heatmap, its mask, a region, and where the two overlap."""

import math
from collections.abc import Collection, Sequence
from textwrap import wrap

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray
from PIL import Image, ImageColor
from plotly.colors import sequential

from hierviz.data.images.pixels import as_image
from hierviz.plots.style import plotly_text
from hierviz.saliency.masks import Frame, Heatmap, Mask, scaled_to_frame, to_mask

LAYERS = ("Heatmap", "Mask", "Region", "Overlap")
_KEY = {
    "Heatmap": "Bright: where the model looks.",
    "Mask": "Blue: the map's mask. Cross: its peak.",
    "Region": "Green: the region.",
    "Overlap": "Hatching: where mask and region overlap.",
}
_PANELS_ACROSS = 4
# At the narrowest width of an export, and as a share of it.
_LETTERS_ACROSS, _LINE_HEIGHT = 76, 0.034
_REGION, _MASK, _OVERLAP = (60, 255, 120), (70, 200, 255), (255, 255, 255)
_HEAT = np.array([ImageColor.getrgb(colour) for colour in sequential.Inferno], dtype=np.float32)


def legend(layers: Collection[str] = LAYERS, has_region: bool = True) -> str:
    drawn = LAYERS if has_region else LAYERS[:2]
    return " ".join(_KEY[layer] for layer in drawn if layer in layers)


def overlay(
    image: NDArray[np.uint8],
    heatmap: Heatmap | None = None,
    region: Mask | None = None,
    *,
    threshold: float | None = None,
    opacity: float = 0.5,
    layers: Collection[str] = LAYERS,
    side: int = 448,
) -> Image.Image:
    """Draw in the region's proportions. The mask is made in its frame: it is the one scored."""
    height, width = (image if region is None else region).shape[:2]
    zoom = side / max(height, width)
    shown = (max(1, round(height * zoom)), max(1, round(width * zoom)))
    picture = as_image(image).convert("RGB")
    pixels = np.array(picture.resize(shown[::-1], Image.Resampling.BILINEAR), dtype=np.float32)
    drawn = None if region is None else _resized(region, shown)
    if heatmap is not None:
        scaled = scaled_to_frame(heatmap, (height, width))
        mask = _resized(to_mask(scaled, threshold), shown)
        if "Heatmap" in layers and scaled.any():
            pixels += opacity * (_coloured(scaled_to_frame(heatmap, shown)) - pixels)
        if "Overlap" in layers and drawn is not None:
            diagonal = np.indices(shown).sum(axis=0) % 12
            pixels[mask & drawn & (diagonal < 4)] *= 0.55  # so that it shows on white too
            pixels[mask & drawn & (diagonal < 2)] = _OVERLAP
        if "Mask" in layers and scaled.any():
            pixels[_edge(mask)] = _MASK
            peak = (np.array(np.unravel_index(scaled.argmax(), scaled.shape)) + 0.5) * zoom
            _draw_cross(pixels, int(peak[0]), int(peak[1]))
    if "Region" in layers and drawn is not None:
        pixels[_edge(drawn)] = _REGION
    return Image.fromarray(pixels.round().astype(np.uint8))


def overlay_figure(panels: Sequence[tuple[Image.Image, Sequence[str]]]) -> go.Figure:
    """Pictures of one size, each with some lines of text beneath, for `export_figure`."""
    across = min(len(panels), _PANELS_ACROSS)
    width, height = panels[0][0].size
    letters = _LETTERS_ACROSS // across
    texts = [[part for line in lines for part in wrap(line, letters)] for _, lines in panels]
    step_x, step_y = 1.03, height / width + _LINE_HEIGHT * across * (0.5 + max(map(len, texts)))
    figure = go.Figure()
    for place, ((picture, _), lines) in enumerate(zip(panels, texts, strict=True)):
        left, top = place % across * step_x, -(place // across) * step_y
        figure.add_layout_image(
            source=picture, xref="x", yref="y", x=left, y=top, sizex=1, sizey=height / width
        )
        figure.add_annotation(
            text="<br>".join(map(plotly_text, lines)),
            x=left + 0.5, y=top - height / width, yanchor="top", showarrow=False,
        )  # fmt: skip
    wide, tall = across * step_x - 0.03, math.ceil(len(panels) / across) * step_y
    figure.update_xaxes(range=[0, wide], visible=False)
    figure.update_yaxes(range=[-tall, 0], visible=False)
    return figure.update_layout(margin=dict.fromkeys("lrtb", 0), meta={"aspect": tall / wide})


def heat_picture(heatmap: Heatmap, side: int = 448) -> NDArray[np.uint8]:
    """The map alone in `overlay`'s colours, as a square to stretch over its image."""
    return _coloured(scaled_to_frame(heatmap, (side, side))).round().astype(np.uint8)


def outline_path(mask: Mask) -> str:
    """An SVG path along the very edges of a mask's pixels, in which a pixel is one unit wide."""
    parts: list[str] = []
    for lines, form in ((mask, "M{1} {0}H{2}"), (mask.T, "M{0} {1}V{2}")):
        padded = np.pad(lines, 1)
        edges = padded[1:] != padded[:-1]
        line, ends = np.nonzero(edges[:, 1:] != edges[:, :-1])
        parts += map(form.format, line[::2].tolist(), ends[::2].tolist(), ends[1::2].tolist())
    return "".join(parts)


def _coloured(scaled: Heatmap) -> NDArray[np.float32]:
    stops, levels = np.linspace(0, 1, len(_HEAT)), np.linspace(0, 1, 256)
    table = np.column_stack([np.interp(levels, stops, channel) for channel in _HEAT.T])
    return np.asarray(table[(scaled * 255).astype(np.uint8)], dtype=np.float32)


def _resized(mask: Mask, frame: Frame) -> Mask:
    picture = Image.fromarray(mask.astype(np.uint8)).resize(frame[::-1], Image.Resampling.NEAREST)
    return np.asarray(picture) > 0


def _edge(mask: Mask) -> Mask:
    from scipy.ndimage import binary_erosion

    return np.asarray(mask & ~binary_erosion(mask, iterations=3))


def _draw_cross(pixels: NDArray[np.float32], row: int, column: int) -> None:
    for colour, arm, half_width in (((0, 0, 0), 10, 2), (_OVERLAP, 9, 1)):
        for down, across in ((arm, half_width), (half_width, arm)):
            top, left = max(row - down, 0), max(column - across, 0)
            pixels[top : row + down + 1, left : column + across + 1] = colour
