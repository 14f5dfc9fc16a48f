"""Who marks a case."""

import unicodedata
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Reader:
    """Names that differ only in capitals or spacing are one reader."""

    name: str = field(default="", compare=False)
    final: bool = False
    """Gives final verdicts. A case has one, whoever wrote it, apart from each reader's mark."""
    key: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        name = " ".join(unicodedata.normalize("NFC", self.name).split())
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "key", "" if self.final else name.lower())

    def __str__(self) -> str:
        if self.final:
            return f"Final verdict ({self.name})" if self.name else "Final verdict"
        return self.name or "Unnamed reader"


UNNAMED = Reader()
VERDICT = Reader(final=True)
