"""Predictions files made from text or columns, and read as a command reads them."""

import pandas as pd

from hierviz.files.tables.roles import share_choices
from hierviz.predictions.files import opening


def read_text(folder, scores, truth=None, *, columns=(), pairs=None, **options):
    tables = []
    for name, read, content in (
        ("model.csv", opening.answer_table, scores),
        ("truth.csv", opening.truth_table, truth),
    ):
        if content is not None:
            text = (
                content if isinstance(content, str) else pd.DataFrame(content).to_csv(index=False)
            )
            (folder / name).write_text(text, encoding="utf-8")
            tables.append(read(folder / name))
    options = opening.FileOptions(**options)
    layout = opening.find_layout(tables, share_choices(columns, tables), options, pairs=pairs)
    return opening.read_cases(layout, folder, options)
