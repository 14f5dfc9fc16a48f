"""The column that holds the texts: finding it, and keeping its name with a run."""

from contextlib import suppress
from typing import Any, Self

import numpy as np
import pandas as pd

from hierviz.data.encoding import Encoder
from hierviz.data.roles import chosen_roles, with_links, with_target
from hierviz.data.spec import DataSpec
from hierviz.data.tables.features import sort_columns
from hierviz.errors import InputError
from hierviz.files.tables.columns import is_id_name, recognise_column
from hierviz.files.tables.roles import ColumnRoles, holds_prose, nests, sample

_PLAIN_NAMES = ("text", "texts", "sentence", "utterance", "query", "tweet")
_LETTERS_IN_A_PHRASE = 5


class TextColumn(Encoder, frozen=True):
    """Passes the texts on, with their accents composed, since a backbone makes their vectors."""

    name: str

    @classmethod
    def fit(cls, rows: pd.DataFrame) -> Self:
        return cls(name=rows.columns[0])

    def transform(self, frame: pd.DataFrame) -> Any:
        return np.asarray(frame[self.name].str.normalize("NFC"), object)

    @property
    def feature_names(self) -> list[str]:
        return [self.name]


def text_candidates(head: pd.DataFrame, spec: DataSpec) -> list[str]:
    """The columns that may be a table's samples, by its first rows. With none, its rows are.

    Unless the user chose one, that is one named like `text`, or else those that hold phrases in a
    table with nothing else to learn from.
    """
    with suppress(InputError):  # The reader of tables says what is wrong.
        roles = chosen_roles(head, spec, "text")
        if roles.is_chosen("text"):
            return roles.all("text")
        phrases = [name for name in roles.free if holds_phrases(head[name])]
        if named := recognise_column(phrases, _PLAIN_NAMES):
            return [named]
        if phrases and not _has_features(head, roles.given("text", *phrases), spec):
            return phrases
    return []


def holds_phrases(column: pd.Series) -> bool:
    """Whether it holds prose, or most cells differ and have several words in any script."""
    cells = sample(column)
    phrases = {
        cell
        for cell in cells
        if sum(map(str.isalpha, cell)) >= _LETTERS_IN_A_PHRASE
        and (" " in cell or not cell.isascii())
    }
    is_wordy = holds_prose(column) or 2 * len(phrases) > max(len(cells), 4)
    return is_wordy and not is_id_name(str(column.name))


def _has_features(head: pd.DataFrame, roles: ColumnRoles, spec: DataSpec) -> bool:
    """Ids are none, and neither is a column that only repeats or groups the classes."""
    roles = with_links(with_target(roles, head), head, spec)
    classes = head[roles.one("truth")]
    return any(
        name in spec.keep or not (nests(head[name], classes) or _is_finer(head[name], classes))
        for name in sort_columns(head, roles.others, spec.keep, ()).features
    )


def _is_finer(column: pd.Series, classes: pd.Series) -> bool:
    """As the intent is, where its domain was taken for the class."""
    return 2 * column.nunique() <= len(column) and classes.nunique() > 1 and nests(classes, column)
