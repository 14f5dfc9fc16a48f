"""The questions that turn a table into one predicted class a case, and those for any table."""

from collections.abc import Callable, Hashable, Mapping, Sequence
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
)
from hierviz.predictions.files.columns import assign_roles
from hierviz.predictions.files.counts import Matrix, count_column
from hierviz.predictions.files.opening import answer_table
from hierviz.ui.cache import Shelf
from hierviz.ui.kept import kept
from hierviz.ui.widgets import path_or_upload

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
