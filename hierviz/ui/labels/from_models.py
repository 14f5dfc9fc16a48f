"""The way from "Label wrong" on a model's case to the data set's corrections."""

from collections.abc import Mapping

import streamlit as st

from hierviz.data.spec import DataSpec
from hierviz.errors import InputError
from hierviz.runs.known_data import know_data
from hierviz.ui.layout import page_link
from hierviz.ui.session import workspace
from hierviz.ui.state import source_stamp
from hierviz.wording import counted
from hierviz.workspace.data.label_marks import follow_mark
from hierviz.workspace.data.samples import KnownData
from hierviz.workspace.models.results import Result
from hierviz.workspace.reviews.marks import LABEL_WRONG, CaseReview


def correct_data(result: Result, case: str, before: CaseReview, after: CaseReview) -> str:
    """Carry the class that the owner names on a run's case over to its data, and say so."""
    run = result.run
    if run is None or run.multi_label or run.settings.shift or before.right == after.right:
        return ""
    try:
        spec = run.settings.data
        known = _known(str(workspace().root), spec.model_dump_json(), source_stamp(spec.path))
        return follow_mark(known, run, before, after)
    except InputError as error:
        return f"The data set is not corrected. {error}"


def link_to_corrections(result: Result, marks: Mapping[str, CaseReview]) -> None:
    wrong, run = sum(each.mark == LABEL_WRONG for each in marks.values()), result.run
    if wrong and not (run and (run.multi_label or run.settings.shift)):
        words = f"{counted(wrong, 'label')} marked wrong: fix the data's labels"
        page_link("data", words, view="labels", labels="marked", **({"of": run.id} if run else {}))


# Not `known_data`: a fragment's callback may not draw its spinner.
@st.cache_resource(max_entries=1, ttl=600, show_spinner=False)
def _known(home: str, spec_json: str, stamp: str) -> KnownData:
    return know_data(workspace(), DataSpec.model_validate_json(spec_json))
