"""Lists of entries about cases that only grow, such as marks and tags.

A log is a row of short records, so adding an entry rewrites only the last of them, and a record
is parsed again only when its file has changed.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from hierviz.files.paths import path_stamp
from hierviz.workspace.damage import found_damage
from hierviz.workspace.records import Record, read_record, write_record

ENTRIES_A_PAGE = 250


class AboutCase(Protocol):
    @property
    def case(self) -> str: ...


Entry = TypeVar("Entry", bound=AboutCase)


@dataclass(frozen=True, eq=False)
class Page(Generic[Entry]):
    """One record's entries. It stays the same object for as long as its file is unchanged."""

    entries: list[Entry]

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """By case, where its entries are."""
        places: dict[str, list[int]] = {}
        for at, entry in enumerate(self.entries):
            places.setdefault(entry.case, []).append(at)
        return places

    def about(self, cases: set[str]) -> list[Entry]:
        found = sorted(at for case in self.places.keys() & cases for at in self.places[case])
        return [self.entries[at] for at in found]


_parsed: dict[Path, tuple[str, Page[Any]]] = {}


@dataclass(frozen=True)
class Log(Generic[Entry]):
    """Hold a lock while you change it."""

    first: Path
    """The first record, such as `cases-x.json`. The second is then `cases-2-x.json`."""
    parse: Callable[[Record], Entry]
    written: Callable[[Entry], Mapping[str, object]]

    def pages(self) -> list[Page[Entry]]:
        """A damaged one is empty, and is noted for the user."""
        return [self._page(path) for path in self._paths().values()]

    def entries(self, cases: Collection[str] | None = None) -> list[Entry]:
        """On some cases or all, oldest first."""
        if cases is None:
            return [entry for page in self.pages() for entry in page.entries]
        wanted = set(cases)
        return [entry for page in self.pages() for entry in page.about(wanted)]

    def add(self, *entries: Entry) -> None:
        number, path = max(self._paths().items(), default=(1, self.first))
        if len(earlier := self._page(path).entries) >= ENTRIES_A_PAGE:
            kind, _, owner = self.first.name.partition("-")
            path, earlier = path.with_name(f"{kind}-{number + 1}-{owner}"), []
        self._write(path, [*earlier, *entries])

    def erase(self, is_meant: Callable[[Entry], bool]) -> None:
        for path in self._paths().values():
            if any(map(is_meant, entries := self._page(path).entries)):
                self._write(path, (each for each in entries if not is_meant(each)))

    @property
    def is_damaged(self) -> bool:
        return any(self._number(each.path.name) for each in found_damage(self.first.parent))

    def _write(self, path: Path, entries: Iterable[Entry]) -> None:
        write_record(path, {"log": [self.written(each) for each in entries]})

    def _paths(self) -> dict[int, Path]:
        """By number. The folder is listed, since a record that was set aside leaves a gap."""
        names: list[str] = []
        with suppress(FileNotFoundError):
            names = os.listdir(self.first.parent)  # noqa: PTH208
        numbered = sorted((number, name) for name in names if (number := self._number(name)))
        return {number: self.first.with_name(name) for number, name in numbered}

    def _number(self, name: str) -> int | None:
        found = self._pattern.fullmatch(name)
        return int(found[1] or 1) if found else None

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        kind, _, owner = self.first.name.partition("-")
        return re.compile(rf"{kind}-(?:(\d+)-)?{re.escape(owner)}")

    def _page(self, path: Path) -> Page[Entry]:
        try:
            stamp = path_stamp(path)
        except FileNotFoundError:
            return Page([])
        if path not in _parsed or _parsed[path][0] != stamp:
            entries = read_record(path, lambda record: list(map(self.parse, record["log"])), None)
            if entries is None:
                return Page([])
            _parsed[path] = stamp, Page(entries)
        return _parsed[path][1]
