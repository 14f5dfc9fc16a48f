"""Turns what a command prints or writes into steady text, and compares it with the stored text."""

import difflib
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import hierviz

_MASKS = {
    r"\b[a-z][a-z0-9-]*-[0-9a-f]{6}\b": "<run>",
    r"(?<=in the workspace \| )[\d,]+": "<bytes>",
    r"\b[0-9a-f]{12,64}\b": "<checksum>",
    r"\d{4}-\d\d-\d\d(?:(?:T| at | )\d\d:\d\d(?::\d\d)?(?:\+00:00)?)?": "<date>",
    r"\b\d[\d.,]* (?:s|seconds?|min|minutes?)\b": "<time>",
    rf"hierviz {re.escape(hierviz.__version__)}": "hierviz <version>",
    r"(?i)\b(python|torch|torchvision|numpy|timm) \d[\w.+]*\w": r"\1 <version>",
    r'("(?:seconds|[a-z_]+_seconds|seconds_[a-z_]+)": )[\d.]+': r'\1"<time>"',
}
_DECIMAL = re.compile(r"(-?\d+\.\d+)")


def masked(text: str, folders: list[Path]) -> str:
    """The text without the ids, times and paths that differ from one run to the next."""
    for folder in folders:
        text = text.replace(str(folder), "<folder>")
    for pattern, mask in _MASKS.items():
        text = re.sub(pattern, mask, text)
    return "".join(f"{line.rstrip()}\n" for line in text.splitlines())


def json_text(value, indent: str = "") -> str:
    """JSON with sorted keys and six decimals, and a list of numbers on one line."""
    inner = indent + "  "
    if isinstance(value, dict) and value:
        lines = [
            f"{inner}{json.dumps(key)}: {json_text(value[key], inner)}" for key in sorted(value)
        ]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and any(isinstance(each, dict | list | str) for each in value):
        return "[\n" + ",\n".join(inner + json_text(each, inner) for each in value) + f"\n{indent}]"
    if isinstance(value, list):
        return "[" + ", ".join(map(json_text, value)) + "]"
    return f"{value:.6f}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)


class _ReportText(HTMLParser):
    _UNSEEN = frozenset({"script", "style", "title", "noscript"})
    _INLINE = frozenset({"span", "b", "i", "em", "strong", "sub", "sup", "code", "wbr"})

    def __init__(self):
        super().__init__()
        self.parts, self.is_unseen = [], False

    def handle_starttag(self, tag, attrs):
        self.is_unseen = self.is_unseen or tag in self._UNSEEN
        if tag in ("td", "th", "dd", "a"):
            self.parts.append(" | ")
        elif re.fullmatch(r"h\d", tag):
            self.parts.append(f"\n{'#' * int(tag[1])} ")
        elif tag == "img" or ("role", "img") in attrs:
            self.parts.append("\n[image]" if tag == "img" else "\n[plot]")
        elif tag == "br":
            self.parts.append(" ")
        elif tag not in self._INLINE:
            self.parts.append("\n")

    def handle_endtag(self, tag):
        self.is_unseen = self.is_unseen and tag not in self._UNSEEN

    def handle_data(self, data):
        if not self.is_unseen:
            self.parts.append(data.replace("\n", " "))


def report_text(markup: str) -> str:
    """The words of a report: a line for each heading, paragraph, table row and plot."""
    parser = _ReportText()
    parser.feed(markup)
    lines = (" ".join(line.split()) for line in "".join(parser.parts).split("\n"))
    return "\n".join(filter(None, lines))


def _is_same_line(expected: str, found: str, tolerance: float) -> bool:
    """Words and whole numbers must be equal. A decimal may be off by one in its last place."""
    left, right = _DECIMAL.split(expected), _DECIMAL.split(found)
    if left[::2] != right[::2]:
        return False
    for stored, new in zip(left[1::2], right[1::2], strict=True):
        places = len(stored.partition(".")[2])
        allowed = max(1.01 * 10**-places, tolerance)
        if len(new.partition(".")[2]) != places or abs(float(stored) - float(new)) > allowed:
            return False
    return True


def differences(expected: str, found: str, tolerance: float = 0) -> str:
    """A unified diff, without the lines that differ only within the tolerance."""
    stored, lines = expected.splitlines(), found.splitlines()
    matcher = difflib.SequenceMatcher(a=stored, b=list(lines), autojunk=False)
    for _, start, end, new_start, new_end in matcher.get_opcodes():
        for old, new in zip(range(start, end), range(new_start, new_end), strict=False):
            if _is_same_line(stored[old], lines[new], tolerance):
                lines[new] = stored[old]
    return "\n".join(difflib.unified_diff(stored, lines, "stored", "now", lineterm="", n=1))
