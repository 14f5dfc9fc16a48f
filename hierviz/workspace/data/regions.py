"""Which files of experts' regions go with a data source."""

from collections.abc import Sequence
from pathlib import Path

from hierviz.data.spec import DataSpec
from hierviz.errors import InputError, listing
from hierviz.files.tables.reading import TABLE_SUFFIXES, table_suffix
from hierviz.saliency.regions.files import find_region_files
from hierviz.workspace.columns import choices_for
from hierviz.workspace.home import Workspace, file_stem
from hierviz.workspace.records import read_record, write_record


def save_region_paths(workspace: Workspace, data: str, paths: list[Path]) -> None:
    """Remember which region files go with a data source; an empty list forgets them."""
    resolved = [str(path.resolve()) for path in paths]
    write_record(_region_record(workspace, data), {"paths": resolved})


def load_region_paths(workspace: Workspace, data: str) -> list[Path]:
    path = _region_record(workspace, data)
    return read_record(path, lambda record: [Path(text) for text in record["paths"]], list[Path]())


def region_paths(workspace: Workspace, data: DataSpec) -> list[Path]:
    """The user's choice, else the region files beside the data."""
    chosen = load_region_paths(workspace, data.source)
    return chosen or ([] if data.path is None else find_region_files(data.path))


def box_choices(workspace: Workspace, paths: Sequence[Path]) -> tuple[str, ...]:
    """The roles that the user gave to the columns of the box tables among these files."""
    tables = [path for path in paths if table_suffix(path) in TABLE_SUFFIXES and path.is_file()]
    chosen = {tuple(choices_for(workspace, "boxes", path, ())[0]) for path in tables}
    if len(chosen) > 1:
        raise InputError(
            f"The columns of {listing(path.name for path in tables)} were given different roles. "
            "Give them the same headings, or use one at a time."
        )
    return next(iter(chosen), ())


def _region_record(workspace: Workspace, data: str) -> Path:
    return workspace.folder("regions") / f"{file_stem(data)}.json"
