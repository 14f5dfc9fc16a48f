"""What one pupil may ask of the machine that the whole class shares."""

from hierviz.errors import InputError
from hierviz.training.plans import Plan
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.runs import list_runs

RECIPES = ("small",)
_MOST_EPOCHS = 8
_BATCH_SIZES = range(32, 513)
_MOST_RUNS = 15


def check_plan(plan: Plan) -> None:
    schedule = plan.recipe.schedule
    if max((schedule.epochs, *schedule.stage_epochs)) > _MOST_EPOCHS:
        raise InputError(f"A classroom allows {_MOST_EPOCHS} epochs at most. Choose fewer.")
    if schedule.batch_size not in _BATCH_SIZES:
        raise InputError(
            f"In a classroom the batch size is {_BATCH_SIZES[0]} to {_BATCH_SIZES[-1]}. Change it."
        )


def check_space(workspace: Workspace, new_runs: int) -> None:
    if sum(not run.is_example for run in list_runs(workspace)) + new_runs > _MOST_RUNS:
        raise InputError(f"A classroom keeps {_MOST_RUNS} runs for each browser. Delete some.")
