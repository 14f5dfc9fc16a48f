"""`hierviz train`."""

from dataclasses import replace
from typing import Annotated, Any

from typer import Option

from hierviz.cli import data_options as shared
from hierviz.cli.data_options import with_flags
from hierviz.cli.output import JsonFlag, note, progress_bar, warn
from hierviz.training.methods import METHODS, without_tree
from hierviz.training.options import OPTIONS, TrainingOptions, option_type, option_value

_TREE_HELP = (
    "A tree file, saved:NAME for one saved in the app, or builtin:NAME. "
    "Default: the data's own tree, else the clustered class names."
)
_VECTORS_HELP = (
    "Label vectors: a model's name (fetched if need be), a vector file, or 'tree' to derive them "
    "from the tree."
)
_METHOD_HELP = (
    f"{', '.join(METHODS)}. Default: prior with a frozen backbone, else the recipe's, usually nscl."
)
_MODEL_HELP = "A recipe's name or TOML file. Default: one fitted to the data."
_TRAINING_FLAGS = {
    name: (
        Annotated[option_type(name) | None, Option(help=option.help, metavar=option.metavar)],
        getattr(TrainingOptions, name),
    )
    for name, option in OPTIONS.items()
}


@with_flags({**shared.data_flags(), **_TRAINING_FLAGS})
def command(
    data: shared.DataOption,
    tree: Annotated[str | None, Option(metavar="FILE", help=_TREE_HELP)] = None,
    vectors: Annotated[str | None, Option(metavar="NAME|FILE", help=_VECTORS_HELP)] = None,
    method: Annotated[str | None, Option(metavar="NAME", help=_METHOD_HELP)] = None,
    model: Annotated[str | None, Option(metavar="RECIPE", help=_MODEL_HELP)] = None,
    name: Annotated[str | None, Option(help="A name for the run in lists and legends.")] = None,
    threads: Annotated[int | None, Option(min=1, max=1024, help="Default: all cores.")] = None,
    corrections: shared.CorrectionsOption = None,
    *,
    download: shared.DownloadFlag = False,
    as_json: JsonFlag = False,
    **flags: Any,
) -> None:
    """Train a classifier, keep it as a run, and score it on the test split.

    Settings that are left out come from the recipe.
    """
    from hierviz.cli.tree_vectors import embed_with_notices
    from hierviz.hierarchy.builtin import tree_caution
    from hierviz.metrics.wording import tree_text
    from hierviz.runs.backbone import find_backbone
    from hierviz.runs.train.prepare import plan_for
    from hierviz.runs.train.request import (
        RunRequest,
        create_requested,
        recipe_for,
        settings_for,
        tree_for,
    )
    from hierviz.workspace.home import Workspace

    given = {key: option_value(key, flags[key], f"--{key}") for key in OPTIONS}
    options = TrainingOptions((method or TrainingOptions.method).lower(), **given)
    spec = shared.data_spec(data, **flags)
    workspace = Workspace.open()
    dataset = shared.load_with_progress(workspace, spec, download=download, corrections=corrections)
    if method is None:
        default = recipe_for(model, dataset, options).method
        options = replace(options, method=without_tree(default) if spec.multi_label else default)
    request = RunRequest(spec, options, model, tree, vectors, threads, name)
    chosen = tree_for(workspace, request, dataset, embed_with_notices)
    settings = settings_for(request, dataset)
    if settings.network.backbone:  # Mistakes are found before a download, and before a run is kept.
        plan_for(settings, chosen.hierarchy, dataset)
        with progress_bar("Downloading the backbone") as progress:
            backbone = find_backbone(workspace, settings, download=download, progress=progress)
        if backbone and backbone.fine_tune:
            plan_for(settings, chosen.hierarchy, dataset, backbone.facts)
    run = create_requested(workspace, request, dataset, chosen)

    warn(*dataset.warnings, *chosen.notes)
    for key in options.unused():
        note(f"Warning: --{key.replace('_', '-')} does not apply to the method {options.method}.")
    if tree is None and dataset.tree is not None:
        note("No --tree was given, so the data's own tree is used.")
    if caution := tree_caution(run.tree):
        note(caution)
    source = run.record.vectors_source
    note(
        f"Run {run.id}: {METHODS[run.method].label} with the recipe '{run.settings.recipe.name}', "
        f"on {tree_text(run.tree, run.tree_name)}"
        + ("." if source is None else f", label vectors from '{source}'.")
    )
    from hierviz.cli.foreground import train_in_foreground

    train_in_foreground(run, as_json=as_json, dataset=dataset)
