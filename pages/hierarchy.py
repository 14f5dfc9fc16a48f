"""The Hierarchy page: get a first tree, then correct it."""

from contextlib import suppress

import streamlit as st

from hierviz.errors import InputError, listing
from hierviz.hierarchy.names import match_names
from hierviz.ui.address import selection, showing
from hierviz.ui.hierarchy.draft import Draft, Proposal, current_draft, open_tree
from hierviz.ui.hierarchy.editing import editing_section
from hierviz.ui.hierarchy.start import Classes, choose_start, data_classes
from hierviz.ui.layout import next_step, page_header, page_link
from hierviz.ui.router import run_app
from hierviz.ui.selection_line import now_showing
from hierviz.ui.session import workspace
from hierviz.ui.state import current_dataset
from hierviz.ui.text import md
from hierviz.ui.tree_choice import current_tree
from hierviz.workspace.tree_references import SAVED, NamedTree, stored_tree
from hierviz.workspace.trees import load_tree, tree_names


def render() -> None:
    page_header("Hierarchy", "The further apart two classes are, the worse it is to mix them up.")
    asked = selection("tree")
    is_saved = asked is not None and asked.removeprefix(SAVED) in tree_names(workspace())
    start_open = st.session_state.setdefault("hierarchy_start_open", not is_saved)
    # Side by side, so that the editor is on the first screen. The layout holds for the session.
    first, second = (
        st.columns([2, 3], gap="medium") if start_open else (st.container(), st.container())
    )
    with first.container(key="first_tree").expander("**1. Get a first tree**", expanded=start_open):
        classes, proposal = choose_start()
        if asked is not None and proposal is not None:
            st.button(
                "Edit this tree instead", on_click=open_tree, args=(None,),
                help="The tree that is open below stays as it is.",
            )  # fmt: skip
    if classes and classes.imported:
        now_showing(data="imported predictions")
    with second:
        _correct(asked, classes, proposal)


def _correct(asked: str | None, classes: Classes | None, proposal: Proposal | None) -> None:
    heading = st.container(horizontal=True, vertical_alignment="center")
    heading.subheader("2. Correct it", anchor=False)
    draft = None
    try:
        draft = _draft(asked, classes, proposal)
    except InputError as error:
        st.error(md(f"The chosen tree cannot be opened. {error}"))
        st.button("Start a new tree", on_click=open_tree, args=(None,))
    with heading:
        _saved_tree_chooser(draft.name if draft and draft.saved else None)
    if draft is not None:
        editing_section(proposal, asked)
        _use(draft, classes if classes and classes.imported else data_classes())
    elif asked is None:
        st.info("Choose a way to start, and the tree appears here.")


def _draft(asked: str | None, classes: Classes | None, proposal: Proposal | None) -> Draft | None:
    """The address's tree, else the proposal. Only a saved tree is edited in place."""
    saved, tree = None, None if asked is None else _named_tree(asked, classes)
    if tree and (tree.reference or "").startswith(SAVED):
        saved = load_tree(workspace(), tree.name)
    elif tree:
        proposal = Proposal(tree.hierarchy, f"A copy of {tree.name}", tree.vectors)
    draft = current_draft(saved, proposal, f"{classes.subject if classes else 'my'} tree")
    if draft:
        now_showing(tree=tree.name if tree else "not saved yet")
    return draft


def _named_tree(asked: str, classes: Classes | None) -> NamedTree | None:
    """As the other pages would take it; or whole, if it does not fit their classes."""
    with suppress(InputError, OSError):
        if classes and classes.imported:
            return stored_tree(workspace(), asked, classes.names)
        return current_tree(current_dataset())
    return stored_tree(workspace(), asked)


def _use(draft: Draft, classes: Classes) -> None:
    """Lead on to the next page with this very tree, or say why not."""
    page, step = ("errors", "review the errors") if classes.imported else ("train", "train")
    chosen = {"run": classes.imported} if classes.imported else {}
    if missing := match_names(classes.names, draft.tree.classes).missing:
        st.warning(
            f"You cannot {step} on this tree with **{md(classes.subject)}**, since it lacks "
            f"{md(listing(missing, 3))}. Start from those classes, or choose other data."
        )
        page_link("data", "Choose or add data")
    elif draft.saved:
        next_step(page, f"{step} on this tree", tree=SAVED + draft.name, **chosen)
    elif st.button(f"**Next:** save this tree and {step} on it", icon=":material/arrow_forward:"):
        draft.save_as(draft.name)
        if draft.problem:
            raise InputError(draft.problem)
        st.switch_page(f"pages/{page}.py", query_params={"tree": SAVED + draft.name, **chosen})


def _saved_tree_chooser(opened: str | None) -> None:
    if names := tree_names(workspace()):
        # With the tree in its key, a request from before an edit cannot open the one before it.
        st.selectbox(
            "Open a saved tree", names, index=None, placeholder="Open a saved tree",
            label_visibility="collapsed", width=300,
            **showing(f"hierarchy_opened_{opened}", opened, open_tree),
        )  # fmt: skip


if __name__ == "__main__":
    run_app()
