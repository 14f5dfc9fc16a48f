"""A folder per class, with or without `train/`, `val/` and `test/` above."""

from collections import Counter
from functools import lru_cache
from itertools import combinations
from pathlib import Path

import numpy as np

from hierviz.data.images.files import PHONE_SUFFIXES, is_image, visible_files
from hierviz.data.images.samples import ImageSamples, groups_by_pattern, one_spelling
from hierviz.data.spec import DataSpec
from hierviz.files.archives import is_hidden
from hierviz.files.tables.columns import SPLIT_SPELLINGS, unit_named
from hierviz.hierarchy.names import name_words


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not is_hidden(path.name) and path.is_dir())


def has_class_folders(folder: Path) -> bool:
    """Whether at least two folders at the depth of classes hold an image."""
    root = _unwrapped(folder)
    parents = subfolders(root) if _has_splits(root) else [root]
    parents = [parent / parent.name if _is_doubled(parent) else parent for parent in parents]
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
    doubled = {child.name for child in subfolders(root) if _is_doubled(child)}
    refused = () if spec.rules.takes_phone_photos else PHONE_SUFFIXES
    names = []
    kept: list[tuple[str, ...]] = []
    left_out: Counter[str] = Counter()
    for path in visible_files(root, lambda _: left_out.update(["a folder that cannot be opened"])):
        parts = path.parts[len(root.parts) :]
        # Unzipping `train.zip` into a folder of its name leaves `train/train/cat`.
        class_depth = has_splits + (has_splits and parts[0] in doubled)
        if not is_image(path) or (refused and path.suffix.lower() in refused):
            left_out["not an image file"] += 1
        elif has_splits and _split_of(parts[0]) is None:
            left_out["outside the train, val and test folders"] += 1
        elif len(parts) < class_depth + 2:
            left_out["not in a class folder"] += 1
        else:
            kept.append(parts)
            names.append(parts[class_depth].strip())
    labels, warnings = one_spelling(names)
    ids = np.array(["/".join(parts) for parts in kept], np.str_)
    return ImageSamples(
        ids=ids,
        labels=labels,
        paths=np.array([str(root.joinpath(*parts)) for parts in kept], np.str_),
        given=np.array([_split_of(parts[0]) for parts in kept], np.str_) if has_splits else None,
        groups=groups_by_pattern(ids, spec.group_pattern) if spec.group_pattern else None,
        unit=unit_named(spec.group_pattern),
        warnings=warnings,
        left_out=left_out,
    )


@lru_cache(maxsize=256)
def _split_of(folder_name: str) -> str | None:
    """The one split that the name mentions, as `train`, `seg_train` and `Training Set` do."""
    named = {
        SPLIT_SPELLINGS.get(word.lower()) for word in name_words(folder_name.replace("-", " "))
    }
    named.discard(None)
    return named.pop() if len(named) == 1 else None


def _has_splits(root: Path) -> bool:
    """Tell a split's folder from a class called `train`: a split has folders in it."""
    children = subfolders(root)
    # `seg_train` and `seg_test` hold the same classes; `bullet train` and `test tube` do not.
    inside: dict[str, set[str]] = {}
    for child in children:
        if split := _split_of(child.name):
            holder = child / child.name if _is_doubled(child) else child
            inside.setdefault(split, set()).update(inner.name for inner in subfolders(holder))
    if any(len(one & other) > 1 for one, other in combinations(inside.values(), 2)):
        return True
    splits = [child for child in children if child.name.strip().lower() in SPLIT_SPELLINGS]
    if len(splits) != 1:
        return bool(splits)
    others_are_flat = not any(subfolders(child) for child in children if child not in splits)
    return bool(subfolders(splits[0])) and others_are_flat


def _is_doubled(folder: Path) -> bool:
    inner = folder / folder.name
    return subfolders(folder) == [inner] and bool(subfolders(inner))


def _unwrapped(folder: Path) -> Path:
    """Skip the single outer folders that zipping leaves."""
    children = subfolders(folder)
    if len(children) == 1 and not children[0].is_symlink() and subfolders(children[0]):
        return _unwrapped(children[0])
    return folder
