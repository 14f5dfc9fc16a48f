"""Predictions on disk: one .npz of plain arrays and JSON, which is never unpickled."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz import limits
from hierviz.errors import InputError
from hierviz.evaluation.predictions import HeadPredictions, Predictions
from hierviz.files.atomic import atomic_path
from hierviz.workspace.home import FORMAT_VERSION, check_format

Arrays = dict[str, NDArray[Any]]


def save_predictions(path: Path, predictions: Predictions) -> None:
    record = {
        "class_names": [str(name) for name in predictions.class_names],
        "heads": [[int(head.stage), int(head.level)] for head in predictions.heads],
        **_case_record(predictions),
    }
    arrays = {
        "true": predictions.true.astype(np.int32),
        "predicted": predictions.predicted.astype(np.int32),
        "probabilities": predictions.probabilities,
        "features": predictions.features,
        **{f"head{n}": head.predicted.astype(np.int32) for n, head in enumerate(predictions.heads)},
    }
    _save(path, record, arrays)


def load_predictions(path: Path) -> Predictions:
    try:
        record, arrays = _load(path)
        predictions = Predictions(
            tuple(record["class_names"]),
            arrays["true"].astype(np.intp),
            arrays["predicted"].astype(np.intp),
            probabilities=arrays.get("probabilities"),
            features=arrays.get("features"),
            heads=tuple(
                HeadPredictions(stage, level, arrays[f"head{n}"].astype(np.intp))
                for n, (stage, level) in enumerate(record["heads"])
            ),
            **_case_fields(record),
        )
    except InputError:
        raise
    except _DAMAGE as error:
        raise _unreadable(path) from error
    labels = np.concatenate([predictions.true, predictions.predicted])
    if ((labels < 0) | (labels >= len(predictions.class_names))).any():
        raise _unreadable(path)
    return predictions


_DAMAGE = (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error)


def _unreadable(path: Path) -> InputError:
    return InputError(
        f"{path} is missing, damaged or not a hierviz predictions file. Make or import it again."
    )


def _case_record(cases: Predictions) -> dict[str, object]:
    record: dict[str, object] = {
        name: None if values is None else [str(value) for value in values.tolist()]
        for name, values in (("ids", cases.ids), ("groups", cases.groups), ("paths", cases.paths))
    }
    if cases.columns is not None:
        record["columns"] = {
            str(name): column.astype(object).where(column.notna(), None).tolist()
            for name, column in cases.columns.items()
        }
    return record


def _case_fields(record: Mapping[str, Any]) -> dict[str, Any]:
    fields: dict[str, Any] = {
        name: None if record[name] is None else np.array(record[name], dtype=object)
        for name in ("ids", "groups", "paths")
    }
    if record.get("columns"):
        fields["columns"] = pd.DataFrame(record["columns"])
    return fields


def _save(
    path: Path, record: Mapping[str, object], arrays: Mapping[str, NDArray[Any] | None]
) -> None:
    text = json.dumps({"format": FORMAT_VERSION, **record}, default=str)
    present = {name: values for name, values in arrays.items() if values is not None}
    present["record"] = np.frombuffer(text.encode("utf-8"), np.uint8)
    with atomic_path(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, values in present.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            # Floats barely shrink, and compressing them would be most of the time taken.
            member.compress_type = (
                zipfile.ZIP_STORED if values.dtype.kind == "f" else zipfile.ZIP_DEFLATED
            )
            with archive.open(member, "w", force_zip64=True) as stream:
                np.save(stream, values, allow_pickle=False)


def _load(path: Path) -> tuple[dict[str, Any], Arrays]:
    with zipfile.ZipFile(path) as archive:
        limits.UNPACKED_BYTES.check(sum(item.file_size for item in archive.infolist()), path.name)
    with np.load(path, allow_pickle=False) as stored:
        record = json.loads(stored["record"].tobytes())
        check_format(record, str(path))
        return record, {name: stored[name] for name in stored.files if name != "record"}
