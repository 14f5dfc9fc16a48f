"""How long a backbone's features will take on this machine, roughly."""

from contextlib import suppress
from pathlib import Path

from hierviz.data.dataset import fingerprint
from hierviz.files.atomic import write_json
from hierviz.files.text import read_json
from hierviz.networks.backbones.catalog import listed
from hierviz.networks.backbones.locating import canonical_name, download_bytes, find_model

# Both were measured on a 2.0 GHz Xeon in float32. Most of the loading is importing the libraries.
_LOADING_SECONDS = 15.0
_GIGAFLOPS_PER_CORE = 65.0
# A transformer uses each 4-byte weight twice for each of 200 patches; convolutions need less.
_GIGAFLOPS_PER_BYTE = 100 / 1e9
_ENOUGH_TO_TIME = 50


def estimate_seconds(name: str, images: int, cache: Path, threads: int) -> float:
    """The time to load the backbone and compute `images` features. It excludes a download."""
    return _LOADING_SECONDS + images * seconds_per_image(name, cache, threads) if images else 0.0


def seconds_per_image(name: str, cache: Path, threads: int) -> float:
    """The pace last measured here, or else a guess for a slow CPU without bfloat16."""
    name = canonical_name(name)
    with suppress(ValueError, KeyError, TypeError):
        pace = read_json(_file(name, cache))
        return float(pace["seconds"] * (pace["threads"] or threads) / threads)
    if entry := listed(name):
        gigaflops = entry.gigaflops
    else:
        model = find_model(name)
        gigaflops = (model.weight_bytes if model else download_bytes(name)) * _GIGAFLOPS_PER_BYTE
    return gigaflops / (_GIGAFLOPS_PER_CORE * threads)


def record_pace(name: str, cache: Path, images: int, seconds: float, threads: int | None) -> None:
    """Remember an extraction's pace. `threads` is None on a GPU, where they do not matter."""
    if images >= _ENOUGH_TO_TIME:
        with suppress(OSError):
            write_json(_file(name, cache), {"seconds": seconds / images, "threads": threads})


def _file(name: str, cache: Path) -> Path:
    return cache / "features" / f"pace-{fingerprint([name])[:16]}.json"
