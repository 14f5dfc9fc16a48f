"""A pydicom plug-in for JPEG Lossless, JPEG-LS, 12-bit JPEG and HTJ2K, through imagecodecs.

Of pydicom's own plug-ins for these, one is GPL, and GDCM aborts the process on a damaged file.
"""

from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset, uid
from pydicom.pixels.decoders.base import DecodeRunner, get_decoder
from pydicom.pixels.utils import pixel_array

_PLUG_IN = "imagecodecs"
_END_OF_IMAGE = b"\xff\xd9"
_LOSSLESS = (uid.JPEGLossless, uid.JPEGLosslessSV1, *uid.JPEGLSTransferSyntaxes)
_HIGH_THROUGHPUT = (uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K)


def stored_values(record: Dataset) -> NDArray[Any]:
    is_ours = record.file_meta.TransferSyntaxUID in (*_LOSSLESS, *_HIGH_THROUGHPUT)
    return pixel_array(record, decoding_plugin=_PLUG_IN if is_ours else "")


def is_available(syntax: str) -> bool:
    """pydicom asks this of a plug-in's module."""
    return True


def decode_frame(frame: bytes, runner: DecodeRunner) -> bytes:
    if _END_OF_IMAGE not in frame:
        raise ValueError("the compressed pixels are cut short")
    # Decoding into a buffer of the header's size refuses a stream that claims a larger one.
    buffer: Any = bytearray(int(runner.frame_length()))
    if runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(frame, out=buffer)
    elif runner.transfer_syntax in _HIGH_THROUGHPUT:
        values = imagecodecs.jpeg2k_decode(frame, planar=False, out=buffer)
    else:
        # Naming one space twice leaves colours as stored, for pydicom to convert.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        values = imagecodecs.jpeg8_decode(frame, colorspace=space, outcolorspace=space, out=buffer)
    runner.set_option("planar_configuration", 0)
    return np.asarray(values, f"<u{runner.bits_allocated // 8}").tobytes()


for _syntax in (*_LOSSLESS, *_HIGH_THROUGHPUT, uid.JPEGExtended12Bit):
    if _PLUG_IN not in get_decoder(_syntax).available_plugins:  # Streamlit can import this again.
        get_decoder(_syntax).add_plugin(_PLUG_IN, (__name__, decode_frame.__name__))
