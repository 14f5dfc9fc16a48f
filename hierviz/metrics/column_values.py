"""A column such as sex, site or age, as the few values that split the cases."""

from contextlib import suppress

import numpy as np
import pandas as pd

from hierviz.errors import InputError
from hierviz.files.tables.numbers import MISSING, is_number, numbers_and_text

MOST_COLUMN_VALUES = 30
NOT_STATED = "(not stated)"


def column_values(
    column: pd.Series, most_numbers: int = MOST_COLUMN_VALUES
) -> pd.Categorical | None:
    """A few ordered values, or None. More than `most_numbers` numbers are cut into quarters."""
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    texts = pd.Series(distinct, dtype=object).fillna("").astype(str).str.strip()
    numbers = _stated_numbers(texts)
    is_numeric = not numbers.empty
    stated = texts[numbers.index] if is_numeric else texts[texts != ""]
    if len(stated) <= (most_numbers if is_numeric else MOST_COLUMN_VALUES):
        # "F" and "f" are one value, shown as it was first spelt.
        labels = stated.groupby(stated.str.casefold()).transform("first")
        order = (numbers if is_numeric else stated.str.casefold()).sort_values().index
    elif is_numeric:
        quartiles = numbers.reindex(codes).quantile([0.25, 0.5, 0.75])
        bands = numbers.groupby(np.searchsorted(quartiles, numbers))
        lowest, highest = (bands.transform(end).map("{:g}".format) for end in ("min", "max"))
        labels, order = lowest + " to " + highest, numbers.sort_values().index
    else:
        return None
    categories = list(dict.fromkeys([*labels[order], NOT_STATED]))
    per_value = pd.Categorical(labels.reindex(texts.index, fill_value=NOT_STATED), categories)
    values = per_value.take(codes)
    return values if len(np.unique(values.codes)) > 1 else None


def _stated_numbers(texts: pd.Series) -> pd.Series:
    """The numbers, without gaps such as `NA`; none at all if anything else is among them."""
    # The first few values spare a column of free text from being parsed in full.
    if all(is_number(text) or text.lower() in MISSING for text in texts[:MOST_COLUMN_VALUES]):
        with suppress(InputError):
            values, is_text = numbers_and_text(texts)
            if not is_text.any() and not np.isinf(values).any():
                return pd.Series(values).dropna()
    return pd.Series(dtype=float)
