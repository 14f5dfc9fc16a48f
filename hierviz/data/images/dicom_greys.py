"""From a DICOM file's stored values to greys: rescale, window, lookup tables and polarity.

The steps are those of PS3.3 C.11.1, C.11.2 and C.7.6.1.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels import processing

from hierviz.data.dataset import Pixels
from hierviz.data.images.pixels import to_bytes

Values = NDArray[Any]

_OPTIONAL = (
    "RescaleSlope", "RescaleIntercept", "WindowCenter", "WindowWidth", "VOILUTFunction",
    "PresentationLUTShape", "PixelPaddingValue", "PixelPaddingRangeLimit", "NumberOfFrames",
)  # fmt: skip
_TABLES = ("ModalityLUTSequence", "VOILUTSequence")
_WORD = 2**16


def drop_empty_tags(record: Dataset) -> None:
    """An empty optional tag means the same as none, but pydicom would compute with it."""
    for name in _OPTIONAL:
        if name in record and record[name].is_empty:
            del record[name]
    for name in _TABLES:
        if name in record and not (record[name].value and record[name][0].get("LUTData")):
            del record[name]
    if "RescaleSlope" in record or "RescaleIntercept" in record:
        record.RescaleSlope = record.get("RescaleSlope") or 1
        record.RescaleIntercept = record.get("RescaleIntercept", 0)


def greys(stored: Values, record: Dataset) -> Pixels:
    values = real_values(stored, record)
    if "VOILUTSequence" in record:
        values, black, white = through_table(values, record)
    elif has_window(record):
        values, black, white = through_window(values, record)
    else:
        black, white = unpadded_range(values, stored, record)
    if is_inverted(record):
        black, white = white, black
    return to_bytes(values, black, white)


def real_values(stored: Values, record: Dataset) -> Values:
    if "ModalityLUTSequence" in record:
        return _looked_up(stored, record.ModalityLUTSequence[0], record, is_signed(record))[0]
    return processing.apply_modality_lut(stored, record)


def is_inverted(record: Dataset) -> bool:
    """Either tag asks for it, and the two together invert once.

    C.7.6.1 pairs MONOCHROME1 with INVERSE, but some scanners write IDENTITY whatever their pixels
    mean.
    """
    shape = record.get("PresentationLUTShape", "").upper()
    return bool(shape == "INVERSE" or record.PhotometricInterpretation == "MONOCHROME1")


def is_signed(record: Dataset) -> bool:
    return bool(record.get("PixelRepresentation"))


def has_window(record: Dataset) -> bool:
    return "WindowCenter" in record and np.ravel(record.get("WindowWidth", 0))[0] > 0


def through_window(values: Values, record: Dataset) -> tuple[Values, float, float]:
    """The values, and the two that mean black and white."""
    # pydicom's output range depends on several tags; windowing the extremes reveals it.
    with np.errstate(over="ignore"):
        black, white = processing.apply_windowing(np.array([-1e12, 1e12]), record)
        return processing.apply_windowing(values, record), float(black), float(white)


def through_table(values: Values, record: Dataset) -> tuple[Values, float, float]:
    """White is at the depth that the entries use, since many files state another."""
    may_be_negative = is_signed(record) or record.get("RescaleIntercept", 0) < 0
    shown, highest = _looked_up(values, record.VOILUTSequence[0], record, may_be_negative)
    return shown, 0, 2 ** max(8, highest.bit_length()) - 1


def unpadded_range(values: Values, stored: Values, record: Dataset) -> tuple[float, float]:
    """The least and the greatest value, outside the padding around the picture."""
    if "PixelPaddingValue" in record:
        ends = record.PixelPaddingValue, record.get("PixelPaddingRangeLimit")
        # Files write these as signed or unsigned, whichever their pixels are.
        padding = np.array([end for end in ends if end is not None]).astype(stored.dtype)
        is_picture = (stored < padding.min()) | (stored > padding.max())
        values = values[is_picture] if is_picture.any() else values
    return float(values.min()), float(values.max())


def _looked_up(values: Values, table: Dataset, record: Dataset, signed: bool) -> tuple[Values, int]:
    """The table's entry for each value, and its highest. pydicom's own wraps around at 8 bits."""
    count, first, _ = table.LUTDescriptor
    count = count % _WORD or _WORD
    first -= _WORD * (signed and first >= _WORD // 2)
    order = ">" if record.original_encoding[1] is False else "<"
    if isinstance(table.LUTData, bytes):
        entries = np.frombuffer(table.LUTData, f"{order}u2")
    else:
        entries = np.array(table.LUTData, ndmin=1).astype(np.uint16)
    if count > 1 and len(entries) == (count + 1) // 2:  # Two entries of 8 bits in each word.
        entries = entries.astype("<u2").view(np.uint8)
    entries = entries[:count].astype(np.uint16)
    return entries.take(values.astype(np.int32) - first, mode="clip"), int(entries.max())
