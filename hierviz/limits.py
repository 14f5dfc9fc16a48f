"""The sizes past which input is refused, before it can exhaust memory or time."""

from dataclasses import dataclass

from hierviz.errors import InputError

GIGABYTE = 10**9


@dataclass(frozen=True)
class Limit:
    most: int
    unit: str
    remedy: str

    def check(self, amount: int, subject: str) -> None:
        """Refuse `subject`, such as a file's name, when `amount` is past the limit."""
        if amount > self.most:
            raise InputError(
                f"{subject} has {amount:,} {self.unit}; the limit is {self.most:,}. {self.remedy}"
            )


CLASSES = Limit(100_000, "classes", "Keep only the classes in your data.")
CLUSTERED_CLASSES = Limit(10_000, "classes to cluster", "Import a tree instead.")
TREE_DEPTH = Limit(64, "levels", "Drop or collapse some levels.")
TREE_FILE_BYTES = Limit(GIGABYTE // 10, "bytes", "Keep only the part of the tree that you need.")
IMAGE_PIXELS = Limit(100_000_000, "pixels", "Downsize the image.")
UPLOAD_BYTES = Limit(GIGABYTE // 2, "bytes", "Give its path instead of uploading it.")
UNPACKED_BYTES = Limit(20 * GIGABYTE, "bytes unpacked", "Unpack it yourself and give the result.")
ARCHIVE_MEMBERS = Limit(2_000_000, "files", "Unpack it yourself and give the folder.")

# A table is held in memory, so its limits are tighter than an archive's.
_SMALLER = "Keep fewer rows or columns."
TABLE_BYTES = Limit(4 * GIGABYTE, "bytes", _SMALLER)
TABLE_ROWS = Limit(50_000_000, "rows", _SMALLER)
TABLE_CELLS = Limit(500_000_000, "cells", _SMALLER)
GZIP_RATIO = Limit(100, "bytes of text to a packed byte", "Unpack it yourself and give the result.")
"""Checked only past the first 100 MB: no real table of that size compresses so well."""
WORKBOOK_BYTES = Limit(GIGABYTE // 2, "bytes unpacked", "Save the sheet as CSV.")
WORKBOOK_CELLS = Limit(10_000_000, "cells", "Save the sheet as CSV.")
