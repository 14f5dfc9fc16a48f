"""The current data, tree and run. They live in the URL, so a reload or a link keeps them."""

from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from hierviz.data.dataset import Dataset
from hierviz.data.load import load_dataset
from hierviz.data.spec import SAMPLE, DataSpec
from hierviz.hierarchy.builtin import builtin_tree_for
from hierviz.hierarchy.names import match_names
from hierviz.hierarchy.tree import Hierarchy
from hierviz.ui.session import workspace
from hierviz.workspace.datasets import dataset_names, load_spec
from hierviz.workspace.trees import saved_trees

OWN_TREE = "the data's own"
_SHARED_KEYS = ("data", "tree", "run")


def selection(key: str) -> str | None:
    return st.query_params.get(key)


def select(key: str, value: str | None) -> None:
    """Put a choice in the URL, or with None take it out. Safe in a widget's callback."""
    if value is None:
        st.query_params.pop(key, None)
    elif selection(key) != value:
        st.query_params[key] = value
    if key in _SHARED_KEYS:
        st.session_state[f"_selected_{key}"] = value


def carry_selection() -> None:
    """Restore the choices that all pages share; Streamlit clears the URL on a change of page."""
    for key in _SHARED_KEYS:
        select(key, selection(key) or st.session_state.get(f"_selected_{key}"))


def url_choice(
    label: str,
    options: Sequence[str],
    *,
    key: str,
    default: str | None = None,
    widget: Callable[..., Any] = st.selectbox,
    **widget_options: Any,
) -> str:
    """A one-of-many widget whose value is the URL parameter `key`.

    Options of a radio or a segmented control render as Markdown: give them an escaping
    `format_func`.
    """
    chosen = next(value for value in (selection(key), default, options[0]) if value in options)
    widget_key = f"choice_{key}"
    st.session_state[widget_key] = chosen
    widget(
        label,
        options,
        key=widget_key,
        on_change=lambda: select(key, st.session_state[widget_key] or chosen),
        **widget_options,
    )
    return str(chosen)


def current_data_name() -> str:
    name = selection("data")
    return name if name and name in dataset_names(workspace()) else SAMPLE


def current_spec() -> DataSpec:
    return load_spec(workspace(), current_data_name())


def current_dataset() -> Dataset:
    return dataset_for(current_spec())


def dataset_for(spec: DataSpec) -> Dataset:
    """Load data once for all tabs. `forget_datasets` makes the next call read the files again."""
    return _load_dataset(spec.model_dump_json())


def forget_datasets() -> None:
    _load_dataset.clear()


@st.cache_resource(max_entries=3, show_spinner="Loading the data…")
def _load_dataset(spec_json: str) -> Dataset:
    return load_dataset(DataSpec.model_validate_json(spec_json), cache=workspace().cache)


def known_trees(class_names: Sequence[str], own: Hierarchy | None = None) -> dict[str, Hierarchy]:
    """Every tree that covers these classes, by name: `own`, a built-in one, and the saved ones."""
    trees = {} if own is None else {OWN_TREE: own}
    if (builtin := builtin_tree_for(class_names)) and builtin[1] != own:
        trees[f"{builtin[0]} (built in)"] = builtin[1]
    for saved in saved_trees(workspace()):
        if not match_names(class_names, saved.hierarchy.classes).missing:
            trees[saved.name] = saved.hierarchy
    return trees


def current_tree() -> tuple[str, Hierarchy] | None:
    """The chosen tree and its name if it fits the current data, else the first tree that does."""
    dataset = current_dataset()
    trees = known_trees(dataset.class_names, dataset.tree)
    name = selection("tree")
    return (name, trees[name]) if name in trees else next(iter(trees.items()), None)
