"""The step that sets a saliency map beside two that know nothing, and finds a shortcut."""

import numpy as np
import streamlit as st

from hierviz.data.catalog.clutter import TAGGED_CLASS
from hierviz.plots.overlay import legend
from hierviz.runs.shortcut_lesson import (
    LAYERS,
    ComparedMaps,
    compared_maps,
    next_tagged,
    tagged_accuracy,
)
from hierviz.ui.session import workspace
from hierviz.ui.state import run_data
from hierviz.workspace.models.examples import SHORTCUT, example_runs

_IMAGES = 30


def why_a_baseline() -> None:
    st.markdown(
        "A **saliency map** shows where a model looked. It is scored by its overlap with a region,"
        " here the garment's box: intersection over union (IoU), from 0 to 1. *One of these three"
        " is the trained model's. Which?*"
    )
    with st.container(horizontal=True, vertical_alignment="center", gap="large"):
        number = st.slider("Image", 1, _IMAGES, width=240, on_change=_hide_answer)
        revealed = st.toggle("Reveal", key="lesson_reveal")
        answer = st.container()
    name, picture, maps = _maps(number)
    first, *others = st.columns(4)
    first.image(picture, width="stretch", output_format="PNG", alt=name)
    first.markdown(f"**{name}**")
    order = np.random.default_rng(number).permutation(len(maps))
    for letter, column, place in zip("ABC", others, order, strict=True):
        title, drawn, iou = maps[place]
        column.image(drawn, width="stretch", output_format="PNG", alt=f"Map {letter}")
        score = "Empty map" if np.isnan(iou) else f"IoU {iou:.2f}"
        column.markdown(f"**{title if revealed else letter}**  \n{score}")
    st.caption(legend(LAYERS))
    if revealed and name == TAGGED_CLASS:
        shirts, rest = tagged_accuracy(example_runs(workspace())[SHORTCUT])
        answer.success(
            f"A **shortcut**: only shirts carry a price tag. The model gets {shirts:.0%} of shirts"
            f" right and {rest:.0%} of the rest, but it looks at the tag and not at the shirt."
            " Accuracy would never show that."
        )
    elif revealed:
        answer.success(
            "The average box never saw this image, and the untrained network knows nothing. A map's"
            f" score only means something where it beats them. Try image {next_tagged(number)}."
        )


def _hide_answer() -> None:
    st.session_state["lesson_reveal"] = False


@st.cache_data(show_spinner="Making the maps…")
def _maps(number: int) -> ComparedMaps:
    run = example_runs(workspace())[SHORTCUT]
    return compared_maps(run, run_data(run), number)
