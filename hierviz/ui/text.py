"""Users' text for Streamlit's Markdown: labels, captions, messages and radio options."""

import re

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Links, emoji codes, icons and arrows are found after backslashes are read, so only an invisible
# character inside the pattern keeps them as typed.
_LATE_PATTERNS = re.compile(
    r"(?<=:)(?=\S)|(?<=www)(?=\.)|(?<=@)(?=\w)|(?<=[-<>~])(?=[->=])", re.IGNORECASE
)
_WORD_JOINER = "\u2060"


def md(text: object) -> str:
    """Escape text so that it renders as typed, on one line."""
    joined = _LATE_PATTERNS.sub(_WORD_JOINER, " ".join(str(text).split()))
    return _PUNCTUATION.sub(r"\\\g<0>", joined)
