"""Durations and amounts of compute as people say them."""

from collections.abc import Sequence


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
