"""What training reports while it runs, and who receives it. No torch."""

from dataclasses import dataclass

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


class Watcher:
    """Receives the reports of `fit`, and may stop it. This base class ignores them all."""

    def should_stop(self) -> bool:
        return False

    def reporting(self, activity: str) -> Progress:
        """Returns the callback for work other than a network's steps. It may raise `Stopped`."""
        return no_progress

    def step(self, done: int, total: int) -> None:
        """Called after each of a network's steps, with the FLOPs spent and planned."""

    def epoch(self, record: EpochRecord) -> None:
        """Called at the end of each epoch. Fitting a head counts as one."""

    def store(self, **changes: object) -> None:
        """Called with what `fit` chose, such as the device, named as in a run's state."""
