"""From a `DataSpec` to a `Dataset`, whatever the source."""

from dataclasses import replace
from pathlib import Path

from hierviz.data.builtin import builtin_file
from hierviz.data.dataset import Dataset
from hierviz.data.image_arrays import load_image_arrays
from hierviz.data.image_folders import class_folder_samples
from hierviz.data.image_samples import load_image_files
from hierviz.data.spec import DataSpec
from hierviz.hierarchy.builtin import builtin_tree_for
from hierviz.progress import Progress, no_progress


def load_dataset(
    spec: DataSpec, *, cache: Path, progress: Progress = no_progress, download: bool = False
) -> Dataset:
    spec = spec.resolved()
    path = spec.path or builtin_file(spec.source, cache, progress, download)
    name = Path(spec.source).stem
    if path.is_dir():
        dataset = load_image_files(name, class_folder_samples(path), spec, cache, progress)
    elif path.suffix == ".npz":
        dataset = load_image_arrays(name, path, spec, cache, progress)
    else:
        from hierviz.data.tables import load_table

        dataset = load_table(path, spec)
    known = None if dataset.tree else builtin_tree_for(dataset.class_names)
    return replace(dataset, tree=known[1].aligned_to(dataset.class_names)) if known else dataset
