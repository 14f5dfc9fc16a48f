"""Whose sample it is, and the facts by which results can be split: sex, age band and view."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.data.dataset import SPLIT_NAMES, Texts
from hierviz.data.spec import DataSpec
from hierviz.files.tables.columns import GROUP_NAMES, column_key, unit_named
from hierviz.files.tables.numbers import require_even_lengths
from hierviz.hierarchy.label_columns import group_names
from hierviz.wording import counted

UNKNOWN = "unknown"
SIDE_VIEWS = ("LATERAL", "LL", "RL")
_AGE_BANDS = {"under 40": 0, "40 to 59": 40, "60 to 79": 60, "80 and over": 80}
_OLDEST = 120
_NO_ID = {"", "anon", "anonymous", "anonymized", "anonymised", "unknown", "none", "removed", "na"}


class Patient(NamedTuple):
    """What a DICOM header says."""

    id: str = ""
    sex: str = ""
    age: float | None = None
    view: str = ""


def patient_facts(sexes: pd.Series, ages: NDArray[np.float64], views: Texts) -> pd.DataFrame:
    """The columns by which results can be split."""
    edges = [*_AGE_BANDS.values(), _OLDEST]
    bands = pd.cut(ages, edges, right=False, labels=list(_AGE_BANDS))
    sex_names = sexes.str[:1].str.upper().map({"F": "female", "M": "male"})
    return pd.DataFrame(
        {
            "sex": sex_names.fillna(UNKNOWN).tolist(),
            "age band": bands.add_categories(UNKNOWN).fillna(UNKNOWN).tolist(),
            "view": [view or UNKNOWN for view in views.tolist()],
        }
    )


def with_header_facts(
    columns: pd.DataFrame | None, patients: Sequence[Patient | None]
) -> pd.DataFrame | None:
    """A table's own columns, and those facts of the headers that it lacks."""
    _, sexes, ages, views = zip(*(patient or Patient() for patient in patients), strict=True)
    sides = np.array(["lateral" if view in SIDE_VIEWS else view for view in views])
    facts = patient_facts(pd.Series(sexes), np.array(ages, float), sides)
    own = set() if columns is None else set(map(column_key, columns.columns))
    new = [name for name in facts if column_key(name) not in own and any(facts[name] != UNKNOWN)]
    if columns is None:
        return facts[new] if new else None
    return columns.reset_index(drop=True).join(facts[new])


def found_groups(
    written: Iterable[str], source: str, given: Texts | None, spec: DataSpec
) -> tuple[Texts | None, list[str]]:
    """Groups from ids that the user did not choose, and warnings. Placeholders name nobody."""
    names = _without_placeholders(written)
    unit = unit_named(source)
    remedy = f"so one {unit} may be in several splits. Choose the group column or pattern."
    if names[names != ""].nunique() < len(SPLIT_NAMES):
        return None, [f"{source} names too few {unit}s to split by, {remedy}"]
    unnamed = int((names == "").sum())
    warning = f"{source} names no {unit} for {counted(unnamed, 'sample')}, {remedy}"
    groups = group_names(names).to_numpy(np.str_)
    if given is not None and spec.folds is None and "train" in given:
        only_trained_on = np.setdiff1d(groups[given == "train"], groups[given != "train"])
        if len(only_trained_on) < 1 + ("validation" not in given or "test" not in given):
            return None, [
                f"{source} shows that nearly every training {unit} is also held out. Give the "
                f"data without its own split, to draw one by {unit}."
            ]
    return groups, [warning] * bool(unnamed)


def named_groups(written: Iterable[str]) -> Texts:
    """A sample whose id is empty or a placeholder is a group alone."""
    names = _without_placeholders(" ".join(name.split()) for name in written)
    return np.asarray(group_names(names).to_numpy(np.str_))


def _without_placeholders(written: Iterable[str]) -> pd.Series:
    names = pd.Series(list(written), dtype=str)
    placeholders = [name for name in names.unique().tolist() if column_key(name) in _NO_ID]
    return names.mask(names.isin(placeholders), "")


def patient_column(columns: Sequence[str]) -> str | None:
    return next((name for name in columns if column_key(name) in GROUP_NAMES), None)


def dropped_patient_groups(
    rows: pd.DataFrame, dropped: Sequence[str], given: Texts | None, spec: DataSpec
) -> tuple[Texts | None, list[str]]:
    """Dropping the patient's column as a feature must not end the split by patient."""
    column = patient_column(dropped)
    if column is None or not spec.rules.groups_by_dropped_patients:
        return None, []
    require_even_lengths(rows[column])
    groups, warnings = found_groups(rows[column].tolist(), f"Column '{column}'", given, spec)
    note = f"'{column}' is dropped, but samples that share it are still kept in one split."
    return groups, [*[note] * (groups is not None), *warnings]
