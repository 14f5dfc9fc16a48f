"""Zip and .npz files from users: sized before they are unpacked, and kept inside their folder."""

import math
import shutil
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from tokenize import TokenError
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierviz import limits
from hierviz.errors import InputError
from hierviz.files.atomic import atomic_path
from hierviz.files.text import UTF_8, decode
from hierviz.progress import Progress, no_progress

# Python inflates these in bounded steps; one block of bzip2 or LZMA can expand to gigabytes.
_SAFE_COMPRESSIONS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_ENCRYPTED, _UTF_8_NAME = 0x1, 0x800
_LISTING = b"PK\x01\x02"
# NumPy lets the last two out of an array's damaged header.
_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, SyntaxError, TokenError)
ARRAY_BYTES = limits.Limit(2 * limits.GIGABYTE, "bytes unpacked", "Split it into smaller files.")


def is_hidden(name: str) -> bool:
    """Whether a file or folder is an operating system's clutter."""
    return name.startswith(".") or name.lower() in {"__macosx", "thumbs.db", "desktop.ini"}


def list_members(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """A zip's list has no checksum, and one wrong length in it swallows the members that follow."""
    members = archive.infolist()
    if any(_LISTING in member.extra + member.comment for member in members):
        raise zipfile.BadZipFile
    return members


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open an archive that is within the limits. No member reads past its declared size."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = list_members(archive)
            limits.ARCHIVE_MEMBERS.check(len(members), path.name)
            limits.UNPACKED_BYTES.check(sum(member.file_size for member in members), path.name)
            if any(member.flag_bits & _ENCRYPTED for member in members):
                raise InputError(f"{path.name} has a password. Unpack it and give the result.")
            if any(member.compress_type not in _SAFE_COMPRESSIONS for member in members):
                raise InputError(
                    f"{path.name} uses an unusual compression. Unpack it and give the result."
                )
            yield archive
    except _FAULTS as error:
        is_arrays = path.suffix.lower().startswith(".np")
        raise InputError(
            f"{path.name} is damaged or not a {'.npz' if is_arrays else '.zip'} file."
            " Save or copy it again."
        ) from error


def extract_zip(path: Path, folder: Path, progress: Progress = no_progress) -> None:
    """Unpack all but hidden files, as plain files: a link becomes a file holding its target."""
    with open_zip(path) as archive:
        places = [(member, _safe_parts(_name(member), path)) for member in archive.infolist()]
        folder.mkdir(parents=True, exist_ok=True)
        require_space(folder, sum(member.file_size for member, _ in places), path.name)
        for done, (member, parts) in enumerate(places):
            progress(done, len(places))
            if not member.filename.endswith(("/", "\\")) and not any(map(is_hidden, parts)):
                _extract_member(archive, member, folder.joinpath(*parts))


def require_space(folder: Path, size: int, subject: str) -> None:
    free = shutil.disk_usage(folder).free
    if size > free:
        raise InputError(
            f"{subject} needs {size / limits.GIGABYTE:.1f} GB in {folder}, where "
            f"{free / limits.GIGABYTE:.1f} GB is free. Free some space, or move HIERVIZ_HOME."
        )


def _name(member: zipfile.ZipInfo) -> str:
    """Macs and Linux write UTF-8 names without saying so, which Python then takes for DOS's."""
    if member.flag_bits & _UTF_8_NAME or member.filename.isascii():
        return member.filename
    written = member.orig_filename.encode("cp437")
    name, encoding = decode(written, "A name in the archive", legacy="cp437")
    return name if encoding == UTF_8 else member.filename


def _safe_parts(name: str, archive: Path) -> tuple[str, ...]:
    # Windows' rules are the stricter ones: they know drives and both kinds of slash.
    member = PureWindowsPath(name)
    if member.anchor or any(
        not part.strip(". ") or PureWindowsPath(part).drive for part in member.parts
    ):
        raise InputError(
            f"{archive.name} holds '{name}', which points outside the archive. "
            "Zip the folder again, with relative paths."
        )
    return member.parts


def _extract_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, target: Path) -> None:
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with archive.open(member) as packed, target.open("xb") as unpacked:
            shutil.copyfileobj(packed, unpacked)
    except (FileExistsError, NotADirectoryError) as error:
        raise InputError(
            f"The archive uses the name '{member.filename}' twice. Zip the folder again."
        ) from error


@dataclass(frozen=True)
class ArrayHeader:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def size_in_bytes(self) -> int:
        return math.prod(self.shape) * max(self.dtype.itemsize, 1)


def array_headers(path: Path) -> dict[str, ArrayHeader]:
    """What an .npz file holds, read without unpacking the arrays."""
    with open_zip(path) as archive:
        for member in archive.infolist():
            if not member.filename.endswith(".npy"):
                archive.open(member).close()  # It raises if this is an array's damaged name.
        return {
            member.filename.removesuffix(".npy"): _array_header(archive, member, path)
            for member in archive.infolist()
            if member.filename.endswith(".npy")
        }


def read_arrays(path: Path, names: list[str] | None = None) -> dict[str, NDArray[Any]]:
    """Read some or all arrays of an .npz file into memory, never unpickling."""
    headers = array_headers(path)
    wanted = list(headers) if names is None else names
    ARRAY_BYTES.check(sum(headers[name].size_in_bytes for name in wanted), path.name)
    for name in wanted:
        if headers[name].dtype.hasobject:
            raise InputError(
                f"'{name}' in {path.name} holds Python objects, which are unsafe to load. "
                "Save it as numbers or text, such as array.astype(str)."
            )
    return stored_arrays(path, wanted)


def stored_arrays(path: Path, names: list[str] | None = None) -> dict[str, NDArray[Any]]:
    """Read an .npz file that hierviz wrote. `numpy.load` would let some damage through."""
    with open_zip(path) as archive:
        if names is None:
            names = [name.removesuffix(".npy") for name in archive.namelist()]
        return {name: read_member(archive, name) for name in names}


def store_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """Write a compressed .npz file for `stored_arrays`, whole or not at all."""
    with atomic_path(path) as draft:
        np.savez_compressed(draft, allow_pickle=False, **arrays)


def read_member(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    with archive.open(f"{name}.npy") as packed:
        array: NDArray[Any] = np.lib.format.read_array(packed, allow_pickle=False)
        # The checksum is tested only at the member's end, which a damaged header stops short of.
        if packed.read(1):
            raise zipfile.BadZipFile
    return array


def read_array(path: Path) -> NDArray[Any]:
    """Read an .npy file, never unpickling."""
    try:
        ARRAY_BYTES.check(path.stat().st_size, path.name)
        # Mapping it first proves that the file is as long as its header says.
        return np.array(np.lib.format.open_memmap(path, "r"))
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"{path.name} is damaged, is not an .npy file, or holds Python objects, which are "
            "unsafe to load. Save it again as numbers or text, such as array.astype(str)."
        ) from error


def _array_header(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> ArrayHeader:
    damaged = InputError(f"'{member.filename}' in {path.name} is damaged. Save the file again.")
    with archive.open(member) as packed:
        try:
            # Later versions serve only record arrays, and may declare a header of 4 GB.
            if np.lib.format.read_magic(packed) != (1, 0):
                raise damaged
            shape, _, dtype = np.lib.format.read_array_header_1_0(packed)
        except ValueError as error:
            raise damaged from error
        stored = member.file_size - packed.tell()
    header = ArrayHeader(shape, dtype)
    if min(shape, default=0) < 0 or (not dtype.hasobject and header.size_in_bytes > stored):
        raise damaged
    return header
