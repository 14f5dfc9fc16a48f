"""The corrections made so far: seeing, undoing, exporting and importing them."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st

from hierviz.data.dataset import RELABEL, Correction
from hierviz.files.tables.reading import csv_bytes
from hierviz.runs.known_data import import_corrections
from hierviz.ui.labels.samples import Opinion, show_samples
from hierviz.ui.layout import user_errors
from hierviz.ui.permissions import permissions
from hierviz.ui.text import md
from hierviz.ui.widgets import download_button, path_or_upload, release_upload
from hierviz.wording import counted
from hierviz.workspace.data.corrections import change_count, undo_corrections
from hierviz.workspace.data.corrections_file import corrections_table
from hierviz.workspace.data.samples import KnownData

_FILE, _SAID = "corrections_file", "corrections_said"


def undo_button(known: KnownData) -> None:
    def undo() -> None:
        with user_errors():
            st.toast(f"Undid the change to {counted(undo_corrections(known), 'sample')}.")

    st.button("Undo", icon=":material/undo:", disabled=not change_count(known), on_click=undo)


def show_corrections(known: KnownData, made: Sequence[Correction]) -> None:
    if said := st.session_state.pop(_SAID, None):
        st.success(md(said))
    if made:
        st.caption("Open one to change it. Its own key, pressed again, takes it back.")
        rows = pd.Index(known.dataset.ids).get_indexer([each.id for each in made]).tolist()
        words = {
            row: f"{each.was} → {each.label}" if each.action == RELABEL else each.was
            for row, each in zip(rows, made, strict=True)
        }
        show_samples(known, rows, lambda row: Opinion(caption=words[row]), name="corrections")
        download_button(
            "Download the corrections",
            lambda: csv_bytes(corrections_table(known)),
            "corrections.csv",
        )
    else:
        st.markdown("No label of this data has been corrected.")
    if permissions().own_files:
        with st.expander("Import corrections"):
            _import(known)


def _import(known: KnownData) -> None:
    path = path_or_upload(
        "Corrections file",
        key=_FILE,
        help="A table with the column id, and label or action (keep, relabel or exclude).",
    )
    if st.button("Import", disabled=path is None) and path is not None:
        with user_errors():
            st.session_state[_SAID] = " ".join(import_corrections(known, path))
            release_upload(_FILE)
            st.rerun()
