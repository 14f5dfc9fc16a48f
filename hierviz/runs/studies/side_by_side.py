"""Runs, collected models and imports in one table, on the cases that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from hierviz.errors import InputError
from hierviz.hierarchy.names import match_names
from hierviz.hierarchy.tree import Hierarchy
from hierviz.hierarchy.vague_answers import with_vague
from hierviz.metrics.comparison import Rankings, mean_auc_difference
from hierviz.metrics.intervals import Measured, Patients, weighted_sum
from hierviz.metrics.metric import Graded
from hierviz.metrics.ranking import mean_auc, rank_findings
from hierviz.metrics.registry import of_classes
from hierviz.review.matching import Side, match, on_same_data, places_in
from hierviz.runs.studies.results import effort, score_row
from hierviz.runs.studies.summary import METRICS, change_text, summarise
from hierviz.wording import counted
from hierviz.workspace.models.imports import Import
from hierviz.workspace.models.results import Result
from hierviz.workspace.models.runs import Run

_MOST_NAMED = 3
_VARYING: dict[str, Any] = {"data": {"source"}, "threads": True, "options": {"seed": True}}


@dataclass(frozen=True)
class Entry:
    result: Result
    name: str
    """Repeats of one set-up have the same."""
    seed: int


@dataclass(frozen=True, eq=False)
class SideBySide:
    rows: pd.DataFrame
    summary: pd.DataFrame
    cases: int
    notes: list[str]


@dataclass(frozen=True, eq=False)
class FindingTable:
    verdict: str
    table: pd.DataFrame
    """Text, with a row per model. The first is the baseline."""
    cases: int
    notes: list[str]


def on_same_cases(first: Result, others: Sequence[Result]) -> list[Result]:
    """`first`, and those of the `others` that answered its cases, at whatever image size."""
    ours = Side(first.label, first.findings() or first.predictions())

    def is_peer(other: Result) -> bool:
        if first.run and other.run:
            return _same_task(first.run, other.run)
        if bool(first.findings()) != bool(other.findings()) or not _same_names(first, other):
            return False
        theirs = Side(other.label, other.findings() or other.predictions())
        return bool((places_in(ours, theirs) >= 0).any())

    return [first, *(other for other in others if other.id != first.id and is_peer(other))]


def entries(results: Sequence[Result]) -> tuple[list[Entry], list[str]]:
    """Results grouped where only their seeds differ, the baseline first; and what was passed over.

    The baseline is the user's own E2E, else an example's, else the first result.
    """
    names: dict[object, str] = {}
    found: dict[tuple[str, int], Entry] = {}
    notes = []
    for result in sorted(results, key=_rank):
        setup, name, seed = _setup(result)
        if setup not in names:
            names[setup] = result.label if name in names.values() else name
        place = (names[setup], seed)
        if place in found:
            notes.append(f"Left out {found[place].result.label}: {result.label} repeats its seed.")
        found[place] = Entry(result, *place)
    return list(found.values()), notes


def named_warnings(results: Sequence[Result]) -> list[str]:
    """Each warning once, after the models that it is about."""
    about: dict[str, list[str]] = {}
    for result in results:
        for text in dict.fromkeys(result.warnings):
            about.setdefault(text, []).append(result.label)
    return [
        f"Each of the {len(labels)} models: {text}"
        if len(labels) == len(results) > _MOST_NAMED
        else f"{', '.join(labels)}: {text}"
        for text, labels in about.items()
    ]


def side_by_side(results: Sequence[Result], tree: Hierarchy, split: str) -> SideBySide:
    listed, notes = entries(results)
    entry_of, sides = {entry.result.id: entry for entry in listed}, {}
    for result in (result for result in results if result.id in entry_of):
        own = result.predictions() if split == "test" else result.validation()
        if own is None or len(own) == 0:
            notes.append(f"Left out {result.label}: it has no {split} cases with one class.")
        elif not _covers(tree, own.class_names):
            notes.append(f"Left out {result.label}: this tree lacks some of its classes.")
        else:
            sides[Side(result.label, own, result.run)] = result.id
            tree = with_vague(tree, own.class_names)
            if scores := result.findings(split):
                notes.append(
                    f"{result.label} scores each finding, and answers here with the highest. Left "
                    f"out for lack of one true class: {counted(len(scores) - len(own), 'case')}."
                )
    matched = match(list(sides), notes=notes)
    answers = {sides[side]: cases for side, cases in zip(matched.sides, matched.cases, strict=True)}
    listed = [entry for entry in listed if entry.result.id in answers]
    rows = pd.DataFrame(
        {"method": entry.name, "decision": "top1", "seed": entry.seed, "split": split}
        | score_row(answers[entry.result.id], tree)
        | effort(entry.result)
        for entry in listed
    )
    by_name: dict[str, list[Graded]] = {}
    patients = Patients.of(matched.cases[0])
    for entry in listed:
        graded = Graded.of(answers[entry.result.id], tree, patients=patients)
        by_name.setdefault(entry.name, []).append(graded)
    summary = _with_case_intervals(summarise(rows, listed[0].name), by_name)
    return SideBySide(rows, summary, len(matched), matched.notes)


def findings_side_by_side(results: Sequence[Result], split: str) -> FindingTable:
    """Each model's AUC for the findings that all of them score."""
    sides, notes = [], []
    for result in results:
        if scores := result.findings(split):
            sides.append(Side(result.label, scores, result.run))
        else:
            notes.append(f"Left out {result.label}: it has no {split} cases.")
    matched = match(sides, notes=notes)
    names, models = [side.label for side in matched.sides], list(map(rank_findings, matched.cases))
    rows: list[dict[str, str]] = []
    for name, model in zip(names, models, strict=True):
        overall = mean_auc_difference(models[0], model)
        change = change_text(overall.change, 3) if rows else ""
        areas = {finding: _area_text(ranking.auc.value) for finding, ranking in model.items()}
        rows.append(
            {"Model": name, overall.title: _area_text(overall.second.value), "Difference": change}
            | areas
        )
    return FindingTable(
        _auc_verdict(names, models), pd.DataFrame(rows), len(matched), matched.notes
    )


def _auc_verdict(names: list[str], models: Sequence[Rankings]) -> str:
    """One sentence on the two highest mean AUCs."""
    means = np.array([mean_auc(model).value for model in models])
    best, *others = np.argsort(-means, kind="stable")
    if np.isnan(means[best]):
        return "No finding has both positive and negative cases here, so there is no AUC."
    if not others:
        return f"{names[0]} has a mean AUC of {means[best]:.3f}. Add a model to compare it with."
    lead = f"{names[best]} has the highest mean AUC, {means[best]:.3f}"
    difference = mean_auc_difference(models[others[0]], models[best])
    if difference.has_few_cases:
        return f"{lead}. Its rarest finding has too few cases for a verdict on that lead."
    if difference.winner == 1:
        return f"{lead}, clearly above {names[others[0]]} on these cases."
    return f"{lead}, but its lead over {names[others[0]]} could be luck."


def _area_text(area: float) -> str:
    return "" if np.isnan(area) else f"{area:.3f}"


def _covers(tree: Hierarchy, answers: Sequence[str]) -> bool:
    try:
        return not match_names(answers, with_vague(tree, answers).classes).missing
    except InputError:  # An answer names a group that it lacks.
        return False


def _with_case_intervals(summary: pd.DataFrame, by_name: dict[str, list[Graded]]) -> pd.DataFrame:
    """Where no two seeds pair up with the baseline's, the cases give the interval."""
    baseline, *others = by_name
    table = summary.set_index("method", drop=False).assign(interval_over="")
    for name in others:
        has_repeats = table.loc[name, "pairs"] > 1
        table.loc[name, "interval_over"] = "seeds" if has_repeats else "cases"
        for metric in () if has_repeats else METRICS:
            first, second = (_mean_score(by_name[each], metric) for each in (baseline, name))
            change = (second - first).estimate
            columns = [f"{metric}_change{end}" for end in ("", "_low", "_high")]
            table.loc[name, columns] = change.value, change.low, change.high
    return table.reset_index(drop=True)


def _mean_score(repeats: list[Graded], metric: str) -> Measured:
    scores = [of_classes()[metric].measure(each) for each in repeats]
    mean = weighted_sum(scores, [1 / len(scores)] * len(scores))
    return replace(scores[0], value=mean.value, influence=mean.influence)


def _rank(result: Result) -> tuple[bool, bool, float]:
    run = result.run
    created = result.created.timestamp() if isinstance(result, Run | Import) else 0
    return run is None or run.method != "e2e", bool(run and run.is_example), created


def _setup(result: Result) -> tuple[object, str, int]:
    """What its repeats have in common, their name, and its seed."""
    if (run := result.run) is None:
        if isinstance(result, Import) and result.setup and result.seed is not None:
            return result.setup, result.setup, result.seed
        return result.id, result.name if isinstance(result, Import) else result.label, 0
    vectors = run.record.vectors_source if run.method_facts.uses_vectors else None
    setup = (run.settings.model_dump_json(exclude=_VARYING), run.tree, vectors)
    unnamed = run.label if run.is_example or run.is_collected else run.method
    return setup, run.settings.name or unnamed, run.settings.options.seed


def _same_task(first: Run, other: Run) -> bool:
    one, two = first.settings, other.settings
    task = {"target", "findings", "multi_label", "split_seed", "folds", "fold"}
    return (
        one.data.model_dump(include=task) == two.data.model_dump(include=task)
        and one.shift == two.shift
        and on_same_data(first, other)
    )


def _same_names(first: Result, other: Result) -> bool:
    ours, theirs = (one.predictions().class_names for one in (first, other))
    return 2 * len(match_names(ours, theirs).positions) > min(len(ours), len(theirs))
