"""The text that stands for each class."""

import re
from collections.abc import Mapping, Sequence

from hierviz.errors import InputError, listing
from hierviz.hierarchy.names import name_words

_CODE = re.compile(r"(class|label|cls|[a-z])?[\W_]*\d[\d\W_]*|[\W_]*", re.IGNORECASE)


def codes_among(class_names: Sequence[str]) -> list[str]:
    """The names, such as `7`, `class_3` or `n01440764`, that say nothing about their class."""
    return [name for name in class_names if _CODE.fullmatch(name)]


def label_texts(
    class_names: Sequence[str], descriptions: Mapping[str, str], template: str
) -> list[str]:
    """Each class's description, or else the words of its name, in the template."""
    if "{}" not in template:
        raise InputError("The template needs {} where the name goes, as in 'a photo of a {}'.")
    described = {name: text.strip() for name, text in descriptions.items() if text.strip()}
    if codes := codes_among([described.get(name, name) for name in class_names]):
        raise InputError(
            f"The labels {listing(codes)} are codes, not words, so they cannot be embedded. "
            "Give each a name as its description, or start from a tree file."
        )
    return [
        template.replace("{}", described.get(name) or " ".join(name_words(name)).lower())
        for name in class_names
    ]
