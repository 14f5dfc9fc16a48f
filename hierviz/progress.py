"""How slow work reports its progress without knowing who is watching."""

from collections.abc import Callable

Progress = Callable[[int, int], None]
"""Called with (done, total). It may raise to cancel the work."""


def no_progress(done: int, total: int) -> None:
    """Report to nobody."""
