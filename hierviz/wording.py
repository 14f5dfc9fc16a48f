"""Shares, counts, durations, sizes and long texts as people read them."""

import math
from collections.abc import Sequence

NOT_DEFINED = "n/a"


def percent(share: float) -> str:
    """One decimal, but never 0.0% for something that happened or 100.0% for less than all."""
    if math.isnan(share):
        return NOT_DEFINED
    if 0 < share < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= share < 1 else f"{share:.1%}"


def amount(number: float) -> str:
    """`1,250`, `0.125`"""
    return f"{number:,.3f}".rstrip("0").rstrip(".")


def counted(count: int, noun: str) -> str:
    """`1 case`, `1,204 cases`, `2 classes`"""
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("s") else "s")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.1f} h" if seconds < 48 * 3600 else f"{seconds / 86400:,.0f} days"


def compute(flops: float) -> str:
    for prefix, size in (("P", 1e15), ("T", 1e12), ("G", 1e9)):
        if flops >= size:
            return f"{flops / size:,.1f} {prefix}FLOP"
    return f"{flops / 1e6:.1f} MFLOP"


def joined(names: Sequence[str]) -> str:
    """`E2E, SCL and NSCL`"""
    return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def shortened(text: str, most: int = 160) -> str:
    """On one line. Past `most` characters: `It began… (and 340 more words)`"""
    words = text.split()
    if len(line := " ".join(words)) <= most:
        return line
    start = line[: most + 1].rpartition(" ")[0]
    if len(start) < most / 2:  # Not every script has spaces.
        return f"{line[:most]}… (and {counted(len(line) - most, 'more character')})"
    return f"{start}… (and {counted(len(words) - len(start.split()), 'more word')})"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"
