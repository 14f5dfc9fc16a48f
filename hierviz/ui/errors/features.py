"""The map of learned features, and the cases picked on it."""

import numpy as np
import streamlit as st
from numpy.typing import NDArray

from hierviz.metrics.confusion import finest_level
from hierviz.plots.feature_map import NEEDS_FEATURES, feature_map, place_cases
from hierviz.plots.style import PALETTE
from hierviz.predictions.classes import Predictions
from hierviz.review.classes import ClassReview
from hierviz.ui.address import url_choice
from hierviz.ui.cache import Unkeyed, small
from hierviz.ui.errors.cache import drawn_for
from hierviz.ui.errors.cases import show_cases
from hierviz.ui.errors.choices import choose_level
from hierviz.ui.errors.display import section
from hierviz.ui.widgets import export_menu
from hierviz.wording import counted
from hierviz.workspace.models.results import Result

_METHODS = {"pca": "Principal components (PCA, at once)", "umap": "Neighbours (UMAP, slower)"}


@small
def _placed(
    result: Result, ids: NDArray[np.str_], method: str, cases: Unkeyed[Predictions]
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Only the model's features of these cases count, and no setting changes them."""
    return place_cases(cases.value, method)


def show_features(review: ClassReview) -> None:
    section(
        "How the model sees the cases",
        "Each point is a case, coloured by its true group; cases that look alike to the model lie "
        "close together. Crosses are mistakes. The axes have no meaning of their own.",
    )
    predictions, tree = review.predictions, review.tree
    if predictions.features is None:
        st.info(NEEDS_FEATURES)
        return
    level_column, method_column = st.columns([1, 2])
    with level_column:
        level = choose_level(tree, finest_level(tree, len(PALETTE)), "Colour by")
    with method_column:
        method = url_choice(
            "Layout", list(_METHODS), key="layout", format_func=_METHODS.__getitem__,
            widget=st.segmented_control,
        )  # fmt: skip
    with st.spinner("Placing the cases. UMAP's first use takes a minute or two.", show_time=True):
        rows, points = _placed(review.result, predictions.ids, method, Unkeyed(predictions))
    figure = drawn_for(
        review, ("map", method, level), lambda: feature_map(predictions, rows, points, tree, level)
    )
    map_column, cases_column = st.columns([3, 2], gap="medium")
    with map_column:
        chart = st.plotly_chart(figure, on_select="rerun", config={"displaylogo": False})
        if len(rows) < len(predictions):
            st.caption(f"A random {len(rows):,} of the {len(predictions):,} cases.")
        export_menu(lambda: figure, "feature-map")
    picked = [point["customdata"] for point in chart["selection"]["points"]]
    with cases_column:
        if not picked:
            st.markdown("Click a point, or lasso several from the toolbar, to see the cases.")
            return
        st.markdown(f"{counted(len(picked), 'case')} picked on the map.")
        show_cases(review, rows[np.ravel(picked)], name="picked-cases")
