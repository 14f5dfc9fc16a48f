"""What can be done with a run: resume, review, rename, export, delete, import."""

import tempfile
from pathlib import Path

import streamlit as st

from hierviz.runs.backbone import needs_download
from hierviz.runs.background import resume_run
from hierviz.runs.data import relink_data
from hierviz.ui.address import select
from hierviz.ui.deleting import confirm_delete
from hierviz.ui.layout import page_link, user_errors
from hierviz.ui.permissions import permissions
from hierviz.ui.session import workspace
from hierviz.ui.text import md
from hierviz.ui.widgets import download_button, path_or_upload, progress_bar, release_upload
from hierviz.workspace.models.bundles import export_run, import_run
from hierviz.workspace.models.runs import Run, delete_run, rename_run


def run_actions(run: Run) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        if run.status == "done":
            page_link("errors", "**See its errors**", run=run.id)
            page_link("predict", "Predict on new data", run=run.id)
        elif not run.is_active:
            _resume(run)
        _rename(run)
        if not run.is_active:
            download_button("Export run", lambda: _bundle(run), f"{run.id}.zip")
            _delete(run.id, run.label)
    section = st.expander("What this run recorded", key="run_record", on_change="rerun")
    if section.open:
        with section, user_errors():
            _record(run)


def import_panel() -> None:
    if not permissions().own_files:
        return
    with st.expander("Import a run", key="import_run"), user_errors():
        path = path_or_upload("An exported run", key="bundle", types=["zip"])
        if st.button("Import", "import_bundle", disabled=path is None) and path:
            run = import_run(workspace(), path, tell=lambda s: st.toast(md(s), duration="long"))
            select("run", run.id)
            release_upload("bundle")
            st.rerun()


def _resume(run: Run) -> None:
    fetch = permissions().fetch_models and needs_download(run)
    label = "Download its backbone and resume" if fetch else "Resume"
    if st.button(label, f"resume_{run.id}", type="primary", icon=":material/resume:"):
        with user_errors():
            resume_run(run, download=fetch)
            st.rerun()


def _rename(run: Run) -> None:
    with (
        st.popover("Rename", icon=":material/edit:", type="tertiary"),
        st.form(f"rename_{run.id}", border=False),
        user_errors(),
    ):
        name = st.text_input("Name", run.settings.name or "")
        if st.form_submit_button("Save the name"):
            rename_run(run, name)
            st.rerun()


def _delete(run_id: str, label: str) -> None:
    extent = "with its weights and predictions"
    confirm_delete(run_id, label, extent, lambda: delete_run(workspace(), run_id))


def _bundle(run: Run) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        export_run(run, Path(folder) / "run.zip")
        return (Path(folder) / "run.zip").read_bytes()


def _record(run: Run) -> None:
    stored = run.record.model_dump(mode="json", exclude={"tree": True, "data": {"encoder"}})
    stored |= run.state.model_dump(include={"threads", "device", "precision", "versions", "chosen"})
    st.json({"id": run.id, **stored}, expanded=1)
    if not permissions().own_files or run.is_active:
        return
    source = st.text_input(
        "If the data has moved: its new path",
        key=f"moved_{run.id}",
        help="Resuming and saliency need the data. Its samples must be the same.",
    ).strip()
    if st.button("Use this path", disabled=not source):
        with progress_bar("Checking the data") as progress:
            relink_data(workspace(), run, source, progress=progress)
        st.success("It is the same data. The run now looks for it there.")
