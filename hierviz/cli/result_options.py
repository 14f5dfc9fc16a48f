"""What `score` and `report` share: finding the predictions, and the tree to score them on."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from hierviz.cli.output import note
from hierviz.errors import InputError

if TYPE_CHECKING:
    from hierviz.hierarchy.tree import Hierarchy
    from hierviz.workspace.home import Workspace
    from hierviz.workspace.results import Result

TreeOption = Annotated[
    Path | None,
    typer.Option("--tree", metavar="FILE", help="The tree to score on. Default: a run's own."),
]
ClassesOption = Annotated[
    Path | None,
    typer.Option(
        "--classes", metavar="FILE", help="One name a line, where a file has class numbers."
    ),
]


class Review(NamedTuple):
    results: list["Result"]
    hierarchy: "Hierarchy"
    tree_name: str


def open_review(
    workspace: "Workspace", references: Sequence[str], tree: Path | None, classes: Path | None
) -> Review:
    """Without a tree file, the first result that has a tree lends it to all."""
    from hierviz.hierarchy.formats.reading import read_labels
    from hierviz.hierarchy.tree import Hierarchy
    from hierviz.workspace.results import open_result

    hierarchy = None if tree is None else Hierarchy.read(tree)
    class_list = None if classes is None else read_labels(classes)
    results = [
        open_result(workspace, reference, tree=hierarchy, class_list=class_list)
        for reference in references
    ]
    for result in results:
        for warning in result.warnings:
            note(f"{result.label}: {warning}")
    if tree is not None and hierarchy is not None:
        return Review(results, hierarchy, tree.name)
    for result in results:
        if result.tree is not None:
            return Review(
                results, result.tree, result.run.tree_name if result.run else result.label
            )
    raise InputError(
        f"{results[0].label} has no tree of its own. Give one with --tree FILE; "
        "'hierviz tree' makes one from the class names."
    )
