"""A folder per class, with or without `train/`, `val/` and `test/` above."""

from collections import Counter
from pathlib import Path

import numpy as np

from hierviz.data.image_files import is_image, visible_files
from hierviz.data.image_samples import ImageSamples, groups_by_pattern, one_spelling
from hierviz.data.spec import DataSpec
from hierviz.files.archives import is_hidden
from hierviz.files.table_columns import SPLIT_SPELLINGS


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not is_hidden(path.name) and path.is_dir())


def has_class_folders(folder: Path) -> bool:
    """Whether at least two folders at the depth of classes hold an image."""
    root = _unwrapped(folder)
    parents = subfolders(root) if _has_splits(root) else [root]
    candidates = (child for parent in parents for child in subfolders(parent))
    names = set()
    for candidate in candidates:
        if any(map(is_image, visible_files(candidate))):
            names.add(candidate.name)
            if len(names) == 2:
                return True
    return False


def class_folder_samples(folder: Path, spec: DataSpec) -> ImageSamples:
    """Folders below a class's own belong to it, so it may keep one for each patient."""
    root = _unwrapped(folder)
    has_splits = _has_splits(root)
    class_depth = int(has_splits)
    kept: list[tuple[str, ...]] = []
    left_out: Counter[str] = Counter()
    for path in visible_files(root, lambda _: left_out.update(["a folder that cannot be opened"])):
        parts = path.parts[len(root.parts) :]
        if not is_image(path):
            left_out["not an image file"] += 1
        elif has_splits and _split_of(parts[0]) is None:
            left_out["outside the train, val and test folders"] += 1
        elif len(parts) < class_depth + 2:
            left_out["not in a class folder"] += 1
        else:
            kept.append(parts)
    labels, warnings = one_spelling([parts[class_depth].strip() for parts in kept])
    ids = np.array(["/".join(parts) for parts in kept], np.str_)
    return ImageSamples(
        ids=ids,
        labels=labels,
        paths=np.array([str(root.joinpath(*parts)) for parts in kept], np.str_),
        given=np.array([_split_of(parts[0]) for parts in kept], np.str_) if has_splits else None,
        groups=groups_by_pattern(ids, spec.group_pattern) if spec.group_pattern else None,
        warnings=warnings,
        left_out=left_out,
    )


def _split_of(folder_name: str) -> str | None:
    return SPLIT_SPELLINGS.get(folder_name.strip().lower())


def _has_splits(root: Path) -> bool:
    """A class may be called `train`, as in CIFAR-100: a split's folder has folders in it."""
    children = subfolders(root)
    splits = [child for child in children if _split_of(child.name)]
    if len(splits) != 1:
        return bool(splits)
    others_are_flat = not any(subfolders(child) for child in children if child not in splits)
    return bool(subfolders(splits[0])) and others_are_flat


def _unwrapped(folder: Path) -> Path:
    """Step through the lone outer folders that zipping leaves."""
    children = subfolders(folder)
    if len(children) == 1 and not children[0].is_symlink() and subfolders(children[0]):
        return _unwrapped(children[0])
    return folder
