"""The step that grows a frozen and a nested cascade side by side."""

from dataclasses import replace

import streamlit as st

from hierviz.data.spec import SAMPLE, DataSpec
from hierviz.plots.stages import stage_diagram, stage_legend
from hierviz.runs.prepare import plan_for
from hierviz.ui.session import workspace
from hierviz.ui.state import dataset_for
from hierviz.ui.text import md
from hierviz.workspace.models.examples import example_runs

_TITLES = {"scl": "Frozen (SCL)", "nscl": "Nested (NSCL)"}


def stage_by_stage() -> None:
    st.markdown(
        "A **cascade** grows one block at a time, and each stage learns a finer level of the tree."
        " These are real runs on the clothes sample, with equal compute. Move the slider."
    )
    runs, dataset = example_runs(workspace()), dataset_for(DataSpec(source=SAMPLE))
    plans = {name: plan_for(runs[name].settings, runs[name].tree, dataset) for name in _TITLES}
    count = st.slider("Stage", 1, len(plans["scl"].stages), 1, width=400)
    groups = runs["scl"].tree.group_names(plans["scl"].stages[count - 1].level)
    st.markdown(f"Stage {count} tells apart: {' · '.join(f'**{md(name)}**' for name in groups)}")
    for column, (name, plan) in zip(st.columns(2), plans.items(), strict=True):
        last_epoch = [epoch for epoch in runs[name].history if epoch.stage == count - 1][-1]
        column.subheader(_TITLES[name], anchor=False)
        column.metric("Right at this stage's task", f"{last_epoch.validation_accuracy:.1%}")
        diagram = stage_diagram(replace(plan, stages=plan.stages[:count]))
        column.html(f'<div style="zoom: 1.8">{diagram}</div>')
    st.html(stage_legend())
    final = {name: run.history[-1].validation_accuracy for name, run in runs.items()}
    st.success(
        "A frozen block keeps only what its coarse task needed; a nested one can still change. On"
        f" the validation images they end at {final['scl']:.1%} and {final['nscl']:.1%}, and a flat"
        f" network at {final['e2e']:.1%}. One run each is no proof: the Compare page repeats them."
    )
