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
