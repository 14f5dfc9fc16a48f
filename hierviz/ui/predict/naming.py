"""Classes that are known only by name: a model from a list of them, or one more for a model."""

import streamlit as st

from hierviz.hierarchy.formats.class_lists import class_list_from_text
from hierviz.networks.backbones.class_names import group_above
from hierviz.networks.threads import app_threads
from hierviz.runs.train.adding import copy_warnings, create_with_class, takes_new_classes
from hierviz.runs.train.background import queue_new
from hierviz.runs.train.named_classes import names_alone
from hierviz.runs.train.request import RunRequest
from hierviz.training.options import TrainingOptions
from hierviz.ui.address import select, selection
from hierviz.ui.kept import kept
from hierviz.ui.layout import user_errors
from hierviz.ui.session import workspace
from hierviz.ui.text import md
from hierviz.ui.train.offer import Offer, may_use_backbones
from hierviz.workspace.models.runs import Run

_LIST = "predict_names"
_NEAREST = "That of the nearest class in meaning"


def names_panel() -> None:
    if not may_use_backbones():
        return
    st.session_state[_LIST] = selection("names") == "1"
    section = st.expander("Sort photos by a list of names", key=_LIST, on_change=_keep_in_address)
    if not section.open:
        return
    with section, user_errors():
        typed = kept(
            st.text_area,
            "The classes, one on each line",
            key="listed_names",
            placeholder="banana\nleek\ncarton of milk",
            help="No photos are needed to make this model, so nothing measures how good it is.",
        )
        if not typed.strip():
            return
        dataset = names_alone("a list of names", class_list_from_text(typed).names)
        request = RunRequest(dataset.spec, TrainingOptions("names"), threads=app_threads())
        if runs := Offer([request], dataset, None).button("Make the model", key="train_names"):
            select("names", None)
            _follow(runs)


def _keep_in_address() -> None:
    select("names", "1" if st.session_state[_LIST] else None)


def adding_panel(run: Run) -> None:
    if not (may_use_backbones() and takes_new_classes(run)):
        return
    groups = dict.fromkeys(" > ".join(group_above(path)) for path in run.tree.paths)
    with (
        st.expander("Add a class by its name", key="add_class"),
        st.form(f"add_class_{run.id}", border=False),
        user_errors(),
    ):
        name = st.text_input("The new class")
        description = st.text_input("Its description, if the name says little")
        group = _NEAREST
        if run.tree.depth > 1:
            group = st.selectbox("Its group", [_NEAREST, *filter(None, groups)])
        st.caption("This makes a copy of the model, and needs no samples of the class.")
        for warning in copy_warnings(run):
            st.warning(md(warning))
        if st.form_submit_button("Add the class"):
            chosen = (name, None if group == _NEAREST else group, description.strip() or None)
            with st.spinner("Reading the name…"):
                creator = {f"{run.id} {chosen}": lambda: create_with_class(run, *chosen)}
                _follow(queue_new(workspace(), creator))


def _follow(runs: list[Run]) -> None:
    for run in runs:
        select("run", run.id)
        st.rerun()
