"""The frame of every page: what it is for, what is selected, and where to go next."""

import base64
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from hierviz.errors import InputError
from hierviz.ui.permissions import permissions
from hierviz.ui.selection_line import reserve_line
from hierviz.ui.text import md
from hierviz.workspace.damage import Damaged

_MARK = Path(__file__).with_name("logo.svg").read_bytes()
LOGO = f"data:image/svg+xml;base64,{base64.b64encode(_MARK).decode()}"


def page_header(title: str, purpose: str) -> None:
    with title_row(title):
        st.markdown(purpose)
        reserve_line()


def title_row(title: str) -> DeltaGenerator:
    """The page's title, with room beside it, so that the picture starts high on the screen."""
    row = st.container(horizontal=True, vertical_alignment="center", key="page_header")
    row.title(title, anchor=False, width="content")
    return row


def page_link(page: str, label: str, **selected: str | list[str]) -> None:
    """Link to a page by its URL name, such as "train", with these URL parameters."""
    st.page_link(
        f"pages/{page}.py", label=label, icon=":material/arrow_forward:", query_params=selected
    )


def next_step(page: str, label: str, **selected: str) -> None:
    st.divider()
    page_link(page, f"**Next:** {label}", **selected)


@contextmanager
def user_errors() -> Iterator[None]:
    """Show a user's mistake as a message and go on below the block."""
    try:
        yield
    except (InputError, OSError) as error:
        st.error(md(error_text(error)))


def error_text(error: InputError | OSError) -> str:
    """The cause and the remedy. A reader on a shared server is told no path."""
    if isinstance(error, Damaged | OSError) and not permissions().owner_pages:
        return "A file on the server cannot be read or written. Tell the server's owner."
    if isinstance(error, OSError):
        return f"{error}. Check the path and the free space."
    return str(error)
