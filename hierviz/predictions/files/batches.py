"""Reading a batch of answers, whose truth may be in its file, in another, or not known yet."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hierviz.errors import InputError, listing
from hierviz.files.tables.roles import ROLES, Choices, ColumnRoles, RolesNeeded, parse_choice
from hierviz.hierarchy.names import match_names
from hierviz.hierarchy.vague_answers import real_classes
from hierviz.predictions.batches import Batch, ModelOutput, names_of
from hierviz.predictions.files.answers import plain_labels
from hierviz.predictions.files.classes import PredictionFile, prediction_table
from hierviz.predictions.files.columns import LABEL_NAMES, Family, as_text, first_roles
from hierviz.predictions.files.joining import NoIdInBoth, matched_columns
from hierviz.predictions.files.layout import Layout, TruthNeeded
from hierviz.predictions.files.opening import FileOptions, find_layout, read_cases
from hierviz.predictions.files.pairing import likely_scores, pair_findings
from hierviz.predictions.files.probabilities import adds_up
from hierviz.predictions.files.truth import blank_cells
from hierviz.predictions.findings import UNCERTAIN, FindingScores

_STAND_IN = "true class"
_NEARLY_ALL = 0.9
_BY_ORDER = re.compile("paired in order|only number the rows")


def read_batch(
    name: str,
    tables: Sequence[pd.DataFrame],
    choices: Sequence[Choices],
    folder: Path,
    options: FileOptions,
    first: Batch | None = None,
    known: Sequence[str] = (),
) -> tuple[Batch, PredictionFile | None]:
    """The batch, and the file of its cases that have a truth.

    `tables` are the answers and perhaps a truth, which may be of other cases. The `first` batch
    says what the model answers, and `known` are a tree's classes.
    """
    if first is not None:
        options = replace(options, per_finding=isinstance(first.outputs, FindingScores))
        known = known or real_classes(names_of(first.outputs))
        choices = _joined_as_before(tables, choices, first)
    layout, notes = _with_truth(tables, choices, options, known), list[str]()
    if layout is None and len(tables) > 1:
        notes.append(f"{tables[1].attrs['source']} has the truth of none of its cases.")
        layout = _with_truth(tables[:1], choices[:1], options, known)
    content = None if layout is None else read_cases(layout, folder, options, known)
    read = None if content is None else content.findings or content.test
    if layout is not None and content is not None and read is not None:
        if len(read) >= len(tables[0]) or _has_whole_truth(layout, tables[0]):
            return Batch(name, read, read, content.warnings, roles=content.roles), content
        options = replace(options, per_finding=layout.per_finding)
    names = names_of(first.outputs) if first else names_of(read) if read else ()
    frame, chosen = _stood_in(tables[0], choices[0], layout, options, real_classes(names))
    options = replace(options, per_finding=_STAND_IN not in frame)
    every = read_cases(find_layout([frame], [chosen], options, known), folder, options, known)
    said, outputs = (*notes, *(content or every).warnings), every.findings or every.test
    if content is not None and read is not None:
        return Batch(name, _with_facts(outputs, read), read, said, roles=content.roles), content
    own = every.roles[0].given("truth")
    own = replace(own, columns=tuple(n for n in own.columns if n in tables[0]))
    return Batch(name, outputs, None, said, roles=(replace(own, choices=tuple(choices[0])),)), None


def _with_facts(outputs: ModelOutput, read: ModelOutput) -> ModelOutput:
    """With the patients and columns that only the truth's table gives, if it has nearly all."""
    rows = pd.Index(read.ids, dtype=object).get_indexer(pd.Index(outputs.ids, dtype=object))
    if (rows >= 0).mean() < _NEARLY_ALL:
        return outputs
    if outputs.groups is None and read.groups is not None:
        groups = np.where(rows >= 0, read.groups[rows], [f"of {case}" for case in outputs.ids])
        outputs = replace(outputs, groups=groups.astype(object), unit=read.unit)
    if read.columns is not None:
        facts = read.columns.reindex(rows).reset_index(drop=True)
        own = {} if outputs.columns is None else dict(outputs.columns.items())
        outputs = replace(outputs, columns=pd.DataFrame(dict(facts.items()) | own))
    return outputs


def require_own_truths(batches: Sequence[Batch]) -> None:
    """Rows of one truth that are matched by their order cannot be those of two batches."""
    by_order = [b.name for b in batches if any(_BY_ORDER.search(note) for note in b.notes)]
    if len(by_order) > 1:
        raise InputError(
            f"The truth fits each of {listing(by_order)} only by the order of its rows, so it is "
            "not known whose it is. Give every case an id of its own, in the truth too."
        )


def content_of(answers: ModelOutput) -> PredictionFile:
    if isinstance(answers, FindingScores):
        return PredictionFile.of_findings(answers)
    return PredictionFile(answers)


def with_truth(
    batch: Batch, truth: pd.DataFrame, choices: Choices, options: FileOptions, first: Batch
) -> Batch | None:
    """A stored batch with this truth in place of its own. None if that is of other cases."""
    table, roles = _as_table(batch.outputs)
    read, _ = read_batch(batch.name, [table, truth], [roles, choices], Path(), options, first)
    return replace(read, id=batch.id) if read.read else None


def _as_table(answers: ModelOutput) -> tuple[pd.DataFrame, list[str]]:
    """Stored answers as a table again, and its columns' roles."""
    if isinstance(answers, FindingScores):
        named = {"id": answers.ids, "group": answers.groups, "path": answers.paths}
        table = pd.DataFrame({name: cells for name, cells in named.items() if cells is not None})
        table[[f"score:{name}" for name in answers.findings]] = answers.scores
    else:
        table = prediction_table(answers).drop(columns="true")
    group = f"{answers.unit} id"
    table = table.rename(columns={"group": group})
    if answers.texts is not None:
        table["text"] = answers.texts
    if (facts := answers.columns) is not None:
        texts = facts.astype(object).fillna("").astype(str)
        table = pd.concat([table, texts[[name for name in facts if name not in table]]], axis=1)
    table.index += 2
    table.attrs = {"source": "the batch", "notes": []}
    roles = {"group": group, "text": "text", "answer": "predicted"}
    if (table["id"] != (table.index - 1).astype(str)).any():
        roles["id"] = "id"  # Row numbers are no ids that a truth could share.
    return table, [f"{role}={name}" for role, name in roles.items() if name in table]


def _joined_as_before(
    tables: Sequence[pd.DataFrame], choices: Sequence[Choices], first: Batch
) -> Sequence[Choices]:
    """Or a batch that the truth does not cover might be joined to it by its patients."""
    columns = [name for note in first.notes for name in matched_columns(note)]
    is_chosen = any(parse_choice(each)[0] == "id" for own in choices for each in own)
    if is_chosen or len(tables) < 2 or not columns:
        return choices
    sides = list(zip(tables, choices, (columns[0], columns[-1]), strict=True))
    if not all(column in table for table, _, column in sides):
        return choices
    return [[*own, f"id={column}"] for _, own, column in sides]


def _with_truth(
    tables: Sequence[pd.DataFrame],
    choices: Sequence[Choices],
    options: FileOptions,
    known: Sequence[str],
) -> Layout | None:
    """The layout of the rows that have a truth. None if there are none."""
    try:
        layout = find_layout(tables, choices, options, known)
    except RolesNeeded as error:
        named = error.roles[-1].all("truth") if error.roles else []
        is_blank = named and all(blank_cells(tables[-1][name]).all() for name in named)
        if isinstance(error, TruthNeeded) or isinstance(error.__cause__, NoIdInBoth) or is_blank:
            return None
        raise
    if layout.join and layout.join.columns is None and all(r.one("id") for r in layout.roles):
        return None  # Both name their cases, and these are others that are only as many.
    pairing = layout.pairing
    is_unpaired = layout.per_finding and not pairing.pairs and len(tables) == 1
    if is_unpaired and (not pairing.truth.columns or pairing.truth.kind == "bare"):
        return None
    blank = _blank_truths(layout)
    if (blank if layout.join is None else blank[layout.join.of_cases(blank).index]).all():
        return None
    if layout.per_finding or not blank.any():  # The reader of findings knows its unread rows.
        return layout
    if layout.join is not None and layout.join.columns is None:
        tables = [layout.frame[~blank.to_numpy()], layout.table]
    return find_layout([*tables[:-1], layout.table[~blank]], choices, options, known)


def _blank_truths(layout: Layout) -> pd.Series:
    """An empty cell is no truth. `NA` may be a class, but not that of every case."""
    columns = [layout.table[name] for name in layout.roles[-1].all("truth")]
    cells = [(as_text(each) == "") | blank_cells(each).all() for each in columns]
    return pd.Series(np.all(cells, axis=0) if cells else False, layout.table.index)


def _has_whole_truth(layout: Layout, frame: pd.DataFrame) -> bool:
    """Whether the rows that were left out are only those of another split, or a summary."""
    is_joined = layout.join is None or layout.join.matched == len(layout.frame)
    return is_joined and len(layout.frame) == len(frame) and not _blank_truths(layout).any()


def _stood_in(
    frame: pd.DataFrame,
    choices: Choices,
    layout: Layout | None,
    options: FileOptions,
    names: Sequence[str],
) -> tuple[pd.DataFrame, list[str]]:
    """The table with a stand-in for its truth, so that the usual readers take all of its rows."""
    chosen = [each for each in choices if parse_choice(each)[0] != "truth"]
    roles = first_roles(ColumnRoles.chosen(frame, choices, ROLES), frame)
    empty = [name for name in frame if (as_text(frame[name]) == "").all()]
    own = layout.roles[0].all("truth") if layout else roles.all("truth")
    frame = frame.drop(columns=[*own, *empty])
    chosen = [each for each in chosen if parse_choice(each)[1] not in empty]
    roles = first_roles(ColumnRoles.chosen(frame, chosen, ROLES), frame)
    family = pair_findings([frame], [roles]).scores
    scored = {column: family.columns[column] for column in likely_scores(frame, family)}
    answer = layout.answer if layout else None
    answer = answer or roles.proposed(frame, "answer", names=LABEL_NAMES).one("answer")
    per_finding = options.per_finding
    if per_finding is None:
        per_finding = not answer and not adds_up(frame, Family(family.kind, scored))
    if not (scored or roles.is_chosen("score") or (answer and not per_finding)):
        role = "score" if per_finding and options.per_finding else "answer"
        raise InputError(
            f"{roles.source} has no column of the model's {role}s: its columns are "
            f"{listing(frame.columns, 12)}. Choose one with --column {role}=NAME."
        )
    if per_finding:
        is_named = len(names) > 1 and match_names(names, list(scored.values())).positions
        names = names if is_named or not scored else list(scored.values())
        truths: dict[str, object] = {f"true:{name}": str(UNCERTAIN) for name in names}
        if len(scored) == 1 and not roles.is_chosen("score"):
            chosen += [f"score={column}" for column in scored]
    else:
        given = plain_labels(as_text(frame[answer])).unique() if answer else list(scored.values())
        classes = np.array(names or [each for each in given if each], object)
        truths = {_STAND_IN: np.resize(classes, len(frame))}
        chosen += [f"answer={answer}"] if answer else []
    return frame.assign(**truths), [*chosen, *(f"truth={name}" for name in truths)]
