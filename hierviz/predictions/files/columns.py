"""What each column of a predictions file is for."""

import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from hierviz.errors import listing
from hierviz.files.tables import columns as table_columns
from hierviz.files.tables.columns import column_key, find_column, recognise_column, unit_named
from hierviz.files.tables.numbers import cell_error
from hierviz.hierarchy.label_columns import group_names
from hierviz.predictions.cases import Texts

_KINDS = (
    "", "name", "classname", "labelname", "label", "class", "diagnosis", "labels", "index", "idx",
)  # fmt: skip
ROLES: Mapping[str, tuple[str, ...]] = {
    "true": (
        *(word + kind for word in ("true", "actual", "groundtruth", "gt") for kind in _KINDS),
        *("ytrue", "truth", "labeltrue", "ytest", "target", "reference", "observed", "obs", "gold"),
        *("findinglabels", "label", "labels", "class", "diagnosis", "y"),
    ),
    "predicted": (
        *(word + kind for word in ("predicted", "pred", "prediction") for kind in _KINDS),
        *("ypred", "ypredicted", "yhat", "labelpred", "predictions", "preds", "predict", "top1"),
        *("modelprediction", "output"),
    ),
    "id": table_columns.ID_NAMES,
    "group": ("group", *table_columns.GROUP_NAMES, "subject", "specimen"),
    "path": (*table_columns.PATH_NAMES, "dicompath", "dcmpath", "dicomfile"),
    "split": (*table_columns.SPLIT_COLUMN_NAMES, "set"),
}
"""Each role, with its usual column names in order of preference."""

Roles = Mapping[str, str | None]
"""The column for some roles; None says that the file has none."""

_NOT_RELATIVE = r"(?:$|/|\\\\|[A-Za-z]:[/\\])"
"""A blank, or the start of an absolute path on any system."""
_EXAM_NAMES = ("studyid", "examid", "accessionnumber", "accession")
_ROLE_KEYS = frozenset(name for names in (*ROLES.values(), _EXAM_NAMES) for name in names)
_MARKERS = {
    "probability": "probability|probas?|probs?|confidence|conf|scores?|predicted|preds?|p",
    "logit": "logits?",
    "truth": "true|truth|gt|label|target",
}
_SCORE_WORD = re.compile(f"{_MARKERS['probability']}|{_MARKERS['logit']}")
_MARKED = {
    kind: [
        re.compile(pattern.replace("WORD", f"(?P<word>{words})"), re.IGNORECASE | re.DOTALL)
        for pattern in (
            r"WORD\s*:\s*(?P<name>.+)",
            r"WORD\s*[(\[](?P<name>.+)[)\]]",
            r"\.?WORD(?:[\s_.-]+|(?=[0-9]+$))(?P<name>.+)",
            r"(?P<name>.+?)[\s_.:-]+WORD",
        )
    ]
    for kind, words in _MARKERS.items()
}


@dataclass(frozen=True)
class Family:
    """Columns that are named alike, one per class: `p:cat`, `p:dog`."""

    kind: str
    columns: dict[str, str]
    """The class that each column names."""
    is_explicit: bool = False
    """With a colon, every column is surely a class's. `p_value` may be anything."""


class CaseFields(TypedDict):
    ids: Texts
    groups: Texts | None
    unit: str
    paths: Texts | None
    columns: pd.DataFrame | None


def may_hold_scores(column: str) -> bool:
    return column_key(column) not in _ROLE_KEYS


def assign_roles(frame: pd.DataFrame, chosen: Roles | None = None) -> dict[str, str]:
    """The user's choices, and recognised columns for the other roles."""
    columns, source, chosen = list(frame.columns), frame.attrs["source"], chosen or {}
    roles = {role: find_column(columns, name, source) for role, name in chosen.items() if name}
    for role, usual_names in ROLES.items():
        free = (column for column in columns if column not in roles.values() and ":" not in column)
        if role not in chosen and (column := recognise_column(free, usual_names)):
            roles[role] = column
    if "split" in roles.keys() - chosen and not table_columns.names_a_split(frame[roles["split"]]):
        del roles["split"]
    # An exam may hold several images, so its number is the id only where nothing finer is.
    if not {"id", "path"} & {*roles, *chosen}:
        free = (column for column in columns if column not in roles.values())
        if column := recognise_column(free, _EXAM_NAMES):
            roles["id"] = column
    return roles


def is_marker(column: str) -> bool:
    """Whether a column's whole name says "score", as `probability` and `logit` do."""
    return _SCORE_WORD.fullmatch(column_key(column)) is not None


def with_text_columns(frame: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """A column that the user points at may have been read as floats, in case it held scores."""
    floats = [name for name in columns if pd.api.types.is_float_dtype(frame[name])]
    return frame.assign(**{name: as_text(frame[name]) for name in floats}) if floats else frame


def as_text(column: pd.Series) -> pd.Series:
    """A column's cells as they were written: 17, not 17.0."""
    if not pd.api.types.is_float_dtype(column):
        return column
    return column.astype(str).str.removesuffix(".0").mask(column.isna(), "")


def families(columns: Iterable[str], kind: str) -> list[Family]:
    """The ways in which these columns are marked as "probability", "logit" or "truth"."""
    names = list(columns)
    found = []
    for position, pattern in enumerate(_MARKED[kind]):
        by_word: dict[str, dict[str, str]] = {}
        for match in filter(None, map(pattern.fullmatch, names)):
            by_word.setdefault(match["word"].lower(), {})[match[0]] = match["name"].strip()
        # Beside `Edema_prob`, `Edema_pred` is the thresholded answer and not a second score.
        for word in sorted(by_word, key=lambda word: word.startswith("pred")):
            found.append(Family(kind, by_word[word], is_explicit=position == 0))
    return found


def first_class_number(used: Collection[int], classes: int) -> int:
    """1 if the numbers can only count from 1, as in R and MATLAB; else 0."""
    return int(min(used) >= 1 and max(used) == classes)


def split_rows(
    frame: pd.DataFrame, column: str | None
) -> tuple[NDArray[np.bool_] | None, NDArray[np.bool_] | None, list[str]]:
    """The rows to review (None for all), those to fit settings on, and what to tell the user."""
    if column is None:
        return None, None, []
    codes, spellings = pd.factorize(frame[column])
    parts = [table_columns.SPLIT_SPELLINGS.get(text.lower()) for text in spellings]
    if None in parts:
        raise cell_error(
            frame[column],
            int(np.argmax(codes == parts.index(None))),
            "is not train, validation or test. Correct it, or rename the column.",
        )
    rows = {part: np.array([p == part for p in parts])[codes] for part in dict.fromkeys(parts)}
    scored = next(part for part in ("test", "validation", "train") if part in rows)
    validation = rows.get("validation") if scored == "test" else None
    notes = []
    if len(rows) > 1 or scored != "test":
        counts = ", ".join(f"{mask.sum():,} {part}" for part, mask in rows.items())
        notes.append(f"The file's rows are {counts}. The {scored} rows are the ones scored.")
    return rows[scored], validation, notes


def case_fields(
    frame: pd.DataFrame, roles: Mapping[str, str], used: Iterable[str], folder: Path
) -> tuple[CaseFields, list[str]]:
    """What describes each case, from the columns that are not `used`, and any warnings."""
    taken = {*roles.values(), *used}
    others = [column for column in frame.columns if column not in taken]
    ids, warnings = _ids(frame, roles)
    fields = CaseFields(
        ids=ids,
        groups=group_names(frame[roles["group"]]).to_numpy(object) if "group" in roles else None,
        unit=unit_named(roles.get("group")),
        paths=_image_paths(frame[roles["path"]], folder) if "path" in roles else None,
        columns=frame[others].reset_index(drop=True) if others else None,
    )
    return fields, warnings


def _image_paths(paths: pd.Series, folder: Path) -> Texts:
    """Paths that hold from any working folder. Relative ones start at `folder`."""
    joined = f"{folder.resolve().as_posix()}/" + paths.str.replace("\\", "/")
    return np.asarray(paths.where(paths.str.match(_NOT_RELATIVE), joined), object)


def _ids(frame: pd.DataFrame, roles: Mapping[str, str]) -> tuple[Texts, list[str]]:
    """Distinct ids: the file's own, else its paths, else row numbers from 1."""
    column = roles.get("id") or roles.get("path")
    if column is None:
        return np.arange(1, len(frame) + 1).astype(f"U{len(str(len(frame)))}"), []
    ids = frame[column]
    texts = ids.to_numpy(object)
    # Sorting hashes takes a fraction of the time that `is_unique` does on a million rows.
    hashes = np.sort(_hashes(ids, texts))
    if (hashes[1:] != hashes[:-1]).all() or ids.is_unique:
        return texts, []
    copy = ids.groupby(ids).cumcount()
    warning = (
        f"Ids repeat in column '{column}': {listing(ids[copy > 0].unique(), 3)}. Every row counts "
        "as a case. If rows with one id belong together, choose that column as the group."
    )
    return ids.mask(copy > 0, ids + " #" + (copy + 1).astype(str)).to_numpy(object), [warning]


def _hashes(ids: pd.Series, texts: Texts) -> NDArray[np.int64]:
    """A hash of each id. Whole numbers serve as their own, which Arrow parses quickly."""
    if texts[0].isdecimal() and texts[-1].isdecimal():
        with suppress(pa.ArrowInvalid):
            return np.asarray(pa.array(ids).cast(pa.int64()))
    return np.fromiter(map(hash, texts), np.int64, len(texts))
