"""The button that checks the labels in the background, with what that will take."""

import streamlit as st

from hierviz.data.dataset import Dataset
from hierviz.networks.backbones.catalog import SHORT_LIST, title_of
from hierviz.runs.label_check import PIXELS, run_check, usual_backbone
from hierviz.ui.address import url_choice
from hierviz.ui.cache import small
from hierviz.ui.session import workspace
from hierviz.ui.state import current_spec, forget_datasets, known_data
from hierviz.ui.text import md
from hierviz.ui.train.offer import cost_of_features, may_use_backbones
from hierviz.ui.tree_choice import current_tree
from hierviz.wording import duration, megabytes
from hierviz.workspace.data.label_checks import check_path
from hierviz.workspace.data.samples import KnownData
from hierviz.workspace.models.runs import list_runs
from hierviz.workspace.queue import Job, JobControl, job_queue


def job_of(known: KnownData) -> Job | None:
    return job_queue().job(str(check_path(known)))


def offer_check(known: KnownData, label: str, *, primary: bool) -> None:
    dataset = known.dataset
    with st.container(horizontal=True, vertical_alignment="bottom"):
        backbone = _choose_backbone(dataset) if dataset.kind == "images" else None
        clicked = st.button(
            label, type="primary" if primary else "secondary", icon=":material/fact_check:"
        )
    downloads = False
    if backbone not in (None, PIXELS):
        cost = cost_of_features(backbone, False, dataset)
        downloads = cost.download_bytes > 0
        fetch = f", after a download of {megabytes(cost.download_bytes)}" * downloads
        st.caption(
            f"Its features take roughly {duration(cost.seconds)} on this CPU{fetch}. Training "
            "reuses them."
            if cost.new_images
            else "Its features are ready."
        )
    elif backbone:
        st.caption(
            "Pixels are quick, and suit plain, centred objects. Photographs need a backbone."
        )
    if (job := job_of(known)) and job.error:
        st.error(md(job.error))
    if clicked:
        _queue(backbone, downloads)
        st.rerun()


def _choose_backbone(dataset: Dataset) -> str:
    if not may_use_backbones():
        return PIXELS
    used = [run.settings.network.backbone for run in list_runs(workspace())]
    names = dict.fromkeys([*(entry.name for entry in SHORT_LIST), *filter(None, used), PIXELS])
    return url_choice(
        "Judge images by",
        list(names),
        key="backbone",
        default=_usual_backbone(dataset, job_queue().ended_stamp(str(workspace().root))),
        format_func=lambda name: "Their pixels" if name == PIXELS else title_of(name),
        width=240,
    )


@small
def _usual_backbone(dataset: Dataset, jobs_ended: object) -> str | None:
    return usual_backbone(dataset, workspace().cache)


def _queue(backbone: str | None, download: bool) -> None:
    if may_use_backbones():  # One file among many can change unnoticed. A classroom has none.
        forget_datasets()
    known = known_data(current_spec())
    tree = current_tree(known.dataset)

    def work(control: JobControl) -> None:
        progress, announce = control.progress_or_stop, control.announce
        run_check(known, backbone, tree, download=download, progress=progress, on_activity=announce)

    label = f"Checking the labels of {known.dataset.name}"
    job_queue().submit(str(check_path(known)), work, owner=str(workspace().root), label=label)
