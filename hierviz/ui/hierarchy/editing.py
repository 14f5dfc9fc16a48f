"""The editor, with its tools for undoing and saving."""

import streamlit as st

from hierviz.hierarchy import edits
from hierviz.ui.address import follow_tree, selection
from hierviz.ui.downloads import name_downloads
from hierviz.ui.hierarchy import views
from hierviz.ui.hierarchy.components import show_editor, version
from hierviz.ui.hierarchy.draft import Draft, Proposal, present_draft
from hierviz.ui.hierarchy.forms import edit_form
from hierviz.ui.layout import user_errors
from hierviz.ui.outbox import Event
from hierviz.ui.text import md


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
    show_editor(
        draft.tree,
        draft.before.hierarchy if draft.before else None,
        draft.saved is not None,
        _apply,
    )


def keyboard_edits(draft: Draft) -> None:
    forms = st.expander(
        "Edit with the keyboard, or change the levels", key="hierarchy_forms", on_change="rerun"
    )
    if forms.open:
        with forms:
            edit_form(draft)


def _apply(event: Event) -> None:
    draft = present_draft()
    # A restarted server cannot know whether it has applied this edit already.
    if event["retries"] and event["version"] != version(draft.tree):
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
