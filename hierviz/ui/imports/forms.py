"""The questions that turn a table into cases: one class each, or a score for each finding."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

import pandas as pd
import streamlit as st

from hierviz.data.images.cache import file_stamp
from hierviz.errors import InputError
from hierviz.files.paths import user_path
from hierviz.hierarchy.formats.class_lists import ClassList, class_list_from_text
from hierviz.hierarchy.formats.reading import read_class_list
from hierviz.hierarchy.label_columns import whole_numbers
from hierviz.hierarchy.vague_answers import real_classes
from hierviz.predictions.files.classes import (
    ClassListNeeded,
    PredictionFile,
    predictions_from_table,
    read_prediction_table,
)
from hierviz.predictions.files.columns import assign_roles
from hierviz.predictions.files.counts import Matrix, count_column
from hierviz.predictions.files.findings import (
    CASE_ROLES,
    FindingFile,
    case_roles,
    case_table,
    fact_columns,
    findings_from_tables,
    holds_truth,
)
from hierviz.predictions.files.joining import Join
from hierviz.predictions.files.opening import answer_table
from hierviz.predictions.files.pairing import Pairing, likely_scores, pair_findings
from hierviz.predictions.normal import NO_FINDING
from hierviz.ui.cache import Shelf
from hierviz.ui.kept import kept
from hierviz.ui.text import md
from hierviz.ui.widgets import path_or_upload
from hierviz.wording import counted

T = TypeVar("T")
_ROLES = {
    "true": ("True class", "The right answer for each case."),
    "predicted": ("Predicted class", "The model's answer. With none, its most probable class."),
    "id": ("Case id", "Pairs the same case across two models."),
    "group": ("Source", "Cases of one patient, specimen or recording count as one in intervals."),
    "path": ("Image path", "Lets you look at the image behind each mistake."),
    "split": ("Split", "Test rows are scored. Validation rows are used to fit settings."),
    "count": ("Count", "How many cases each row stands for, in a table of counts."),
}
_NO_COLUMN = "(none)"
_PAIRS_IN_A_ROW = 4
_LEFT_OUT = "(left out)"


def read_once(read: Callable[..., T], *arguments: Hashable) -> T:
    """What `read` gives, read again only when a file among the arguments changes."""
    paths = [each for each in arguments if isinstance(each, Path)]
    for path in paths:
        if not path.is_file():
            raise InputError(f"There is no file at {path}. Check the path.")
    return _read(read, arguments, file_stamp(paths))


@Shelf(3, "Reading the file…", seconds=600)
def _read(read: Callable[..., T], arguments: tuple[Hashable, ...], stamp: str) -> T:
    return read(*arguments)


def choose_sheet(path: Path) -> pd.DataFrame:
    """The file's table, with a choice of sheets if it has several."""
    frame = read_once(answer_table, path)
    sheets = frame.attrs["sheets"]
    if len(sheets) < 2:
        return frame
    first = sheets.index(frame.attrs["sheet"])
    sheet = kept(st.selectbox, "Sheet", sheets, first, key=f"sheet_{path}")
    return read_once(answer_table, path, sheet)


def matrix_form(matrix: Matrix, key: str) -> pd.DataFrame | None:
    """The matrix as pairs of classes. None until it is known which axis is true."""
    sides = ["true", "predicted"]
    rows_are = st.radio(
        "This is a confusion matrix. Its rows are",
        sides,
        None if matrix.rows_are is None else sides.index(matrix.rows_are),
        format_func=lambda side: f"the {side} classes",
        horizontal=True,
        key=f"rows_{key}",
    )
    return None if rows_are is None else matrix.as_pairs(rows_are)


def class_form(
    frame: pd.DataFrame, path: Path, key: str, own_list: ClassList | None = None
) -> PredictionFile | None:
    """None while the class list is still to be confirmed."""
    guessed = assign_roles(frame)
    if column := count_column(frame, guessed):
        guessed["count"] = column
    roles = choose_roles(frame, guessed, list(_ROLES), key)
    read = partial(predictions_from_table, frame, image_folder(path, roles["path"]), roles=roles)
    if own_list is not None:
        return read(class_list=own_list)
    suggestion: Sequence[str] = ()
    as_written = None
    try:
        as_written = read()
        if whole_numbers(real_classes(as_written.test.class_names)) is None:
            return as_written
    except ClassListNeeded as needed:
        suggestion = needed.suggestion
    st.markdown("**The classes are given as numbers.** Which class is each?")
    if as_written and st.checkbox("The numbers are the names", key=f"numbers_{key}"):
        return as_written
    left, right = st.columns(2)
    with left:
        class_list = ask_class_list(key, suggestion)
    if class_list is None:
        return None
    content, names = read(class_list=class_list), class_list.names
    numbered = {"Number": range(content.first_index, content.first_index + len(names))}
    right.dataframe(pd.DataFrame({**numbered, "Class": names}), hide_index=True, height=280)
    return content


def ask_class_list(key: str, suggestion: Sequence[str] = ()) -> ClassList | None:
    path = path_or_upload(
        "Class list",
        key="class_list",
        help="A name on each line, a model's config.json, imagenet_class_index.json, or ImageNet's "
        "synset lines.",
    )
    if path is not None:
        return read_class_list(path)
    typed = st.text_area(
        "Class names, one a line, in the model's own order",
        "\n".join(suggestion),
        key=f"classes_{key}",
    )
    return class_list_from_text(typed) if typed.strip() else None


def choose_roles(
    frame: pd.DataFrame, guessed: Mapping[str, str], roles: Sequence[str], key: str
) -> dict[str, str | None]:
    columns = [None, *frame.columns]
    return {
        role: kept(
            place.selectbox,
            _ROLES[role][0],
            columns,
            columns.index(guessed.get(role)),
            format_func=lambda column: column or _NO_COLUMN,
            placeholder=_NO_COLUMN,
            key=f"{role}_{key}",
            help=_ROLES[role][1],
        )
        for role, place in zip(roles, st.columns(len(roles)), strict=True)
    }


def image_folder(path: Path, path_column: str | None) -> Path:
    if path_column is None:
        return path.parent
    typed = st.text_input(
        "Folder that the image paths start from",
        key=f"folder_{path}",
        placeholder="The folder of the predictions file",
    )
    return path.parent / user_path(typed)


def finding_form(frame: pd.DataFrame, path: Path) -> tuple[FindingFile, Path | None] | None:
    """The scores and the truth's file. None while that is lacking, or the tables do not fit."""
    needs_truth = not holds_truth(frame)
    with st.expander("The truth is in another table", expanded=needs_truth):
        truth_path = path_or_upload(
            "Truth table",
            key="truth",
            help="A column of 1 and 0 for each finding, or one that lists them, as in Edema|Mass. "
            "Any other columns, such as patient, sex or site, come along.",
        )
    if needs_truth and truth_path is None:
        st.info("This file holds only scores. Give the table of true findings above.")
        return None
    truth = None if truth_path is None else read_once(read_prediction_table, truth_path)
    files = f"{path}_{frame.attrs.get('sheet')}_{truth_path}"
    found = pair_findings(frame, truth, assign_roles(frame))
    pairs = _choose_pairs(found, frame, files)
    pairing = found.chosen(found.pairs | pairs)
    if truth is None:
        cases, join = case_table(frame, None, pairing)
    elif joined := _choose_join(frame, truth, pairing, files):
        cases, join = joined
    else:
        return None
    if join is not None:
        is_whole = join.columns is not None and join.matched == len(frame) and not join.remark
        (st.success if is_whole else st.warning)(md(join.sentence))
    guessed = case_roles(cases, join, None)
    join_on = None if join is None else join.columns
    roles = choose_roles(cases, guessed, CASE_ROLES, f"{files}_{join_on}")
    folder = image_folder(path, roles["path"])
    own_pairs = None if pairs == found.pairs else pairs
    content = findings_from_tables(
        frame, folder, truth, roles=roles, join_on=join_on, pairs=own_pairs
    )
    return _choose_normal_class(content, files), truth_path


def _choose_pairs(found: Pairing, frame: pd.DataFrame, files: str) -> dict[str, str]:
    """A box for each column of scores. They fold away when every score has found its truth."""
    unpaired = [c for c in likely_scores(frame, found.scores) if c not in found.pairs]
    truths = list(dict.fromkeys([None, *found.truth.columns, *found.pairs.values()]))
    title = f"Findings: {len(found.pairs):,} paired by name"
    if unpaired:
        title += f", and {counted(len(unpaired), 'score')} with no truth"
    columns = list(found.scores.columns)
    chosen = {}
    with st.expander(title, expanded=bool(unpaired) or not found.pairs):
        st.caption("Under each column of scores, its finding in the truth.")
        for start in range(0, len(columns), _PAIRS_IN_A_ROW):
            for column, place in zip(columns[start:], st.columns(_PAIRS_IN_A_ROW), strict=False):
                chosen[column] = kept(
                    place.selectbox,
                    md(column),
                    truths,
                    truths.index(found.pairs.get(column)),
                    format_func=lambda name: name or _LEFT_OUT,
                    placeholder=_LEFT_OUT,
                    key=f"pair_{files}_{column}",
                )
    return {column: name for column, name in chosen.items() if name is not None}


def _choose_join(
    frame: pd.DataFrame, truth: pd.DataFrame, pairing: Pairing, files: str
) -> tuple[pd.DataFrame, Join | None] | None:
    """The joined cases, by the columns that match or those that the user picks."""
    joined = _try_join(frame, truth, pairing, None)
    guessed = None if isinstance(joined, InputError) or joined[1] is None else joined[1].columns
    labels = ("Match the scores' column", "with the truth's column")
    sides = zip(st.columns(2), labels, fact_columns(frame, truth, pairing), strict=True)
    picked = [
        kept(
            place.selectbox,
            label,
            columns,
            None if guessed is None else columns.index(guessed[side]),
            placeholder="Choose a column",
            key=f"join_{side}_{files}",
        )
        for side, (place, label, columns) in enumerate(sides)
    ]
    if None not in picked and tuple(picked) != guessed:
        joined = _try_join(frame, truth, pairing, [str(column) for column in picked])
    if isinstance(joined, InputError):
        st.error(md(str(joined)))
        return None
    return joined


def _try_join(
    frame: pd.DataFrame, truth: pd.DataFrame, pairing: Pairing, on: Sequence[str] | None
) -> tuple[pd.DataFrame, Join | None] | InputError:
    try:
        return case_table(frame, truth, pairing, on)
    except InputError as error:
        return error


def _choose_normal_class(content: FindingFile, files: str) -> FindingFile:
    scores, validation = content.scores, content.validation
    if not scores.can_have_normal_class:
        return content
    wanted = kept(
        st.checkbox,
        "Count cases with no finding as a class of their own",
        scores.normal_class is not None,
        key=f"normal_{files}",
        help="The model's answer is that class when no score reaches its threshold.",
    )
    normal = (scores.normal_class or NO_FINDING) if wanted else None
    return replace(
        content,
        scores=replace(scores, normal_class=normal),
        validation=None if validation is None else replace(validation, normal_class=normal),
    )
