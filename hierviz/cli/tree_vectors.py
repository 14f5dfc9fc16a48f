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

NO_TEXT = "none"


def embed_with_notices(class_names: Sequence[str], source: str | None) -> LabelVectors:
    """Embed the names, downloading the model if need be."""
    embedded = _embedded(class_names, source, None, None)
    note(*embedded.notes)
    return embedded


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


def joined_vectors(
    class_names: Sequence[str],
    source: str | None,
    template: str | None,
    descriptions: Path | None,
    meanings: Meanings | None,
    images: LabelVectors | None,
) -> LabelVectors:
    """From the names, and from their senses and images where these are given."""
    from hierviz.hierarchy.embeddings.joined import described_by_wordnet, side_by_side, with_senses
    from hierviz.hierarchy.embeddings.texts import codes_among, read_descriptions

    texts = read_descriptions(descriptions, class_names) if descriptions else {}
    texts = described_by_wordnet(texts, meanings) if meanings else texts
    codes = codes_among([texts.get(name) or name for name in class_names])
    if images and (codes or source == NO_TEXT):
        if codes:
            note(f"The labels {listing(codes)} are codes, so the images alone make the tree.")
        return images
    if source == NO_TEXT:
        raise InputError(f"--vectors {NO_TEXT} leaves nothing to cluster. Add --backbone.")
    vectors = _embedded(class_names, source, template, texts)
    if meanings:
        vectors = with_senses(
            vectors, meanings, lambda names, own: _embedded(names, source, "{}", own)
        )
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


def _embedded(
    class_names: Sequence[str],
    source: str | None,
    template: str | None,
    texts: Mapping[str, str] | None,
) -> LabelVectors:
    from hierviz.hierarchy.embeddings.sources import find_source
    from hierviz.hierarchy.embeddings.vectors import embed_labels, is_stored, needs_download
    from hierviz.workspace.home import Workspace

    cache = Workspace.open().cache
    stored = is_stored(class_names, source, cache=cache, descriptions=texts, template=template)
    if not stored and needs_download(source):
        show_progress(f"Downloading {find_source(source).name} ({find_source(source).size}).")
    with progress_bar("Embedding the names") as progress:
        return embed_labels(
            class_names,
            source,
            cache=cache,
            descriptions=texts,
            template=template,
            download=True,
            progress=progress,
        )
