"""Label vectors for commands, which announce each download and whatever was left out."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from hierviz.cli.output import note, progress_bar, show_progress
from hierviz.errors import InputError, listing

if TYPE_CHECKING:
    from hierviz.data.dataset import Dataset
    from hierviz.hierarchy.embeddings.vectors import LabelVectors
    from hierviz.hierarchy.wordnet.senses import Meanings
    from hierviz.runs.name_sources import NameSources

NO_TEXT = "none"


def embed_with_notices(class_names: Sequence[str], source: str | None) -> LabelVectors:
    """Embed the names, downloading the model if need be."""
    return joined_vectors(name_sources(class_names, source))


def meanings_of(
    class_names: Sequence[str],
    ids: Mapping[str, str],
    folder: str | None,
    senses: Sequence[str],
    download: bool,
) -> Meanings:
    """`senses` are the user's choices, as `NAME=NUMBER`."""
    from hierviz.hierarchy.wordnet.locating import open_wordnet
    from hierviz.hierarchy.wordnet.senses import look_up
    from hierviz.workspace.home import Workspace

    if wrong := [choice for choice in senses if "=" not in choice]:
        raise InputError(f"Give --sense as NAME=NUMBER or NAME=none, not '{wrong[0]}'.")
    with progress_bar("Downloading WordNet") as progress:
        wordnet = open_wordnet(Workspace.open().cache, folder, download=download, progress=progress)
    choices = dict(choice.rpartition("=")[::2] for choice in senses)
    return look_up(wordnet, class_names, ids).changed(choices)


def name_sources(
    class_names: Sequence[str],
    source: str | None,
    template: str | None = None,
    descriptions: Path | None = None,
    meanings: Meanings | None = None,
) -> NameSources:
    from hierviz.hierarchy.embeddings.texts import read_descriptions
    from hierviz.runs.name_sources import NameSources
    from hierviz.workspace.home import Workspace

    texts = read_descriptions(descriptions, class_names) if descriptions else {}
    return NameSources(class_names, Workspace.open().cache, source, template, texts, meanings)


def joined_vectors(sources: NameSources, images: LabelVectors | None = None) -> LabelVectors:
    """From the names, and from the classes' samples where these are given."""
    from hierviz.hierarchy.embeddings.joined import side_by_side

    if images and (sources.codes or sources.source == NO_TEXT):
        if codes := sources.codes:
            note(f"The labels {listing(codes)} are codes, so the images alone make the tree.")
        return images
    if sources.source == NO_TEXT:
        raise InputError(f"--vectors {NO_TEXT} leaves nothing to cluster. Add --backbone.")
    if not sources.is_ready and (model := sources.to_download):
        show_progress(f"Downloading {model.name} ({model.size}).")
    with progress_bar("Embedding the names") as progress:
        vectors = sources.vectors(download=True, progress=progress)
    note(*vectors.notes)
    return side_by_side(vectors, images) if images else vectors


def images_with_progress(dataset: Dataset | None, backbone: str, download: bool) -> LabelVectors:
    from hierviz.runs.class_images import image_vectors
    from hierviz.workspace.home import Workspace

    if dataset is None:
        raise InputError("--backbone looks at the classes' images. Give them with --data.")
    with progress_bar("Computing features") as progress:
        cache = Workspace.open().cache
        return image_vectors(dataset, backbone, cache, download=download, progress=progress)
