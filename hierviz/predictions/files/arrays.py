"""Scores and labels saved from NumPy, laid out as the table that they stand for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz import limits
from hierviz.errors import InputError, listing
from hierviz.files.archives import array_headers, read_array, read_arrays
from hierviz.files.tables.columns import recognise_column
from hierviz.files.tables.reading import read_table, table_suffix
from hierviz.hierarchy.formats.class_lists import ClassList
from hierviz.hierarchy.label_columns import whole_numbers
from hierviz.predictions.files.columns import ROLES, assign_roles, first_class_number

Array = NDArray[Any]

ARRAY_SUFFIXES = (".npy", ".npz")
_NAMES: Mapping[str, Sequence[str]] = {
    "true": (*ROLES["true"], "targets"),
    "probabilities": (
        "probabilities", "probs", "proba", "prob", "predprobs", "yprob", "yproba", "softmax",
    ),
    "logits": ("logits", "logit"),
    "scores": ("scores", "score", "yscore", "outputs"),
    "predicted": ROLES["predicted"],
    "id": ("ids", *ROLES["id"]),
    "group": ("groups", "patients", *ROLES["group"]),
    "classes": ("classnames", "classes"),
}  # fmt: skip
_SCORES = ("probabilities", "logits", "scores")
_SUM_TOLERANCE = 0.05


class TruthNeeded(InputError):
    def __init__(self, source: str) -> None:
        super().__init__(
            f"{source} holds no true labels. Give them as a second file, in the same order (on "
            "the command line: --truth FILE)."
        )


@dataclass(frozen=True, eq=False)
class ArrayTable:
    frame: pd.DataFrame
    class_list: ClassList | None
    """The file's own."""
    of_findings: bool


def is_array_file(path: Path | None) -> bool:
    return path is not None and table_suffix(path) in ARRAY_SUFFIXES


def table_of_arrays(path: Path, truth: Path | None, class_list: ClassList | None) -> ArrayTable:
    """Columns are numbered as their classes are. Findings take the names in `class_list`."""
    arrays, notes = _read(path, "scores")
    own = ClassList.of(_texts(arrays.pop("classes").ravel())) if "classes" in arrays else None
    kind = next((name for name in (*_SCORES, "predicted") if name in arrays), None)
    if kind is None:
        raise InputError(f"{path.name} holds no scores. Name an array 'probabilities' or 'logits'.")
    scores = arrays[kind]
    if truth is not None:
        labels, facts = _truth(truth)
    elif "true" in arrays:
        labels, facts = arrays["true"], {}
    else:
        raise TruthNeeded(path.name)
    beside = {"id", "group"} | ({"predicted"} if scores.ndim == 2 else set())
    facts |= {role: _texts(a) for role, a in arrays.items() if role in beside and a.ndim == 1}
    columns: dict[str, Any] = {"true labels": labels, **facts}
    for name, values in columns.items():
        if len(values) != len(scores):
            raise InputError(
                f"{path.name} has scores for {len(scores):,} cases, but there are {len(values):,} "
                f"{name if ' ' in name else f'values of {name!r}'}. Give a row for each case, in "
                "the same order."
            )
    if scores.ndim == 1:
        parts, of_findings = _one_column(scores, labels, kind, path.name)
    else:
        parts, of_findings = _columns(scores, labels, kind, class_list or own, path.name, notes)
    frame = pd.concat([pd.DataFrame(facts), *parts] if facts else parts, axis=1)
    frame.index += 1
    frame.attrs = {"source": path.name, "decimal": ".", "notes": notes, "sheets": []}
    return ArrayTable(frame, own, of_findings)


def with_array_truth(frame: pd.DataFrame, truth: Path) -> pd.DataFrame:
    """A table of answers, with the labels of an array file in the same order."""
    labels, _ = _truth(truth)
    source = frame.attrs["source"]
    if "true" in assign_roles(frame):
        raise InputError(f"{source} has true labels of its own. Leave out {truth.name}.")
    if labels.shape != (len(frame),):
        raise InputError(
            f"{source} has {len(frame):,} rows, and {truth.name} the shape {labels.shape}. Give "
            "one label for each row, in the same order."
        )
    return frame.assign(true=_texts(labels))


def _read(path: Path, lone: str) -> tuple[dict[str, Array], list[str]]:
    """The arrays by role. A file's only array, if its name says nothing, is the `lone` one."""
    if table_suffix(path) == ".npy":
        return {lone: _checked(read_array(path), path.name)}, []
    names = list(array_headers(path))
    found = {role: name for role in _NAMES if (name := recognise_column(names, _NAMES[role]))}
    if not found and len(names) != 1:
        raise InputError(
            f"{path.name} holds {listing(names) or 'no arrays'}, and it is unclear which is what. "
            "Name them, as in numpy.savez(file, probabilities=..., labels=...)."
        )
    found = found or {lone: names[0]}
    arrays = read_arrays(path, list(found.values()))
    unused = [name for name in names if name not in arrays]
    notes = [f"Of the arrays in {path.name}, {listing(unused)} went unused."] if unused else []
    return {r: _checked(arrays[n], f"'{n}' in {path.name}") for r, n in found.items()}, notes


def _checked(array: Array, subject: str) -> Array:
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    kinds = "biuf" if array.ndim == 2 else "biufUS"
    if array.ndim not in (1, 2) or array.size == 0 or array.dtype.kind not in kinds:
        raise InputError(
            f"{subject} holds {array.dtype} of the shape {array.shape}. Give a row for each case: "
            "a label, or a number for each class."
        )
    limits.CLASSES.check(array[0].size, subject)
    return array


def _truth(path: Path) -> tuple[Array, dict[str, list[str]]]:
    """The labels, and whatever else a table of them says of each case."""
    if is_array_file(path):
        arrays, _ = _read(path, "true")
        if "true" not in arrays:
            raise InputError(f"{path.name} holds no true labels. Name that array 'labels'.")
        return arrays["true"], {}
    table = read_table(path, header=False)
    if table.shape[1] == 1:
        labels = table.iloc[:, 0].to_numpy(object)
        has_header = recognise_column(labels[:1], ROLES["true"]) and labels[0] not in labels[1:]
        return labels[1:] if has_header else labels, {}
    table = read_table(path, header=True)
    roles = assign_roles(table)
    if "true" not in roles:
        raise InputError(
            f"{path.name} has no column of true classes: its columns are "
            f"{listing(table.columns, 12)}. Name one 'true', or save the truth as an .npy file."
        )
    others = [name for name in table if name not in (roles["true"], roles.get("predicted"))]
    return table[roles["true"]].to_numpy(object), {name: table[name].tolist() for name in others}


def _one_column(
    scores: Array, labels: Array, kind: str, source: str
) -> tuple[list[pd.DataFrame], bool]:
    """A class for each case, or the score of one finding."""
    if labels.ndim == 2:
        raise InputError(
            f"{source} has one value for each case, and the truth has {labels.shape[1]:,}. Give "
            "one label for each case."
        )
    if scores.dtype.kind == "f" and (kind in _SCORES[:2] or (np.nan_to_num(scores) % 1).any()):
        column = "logit" if kind == "logits" else "score"
        return [pd.DataFrame({"true": _texts(labels), column: scores.astype(float)})], True
    return [pd.DataFrame({"true": _texts(labels), "predicted": _texts(scores)})], False


def _columns(
    scores: Array,
    labels: Array,
    kind: str,
    class_list: ClassList | None,
    source: str,
    notes: list[str],
) -> tuple[list[pd.DataFrame], bool]:
    """A score for each class or finding."""
    scores = scores.astype(np.result_type(scores, np.float32), copy=False)
    width, sums = scores.shape[1], scores.sum(axis=1)
    if class_list is not None and len(class_list.names) != width:
        raise InputError(
            f"{source} has {width:,} scores for each case, but the class list has "
            f"{len(class_list.names):,} names. Give one for each column."
        )
    adds_up = any(abs(np.median(sums) / whole - 1) < _SUM_TOLERANCE for whole in (1, 100))
    adds_up = adds_up and not (scores < 0).any()
    if kind not in _SCORES[:2] and not adds_up and ((scores < 0) | (scores > 1)).any():
        kind = "logits"
        notes.append(
            f"The scores in {source} are not all from 0 to 1, so they were read as logits."
        )
    prefix = "logit" if kind == "logits" else "p"
    if labels.ndim == 2 and labels.shape[1] != width:
        raise InputError(
            f"{source} has {width:,} scores for each case, and the truth has {labels.shape[1]:,} "
            "columns. Give the same classes in both."
        )
    if labels.ndim == 2:
        is_one_hot = np.isin(labels, (0, 1)).all() and (labels.sum(axis=1) == 1).all()
        if not (is_one_hot and (adds_up or kind == "logits")):
            names = class_list.names if class_list else [f"Finding {n}" for n in range(width)]
            truth = pd.DataFrame(labels.astype(float), columns=[f"true:{n}" for n in names])
            return [truth, pd.DataFrame(scores, columns=[f"{prefix}:{n}" for n in names])], True
        labels = labels.argmax(axis=1) + ((class_list and class_list.first) or 0)
    texts = _texts(labels)
    first = _first_number(texts, width, class_list, source, notes)
    columns = [f"{prefix}:{number}" for number in range(first, first + width)]
    parts = [pd.DataFrame({"true": texts}), pd.DataFrame(scores, columns=columns, copy=False)]
    return parts, False


def _first_number(
    labels: list[str], width: int, class_list: ClassList | None, source: str, notes: list[str]
) -> int:
    """The label of the first column's class: 0, or 1 as R and MATLAB count."""
    stated = None if class_list is None else class_list.first
    if not (used := whole_numbers(set(labels))):
        return stated or 0
    first = first_class_number(used, width) if stated is None else stated
    if min(used) < first or max(used) >= first + width:
        raise InputError(
            f"The true labels run from {min(used)} to {max(used)}, but {source} has {width:,} "
            "scores for each case. Give each label as the number of its column."
        )
    if first and class_list is None:
        notes.append(f"The labels run from 1 to {width}, so the first column is class 1.")
    return first


def _texts(array: Array) -> list[str]:
    if array.dtype.kind == "S":
        return [item.decode(errors="replace").strip() for item in array.tolist()]
    if array.dtype.kind in "bf":
        return ["" if np.isnan(v) else f"{v:.15g}" for v in array.astype(float).tolist()]
    return [str(item).strip() for item in array.tolist()]
