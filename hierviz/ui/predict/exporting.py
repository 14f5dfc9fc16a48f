"""Takes a model out of the app, as an ONNX file or for a script."""

import streamlit as st

from hierviz.runs.answering.rule import DecisionRule
from hierviz.runs.predict import onnx_bytes
from hierviz.ui.cache import identity
from hierviz.ui.layout import user_errors
from hierviz.ui.permissions import permissions
from hierviz.ui.widgets import download_button
from hierviz.workspace.models.runs import Run

_MADE = "predict_onnx"


def export_panel(run: Run, rule: DecisionRule) -> None:
    with st.expander("Take the model away", key="take_away"), user_errors():
        example = "photos" if run.record.data.kind == "images" else "rows.csv"
        st.code(f'import hierviz\nmodel = hierviz.load("{run.id}")\nmodel.predict("{example}")')
        if not permissions().unlimited_work:
            return
        st.caption(
            "An ONNX file holds the network and its rule, and runs without hierviz or torch."
        )
        key = (identity(run), rule.model_dump_json())
        if st.button("Make the ONNX file") and st.session_state.get(_MADE, [None])[0] != key:
            with st.spinner("Exporting…"):
                st.session_state[_MADE] = (key, onnx_bytes(run))
        made_for, content = st.session_state.get(_MADE, (None, b""))
        if made_for == key:
            download_button("Download the ONNX file", content, f"{run.id}.onnx")
