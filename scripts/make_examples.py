"""Remake the example runs that ship with hierviz: `python scripts/make_examples.py [NAME...]`."""

import sys
import tempfile
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from hierviz.data.catalog.builtin import CLUTTER
from hierviz.data.spec import SAMPLE, DataSpec
from hierviz.networks.architecture import Architecture
from hierviz.runs.train.execute import execute_run
from hierviz.runs.train.prepare import create_run
from hierviz.training.options import TrainingOptions
from hierviz.training.recipes import load_recipe
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.bundles import export_run, import_run
from hierviz.workspace.models.examples import EXAMPLE_FOLDER, EXAMPLE_METHODS, SHORTCUT
from hierviz.workspace.models.runs import RunSettings, mark_as_example

NARROW_HEAD = 48  # keeps the weights and the stored features small
SIXTEEN_CELLS = Architecture(widths=(12, 24, 32, 32, 48), unpooled=(3, 4, 5), head_width=0)


def settings_of(name: str) -> RunSettings:
    small = replace(load_recipe("small"), name="example")
    if name == SHORTCUT:
        recipe = replace(small, network=SIXTEEN_CELLS, schedule=replace(small.schedule, epochs=10))
        source, method = CLUTTER, "e2e"
    else:
        recipe = replace(small, network=replace(small.network, head_width=NARROW_HEAD))
        source, method = SAMPLE, name
    options = TrainingOptions(method, device="cpu")
    return RunSettings(data=DataSpec(source=source), recipe=recipe, options=options, threads=1)


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        workspace = Workspace.open(Path(home))
        for name in sys.argv[1:] or (*EXAMPLE_METHODS, SHORTCUT):
            run = execute_run(workspace, create_run(workspace, settings_of(name)))
            run.require_done()
            created = None
            if name == SHORTCUT:
                # Pages open on the newest model, which should be a run on the sample.
                first = import_run(workspace, EXAMPLE_FOLDER / f"{EXAMPLE_METHODS[0]}.zip")
                created = first.created - timedelta(minutes=1)
            export_run(mark_as_example(run, created), EXAMPLE_FOLDER / f"{name}.zip")
            print(f"{name}: validation accuracy {run.history[-1].validation_accuracy:.3f}")


if __name__ == "__main__":
    main()
