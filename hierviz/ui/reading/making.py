"""Making a reading list, on the Reading page or from the cases open in the viewer."""

import secrets
from collections.abc import Sequence

import numpy as np
import streamlit as st

from hierviz.predictions.classes import Indices
from hierviz.review.review import Review
from hierviz.review.truth import FLATTERY
from hierviz.ui.layout import user_errors
from hierviz.ui.permissions import sign_in
from hierviz.ui.reader import current_reader
from hierviz.ui.session import workspace
from hierviz.ui.viewer.panel import preview_cases
from hierviz.wording import counted
from hierviz.workspace.reviews.readers import Reader
from hierviz.workspace.reviews.reading_lists import (
    MISTAKES,
    PICKED,
    RANDOM,
    ReadingList,
    all_reading_lists,
    save_list,
)

_USUAL_CASES = 50
_SEED = "reading_seed"


def new_list(review: Review) -> None:
    """The very cases that the list would hold, beside the form that makes it."""
    picture, choices = st.columns([2, 1], gap="large")
    with choices:
        origin, most = _ask_cases(review)
        seed = st.session_state.setdefault(_SEED, secrets.randbits(32))
        shuffled = np.random.default_rng(seed).permutation(len(review.cases))
        rows = (shuffled if origin == RANDOM else review.mistake_rows)[:most]
        _form(review, rows, origin, key="new")
    with picture:
        these = counted(len(rows), "random case" if origin == RANDOM else "mistake")
        st.markdown(f"**Your readers would get the {these} below.** Name them to make the list.")
        preview_cases(review, rows, hide_answer=origin == RANDOM)


def _ask_cases(review: Review) -> tuple[str, int]:
    sizes = {RANDOM: len(review.cases), MISTAKES: len(review.mistake_rows)}
    titles = {
        RANDOM: f"A random sample of all {counted(sizes[RANDOM], 'case')}",
        MISTAKES: f"The worst of the model's {counted(sizes[MISTAKES], 'mistake')}",
    }
    origin = st.radio(
        "Cases", list(titles), format_func=titles.__getitem__,
        help="Any list of cases on the Errors page can be made a reading list too.",
    )  # fmt: skip
    if origin == MISTAKES:
        st.warning(FLATTERY)
    size = max(sizes[origin], 1)
    return origin, st.number_input("How many", 1, size, min(_USUAL_CASES, size), width=200)


def offer_list(review: Review, rows: Indices, *, key: str) -> None:
    menu = st.popover(
        "Make a reading list", icon=":material/groups:", type="tertiary", key=f"offer_list_{key}",
        on_change="rerun",
    )  # fmt: skip
    if menu.open:
        with menu:
            st.markdown(f"Fix these {counted(len(rows), 'case')} for named readers.")
            st.caption(f"{FLATTERY} The Reading page draws one.")
            _form(review, rows, PICKED, key=key)


def _form(review: Review, rows: Indices, origin: str, *, key: str) -> None:
    with st.form(f"reading_list_{key}", border=False, enter_to_submit=False):
        name = st.text_input("Name of the list", max_chars=80)
        names = _ask_readers()
        blind = st.checkbox("Blind: nobody sees another's marks until you end it", True)
        hide_answer = st.checkbox("Hide the model's answer from the readers", origin == RANDOM)
        if not st.form_submit_button("Make the list", type="primary"):
            return
    with user_errors():
        cases, readers = tuple(review.cases.ids[rows].tolist()), tuple(map(Reader, names))
        made = ReadingList(
            review.result.id, " ".join(name.split()), cases, readers, origin, blind, hide_answer
        )
        save_list(workspace(), made)
        st.session_state.pop(_SEED, None)  # The next list is another sample.
        st.switch_page("pages/reading.py", query_params={"reading": made.id})


def _ask_readers() -> Sequence[str]:
    if (settings := sign_in()) is not None:
        return st.multiselect("Readers", sorted(settings.people))
    earlier = (reader for each in all_reading_lists(workspace()) for reader in each.readers)
    known = [reader.name for reader in dict.fromkeys([current_reader(), *earlier]) if reader.name]
    return st.multiselect(
        "Readers", known, accept_new_options=True, placeholder="Type each name, then Enter"
    )
