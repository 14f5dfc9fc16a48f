"""Giving imported predictions the images in a folder."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from hierviz.data.images.paths import is_file, locate_images
from hierviz.errors import InputError
from hierviz.predictions.cases import Cases
from hierviz.predictions.files.classes import PredictionFile

AnyCases = TypeVar("AnyCases", bound=Cases)


def images_in(folder: Path, cases: Cases) -> dict[str, str]:
    """By case id: the file below `folder` that its id, or else its own path, names."""
    if not folder.is_dir():
        raise InputError(f"There is no folder at {folder}. Check the path.")
    ids = list(map(str, cases.ids.tolist()))
    names = [] if cases.paths is None else [Path(path).name for path in cases.paths.tolist()]
    for written in filter(None, (ids, names)):
        located = zip(ids, locate_images(written, folder.resolve()).tolist(), strict=True)
        if found := {case: path for case, path in located if is_file(Path(path))}:
            return found
    raise InputError(
        f"No image in {folder} is named like a case, such as '{ids[0]}'. "
        "Choose another folder, or the column that holds the file names."
    )


def with_images(content: PredictionFile, files: dict[str, str]) -> PredictionFile:
    """Its test cases get the `files`, by id. A case without one has no image."""

    def given(cases: AnyCases) -> AnyCases:
        paths = [files.get(str(case), "") for case in cases.ids.tolist()]
        return replace(cases, paths=np.array(paths, dtype=object))

    findings = None if content.findings is None else given(content.findings)
    return replace(content, test=given(content.test), findings=findings)
