"""Images stored inside Parquet files, as Hugging Face publishes them, unpacked beside a table."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hierviz import limits
from hierviz.data.images.cache import file_stamp, unpacked
from hierviz.data.images.folders import split_of_table
from hierviz.errors import InputError
from hierviz.files.archives import require_space
from hierviz.files.tables.reading import table_suffix
from hierviz.progress import Progress

_ROWS_A_BATCH = 64
_UNPACKED_TO = "images"


def holds_images(path: Path) -> bool:
    if table_suffix(path) in (".parquet", ".pq"):
        with suppress(pa.ArrowException, OSError):  # The table reader says what is wrong with it.
            return _image_column(path) is not None
    return False


def unpacked_tables(paths: Sequence[Path], cache: Path, progress: Progress) -> list[Path]:
    """A copy of each file in `cache`, with paths for its images and names for its classes."""
    names = [Path(split_of_table(path) or "", path.name) for path in paths]

    def unpack(folder: Path) -> None:
        copies: Counter[Path] = Counter()
        for path, name in zip(paths, names, strict=True):
            try:
                _unpack(path, folder / name, copies, progress)
            except pa.ArrowException as error:
                raise InputError(f"{path.name} is damaged. Download or save it again.") from error

    folder = unpacked(cache, " ".join(map(str, paths)), file_stamp(paths), unpack)
    return [folder / name for name in names]


def _image_column(path: Path) -> str | None:
    """The first column of files' contents. Old writers store plain text as bytes too."""
    with pq.ParquetFile(path) as stored:
        for field in stored.schema_arrow:
            if pa.types.is_struct(field.type) and field.type.get_field_index("bytes") >= 0:
                names_kind = _features(stored).get(field.name, {}).get("_type", "Image")
                if names_kind == "Image":
                    return str(field.name)
            elif pa.types.is_binary(field.type) or pa.types.is_large_binary(field.type):
                first = next(stored.iter_batches(1, columns=[field.name]), None)
                if first and b"\0" in (first[0][0].as_py() or b""):
                    return str(field.name)
    return None


def _features(stored: pq.ParquetFile) -> dict[str, Any]:
    with suppress(ValueError, KeyError, TypeError):
        features = json.loads(stored.schema_arrow.metadata[b"huggingface"])["info"]["features"]
        # A list of labels is described by its items.
        inner = {key: each[0] if isinstance(each, list) else each for key, each in features.items()}
        return {key: each.get("feature", each) for key, each in inner.items()}
    return {}


def _unpack(path: Path, table: Path, copies: Counter[Path], progress: Progress) -> None:
    images, folder = _image_column(path), table.parent / _UNPACKED_TO
    folder.mkdir(parents=True, exist_ok=True)
    with pq.ParquetFile(path) as stored:
        details, features = stored.metadata, _features(stored)
        limits.TABLE_ROWS.check(details.num_rows, path.name)
        groups = map(details.row_group, range(details.num_row_groups))
        require_space(folder, sum(group.total_byte_size for group in groups), path.name)
        cells: dict[str, list[str]] = {name: [] for name in stored.schema_arrow.names}
        for number, batch in enumerate(stored.iter_batches(_ROWS_A_BATCH)):
            progress(number * _ROWS_A_BATCH, details.num_rows)
            for name, values in batch.to_pydict().items():
                names = features.get(name, {}).get("names")
                cells[name] += [
                    _written(value, path, folder, copies) if name == images else _text(value, names)
                    for value in values
                ]
    pq.write_table(pa.table({name: each for name, each in cells.items() if any(each)}), table)


def _written(image: Any, source: Path, folder: Path, copies: Counter[Path]) -> str:
    """Store an image under a digest of its contents, since the names given with them repeat."""
    content = image.get("bytes") if isinstance(image, dict) else image
    if not content:
        outside = image.get("path") if isinstance(image, dict) else None
        return str(source.parent / outside) if outside else ""
    ending = ".png" if content[1:4] == b"PNG" else ".dcm" if content[128:132] == b"DICM" else ".jpg"
    file = folder / f"{hashlib.sha256(content).hexdigest()[:16]}{ending}"
    copies[file] += 1
    file = file if copies[file] == 1 else file.with_stem(f"{file.stem}-{copies[file]}")
    file.write_bytes(content)
    return f"{_UNPACKED_TO}/{file.name}"


def _text(value: Any, class_names: Sequence[str] | None) -> str:
    """A class's number becomes its name, and -1 none. Masks and boxes are not cells."""
    if isinstance(value, list):
        return "|".join(filter(None, (_text(each, class_names) for each in value)))
    if class_names and isinstance(value, int):
        return str(class_names[value]) if 0 <= value < len(class_names) else ""
    return "" if value is None or value != value or isinstance(value, dict | bytes) else str(value)
