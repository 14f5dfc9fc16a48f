"""OBO ontologies: terms and their `is_a` links. Obsolete terms are left out."""

import re

from hierviz.errors import InputError
from hierviz.hierarchy.formats.graph import Graph

_STANZA = re.compile(r"^[ \t]*\[(\w+)\][ \t]*$", re.MULTILINE)
_TAG = re.compile(r"^[ \t]*(id|name|is_a|is_obsolete):(.*)$", re.MULTILINE)
_VALUE = re.compile(r"(?:\\.|[^!])*+")
_MODIFIERS = re.compile(
    r"""(?<!\\)\{\s*[^\s={}]+\s*=(?:"(?:\\.|[^"\\])*+"|\\.|[^{}"])*+\}(?=\s*(?:!|$))"""
)
_SPACES = "nWt"
"""After a backslash: a new line, a space and a tab. Any other character stands for itself."""


def read_obo(text: str, source: str) -> Graph:
    graph = Graph(source, "OBO")
    remarked: dict[str, str] = {}
    parts = _STANZA.split(text)
    terms = (body for kind, body in zip(parts[1::2], parts[2::2], strict=True) if kind == "Term")
    for number, body in enumerate(terms, start=1):
        tags = [(tag, *_value_and_remark(rest)) for tag, rest in _TAG.findall(body)]
        values = {tag: value for tag, value, _ in tags}
        if not values.get("id"):
            raise InputError(f"{source}: term number {number} has no id. Add an 'id:' line.")
        if values.get("is_obsolete") == "true":
            continue
        graph.link(values["id"], name=values.get("name"))
        for tag, value, remark in tags:
            if tag == "is_a" and value:
                graph.link(values["id"], value.split()[0])
                remarked[value.split()[0]] = remark
    # A slim names parents that it does not define only in a remark.
    for parent, remark in remarked.items():
        if graph.names[parent] == parent:
            graph.link(parent, name=remark)
    return graph


def _value_and_remark(text: str) -> tuple[str, str]:
    text = _MODIFIERS.sub("", text)
    remark = _VALUE.sub("", text, count=1)
    written = text[: len(text) - len(remark)]
    value = re.sub(r"\\(.)", lambda escape: " " if escape[1] in _SPACES else escape[1], written)
    return value.strip(), remark[1:].strip()
