"""Remake the README's animation by following the main route, and print its clicks and seconds."""

import argparse
import io
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import expect

from tests.support.route import WINDOW, Route
from tests.support.server import app_server, chromium

OUT = Path(__file__).resolve().parents[1] / "docs" / "images" / "tree-and-matrix.gif"
MILLISECONDS = {"move": 110, "training": 350, "rest": 1500}
LAST_MS = 5000
SIZE, COLOURS = (1152, 720), 96
# Screenshots leave the pointer out.
POINTER = """() => {
    const dot = document.body.appendChild(document.createElement("div"));
    dot.style = "position: fixed; z-index: 9999999; width: 18px; height: 18px; margin: -9px;"
        + "border-radius: 9px; background: #0008; pointer-events: none; left: -99px";
    const follow = ({ x, y }) => Object.assign(dot.style, { left: `${x}px`, top: `${y}px` });
    addEventListener("pointermove", follow, true);
}"""


def save(frames: list[tuple[bytes, int]]) -> None:
    """One palette for all frames, so that only what changes is stored."""
    shots, durations = zip(*frames, strict=True)
    pictures = [Image.open(io.BytesIO(shot)).convert("RGB").resize(SIZE) for shot in shots]
    sampled = [*pictures[::8], pictures[-1]]
    strip = Image.fromarray(np.concatenate(sampled))
    palette = strip.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=2)
    first, *rest = (each.quantize(palette=palette, dither=Image.Dither.NONE) for each in pictures)
    durations = [*durations[:-1], LAST_MS]
    first.save(OUT, save_all=True, append_images=rest, duration=durations, loop=0, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--time-only", action="store_true", help="take no pictures")
    takes_pictures, frames, training = not parser.parse_args().time_only, [], []

    def shoot(moment: str) -> None:
        if moment == "training":
            training.append(time.monotonic())
        if takes_pictures:
            frames.append((page.screenshot(), MILLISECONDS[moment]))

    with (
        tempfile.TemporaryDirectory() as home,
        app_server(Path(home)) as server,
        chromium() as browser,
    ):
        expect.set_options(timeout=60_000)
        page, began = browser.new_page(viewport=WINDOW), time.monotonic()
        page.goto(server.url)
        page.evaluate(POINTER)
        (route := Route(page, shoot)).follow()
        whole, trained = time.monotonic() - began, training[-1] - training[0]
    print(f"{route.clicks} clicks and {whole:.0f} s, of which {trained:.0f} s were training.")
    if takes_pictures:
        save(frames)


if __name__ == "__main__":
    main()
