"""The classes to arrange, and every way to a first tree for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import streamlit as st

from hierviz.hierarchy.formats.reading import labels_from_text
from hierviz.hierarchy.prefixes import group_by_prefix
from hierviz.hierarchy.tree import Hierarchy
from hierviz.ui.hierarchy.clustering import from_confusions, from_names
from hierviz.ui.hierarchy.draft import Proposal
from hierviz.ui.hierarchy.importing import from_builtin, from_file, from_spreadsheet
from hierviz.ui.session import is_classroom
from hierviz.ui.state import current_data_name, current_dataset, known_trees

_DATA, _PASTED = "The data's", "Pasted"


@dataclass(frozen=True)
class Classes:
    names: Sequence[str]
    subject: str
    """What to call a tree for them."""
    own_tree: Hierarchy | None = None


def choose_start() -> tuple[str, Proposal | None]:
    """What the classes are called as a whole, and the tree proposed for them."""
    ways: dict[str, Callable[[Classes], Proposal | None]] = {
        "Cluster the names": lambda classes: from_names(classes.names),
        "Built-in": _built_in,
        "File": lambda classes: from_file(classes.names),
        "Spreadsheet": lambda classes: from_spreadsheet(classes.names),
        "Name prefix": _by_prefix,
        "Random": _at_random,
        "A model's confusions": lambda _: from_confusions(),
    }
    offered = [way for way in ways if not (is_classroom() and way in ("File", "Spreadsheet"))]
    with st.container(horizontal=True, gap="large"):
        whose = _one_of("Classes", [_DATA, _PASTED])
        way = _one_of("Start from", offered)
    classes = _data_classes() if whose == _DATA else _pasted_classes()
    return ("", None) if classes is None else (classes.subject, ways[way](classes))


def _one_of(label: str, options: list[str]) -> str:
    chosen = st.segmented_control(
        label, options, default=options[0], required=True, key=f"hierarchy_{label}",
        persist_state="session",
    )  # fmt: skip
    return chosen or options[0]


def _data_classes() -> Classes:
    dataset = current_dataset()
    return Classes(dataset.class_names, current_data_name(), dataset.tree)


def _pasted_classes() -> Classes | None:
    text = st.text_area(
        "Class names, one on each line", key="hierarchy_pasted", persist_state="session",
        placeholder="cat\ndog\ntruck\nship",
    )  # fmt: skip
    return Classes(labels_from_text(text), "my") if text.strip() else None


def _built_in(classes: Classes) -> Proposal:
    if classes.own_tree is not None and st.checkbox("The data's own tree", value=True):
        return Proposal(classes.own_tree, "The data's own tree")
    return from_builtin(classes.names)


def _by_prefix(classes: Classes) -> Proposal:
    separator = st.text_input(
        "Separator", placeholder="Any gap between words", width=300,
        help="Names such as Genus_species are grouped by the parts they start with.",
    )  # fmt: skip
    return Proposal(group_by_prefix(classes.names, separator or None), "Grouped by name prefix")


def _at_random(classes: Classes) -> Proposal | None:
    trees = known_trees(classes.names, classes.own_tree)
    if not trees:
        st.info("A random tree copies another tree's group sizes. Make and save one first.")
        return None
    with st.container(horizontal=True):
        like = st.selectbox("With the group sizes of", trees, width=400)
        seed = st.number_input("Seed", 0, 10**6, width=160)
    st.caption("A control: if a real tree helps no more than this, its meaning is not what helps.")
    tree = trees[like].aligned_to(classes.names).shuffled(seed)
    return Proposal(tree, f"Random, with the group sizes of {like} (seed {seed})")
