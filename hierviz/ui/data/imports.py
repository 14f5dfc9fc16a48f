"""The predictions imported before."""

from functools import partial

import streamlit as st

from hierviz.ui.deleting import confirm_delete
from hierviz.ui.layout import page_link
from hierviz.ui.session import workspace
from hierviz.ui.text import md
from hierviz.wording import counted
from hierviz.workspace.models.imports import list_imports, remove_import


def show_imports() -> None:
    imports = list_imports(workspace())
    if imports:
        st.subheader("Imported", anchor=False)
    for imported in imports:
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            when = imported.created.astimezone().strftime("%d %b %Y, %H:%M")
            details = f"{counted(imported.cases, 'case')} · {when}"
            st.markdown(f"**{md(imported.name)}** · {details}", width="stretch")
            page_link("errors", "Review", run=imported.id)
            remove = partial(remove_import, workspace(), imported.id)
            confirm_delete(imported.id, imported.name, "(your own file stays)", remove)
