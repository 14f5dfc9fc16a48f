"""The text that stands for each class."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from hierviz.errors import InputError, listing
from hierviz.hierarchy.names import check_distinct, match_names, name_words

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


def read_descriptions(path: Path, class_names: Sequence[str]) -> dict[str, str]:
    """From a table of two columns, class and description, with or without a header."""
    from hierviz.files.tables import read_table

    table = read_table(path, header=False)
    if table.shape[1] != 2:
        raise InputError(
            f"{path.name} has {table.shape[1]} columns. It needs two, the class and its "
            "description, with quotes around any text that holds a comma."
        )
    names, texts = table.iloc[:, 0].tolist(), table.iloc[:, 1].tolist()
    if not match_names(names[:1], class_names).positions:
        names, texts = names[1:], texts[1:]
    match = match_names(names, class_names)
    match.require_all(f"{path.name} does not fit the labels: the list")
    described = [class_names[match.positions[name]] for name in names]
    check_distinct(described)
    return dict(zip(described, texts, strict=True))
