"""Add a user's own files or a built-in data set, or change how added data is read."""

from pathlib import Path

import streamlit as st

from hierviz.data.catalog.builtin import DOWNLOADS, download_path
from hierviz.data.load import builtin_file, default_name, read_dataset
from hierviz.data.sources import identify
from hierviz.data.spec import SAMPLE, DataSpec
from hierviz.errors import InputError
from hierviz.files.paths import existing_path
from hierviz.runs.data import follow_data
from hierviz.ui.address import select
from hierviz.ui.data.options import choose_labelling, option_widgets
from hierviz.ui.data.overview import EDITING
from hierviz.ui.layout import user_errors
from hierviz.ui.session import workspace
from hierviz.ui.state import forget_datasets
from hierviz.ui.text import md
from hierviz.ui.widgets import path_or_upload, progress_bar, release_upload
from hierviz.workspace.data.listed import dataset_names, load_spec, save_spec, unused_name

_FORMATS = """
- **Images:** a folder per class, with or without `train`, `val` and `test` above; a zip of them;
  a table of paths and labels; or `.npz` arrays. PNG, JPEG, HEIC, TIFF, DICOM and more.
- **Tables:** CSV, TSV, Excel, Parquet or ARFF, with a row per sample.
- **Chest X-rays:** your copy of CheXpert, NIH ChestX-ray14 or MIMIC-CXR-JPG, as it was downloaded.
"""


def render() -> None:
    if editing := st.session_state.get(EDITING):
        _change_options(*editing)
        return
    own, builtin = st.columns([3, 2], gap="large")
    with own, user_errors():
        _own_files()
    with builtin, user_errors():
        _builtin()


def _own_files() -> None:
    st.subheader("From your files", anchor=False)
    path = path_or_upload("Folder or file", key="data_source")
    if path is None:
        st.markdown(_FORMATS)
        return
    _form(_spec_at(path))


def _spec_at(path: str | Path, options: DataSpec | None = None) -> DataSpec:
    if (found := existing_path(path)) is None:
        raise InputError(f"There is no file or folder '{path}'. Check the path.")
    return (options or DataSpec(source=SAMPLE)).model_copy(update={"source": str(found)})


def _change_options(name: str, spec: DataSpec) -> None:
    st.subheader(f"Options of {md(name)}", anchor=False)
    with user_errors():
        if Path(spec.source).is_absolute():
            typed = st.text_input(
                "Where it is", spec.source, help="If it has moved, its runs follow it there."
            )
            _form(_spec_at(typed, spec), name)
        else:
            _form(spec, name)
    if st.button("Cancel"):
        _show(name)


def _form(spec: DataSpec, saved_name: str | None = None) -> None:
    path = spec.path or builtin_file(spec.source, workspace().cache)
    with progress_bar("Unpacking") as progress:
        source = identify(path, cache=workspace().cache, spec=spec, progress=progress)
    st.markdown(f"Found **{source.format.description}**.")
    spec = choose_labelling(source, spec)
    with st.form(f"data_options_{path}_{spec.multi_label}"):
        name = st.text_input("Name", saved_name or unused_name(workspace(), default_name(path)))
        options = option_widgets(source, spec)
        is_submitted = st.form_submit_button("Load", type="primary")
    if is_submitted:
        name = name.strip()
        if not name or (name != saved_name and name in dataset_names(workspace())):
            raise InputError("That name is empty or taken. Choose another.")
        _add(name, DataSpec.checked(source=spec.source, **options), saved_name)


def _builtin() -> None:
    st.subheader("Or a well-known data set", anchor=False)
    name = st.radio(
        "Data set",
        list(DOWNLOADS),
        captions=[f"{download.description} ({download.credit})" for download in DOWNLOADS.values()],
        label_visibility="collapsed",
    )
    is_here = download_path(name, workspace().cache).exists()
    if st.button("Use it" if is_here else f"Download it ({DOWNLOADS[name].size})"):
        with progress_bar("Downloading bytes") as progress:
            builtin_file(name, workspace().cache, progress, download=True)
        if name in dataset_names(workspace()):
            _show(name)
        _add(name, DataSpec(source=name))
    st.caption(f"Nothing is fetched until you press the button. '{SAMPLE}' is here already.")


def _add(name: str, spec: DataSpec, saved_name: str | None = None) -> None:
    with st.spinner("Reading the data…"), progress_bar("Images") as progress:
        read_dataset(spec, cache=workspace().cache, progress=progress)
        if saved_name is not None:
            earlier = load_spec(workspace(), saved_name).source
            for run in follow_data(workspace(), earlier, spec.source, progress=progress):
                note = f"{run.label} keeps the old path: this is not the data it was trained on."
                st.toast(md(note), duration="infinite")
    save_spec(workspace(), name, spec, replaces=saved_name)
    if saved_name is None:
        release_upload("data_source")
        select("tree", None)
        select("run", None)
    forget_datasets()
    _show(name)


def _show(name: str) -> None:
    st.session_state.pop(EDITING, None)
    select("data", name)
    select("view", None)
    st.rerun()
