"""The three trainings that show whether a tree helps: their button, budget and stages."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import streamlit as st

from hierviz.data.dataset import Dataset
from hierviz.errors import InputError
from hierviz.hierarchy.tree import Hierarchy
from hierviz.networks.threads import app_threads
from hierviz.runs.train.prepare import plan_for
from hierviz.runs.train.request import RunRequest, recipe_for, settings_for
from hierviz.training.options import TrainingOptions
from hierviz.ui.address import showing
from hierviz.ui.kept import keep, recall
from hierviz.ui.session import workspace
from hierviz.ui.train.offer import Offer
from hierviz.wording import joined
from hierviz.workspace.models.runs import list_runs
from hierviz.workspace.tree_references import NamedTree

HOW_IT_LEARNS = {
    "e2e": "learns everything at once, with no tree",
    "scl": "learns coarse groups first, and locks what it learned",
    "nscl": "learns coarse groups first, and keeps refining",
    "cl": "adds one block at a time, and locks what it learned",
    "ncl": "adds one block at a time, and keeps refining",
}
_BUDGET = "train_budget"


def three(dataset: Dataset) -> tuple[str, ...]:
    """An image with several findings has no one place in the tree to learn."""
    return ("e2e", "cl", "ncl") if dataset.spec.multi_label else ("e2e", "scl", "nscl")


def offer_three(
    dataset: Dataset,
    tree: NamedTree | None,
    reference: Callable[[], str | None],
    *,
    primary: bool = False,
) -> list[str]:
    """Once its button is clicked, the ids of the runs. `reference` then names the tree."""
    with st.container(horizontal=True, vertical_alignment="center", width="content", gap="xsmall"):
        st.markdown("Budget, in epochs each", width="content")
        usual = recipe_for(None, dataset).schedule.epochs
        budget = budget_field("Budget", usual, label_visibility="collapsed", width=130)
    common = RunRequest(dataset.spec, TrainingOptions(), threads=app_threads())
    options = [TrainingOptions(method, budget=budget) for method in three(dataset)]
    runs = Offer([replace(common, options=one) for one in options], dataset, tree).button(
        "Train all three", key="train_three", primary=primary, reference=reference
    )
    if runs is not None and len(runs) < len(options):  # A second click finds the first one's.
        runs = [
            run
            for run in reversed(list_runs(workspace()))
            if run.is_active
            and run.settings.options in options
            and run.record.data.fingerprint == dataset.fingerprint
            and (tree is None or run.tree == tree.hierarchy)
        ]
    return [run.id for run in runs or ()]


def budget_field(label: str, usual: float, **options: Any) -> float | None:
    """The one budget, which every such field shows. None while it is the recipe's `usual` one."""

    def change(budget: float) -> None:
        keep(_BUDGET, None if budget == usual else budget)

    budget: float | None = recall(_BUDGET)
    state = showing(f"{_BUDGET}_{label}_{usual}", float(budget or usual), change)
    st.number_input(label, min_value=0.01, step=1.0, format="%g", **state, **options)
    return budget


def stages_by_level(dataset: Dataset, tree: Hierarchy) -> list[str]:
    """For each level, the stages of a cascade that will learn it. Empty if none can be trained."""
    with suppress(InputError):
        settings = settings_for(RunRequest(dataset.spec, TrainingOptions("nscl")), dataset)
        plan = plan_for(settings, tree.aligned_to(dataset.class_names), dataset)
        if plan.hierarchy.depth == tree.depth:
            learned = list(enumerate((stage.level for stage in plan.stages), start=1))
            return [
                _stages_text([str(number) for number, its in learned if its == level])
                for level in range(tree.depth)
            ]
    return []


def _stages_text(numbers: list[str]) -> str:
    if not numbers:
        return "no stage learns it"
    return f"{'stage' if len(numbers) == 1 else 'stages'} {joined(numbers)}"
