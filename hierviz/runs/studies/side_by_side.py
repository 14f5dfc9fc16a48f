"""Runs, collected models and imports in one table, on the cases that they share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hierviz.errors import InputError
from hierviz.hierarchy.names import match_names
from hierviz.hierarchy.tree import Hierarchy
from hierviz.hierarchy.vague_answers import with_vague
from hierviz.metrics.intervals import mean, patient_codes
from hierviz.metrics.scores import distances
from hierviz.predictions.classes import Predictions
from hierviz.runs.studies.results import effort, figure_row
from hierviz.runs.studies.shared_cases import matching_places, share
from hierviz.runs.studies.summary import METRICS, summarise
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


def on_same_cases(first: Result, others: Sequence[Result]) -> list[Result]:
    """`first`, and those of the `others` that answered its cases, at whatever image size."""
    ours = first.findings() or first.predictions()
    peers = [first]
    for other in others:
        if other.id == first.id:
            continue
        if first.run and other.run:
            peers += [other] * _same_task(first.run, other.run)
        elif _same_names(first, other):
            theirs = other.findings() or other.predictions()
            peers += [other] * bool((matching_places(ours.ids, theirs.ids) >= 0).any())
    return peers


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
    answers = {}
    for result in results:
        if all(entry.result is not result for entry in listed):
            continue
        own = result.predictions() if split == "test" else result.validation()
        if own is None or len(own) == 0:
            notes.append(f"Left out {result.label}: it has no {split} cases with one class.")
        elif not _covers(tree, own.class_names):
            notes.append(f"Left out {result.label}: this tree lacks some of its classes.")
        else:
            answers[result.id], tree = own, with_vague(tree, own.class_names)
    shared = share(answers, {result.id: result.label for result in results})
    notes += shared.notes
    if not (listed := [entry for entry in listed if entry.result.id in shared.answers]):
        raise InputError(" ".join(notes))
    rows = pd.DataFrame(
        {"method": entry.name, "decision": "top1", "seed": entry.seed, "split": split}
        | figure_row(shared.answers[entry.result.id], tree)
        | effort(entry.result)
        for entry in listed
    )
    by_name: dict[str, list[Predictions]] = {}
    for entry in listed:
        by_name.setdefault(entry.name, []).append(shared.answers[entry.result.id])
    summary = _with_case_intervals(summarise(rows, listed[0].name), by_name, tree)
    return SideBySide(rows, summary, shared.cases, notes)


def _covers(tree: Hierarchy, answers: Sequence[str]) -> bool:
    try:
        return not match_names(answers, with_vague(tree, answers).classes).missing
    except InputError:  # An answer names a group that it lacks.
        return False


def _with_case_intervals(
    summary: pd.DataFrame, by_name: dict[str, list[Predictions]], tree: Hierarchy
) -> pd.DataFrame:
    """Where no two seeds pair up with the baseline's, the cases give the interval."""
    everything = [one for repeats in by_name.values() for one in repeats]
    patients = patient_codes(
        next((one.groups for one in everything if one.groups is not None), None)
    )
    reach = dict(zip(METRICS, (1, 1, 2 * tree.depth), strict=True))
    per_case = {}
    for name, repeats in by_name.items():
        apart = np.array([distances(one, tree) for one in repeats])
        values = (
            (apart == 0).mean(axis=0),
            apart.mean(axis=0) / tree.depth,
            2 * apart.mean(axis=0),
        )
        per_case[name] = dict(zip(METRICS, values, strict=True))
    baseline, *others = by_name
    table = summary.set_index("method", drop=False).assign(interval_over="")
    for name in others:
        has_repeats = table.loc[name, "pairs"] > 1
        table.loc[name, "interval_over"] = "seeds" if has_repeats else "cases"
        for metric in () if has_repeats else METRICS:
            first, second = (
                mean(per_case[each][metric], patients, (0, reach[metric]))
                for each in (baseline, name)
            )
            change = (second - first).estimate
            columns = [f"{metric}_change{end}" for end in ("", "_low", "_high")]
            table.loc[name, columns] = change.value, change.low, change.high
    return table.reset_index(drop=True)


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
    same_files = one.data.source == two.data.source
    return (
        (same_files or first.record.data.fingerprint == other.record.data.fingerprint)
        and one.data.model_dump(include=task) == two.data.model_dump(include=task)
        and one.shift == two.shift
    )


def _same_names(first: Result, other: Result) -> bool:
    ours, theirs = (one.predictions().class_names for one in (first, other))
    return 2 * len(match_names(ours, theirs).positions) > min(len(ours), len(theirs))
