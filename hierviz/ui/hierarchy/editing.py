"""The editor, by mouse and by keyboard, with its tools for undoing and saving."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path

import streamlit as st

from hierviz.hierarchy import edits
from hierviz.hierarchy.comparison import steady_order
from hierviz.hierarchy.levelling import NamePath
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.wording import level_name
from hierviz.plots.style import group_colours
from hierviz.ui.address import follow_tree, selection
from hierviz.ui.hierarchy import views
from hierviz.ui.hierarchy.draft import Draft, Proposal, present_draft
from hierviz.ui.layout import user_errors
from hierviz.ui.outbox import Event, mount
from hierviz.ui.selection_line import name_downloads
from hierviz.ui.text import md

Change = Callable[[Hierarchy], Hierarchy]


@st.fragment
def editing_section(proposal: Proposal | None, selected: str | None) -> None:
    """An edit redraws only this, unless it changes which tree is `selected`."""
    follow_tree()
    if selection("tree") != selected:
        st.rerun()
    draft = present_draft()
    name_downloads(draft.name)
    if draft.saved is None:
        status = "**Not saved yet.** An edit saves it under a new name."
    else:
        status = f"Saved as **{md(draft.name)}**."
    draft_tools(draft, f"{status}  \n:gray[{md(draft.origin)}]")
    with st.container():  # Always there, so that a message does not remount the editor below.
        draft_problem(draft)
    edit, label_map, compare, export = st.tabs(
        ["Edit", "Map", "Compare", "Figure and files"], key="hierarchy_view", on_change="rerun"
    )
    if edit.open:
        with edit:
            draft_editor(draft)
            st.caption(
                "Drag a class or a group into another group, or onto the heading for the top "
                "level. Double-click to rename. Ctrl-click selects several."
            )
            keyboard_edits(draft)
    if label_map.open:
        with label_map, user_errors():
            views.map_view(draft)
    if compare.open:
        with compare, user_errors():
            views.compare_view(draft, proposal)
    if export.open:
        with export, user_errors():
            views.export_view(draft)


def draft_editor(draft: Draft) -> None:
    """The drag editor. It sends an action, the version of the tree it was made on, and retries."""
    tree, before = draft.tree, draft.before.hierarchy if draft.before else None
    data = {
        "version": _version(tree),
        "paths": [tree.paths[index] for index in steady_order(tree, before)],
        "counts": tree.group_counts,
        "colours": list(zip(tree.group_names(0), group_colours(tree, 0), strict=True)),
        "saved": draft.saved is not None,
    }
    mount(Path(__file__).with_name("editor"), data, "edit", _apply, key="hierarchy_editor")


def keyboard_edits(draft: Draft) -> None:
    forms = st.expander(
        "Edit with the keyboard, or change the levels", key="hierarchy_forms", on_change="rerun"
    )
    if forms.open:
        with forms:
            _edit_form(draft)


def _apply(event: Event) -> None:
    draft = present_draft()
    # A restarted server cannot know whether it has applied this edit already.
    if event["retries"] and event["version"] != _version(draft.tree):
        draft.problem = (
            "The tree changed while an edit was waiting for the server. Check whether that edit "
            "is in it, and make it again if not."
        )
        return
    nodes = [tuple(node) for node in event.get("nodes", ())]
    match event["action"]:
        case "undo":
            draft.undo()
        case "redo":
            draft.redo()
        case "move":
            draft.edit(lambda tree: edits.move(tree, nodes, tuple(event["parent"])))
        case "rename":
            draft.edit(lambda tree: edits.rename(tree, nodes[0], event["name"]))
        case "merge":
            draft.edit(lambda tree: edits.merge(tree, nodes))
        case "group":
            draft.edit(lambda tree: edits.add_group(tree, nodes))
        case "remove":
            draft.edit(lambda tree: edits.remove_group(tree, nodes[0]))


def draft_tools(draft: Draft, status: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", key="tree_tools"):
        st.markdown(status, width="stretch")
        st.button("Undo", icon=":material/undo:", on_click=draft.undo, disabled=not draft.earlier)
        st.button("Redo", icon=":material/redo:", on_click=draft.redo, disabled=not draft.later)
        if draft.saved is None:
            st.button("Save", type="primary", on_click=draft.save_as, args=(draft.name,))
        with st.popover("Save as"), st.form("hierarchy_name", border=False):
            st.text_input("Name of the tree", key="hierarchy_new_name", placeholder=draft.name)
            with st.container(horizontal=True):
                st.form_submit_button(
                    "Save under this name", on_click=lambda: draft.save_as(_typed_name())
                )
                if draft.saved is not None:
                    st.form_submit_button(
                        "Rename the tree", on_click=lambda: draft.rename(_typed_name())
                    )
        if draft.saved is not None:
            with st.popover("Delete"):
                st.markdown("Runs keep their own copy of the tree that they were trained on.")
                st.button(f"Delete {md(draft.name)}", type="primary", on_click=draft.delete)


def _typed_name() -> str:
    return str(st.session_state["hierarchy_new_name"])


def draft_problem(draft: Draft) -> None:
    if draft.problem:
        st.error(md(draft.problem))
    if draft.copy_of:
        st.warning(
            f"**{md(draft.copy_of)}** was changed elsewhere after you opened it, so your version "
            f"is saved as **{md(draft.name)}**."
        )
        st.button(
            "Discard my edits and open the other version",
            on_click=draft.delete,
            args=(draft.copy_of,),
        )


def _version(tree: Hierarchy) -> str:
    """Unlike `hash`, the same after a restart."""
    return hashlib.sha256(repr(tree.paths).encode()).hexdigest()


def _edit_form(draft: Draft) -> None:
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
