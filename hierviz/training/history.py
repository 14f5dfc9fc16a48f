"""What training reports while it runs, and who receives it. No torch."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hierviz.progress import Progress, no_progress


@dataclass(frozen=True)
class EpochRecord:
    """One epoch of one stage. Accuracy is on the groups of `level`, not always on the classes.

    A resumed run may report its latest epoch again: (stage, epoch) identifies a record.
    """

    stage: int  # from 0
    level: int  # from 0
    epoch: int  # from 1 within its stage; a stage's last epoch may be a part of one
    loss: float
    accuracy: float
    validation_loss: float | None  # None with no validation rows
    validation_accuracy: float | None
    seconds: float  # of this epoch
    epochs_done: float = 0.0  # over all stages so far
    reach: tuple[float, ...] = ()  # `conditional`: the share of samples that reach each head


class Stopped(Exception):
    """Training was asked to stop, and can be resumed from its checkpoint."""


@dataclass(frozen=True, kw_only=True)
class Watcher:
    """The callbacks by which a caller follows training, and may stop it."""

    on_step: Progress = no_progress
    """After each of a network's steps. It counts FLOPs, whose share is about that of the time."""
    on_epoch: Callable[[EpochRecord], None] = lambda record: None
    """Fitting a head counts as one epoch."""
    on_answers: Callable[[int, NDArray[np.int64], NDArray[np.int64]], None] = lambda *_: None
    """After a network's epoch: its level, and each validation row's true and predicted group."""
    on_choice: Callable[..., None] = lambda **choices: None
    """With what training chose, such as the device, by its name in a run's state."""
    should_stop: Callable[[], bool] = lambda: False
    reporting: Callable[[str], Progress] = lambda activity: no_progress
    """Gives the progress callback of any other activity, which may raise `Stopped`."""
