"""The classes to arrange, and every way to a first tree for them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import streamlit as st

from hierviz.data.dataset import Dataset
from hierviz.hierarchy.clustering import group_by_prefix
from hierviz.hierarchy.formats.reading import labels_from_text
from hierviz.hierarchy.tree import Hierarchy
from hierviz.hierarchy.vague_answers import real_classes
from hierviz.ui.address import selection, url_choice
from hierviz.ui.hierarchy.clustering import from_confusions, from_names
from hierviz.ui.hierarchy.draft import Proposal
from hierviz.ui.hierarchy.importing import from_builtin, from_file, from_spreadsheet
from hierviz.ui.kept import kept
from hierviz.ui.layout import user_errors
from hierviz.ui.permissions import permissions
from hierviz.ui.session import workspace
from hierviz.ui.state import current_data_name, current_dataset
from hierviz.ui.train.offer import may_use_backbones
from hierviz.workspace.models.imports import list_imports
from hierviz.workspace.models.results import stored_result
from hierviz.workspace.tree_references import fitting_trees

_DATA, _PASTED, _IMPORTED = "The data's", "Pasted", "Imported"


@dataclass(frozen=True)
class Classes:
    names: Sequence[str]
    subject: str
    """What to call a tree for them."""
    own_tree: Hierarchy | None = None
    imported: str | None = None
    """The id of the imported predictions that they come from."""
    images: Dataset | None = None
    """Their data, if it is images and a backbone may look at them."""


def choose_start() -> tuple[Classes | None, Proposal | None]:
    ways: dict[str, Callable[[Classes], Proposal | None]] = {
        "Cluster the names": lambda classes: from_names(classes.names, classes.images),
        "Built-in": _built_in,
        "File": lambda classes: from_file(classes.names),
        "Spreadsheet": lambda classes: from_spreadsheet(classes.names),
        "Name prefix": _by_prefix,
        "Random": _at_random,
        "A model's confusions": lambda _: from_confusions(),
    }
    offered = [way for way in ways if permissions().own_files or way not in ("File", "Spreadsheet")]
    imports = [stored.id for stored in list_imports(workspace())]
    with st.container(gap="xsmall"):
        sources = [_DATA, _PASTED, _IMPORTED] if imports else [_DATA, _PASTED]
        whose = _one_of("Classes", sources, _IMPORTED if selection("run") in imports else _DATA)
        way = _one_of("Start from", offered, offered[0])
    classes = proposal = None
    with user_errors():
        if whose == _IMPORTED:
            classes = _imported_classes(imports)
        else:
            classes = data_classes() if whose == _DATA else _pasted_classes()
        proposal = ways[way](classes) if classes else None
    return classes, proposal


def _one_of(label: str, options: list[str], default: str) -> str:
    chosen = kept(
        st.segmented_control, label, options, default=default, required=True,
        key=f"hierarchy_{label}_{default}",
    )  # fmt: skip
    return chosen or default


def data_classes() -> Classes:
    dataset = current_dataset()
    images = dataset if dataset.modality.has_pictures and may_use_backbones() else None
    return Classes(dataset.class_names, current_data_name(), dataset.tree, images=images)


def _pasted_classes() -> Classes | None:
    text = kept(
        st.text_area, "Class names, one on each line", key="hierarchy_pasted",
        placeholder="cat\ndog\ntruck\nship",
    )  # fmt: skip
    return Classes(labels_from_text(text), "my") if text.strip() else None


def _imported_classes(imports: Sequence[str]) -> Classes:
    results = {key: stored_result(workspace(), key) for key in imports}
    chosen = url_choice(
        "Imported predictions", imports, key="run", format_func=lambda key: results[key].label,
        width=400,
    )  # fmt: skip
    result = results[chosen]
    names = real_classes(result.predictions().class_names)
    return Classes(names, result.label, result.tree, imported=chosen)


def _built_in(classes: Classes) -> Proposal:
    if classes.own_tree is not None and kept(
        st.checkbox, "The data's own tree", True, key="hierarchy_own"
    ):
        return Proposal(classes.own_tree, "The data's own tree")
    return from_builtin(classes.names)


def _by_prefix(classes: Classes) -> Proposal:
    separator = kept(
        st.text_input, "Separator", key="hierarchy_separator", width=300,
        placeholder="Any gap between words",
        help="Names such as Genus_species are grouped by the parts they start with.",
    )  # fmt: skip
    return Proposal(group_by_prefix(classes.names, separator or None), "Grouped by name prefix")


def _at_random(classes: Classes) -> Proposal | None:
    trees = {} if classes.own_tree is None else {"the data's own": classes.own_tree}
    trees |= {tree.name: tree.hierarchy for tree in fitting_trees(workspace(), classes.names)}
    if not trees:
        st.info("A random tree copies another tree's group sizes. Make and save one first.")
        return None
    with st.container(horizontal=True):
        like = kept(st.selectbox, "With the group sizes of", trees, key="hierarchy_like", width=400)
        seed = kept(st.number_input, "Seed", 0, 10**6, key="hierarchy_seed", width=160)
    st.caption("A control: if a real tree helps no more than this, its meaning is not what helps.")
    tree = trees[like].aligned_to(classes.names).shuffled(seed)
    return Proposal(tree, f"Random, with the group sizes of {like} (seed {seed})")
