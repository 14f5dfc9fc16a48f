"""What may be said to someone who is not to learn any id, file, patient or reader.

Everything here goes by what is known to be harmless, so it also holds for a message that is yet to
be written, and for one that an earlier release stored.
"""

import re
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path

import hierviz
from hierviz.files.tables.reading import table_name
from hierviz.hierarchy.builtin import BUILTINS
from hierviz.workspace.models.imports import Import
from hierviz.workspace.models.names import backbone_phrase
from hierviz.workspace.models.results import Result

BLANK = "[…]"
_WORD = re.compile(r"\w+(?:[-+.@/\\]+\w+)*")
_QUOTE = r"(?<!\w)'(?P<quoted>.*?)'(?!\w)"
# Counts are written with commas, so five digits in a row are someone's number.
_FIGURE = re.compile(r"\d{1,4}(\.\d+)?(e[-+]\d+)?")


def blanking(names: Iterable[str]) -> Callable[[str], str]:
    """Returns a function that blanks all of a sentence but hierviz's words, figures and `names`."""
    public, (terms, own_words) = set(names), _own_texts()
    words = own_words.union(_WORD.findall(" ".join(public)))
    # A name with an apostrophe would seem to end its quote early.
    awkward = sorted((name for name in public if "'" in name), key=len, reverse=True)
    whole = "|".join(f"'?{re.escape(name)}'?" for name in awkward) or "(?!)"
    parts = re.compile(f"(?P<name>{whole})|{_QUOTE}|{_WORD.pattern}", re.DOTALL)

    def shown(part: re.Match[str]) -> str:
        text, quoted = part[0], part["quoted"]
        if quoted is not None:
            return text if quoted in public or quoted in terms else BLANK
        forms = {text, text.removesuffix("s"), text.lower() if part.start() == 0 else text}
        return text if part["name"] or forms & words or _FIGURE.fullmatch(text) else BLANK

    return lambda sentence: parts.sub(shown, sentence)


@cache
def _own_texts() -> tuple[frozenset[str], frozenset[str]]:
    """What the source may quote, such as `split` or `p:NAME`, and the words of all its strings."""
    files = Path(hierviz.__file__).parent.rglob("*.py")
    strings = re.findall(r'"([^"\n]*)"', "".join(file.read_text("utf-8") for file in files))
    text = " ".join(strings)
    terms = (*filter(str.islower, strings), *(q for s in strings for q in re.findall(_QUOTE, s)))
    return frozenset(terms), frozenset(_WORD.findall(f"{text} {text.lower()}"))


def public_label(result: Result, unnamed: str) -> str:
    """The name that someone gave a model; never one that was taken from a file or a folder."""
    if (run := result.run) is not None:
        if run.settings.name or run.is_example:
            return run.label
        model, backbones = run.method_facts.label, run.settings.backbones
        if backbones and not any(Path(name).is_absolute() for name in backbones):
            model += backbone_phrase(run.settings)
        return model
    if not isinstance(result, Import):
        return unnamed
    # The form offers the file's name, and the first release did not record what that was.
    offered = [" ".join(table_name(Path(each.name))[:80].split()) for each in result.sources or ()]
    return unnamed if result.sources is None or result.name in offered else result.label


def public_tree_name(name: str) -> str | None:
    """Any but a built-in tree may be named after its file or its data."""
    return name if name.removesuffix(", pruned").removesuffix(" (built in)") in BUILTINS else None
