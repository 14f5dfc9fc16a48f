"""Remake the label vectors that ship with hierviz: `python scripts/make_label_vectors.py`.

They are the output of the default sentence model (all-MiniLM-L6-v2, Apache 2.0) for the classes
of the sample, of CIFAR-10 and of the six chest findings, both in the default template and bare.
The sample's classes also get the vectors that join that model, WordNet and SigLIP (Apache 2.0).
"""

import tempfile
from pathlib import Path

from hierviz.hierarchy.builtin import builtin_tree
from hierviz.hierarchy.embeddings.sentences import encode_sentences
from hierviz.hierarchy.embeddings.sources import find_source
from hierviz.hierarchy.embeddings.texts import label_texts
from hierviz.hierarchy.embeddings.vectors import SHIPPED, write_store
from hierviz.hierarchy.wordnet.locating import open_wordnet
from hierviz.hierarchy.wordnet.senses import look_up
from hierviz.networks.backbones.catalog import READING_BACKBONE
from hierviz.networks.backbones.locating import locate
from hierviz.progress import no_progress
from hierviz.runs.name_sources import SAMPLE_VECTORS, NameSources


def main() -> None:
    source = find_source(None)
    texts = [
        text
        for tree in ("fashion", "cifar10", "chexpert")
        for template in (source.template, "{}")
        for text in label_texts(builtin_tree(tree).classes, {}, template)
    ]
    vectors = encode_sentences(source, texts, download=True, progress=no_progress)
    write_store(SHIPPED, dict(zip(texts, vectors, strict=True)))
    print(f"Wrote {len(texts)} vectors to {SHIPPED}")

    names, siglip = builtin_tree("fashion").classes, locate(READING_BACKBONE, download=True)
    with tempfile.TemporaryDirectory() as cache:
        meanings = look_up(open_wordnet(Path(cache), download=True), names)
        joined = NameSources(names, Path(cache), meanings=meanings, seeing=siglip).vectors()
    write_store(SAMPLE_VECTORS, dict(zip(names, joined.vectors, strict=True)))
    print(f"Wrote {len(names)} vectors from {joined.source} to {SAMPLE_VECTORS}")


if __name__ == "__main__":
    main()
