"""The frame of every page: what it is for, what is selected, and where to go next."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import streamlit as st

from hierviz.errors import InputError
from hierviz.ui.session import workspace
from hierviz.ui.state import current_data_name, selection
from hierviz.ui.text import md
from hierviz.workspace.results import Result, list_results, stored_result


def page_header(title: str, purpose: str, *, follows_run: bool = False) -> None:
    """With `follows_run`, the page shows a run on its own data, whatever data is selected."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.title(title, anchor=False)
        st.caption(_selection_line(follows_run), width="content")
    st.markdown(purpose)


def _selection_line(follows_run: bool) -> str:
    data, tree, run = current_data_name(), "default", "none yet"
    if result := _current_result():
        run = result.label
        if follows_run:
            data = result.run.record.data.name if result.run else "imported predictions"
            tree = result.run.tree_name if result.run else tree
    parts = {"Data": data, "Tree": selection("tree") or tree, "Run": run}
    return " · ".join(f"{part}: **{md(name)}**" for part, name in parts.items())


def _current_result() -> Result | None:
    if chosen := selection("run"):
        with suppress(InputError):
            return stored_result(workspace(), chosen)
    return next(iter(list_results(workspace())), None)


def page_link(page: str, label: str, **selected: str) -> None:
    """Link to a page by its URL name, such as "train", with these URL parameters."""
    st.page_link(
        f"pages/{page}.py", label=label, icon=":material/arrow_forward:", query_params=selected
    )


def next_step(page: str, label: str) -> None:
    st.divider()
    page_link(page, f"**Next:** {label}")


@contextmanager
def user_errors() -> Iterator[None]:
    """Show a user's mistake as a message and go on below the block."""
    try:
        yield
    except InputError as error:
        st.error(md(error))
    except OSError as error:
        st.error(md(f"{error}. Check the path and the free space."))
