"""Writing a tree in each format that can be read back."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hierviz.errors import InputError, listing
from hierviz.files.atomic import write_bytes
from hierviz.files.tables.reading import csv_bytes
from hierviz.hierarchy.formats.json_trees import nested
from hierviz.hierarchy.formats.links import edge_table
from hierviz.hierarchy.formats.newick import newick_text
from hierviz.hierarchy.formats.paths import path_lines
from hierviz.hierarchy.formats.reading import NEWICK_SUFFIXES
from hierviz.hierarchy.formats.tables import path_table
from hierviz.hierarchy.levelling import Paths


@dataclass(frozen=True)
class Format:
    title: str
    endings: tuple[str, ...]
    content: Callable[[Paths], bytes]


def _workbook(paths: Paths) -> bytes:
    import openpyxl
    from openpyxl.utils.exceptions import IllegalCharacterError

    book, table = openpyxl.Workbook(), path_table(paths)
    try:
        for row in (tuple(table.columns), *paths):
            book.active.append(row)
    except IllegalCharacterError as error:
        raise InputError(
            "A name holds a control character, which Excel forbids. Use CSV."
        ) from error
    for cells in book.active.iter_rows():
        for cell in cells:
            cell.data_type = "s"  # Or a name that starts with = would be a formula.
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _nested_json(paths: Paths) -> bytes:
    return (json.dumps(nested(paths), indent=1, ensure_ascii=False) + "\n").encode()


FORMATS = {
    "edges": Format("Edge list (CSV)", (".edges.csv",), lambda paths: csv_bytes(edge_table(paths))),
    "csv": Format("Path table (CSV)", (".csv",), lambda paths: csv_bytes(path_table(paths))),
    "xlsx": Format("Path table (Excel)", (".xlsx",), _workbook),
    "paths": Format("A > B > C lines", (".txt",), lambda paths: path_lines(paths).encode()),
    "json": Format("Nested JSON", (".json",), _nested_json),
    "newick": Format("Newick", NEWICK_SUFFIXES, lambda paths: newick_text(paths).encode()),
}


def format_for(path: Path, name: str | None = None) -> Format:
    if name is not None:
        if name not in FORMATS:
            raise InputError(f"There is no format '{name}'. Choose from {listing(FORMATS, 10)}.")
        return FORMATS[name]
    for candidate in FORMATS.values():
        if path.name.lower().endswith(candidate.endings):
            return candidate
    endings = listing((candidate.endings[0] for candidate in FORMATS.values()), 10)
    raise InputError(f"The ending of {path.name} names no tree format. Use one of {endings}.")


def write_tree(paths: Paths, path: Path, format_name: str | None = None) -> None:
    write_bytes(path, format_for(path, format_name).content(paths))
