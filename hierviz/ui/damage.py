"""The notice above every page for each stored file that had to be passed over."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import streamlit as st

from hierviz.ui.deleting import confirm_delete
from hierviz.ui.session import workspace
from hierviz.ui.text import md
from hierviz.workspace.damage import found_damage, set_aside
from hierviz.workspace.folders import delete_folder
from hierviz.workspace.models.runs import delete_run


def show_damage() -> None:
    home, offered = workspace(), set()
    for damage in found_damage(home.root):
        kind, *inside = damage.path.relative_to(home.root).parts
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.warning(md(damage), icon=":material/broken_image:")
            if kind not in ("runs", "imports", "maps") or _is_set_aside(damage.path):
                _offer_setting_aside(damage.path)
            elif (name := inside[0]) not in offered:
                offered.add(name)
                delete = partial(delete_folder, home, kind, name)
                if kind == "runs":
                    delete = partial(delete_run, home, name)
                confirm_delete(name, name, "with all its files", delete, place="damaged")


def _is_set_aside(path: Path) -> bool:
    return path.suffix.startswith(".damaged")


def _offer_setting_aside(path: Path) -> None:
    if _is_set_aside(path):
        if st.button("Delete it", f"damaged_{path}", type="tertiary"):
            path.unlink(missing_ok=True)
            st.rerun()
        return
    advice = "Renames the file and keeps it in its folder, so that you can save anew."
    if path.name.startswith("lists-"):
        advice += " The marks on its blind lists are then shown."
    if st.button("Move it away", f"damaged_{path}", help=advice):
        with suppress(FileNotFoundError):
            set_aside(path)
        st.rerun()
