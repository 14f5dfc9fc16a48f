"""Every edit as a form of ordinary widgets, for the keyboard."""

from collections.abc import Callable, Sequence

import streamlit as st

from hierviz.hierarchy import edits
from hierviz.hierarchy.levelling import NamePath
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.wording import level_name
from hierviz.ui.hierarchy.draft import Draft
from hierviz.ui.text import md

Change = Callable[[Hierarchy], Hierarchy]


def edit_form(draft: Draft) -> None:
    forms: dict[str, Callable[[Hierarchy], Change]] = {
        "Move": _move,
        "Rename a group": _rename,
        "Merge groups": _merge,
        "Add or split off a group": _add_group,
        "Remove a group": _remove_group,
        "Add a level": _add_level,
        "Drop a level": _drop_level,
        "Collapse two levels": _collapse_levels,
        "Drop repeated levels": lambda _: Hierarchy.without_repeated_levels,
    }
    action_column, form_column = st.columns([1, 4])
    action = action_column.selectbox("Edit", forms, key="hierarchy_action")
    # The form is a new, empty one only once the tree has changed.
    with form_column, st.form(f"hierarchy_form_{action}_{hash(draft.tree)}", border=False):
        with st.container(horizontal=True, vertical_alignment="bottom"):
            change = forms[action](draft.tree)
            applied = st.form_submit_button("Apply")
        if applied:
            draft.edit(change)
            if draft.problem is None:
                st.rerun()
            st.error(md(draft.problem))
            draft.problem = None


def _move(tree: Hierarchy) -> Change:
    nodes = _several("Classes or groups", _groups(tree, classes=True))
    parent = _one("Into", [*_groups(tree), ()])
    return lambda tree: edits.move(tree, nodes, parent)


def _rename(tree: Hierarchy) -> Change:
    group, name = _one("Group", _groups(tree)), st.text_input("New name")
    return lambda tree: edits.rename(tree, group, name)


def _merge(tree: Hierarchy) -> Change:
    groups = _several("Groups of one level", _groups(tree))
    name = st.text_input("Name", placeholder="The first group's")
    return lambda tree: edits.merge(tree, groups, name)


def _add_group(tree: Hierarchy) -> Change:
    members = _several("Members", _groups(tree, classes=True))
    name = st.text_input("Name", placeholder="After its members")
    return lambda tree: edits.add_group(tree, members, name)


def _remove_group(tree: Hierarchy) -> Change:
    group = _one("Group, whose members stay", _groups(tree))
    return lambda tree: edits.remove_group(tree, group)


def _add_level(tree: Hierarchy) -> Change:
    level = _level("As a copy above", tree, tree.depth)
    return lambda tree: edits.add_level(tree, level)


def _drop_level(tree: Hierarchy) -> Change:
    level = _level("Level", tree, tree.depth - 1)
    return lambda tree: edits.drop_level(tree, level)


def _collapse_levels(tree: Hierarchy) -> Change:
    level = _level("Join this level with the next", tree, tree.depth - 2)
    return lambda tree: edits.collapse_level(tree, level)


def _groups(tree: Hierarchy, *, classes: bool = False) -> list[NamePath]:
    groups = [group for level in range(tree.depth - 1) for group in tree.groups(level)]
    return [*tree.paths, *groups] if classes else groups


def _written(path: NamePath) -> str:
    """The name first, so that typing it finds it."""
    if len(path) < 2:
        return path[0] if path else "(the top level)"
    return f"{path[-1]}  (in {' > '.join(path[:-1])})"


def _one(label: str, paths: Sequence[NamePath]) -> NamePath:
    return st.selectbox(label, paths, format_func=_written) or ()


def _several(label: str, paths: Sequence[NamePath]) -> list[NamePath]:
    return st.multiselect(label, paths, format_func=_written)


def _level(label: str, tree: Hierarchy, count: int) -> int:
    return st.selectbox(label, range(count), format_func=lambda at: level_name(tree, at)) or 0
