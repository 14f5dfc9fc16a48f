"""What the user has made in this workspace, as links back into it."""

from dataclasses import dataclass

import streamlit as st

from hierviz.data.spec import SAMPLE
from hierviz.metrics.wording import tree_text
from hierviz.predictions import example
from hierviz.ui.layout import page_link
from hierviz.ui.text import md
from hierviz.workspace.data.listed import dataset_names
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.imports import Import, list_imports
from hierviz.workspace.models.runs import Run, list_runs
from hierviz.workspace.tree_references import SAVED
from hierviz.workspace.trees import saved_trees

_MOST = 6
_INVENTED = {example.NOTICE, example.RIVAL_NOTICE}


@dataclass(frozen=True)
class Work:
    name: str
    detail: str
    page: str
    address: dict[str, str]


def own_work(workspace: Workspace) -> dict[str, list[Work]]:
    """By kind, without the examples; a kind of which there is nothing is left out."""
    trees = [
        Work(tree.name, tree_text(tree.hierarchy), "hierarchy", {"tree": SAVED + tree.name})
        for tree in saved_trees(workspace, latest_first=True)
    ]
    names = [name for name in dataset_names(workspace) if name != SAMPLE]
    data = [Work(name, "", "data", {"data": name}) for name in names]
    kinds = {"Models": _models(workspace), "Trees": trees, "Data": data}
    return {kind: found for kind, found in kinds.items() if found}


def _models(workspace: Workspace) -> list[Work]:
    runs = [(run, run.status) for run in list_runs(workspace) if not run.is_example]
    imports = [one for one in list_imports(workspace) if not _INVENTED & set(one.warnings)]
    models: list[tuple[Run | Import, str]] = [*runs, *((one, "imported") for one in imports)]
    return [
        Work(
            model.label,
            f"{state} · {model.created.astimezone():%d %b, %H:%M}",
            "errors" if state in ("done", "imported") else "train",
            {"run": model.id},
        )
        for model, state in sorted(models, key=lambda pair: pair[0].created, reverse=True)
    ]


def show_work(work: dict[str, list[Work]]) -> None:
    st.header("Your recent work", anchor=False)
    for column, (kind, found) in zip(st.columns(3), work.items(), strict=False):
        with column.container(gap="xsmall"):
            st.subheader(kind, anchor=False)
            for each in found[:_MOST]:
                with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
                    page_link(each.page, md(each.name), **each.address)
                    st.caption(md(each.detail), width="content")
            if len(found) > _MOST:
                st.caption(f"And {len(found) - _MOST:,} more.")
