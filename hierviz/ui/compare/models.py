"""Single runs, collected models and imports side by side."""

from collections.abc import Sequence

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from hierviz.errors import listing
from hierviz.hierarchy.tree import Hierarchy
from hierviz.runs.studies.export import latex_table
from hierviz.runs.studies.side_by_side import (
    FindingTable,
    SideBySide,
    findings_side_by_side,
    named_warnings,
    on_same_cases,
    side_by_side,
)
from hierviz.runs.studies.summary import summary_caption, verdict
from hierviz.ui.address import selection, url_choices
from hierviz.ui.cache import Shelf
from hierviz.ui.compare import results
from hierviz.ui.errors.cache import classes_of
from hierviz.ui.errors.choices import trees_for
from hierviz.ui.layout import page_link
from hierviz.ui.selection_line import now_showing
from hierviz.ui.session import workspace
from hierviz.ui.state import current_dataset
from hierviz.ui.text import md
from hierviz.ui.tree_choice import choose_tree
from hierviz.wording import counted
from hierviz.workspace.models.results import Result, list_results
from hierviz.workspace.models.run_checks import can_be_compared
from hierviz.workspace.reviews.adjudication import load_truth

_cached = Shelf(16, "Scoring…")


def render(top: DeltaGenerator) -> None:
    """The verdict goes on `top`."""
    known = {one.id: one for one in list_results(workspace()) if _is_whole(one)}
    single = [one for one in known.values() if not (one.run and one.run.settings.study)]
    first = known.get(selection("run") or "") or _newest(single)
    usual = _peers(first, single) if first else []
    body = st.container()
    with st.expander("Choose the models", expanded="models" in st.query_params):
        ids = url_choices(
            "Models", list(known), key="models", default=usual,
            format_func=lambda key: known[key].label,
        )  # fmt: skip
    if not (chosen := [known[key] for key in ids]):
        with body:
            none_yet = "No run on this data has finished yet. Train a few, or start a new study."
            st.info("Choose some models below." if usual else none_yet)
            page_link("train", "Train")
        return
    run = chosen[0].run
    now_showing(data=run.record.data.name if run else "imported predictions")
    notes = named_warnings(chosen)
    if "models" not in st.query_params and (others := [r for r in single if r.id not in ids]):
        names = listing([result.label for result in others], 3)
        notes.insert(0, f"Not shown, as they answered other cases: {names}.")
    if reread := [each.label for each in chosen if _has_corrected_labels(each)]:
        body.info(
            f"Scored on the original truth, without readers' corrections on {md(listing(reread))}. "
            "'Two models' on the Errors page can apply them."
        )
    if all(result.findings() for result in chosen):
        with body:
            _findings(chosen, notes, top)
        return
    tree = choose_tree(trees_for(chosen[0]), classes_of(chosen[0])[-1], "All are scored on it.")
    now_showing(tree=tree.name)
    with body:
        split = results.choose_split(_usual_split(chosen))
        compared = _side_by_side(chosen, tree.hierarchy, split)
        results.show_verdict(verdict(compared.summary), top)
        _show_left_out(compared.notes)
        caption = summary_caption(compared.summary, split, tree.name, compared.cases)
        results.show_differences(compared.rows, compared.summary)
        results.show_summary(compared.summary, compared.rows, tree.hierarchy, caption, notes)
    results.show_trade_offs(compared.rows, compared.summary, tree.hierarchy)
    results.show_rows(compared.rows)


def _findings(chosen: list[Result], notes: list[str], top: DeltaGenerator) -> None:
    split = results.choose_split(_usual_split(chosen))
    compared = _findings_side_by_side(chosen, split)
    results.show_verdict(compared.verdict, top)
    _show_left_out(compared.notes)
    table, name = compared.table, f"auc-{split}"
    caption = (
        f"{split.capitalize()} split, {counted(compared.cases, 'case')}: the area under the ROC"
        " curve (AUC) of each finding. Differences in the mean are paired with the first row, and"
        " have 95% intervals."
    )
    st.dataframe(table, hide_index=True, height="content")
    results.show_notes(caption, notes)
    best = dict.fromkeys(table.columns.drop(["Model", "Difference"]), max)
    results.offer_table(name, table, table, latex_table(table, caption, best))


def _show_left_out(notes: Sequence[str]) -> None:
    if notes:
        st.info(md(" ".join(notes)))


def _usual_split(chosen: Sequence[Result]) -> str:
    """Test cases are held back only among runs trained here, whose settings may still change."""
    is_ours = all(result.run and not result.run.is_collected for result in chosen)
    return "validation" if is_ours else "test"


def _has_corrected_labels(result: Result) -> bool:
    return bool(load_truth(workspace(), result.id, adjudicated=True, judged=()).corrections)


def _is_whole(result: Result) -> bool:
    return result.run is None or can_be_compared(result.run)


def _newest(single: list[Result]) -> Result | None:
    """Of the runs on the data that the address names, if it names any."""
    if selection("data") is None:
        return next(iter(single), None)
    dataset = current_dataset()
    source = dataset.spec.resolved().source
    runs = (result.run for result in single if result.run)
    on_it = [run for run in runs if run.settings.data.resolved().source == source]
    return max(on_it, key=lambda run: run.settings.data == dataset.spec, default=None)


@_cached
def _peers(first: Result, others: list[Result]) -> list[str]:
    return [result.id for result in on_same_cases(first, others)]


@_cached
def _side_by_side(chosen: list[Result], tree: Hierarchy, split: str) -> SideBySide:
    return side_by_side(chosen, tree, split)


@_cached
def _findings_side_by_side(chosen: list[Result], split: str) -> FindingTable:
    return findings_side_by_side(chosen, split)
