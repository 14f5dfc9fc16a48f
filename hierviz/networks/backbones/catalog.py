"""The backbones that are offered by name. Any other timm, transformers or sentence model works."""

from dataclasses import dataclass

from hierviz.data.modality import Modality


@dataclass(frozen=True)
class ListedBackbone:
    name: str
    title: str
    download_bytes: int
    licence: str
    summary: str
    gigaflops: float
    """Of one image, or of a text of ten words."""
    has_text_side: bool = False
    takes_texts: bool = False


SHORT_LIST = (
    ListedBackbone(
        "facebook/dinov2-small",
        "DINOv2-small",
        88_249_960,
        "Apache 2.0",
        "A quick start: it learned from photographs without labels, and needs few examples.",
        12.2,
    ),
    ListedBackbone(
        "google/siglip-base-patch16-224",
        "SigLIP",
        815_871_927,
        "Apache 2.0",
        "It learned from captioned photographs, so your classes' names teach it too.",
        35.4,
        has_text_side=True,
    ),
    ListedBackbone(
        "facebook/dinov2-base",
        "DINOv2-base",
        346_345_912,
        "Apache 2.0",
        "The next size of DINOv2, for when accuracy is worth nearly four times the wait.",
        46.3,
    ),
    ListedBackbone(
        "timm/resnet18.a1_in1k",
        "ResNet-18",
        46_807_446,
        "Apache 2.0",
        "The smallest and quickest: a convolutional network trained on ImageNet.",
        3.6,
    ),
    ListedBackbone(
        "timm/resnet50.a1_in1k",
        "ResNet-50",
        102_469_840,
        "Apache 2.0",
        "The usual baseline of papers: a deeper convolutional network trained on ImageNet.",
        8.2,
    ),
    ListedBackbone(
        "google/vit-base-patch16-224",
        "ViT-B/16",
        346_293_852,
        "Apache 2.0",
        "A vision transformer trained on ImageNet-21k and then on ImageNet.",
        35.1,
    ),
)
DEFAULT_BACKBONE = SHORT_LIST[0].name
READING_BACKBONE = SHORT_LIST[1].name
"""The default wherever a text side is needed."""


def _sentence_model(title: str, size: int, summary: str, gigaflops: float) -> ListedBackbone:
    name = f"sentence-transformers/{title}"
    return ListedBackbone(
        name, title, size, "Apache 2.0", summary, gigaflops, has_text_side=True, takes_texts=True
    )


SENTENCE_MODELS = (
    _sentence_model("all-MiniLM-L6-v2", 91_000_000, "Small and quick, for English.", 0.3),
    _sentence_model("all-mpnet-base-v2", 440_000_000, "Larger, for English.", 2.4),
    _sentence_model(
        "paraphrase-multilingual-MiniLM-L12-v2", 480_000_000, "For about 50 languages.", 0.6
    ),
)
LISTED = (*SHORT_LIST, *SENTENCE_MODELS)


def short_list(modality: Modality) -> tuple[ListedBackbone, ...]:
    """Those that take this kind of sample, the default first. None takes a table's rows."""
    return SHORT_LIST if modality.has_pictures else SENTENCE_MODELS if modality.has_texts else ()


def listed(name: str) -> ListedBackbone | None:
    """The short list's entry for a hub name."""
    return next((entry for entry in LISTED if entry.name == name), None)


def title_of(name: str) -> str:
    """A short name for a hub name or a folder."""
    entry = listed(name)
    return entry.title if entry else name.replace("\\", "/").rstrip("/").rpartition("/")[2]
