"""A scan's patient, and the facts by which results can be split: sex, age band and view."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.data.dataset import Texts
from hierviz.files.tables.columns import column_key

UNKNOWN = "unknown"
SIDE_VIEWS = ("LATERAL", "LL", "RL")
_AGE_BANDS = {"under 40": 0, "40 to 59": 40, "60 to 79": 60, "80 and over": 80}
_OLDEST = 120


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
    return columns.join(facts[new])
