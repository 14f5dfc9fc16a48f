"""Data in which test samples could leak into training."""

import numpy as np
import pandas as pd
from PIL import Image


def photo(seed, side=48):
    """Smooth patches of colour, which survive being saved again as a photograph does."""
    patches = np.random.default_rng(seed).integers(0, 256, (5, 5, 3), dtype=np.uint8)
    return Image.fromarray(patches).resize((side, side), Image.Resampling.BICUBIC)


def save(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)


def write_photos_twice(folder, count=60):
    """`CLASS/N.png`, and `CLASS/N-again.*`: in turn equal, compressed, and shrunk too."""
    for number in range(count):
        image, stem = photo(number), folder / "ab"[number % 2] / str(number)
        save(image, stem.with_suffix(".png"))
        again = image.resize((32, 32)) if number % 3 == 2 else image
        save(again, stem.with_name(f"{number}-again.{'jpg' if number % 3 else 'png'}"), quality=75)
    return folder


def visits(people=40):
    """Three rows for each person, whose class only they tell."""
    random, person = np.random.default_rng(0), np.arange(people * 3) // 3
    measures = {name: random.normal(size=len(person)).round(3) for name in ("pulse", "marker")}
    return pd.DataFrame({**measures, "label": np.array(["ill", "well"])[person % 2]}), person


def straddlers(dataset, keys):
    """How many of these keys, one for each sample, are in several parts."""
    parts = pd.Series(dataset.split.part_of_rows(len(dataset)))
    return int((parts.groupby(np.asarray(keys)).nunique() > 1).sum())


def photo_numbers(dataset):
    return pd.Series(dataset.ids).str.extract(r"(\d+)")[0]
