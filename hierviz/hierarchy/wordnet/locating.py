"""Where WordNet's files are, and fetching them when the user asks."""

import os
import tempfile
from pathlib import Path

from hierviz.errors import InputError
from hierviz.files.archives import extract_zip
from hierviz.files.atomic import move
from hierviz.files.fetching import fetch
from hierviz.files.paths import existing_path
from hierviz.hierarchy.wordnet.database import WordNet, read_wordnet
from hierviz.progress import Progress, no_progress

# WordNet 3.0 as NLTK distributes it.
URL = "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora/wordnet.zip"
CHECKSUM = "sha256:cbda5ea6eef7f36a97a43d4a75f85e07fccbb4f23657d27b4ccbc93e2646ab59"
SIZE = "11 MB"
FOLDER_VARIABLE = "WNSEARCHDIR"
"""WordNet's own variable for the folder of its files."""
SYSTEM_FOLDER = Path("/usr/share/wordnet")


def find_wordnet(cache: Path, folder: str | None = None) -> Path | None:
    """The given folder, else the variable's, else a downloaded or installed copy, if any."""
    if folder := folder or os.environ.get(FOLDER_VARIABLE):
        path = existing_path(folder)
        if path is None or (found := _with_nouns(path, path / "dict", path / "wordnet")) is None:
            raise InputError(f"'{folder}' is not WordNet's folder, which holds data.noun.")
        return found
    return _with_nouns(cache / "wordnet", SYSTEM_FOLDER)


def open_wordnet(
    cache: Path,
    folder: str | None = None,
    *,
    download: bool = False,
    progress: Progress = no_progress,
) -> WordNet:
    """Open WordNet. If it is not at hand, fetch it only when `download` is true."""
    found = find_wordnet(cache, folder)
    if found is None and download:
        found = _download(cache, progress)
    if found is None:
        raise InputError(
            f"WordNet is not here. Fetch it ({SIZE}) on the Hierarchy page or with 'hierviz tree "
            f"--wordnet --download', or set {FOLDER_VARIABLE} to its folder."
        )
    return read_wordnet(found)


def _with_nouns(*folders: Path) -> Path | None:
    return next((each.resolve() for each in folders if (each / "data.noun").is_file()), None)


def _download(cache: Path, progress: Progress) -> Path:
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache, ignore_cleanup_errors=True) as scratch:
        archive = Path(scratch, "wordnet.zip")
        fetch(URL, CHECKSUM, archive, progress, "Or give the folder of a copy of WordNet.")
        extract_zip(archive, Path(scratch))
        move(Path(scratch, "wordnet"), cache / "wordnet")
    return (cache / "wordnet").resolve()
