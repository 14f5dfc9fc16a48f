"""Reading a table with one box a row, such as NIH's `BBox_List_2017.csv`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from hierviz.errors import InputError, listing
from hierviz.files.tables.columns import GROUP_NAMES, PATH_NAMES, column_key
from hierviz.files.tables.numbers import cell_error, is_number, numbers
from hierviz.files.tables.reading import read_table
from hierviz.files.tables.roles import BOX_ROLES, Choices, ColumnRoles, RolesNeeded, sample
from hierviz.hierarchy.names import finding_key, name_key
from hierviz.predictions.normal import NO_FINDING
from hierviz.saliency.regions.index import ANY_FINDING, ImageSizes, RegionSet
from hierviz.saliency.regions.shapes import box_mask, checked_box, checked_frame, reading

NIH_FRAME = (1024, 1024)
_NAMES = {
    "id": ("imageindex", "image", "imageid", "id", *PATH_NAMES, "imagename", *GROUP_NAMES),
    "truth": ("findinglabel", "finding", "label", "classname", "class", "category", "target"),
}
_FAR_CORNER, _SIZE = ("x_max", "y_max"), ("image_height", "image_width")
_OVERHANG = 1.05
_GIVE_SIZES = "Add the columns image_width and image_height, for the images that it was drawn on"


def read_boxes(
    path: Path, regions: RegionSet, sizes: ImageSizes | None = None, choices: Choices = ()
) -> None:
    """A box is a corner and a size, or two corners, in pixels or in shares of its image."""
    table = read_table(path)
    regions.roles.append(roles := box_roles(table, choices))
    columns = {role: table[name] for role in roles.takes[:-1] for name in roles.all(role)}
    edges = ["x", "y", *(_FAR_CORNER if "x_max" in columns else ("width", "height"))]
    has_box = pd.concat([columns[role] != "" for role in edges], axis=1).any(axis=1)
    # RSNA marks its one finding with 1. Like VinDr, it lists a healthy image with no numbers.
    findings = columns.pop("truth", has_box.astype(int).astype(str))
    if set(findings.map(name_key)) <= {"0", "1"} and (findings[has_box].map(name_key) == "1").all():
        has_box |= findings.map(name_key) == "1"
        findings = pd.Series(ANY_FINDING, table.index)
    else:
        has_box |= findings.map(finding_key) != finding_key(NO_FINDING)
        columns["truth"] = findings
    columns = {role: column[has_box] for role, column in columns.items()}
    for role, column in columns.items():
        if (blank := (column == "").to_numpy()).any():
            what = {"id": "image", "truth": "finding"}.get(role, role)
            raise cell_error(column, int(blank.argmax()), f"must give the {what}. Fill it in.")
    if not has_box.any():
        return
    boxes = np.column_stack([numbers(columns[role]) for role in edges]).astype(np.float64)
    are_shares = boxes.max() <= _OVERHANG
    if "x_max" in columns:
        boxes[:, 2:] -= boxes[:, :2]
    frames = _frames(columns, sizes, are_shares, path.name)
    are_own_sizes = "image_height" not in columns and not _is_nih(columns)
    rows = zip(table.index[has_box], columns["id"], findings[has_box], strict=True)
    for (line, image, finding), box, size in zip(rows, boxes, frames, strict=True):
        if size is None:
            continue  # The data has no such image.
        with reading(f"{path.name}, line {line},"):
            height, width = frame = checked_frame(size, image)
            pixels = box * (width, height, width, height) if are_shares else box
            is_outside = (pixels[:2] + pixels[2:] > _OVERHANG * np.array([width, height])).any()
            if are_own_sizes and is_outside and not are_shares:
                raise InputError(
                    f"{path.name}, line {line}, has a box that does not fit '{image}', which is "
                    f"{width} x {height} pixels. {_GIVE_SIZES}."
                )
            regions.add(image, finding, frame, partial(box_mask, frame, checked_box(pixels, frame)))


def _frames(
    columns: dict[str, pd.Series], sizes: ImageSizes | None, are_shares: bool, name: str
) -> Sequence[Sequence[float] | None]:
    images = columns["id"]
    if "image_height" in columns:
        return list(zip(*(numbers(columns[role]) for role in _SIZE), strict=True))
    if _is_nih(columns) or (are_shares and sizes is None):
        return [NIH_FRAME] * len(images)
    if sizes is None:
        raise InputError(f"{name} does not say how large its images are. {_GIVE_SIZES}.")
    frames = {image: sizes.of(image) for image in images.unique()}
    if not any(frames.values()):
        raise InputError(
            f"{name} names images like {listing(list(frames)[:3])}, and the data has "
            f"{listing(sizes.ids[:3])}. Choose the regions that go with this data."
        )
    return [frames[image] for image in images]


def _is_nih(columns: dict[str, pd.Series]) -> bool:
    return column_key(str(columns["id"].name)) == "imageindex"


def box_roles(table: pd.DataFrame, choices: Choices) -> ColumnRoles:
    roles = ColumnRoles.chosen(table, choices, (*_NAMES, *BOX_ROLES))
    # Where NIH's heading is quoted, it stays whole above four columns, three of them unnamed.
    if "bboxxywh" in (keys := list(map(column_key, table))):
        for role, name in zip(BOX_ROLES[:4], table.columns[keys.index("bboxxywh") :], strict=False):
            roles = roles.given(role, name)
    for role in roles.takes[:-1]:
        roles = roles.proposed(table, role, names=_NAMES.get(role))
    needed = ["id", "x", "y", "width", "height"]
    if roles.all(*_FAR_CORNER):
        needed[-2:], spare = _FAR_CORNER, {"image_" + r: roles.one(r) for r in needed[-2:]}
        # Beside two corners, a width and a height are the image's, unless they repeat the box's.
        are_sizes = not roles.all(*_SIZE) and not _repeats_box(
            table[roles.all("width", "x", "x_max")]
        )
        roles = roles.given("width").given("height")
        for role, name in spare.items() if are_sizes else ():
            roles = roles.given(role, name)
    needed += _SIZE if roles.all(*_SIZE) else ()
    if missing := [role for role in needed if not roles.one(role)]:
        raise RolesNeeded(
            f"{roles.source} has no column for {listing(missing, 8)}. A box has its image's id, "
            "and either x, y, width and height or x, y, x_max and y_max. Name the columns so, or "
            f"choose them, as in --column {missing[0]}=NAME.",
            roles,
        )
    words = [name for name in roles.free if not all(map(is_number, sample(table[name])))]
    if words and "truth" not in roles.by_role:
        cause = f"No column of {roles.source} is named 'finding'. If all boxes show one, name none."
        raise roles.ask("truth", [*words[:5], ""], cause)
    return roles


def _repeats_box(table: pd.DataFrame) -> bool:
    """Whether a width, a left edge and a right edge agree."""
    if table.shape[1] < 3:
        return False
    filled = table[(table != "").all(axis=1)]
    given, left, right = (numbers(filled[name]) for name in table)
    return bool(np.allclose(given, right - left, rtol=0.02))
