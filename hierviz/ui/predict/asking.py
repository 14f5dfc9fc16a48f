"""Takes new photos or rows, and has them answered once."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import streamlit as st
from PIL import Image

from hierviz.runs.answering.answers import Answers
from hierviz.runs.answering.predictor import Predictor, answer
from hierviz.runs.answering.rule import DecisionRule
from hierviz.runs.backbone import load_model, needs_download
from hierviz.runs.predict import run_predictor
from hierviz.ui.address import select
from hierviz.ui.cache import Shelf, Unkeyed, identity
from hierviz.ui.permissions import permissions
from hierviz.ui.session import workspace
from hierviz.ui.state import source_stamp
from hierviz.ui.widgets import path_or_upload, progress_bar
from hierviz.workspace.models.runs import Run

if TYPE_CHECKING:
    from hierviz.saliency.methods.explainer import Explainer

_ASKED_FOR = {
    "images": "Photos, or a folder, zip, .npz or table of them",
    "table": "A table with the columns that the run was trained on",
}
_LAST = "predict_asked"


@dataclass(eq=False)
class Asked:
    """This tab's last answers, with the maps that it has drawn so far."""

    key: tuple[object, ...]
    run: Run
    answers: Answers
    maps: dict[int, Image.Image] = field(default_factory=dict)

    @cached_property
    def explainer(self) -> "Explainer":
        from hierviz.saliency.methods.explainer import Explainer

        return Explainer(load_model(self.run), self.run.tree)


def ask_for_cases(run: Run) -> Path | None:
    kind = run.record.data.kind
    return path_or_upload(_ASKED_FOR[kind], key=f"new_{kind}", photos=kind == "images")


def answered(run: Run, rule: DecisionRule, source: Path) -> Asked | None:
    """None while the run's backbone waits to be downloaded."""
    key = (identity(run), source, source_stamp(source))
    last: Asked | None = st.session_state.get(_LAST)
    if last is None or last.key != key:
        fetch = permissions().fetch_models and needs_download(run)
        place = st.empty()
        if fetch and not place.button("Download its backbone and predict", type="primary"):
            return None
        place.empty()
        predictor = _predictor(run, Unkeyed(fetch))
        with st.spinner("Predicting…"), progress_bar("Cases") as progress:
            answers = answer(predictor, source, workspace().cache, progress)
        if last is not None:
            select("page", None)
        last = st.session_state[_LAST] = Asked(key, run, answers)
    # The probabilities stay good when the run is given another rule.
    if (card := last.answers.card).rule.model_dump() != rule.model_dump():
        last.answers = replace(last.answers, card=card.model_copy(update={"rule": rule}))
        last.maps.clear()
    return last


@Shelf(2, "Loading the model…")
def _predictor(run: Run, download: Unkeyed[bool]) -> Predictor:
    """It is the same model, whether or not its backbone had to be fetched."""
    return run_predictor(run, download=download.value)
