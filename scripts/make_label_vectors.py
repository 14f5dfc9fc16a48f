"""Remake the label vectors that ship with hierviz: `python scripts/make_label_vectors.py`.

They are the output of the default sentence model (all-MiniLM-L6-v2, Apache 2.0) for the classes
of the sample, of CIFAR-10 and of the six chest findings, both in the default template and bare.
"""

from hierviz.hierarchy.builtin import builtin_tree
from hierviz.hierarchy.embeddings.sentences import encode_sentences
from hierviz.hierarchy.embeddings.sources import find_source
from hierviz.hierarchy.embeddings.texts import label_texts
from hierviz.hierarchy.embeddings.vectors import SHIPPED, write_store
from hierviz.progress import no_progress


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


if __name__ == "__main__":
    main()
