"""`hierviz collect`."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from hierviz.cli import data_options as shared
from hierviz.cli.data_options import with_flags
from hierviz.cli.output import JsonFlag, note, print_json, progress_bar, warn

_MODEL_HELP = "A timm or transformers image classifier: its name on the hub, or its folder."
_CLASSES_HELP = "The names of the model's outputs, one a line in its own order."
_MATCH_HELP = (
    "Give a class this output, by name or number from 0: cat=tabby, dog=151-268, or crane= for "
    "none. Repeatable."
)
_CASES_HELP = (
    "Score all images but the validation ones, or only the test split. Default: test if the data "
    "comes with a training split, else all."
)
_MATCHED_HELP = "Let it answer only with outputs that have a class. Default: its own answers."
_TREE_HELP = "The tree to score on, as for `hierviz train`."


@with_flags(shared.data_flags(without=("uncertain", "image_size")))
def command(
    model: Annotated[str, Argument(metavar="MODEL", help=_MODEL_HELP)],
    data: shared.DataOption,
    classes: Annotated[Path | None, Option(metavar="FILE", help=_CLASSES_HELP)] = None,
    match: Annotated[list[str] | None, Option(metavar="CLASS=OUTPUT", help=_MATCH_HELP)] = None,
    matched_only: Annotated[bool, Option("--matched-only", help=_MATCHED_HELP)] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only show how the outputs match the classes.")
    ] = False,
    cases: Annotated[Literal["all", "test"] | None, Option(help=_CASES_HELP)] = None,
    tree: Annotated[str | None, Option(metavar="FILE", help=_TREE_HELP)] = None,
    name: Annotated[str | None, Option(help="A name for the run in lists and legends.")] = None,
    threads: Annotated[int | None, Option(min=1, max=1024, help="Default: all cores.")] = None,
    device: Annotated[str | None, Option(help="cpu, cuda, cuda:N or mps.")] = None,
    *,
    download: shared.DownloadFlag = False,
    as_json: JsonFlag = False,
    **flags: object,
) -> None:
    """Run someone else's classifier over the data, and keep it as a run."""
    from hierviz.cli.foreground import train_in_foreground
    from hierviz.data.load import class_warnings
    from hierviz.hierarchy.formats.reading import read_labels
    from hierviz.metrics.wording import tree_text
    from hierviz.networks.backbones.locating import locate
    from hierviz.runs.outside.classifier import create_collected, propose
    from hierviz.runs.outside.matching import read_corrections
    from hierviz.wording import counted
    from hierviz.workspace.home import Workspace

    spec = shared.data_spec(data, **flags)
    names, workspace = None if classes is None else read_labels(classes), Workspace.open()
    with progress_bar("Downloading the model") as progress:
        files = locate(model, download=download, progress=progress)
    load = partial(shared.load_with_progress, workspace, download=download)
    collection = propose(workspace, files, spec, load, names)
    matched = replace(collection.match, matched_only=matched_only)
    for class_name, numbers in read_corrections(match or (), matched).items():
        matched = matched.corrected(class_name, numbers)
    collection = replace(collection, match=matched)
    matched.require_enough(collection.title)

    note(matched.sentence)
    for class_name, outputs in matched.table().itertuples(index=False):
        note(f"  {class_name} <- {outputs or '(none)'}")
    about_training = class_warnings(collection.dataset)
    about_files = [each for each in collection.dataset.warnings if each not in about_training]
    warn(*about_files)
    if dry_run:
        warn(*collection.warnings)
        if as_json:
            print_json({"run": None, "matches": matched.of_class})
        return
    all_cases = cases == "all" if cases else not collection.has_training_split
    run = create_collected(
        workspace, collection, load, all_cases=all_cases, tree=tree, name=name, threads=threads,
        device=device,
    )  # fmt: skip
    scored = counted(len(run.split_ids("test")), "image")
    which = "all but the validation split" if all_cases else "the test split"
    note(f"Run {run.id} scores {scored}: {which}. --cases changes that.")
    note(f"It is scored on {tree_text(run.tree, run.tree_name)}.")
    train_in_foreground(run, as_json=as_json)
