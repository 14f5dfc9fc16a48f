"""`hierviz tree`: make a tree from class names, or convert one."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hierviz.cli.data_options import (
    COLUMN_FLAG,
    DownloadFlag,
    TargetOption,
    data_spec,
    load_with_progress,
    with_flags,
)
from hierviz.cli.output import JsonFlag, note, print_json
from hierviz.cli.tree_vectors import images_with_progress, joined_vectors, meanings_of, name_sources
from hierviz.errors import InputError, listing

if TYPE_CHECKING:
    from hierviz.data.dataset import Dataset
    from hierviz.hierarchy.tree import Hierarchy

_MOST_PARENTS_SHOWN = 50


@with_flags({"columns": COLUMN_FLAG})
def command(
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE", help="Ends in .csv, .xlsx, .edges.csv, .json, .nwk, or .txt for A > B."
        ),
    ],
    labels: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Class names, one a line.")
    ] = None,
    data: Annotated[
        str | None, typer.Option(metavar="SOURCE", help="Take the class names from this data.")
    ] = None,
    from_tree: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="FILE",
            help="A tree file, or a saved or built-in tree's name. --labels or --data prunes it.",
        ),
    ] = None,
    levels: Annotated[
        str | None, typer.Option(metavar="2,3,8", help="Groups per level. Default: suggested.")
    ] = None,
    vectors: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|FILE",
            help="A sentence or gensim model, or a word2vec file; none for the images alone. "
            "Default: all-MiniLM-L6-v2, joined by WordNet and SigLIP if they are here.",
        ),
    ] = None,
    linkage: Annotated[str, typer.Option(help="ward, average, complete or single.")] = "ward",
    template: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Such as 'a photo of a {}'.")
    ] = None,
    descriptions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A table of classes and the text to embed for each."),
    ] = None,
    prefix: Annotated[
        bool, typer.Option("--prefix", help="Group by the names' first words instead.")
    ] = False,
    wordnet: Annotated[
        bool,
        typer.Option(
            "--wordnet", help="Look the names up in WordNet, whose folder may follow this flag."
        ),
    ] = False,
    wordnet_folder: Annotated[str | None, typer.Argument(metavar="[FOLDER]", hidden=True)] = None,
    senses: Annotated[
        list[str] | None,
        typer.Option(
            "--sense", metavar="NAME=NUMBER", help="Choose a sense; NAME=? lists them. Repeatable."
        ),
    ] = None,
    backbone: Annotated[
        str | None,
        typer.Option(metavar="NAME|FOLDER", help="Also group by the look of --data's images."),
    ] = None,
    target: TargetOption = None,
    download: DownloadFlag = False,
    as_json: JsonFlag = False,
    **flags: list[str] | None,
) -> None:
    """Cluster class names into a tree, or convert or prune a tree file."""
    from hierviz.hierarchy.clustering import Dendrogram, group_by_prefix, parse_counts
    from hierviz.hierarchy.formats.writing import format_for
    from hierviz.hierarchy.wordnet.senses import are_ids, own_tree
    from hierviz.workspace.outputs import check_output

    format_for(out)  # Refuse a wrong ending before the work, not after it.
    check_output("--out", out, labels, data, from_tree, vectors, descriptions, backbone)
    counts = None if levels is None else parse_counts(levels)
    columns = flags["columns"] or []  # They are the tree file's, if there is one.
    names, ids, dataset = _classes(labels, data, target, [] if from_tree else columns, download)
    asks_for_vectors = vectors or template or descriptions or backbone
    if sum(map(bool, (from_tree, prefix, asks_for_vectors or wordnet))) > 1:
        raise InputError("--from, --prefix and the options for vectors exclude each other.")
    if not wordnet and (stray := wordnet_folder or (senses and "--sense")):
        raise InputError(f"'{stray}' goes with --wordnet, or else is not expected.")
    meanings = None
    if wordnet and names:
        meanings = meanings_of(names, ids, wordnet_folder, senses or (), download)
    if from_tree is not None:
        tree = _only_levels(_opened(from_tree, names, columns), counts)
    elif names is None:
        raise InputError("Say where the classes come from: --labels, --data or --from.")
    elif prefix:
        tree = _only_levels(group_by_prefix(names), counts)
    elif meanings and are_ids(names, ids) and not (asks_for_vectors or counts):
        tree = own_tree(meanings)
        note("The classes have WordNet ids, so this is WordNet's own tree. --levels clusters them.")
    else:
        images = images_with_progress(dataset, backbone, download) if backbone else None
        asked = name_sources(names, vectors, template, descriptions, meanings)
        sources = asked.with_best(dataset.modality if dataset else None)
        embedded = joined_vectors(sources, images)
        tree = Dendrogram.of(names, embedded.vectors, linkage).cut(counts, sources.naming)
        note(f"Clustered with {embedded.source} and {linkage} linkage.")
    tree.write(out)
    if as_json:
        summary = {"out": str(out), "classes": len(tree.classes), "levels": tree.group_counts}
        chosen = {n: sense.gloss for n, sense in meanings.chosen.items()} if meanings else None
        print_json(summary if chosen is None else summary | {"senses": chosen})
    else:
        print(f"Wrote {out}: {' / '.join(map(str, tree.group_counts))} groups per level.")


def _classes(
    labels: Path | None, data: str | None, target: str | None, columns: list[str], download: bool
) -> tuple[Sequence[str] | None, dict[str, str], Dataset | None]:
    """Their names, the WordNet ids that a class list gives them, and their data."""
    from hierviz.hierarchy.formats.reading import read_class_list, tree_labels
    from hierviz.workspace.home import Workspace

    if labels is not None and data is not None:
        raise InputError("Give --labels or --data, not both.")
    if data is not None:
        spec = data_spec(data, target=target, columns=columns)
        dataset = load_with_progress(Workspace.open(), spec, download=download)
        return dataset.class_names, {}, dataset
    if labels is None:
        return None, {}, None
    listed = read_class_list(labels)
    return tree_labels(listed), listed.wordnet_ids, None


def _opened(source: str, names: Sequence[str] | None, columns: Sequence[str]) -> Hierarchy:
    from hierviz.files.paths import existing_file
    from hierviz.hierarchy.formats.graph import PARENT_RULE
    from hierviz.hierarchy.formats.reading import read_graph
    from hierviz.hierarchy.tree import Hierarchy
    from hierviz.workspace.columns import choices_for, header_of, remember
    from hierviz.workspace.home import Workspace
    from hierviz.workspace.tree_references import stored_tree

    if (path := existing_file(source)) is None:
        whole = stored_tree(Workspace.open(), source, names or ()).hierarchy
        return whole.aligned_to(names) if names else whole
    choices, notes = choices_for(Workspace.open(), "tree", path, columns)
    note(*notes)
    graph = read_graph(path, choices, names or ())
    tree = Hierarchy(graph.paths(names))
    if columns:
        remember(Workspace.open(), "tree", [header_of(path)], [columns])
    note(*graph.notes)
    if names and (unused := graph.match(names)[1].unused):
        note(f"Pruned from the tree: {listing(unused)}.")
    if several := graph.several_parents(names):
        note(f"{PARENT_RULE} That decided {len(several):,}; the Hierarchy page lets you choose.")
    for node, (kept, *others) in list(several.items())[:_MOST_PARENTS_SHOWN]:
        rejected = listing(graph.names[other] for other in others)
        note(f"  '{graph.names[node]}' is under '{graph.names[kept]}', not {rejected}.")
    return tree


def _only_levels(tree: Hierarchy, counts: Sequence[int] | None) -> Hierarchy:
    if counts is None:
        return tree
    if absent := [count for count in counts if count not in tree.group_counts]:
        raise InputError(
            f"The tree has no level of {absent[0]} groups. "
            f"Choose --levels among {','.join(map(str, tree.group_counts))}."
        )
    levels = {count: level for level, count in enumerate(tree.group_counts)}
    return tree.keep_levels(levels[count] for count in counts)
