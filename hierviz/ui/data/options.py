"""A widget for each option that applies to a source."""

import streamlit as st

from hierviz.data.catalog import chexpert, nih
from hierviz.data.catalog.chest import SIX_FINDINGS
from hierviz.data.images.pixels import DEFAULT_SIZE
from hierviz.data.sources import Source
from hierviz.data.spec import LARGEST_IMAGE_SIZE, SMALLEST_IMAGE_SIZE, DataSpec
from hierviz.data.summary import UNCERTAIN_RULES
from hierviz.ui.session import workspace
from hierviz.workspace.data.corrections import corrected_column


def choose_labelling(source: Source, spec: DataSpec) -> DataSpec:
    """Ask, ahead of the other options that depend on it, whether images have several findings."""
    if "multi_label" not in source.format.options:
        return spec
    multi_label = st.toggle(
        "Several findings an image",
        spec.multi_label,
        help="Keeps every image, and trains a score for each finding. Without it, each image "
        "must have exactly one class.",
    )
    if multi_label == spec.multi_label:
        return spec
    return spec.model_copy(update={"multi_label": multi_label, "findings": None, "target": None})


def option_widgets(source: Source, spec: DataSpec) -> dict[str, object]:
    """The fields of a `DataSpec` as chosen, starting from those of `spec`."""
    applies = source.format.options
    chosen: dict[str, object] = {}
    if "target" in applies:
        chosen |= _column_options(source, spec)
    if "frontal_only" in applies:
        chosen |= _chest_options(source, spec)
    if spec.multi_label:
        chosen |= {"multi_label": True, "uncertain": _choose_uncertain(source, spec)}
    if "group_pattern" in applies:
        pattern = st.text_input(
            "Source in the file's path",
            spec.group_pattern,
            placeholder=r"Optional, such as specimen\d+",
            help="A regular expression for the patient, specimen or video. Images with the same "
            "match stay in one split.",
        )
        chosen["group_pattern"] = (pattern or "").strip() or None
    with st.container(horizontal=True):
        if "image_size" in applies:
            chosen["image_size"] = st.number_input(
                "Image size in pixels",
                SMALLEST_IMAGE_SIZE,
                LARGEST_IMAGE_SIZE,
                spec.image_size,
                placeholder=f"As they are, up to {DEFAULT_SIZE}",
                help="Images are resized whole to this square. Smaller ones train faster.",
            )
        chosen["split_seed"] = st.number_input(
            "Split seed", 0, value=spec.split_seed, help="Another number draws another split."
        )
    return chosen


def _column_options(source: Source, spec: DataSpec) -> dict[str, object]:
    columns = source.columns

    def position(name: str | None) -> int | None:
        return columns.index(name) if name in columns else None

    left, right = st.columns(2)
    if spec.multi_label:
        target = left.selectbox(
            "The column that lists the findings",
            columns,
            position(spec.target),
            placeholder="Find it, or use every column of 0 and 1",
        )
    else:
        known = spec.target or corrected_column(workspace(), columns)
        likely = position(known or source.likely_target)
        target = left.selectbox("Target: the column of classes", columns, likely)
    return {
        "target": target,
        "group": right.selectbox(
            "Group: the source of each row",
            columns,
            position(spec.group),
            placeholder="Optional",
            help="Such as a patient or a recording. Rows with the same value stay in one split.",
        ),
        "drop": left.multiselect(
            "Columns to drop",
            columns,
            [name for name in spec.drop if name in columns],
            placeholder="Optional",
            help="Anything that the model should not see. A dropped patient column still keeps "
            "each patient in one split.",
        ),
        "hierarchy_columns": right.multiselect(
            "Columns that are the hierarchy",
            columns,
            [name for name in spec.hierarchy_columns if name in columns],
            placeholder="Optional",
            help="Coarser groups of the classes, such as family and genus. They become the tree.",
            disabled=spec.multi_label,
        ),
        "keep": left.multiselect(
            "Columns to keep",
            columns,
            [name for name in spec.keep if name in columns],
            placeholder="Optional",
            help="A column that gives the class away is left out, and one that names a source, "
            "such as a site, sets the split instead. Keep it to use it like any other.",
        ),
    }


def _chest_options(source: Source, spec: DataSpec) -> dict[str, object]:
    offered = nih.FINDINGS if source.name == "nih" else chexpert.FINDINGS
    usual = offered[1:] if spec.multi_label else SIX_FINDINGS
    findings = st.multiselect(
        "Findings",
        usual if spec.multi_label else offered,
        spec.findings or usual,
        help="The model gives a score for each."
        if spec.multi_label
        else "An image is kept when exactly one of these is present and none is uncertain.",
    )
    return {
        "findings": None if tuple(findings) == usual else findings or None,
        "frontal_only": source.name != "nih"
        and st.checkbox("Frontal views only", spec.frontal_only),
    }


def _choose_uncertain(source: Source, spec: DataSpec) -> str:
    if source.name == "nih":
        return "ignore"
    return st.radio(
        "Uncertain labels",
        list(UNCERTAIN_RULES),
        list(UNCERTAIN_RULES).index(spec.uncertain),
        format_func=lambda rule: UNCERTAIN_RULES[rule].capitalize(),
        horizontal=True,
        help="Whichever you choose, they are left out of that finding's test figures.",
    )
