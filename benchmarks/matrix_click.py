"""Seconds from a click on the confusion matrix until that cell's cases are on the screen.

The predictions are simulated, with probabilities, on a tree of three levels. The peer is the least
that Streamlit can do: a click on a button in an otherwise empty app, in the same browser.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import argument_parser, report

from hierviz.hierarchy.tree import Hierarchy
from hierviz.predictions.classes import Predictions
from hierviz.predictions.files.classes import PredictionFile
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.imports import save_import
from tests.support.server import app_server, chromium, free_port, serving, settle

EMPTY_APP = """
import streamlit as st
st.title("Empty")
st.session_state["clicks"] = st.session_state.get("clicks", 0) + st.button("Count")
st.markdown(f"Clicked {st.session_state['clicks']} times")
"""

# Timed in the page, so that Playwright's own round trips do not count.
WATCH = """text => {
    let clickedAt;
    addEventListener("click", () => (clickedAt = performance.now()), {capture: true, once: true});
    window.answered = new Promise(resolve => {
        const look = () => {
            const idle = document.querySelector('[data-test-script-state="notRunning"]');
            if (clickedAt && idle && document.body.textContent.includes(text)) {
                requestAnimationFrame(() => resolve((performance.now() - clickedAt) / 1000));
            } else requestAnimationFrame(look);
        };
        look();
    });
}"""


def simulate(classes: int, cases: int) -> tuple[Predictions, Hierarchy]:
    """Six in ten answers are right; half of the rest are near the truth, and half anywhere."""
    tree = Hierarchy.from_paths(
        (f"branch {4 * index // classes}", f"group {index // 5}", f"class {index}")
        for index in range(classes)
    )
    generator = np.random.default_rng(0)
    true = np.arange(cases) % classes
    near, far = (generator.integers(-reach, reach, cases) for reach in (5, classes))
    predicted = true + np.choose(generator.choice(3, cases, p=[0.6, 0.2, 0.2]), [0, near, far])
    predicted %= classes
    probabilities = generator.random((cases, classes), dtype=np.float32)
    probabilities[np.arange(cases), predicted] = classes / 2
    probabilities /= probabilities.sum(axis=1, keepdims=True)
    ids = np.arange(cases).astype(str)
    return Predictions(tree.classes, true, predicted, ids=ids, probabilities=probabilities), tree


def timed_click(page, click, expected_text: str) -> float:
    page.evaluate(WATCH, expected_text)
    click()
    page.wait_for_function("text => document.body.textContent.includes(text)", arg=expected_text)
    seconds = page.evaluate("window.answered")
    settle(page)
    return seconds


def matrix_seconds(browser, url: str, classes: int, clicks: int) -> tuple[float, list[float]]:
    """The time to open the page, and of each click: on the diagonal, whose cells are fullest."""
    page = browser.new_page(viewport={"width": 1920, "height": 2000})
    page.set_default_timeout(120_000)
    start = time.perf_counter()
    page.goto(url)
    canvas = page.locator(f'canvas[data-size="{classes}"]')
    canvas.wait_for()
    opening = time.perf_counter() - start
    settle(page)
    seconds = []
    for share in np.linspace(0.1, 0.9, clicks):
        offset = (int(share * classes) + 0.5) / classes * canvas.bounding_box()["width"]
        canvas.hover(position={"x": offset, "y": offset})
        true, predicted, amount = page.locator(".matrix .tip").inner_text().splitlines()
        names = true.removeprefix("True: "), predicted.removeprefix("Predicted: ")
        expected = f"{amount.split()[0]} cases of {names[0]} were called {names[1]}"
        seconds.append(timed_click(page, lambda: (page.mouse.down(), page.mouse.up()), expected))
    page.close()
    return opening, seconds


def empty_app_seconds(browser, folder: Path, clicks: int) -> list[float]:
    script, port = folder / "empty.py", free_port()
    script.write_text(EMPTY_APP, encoding="utf-8")
    command = [sys.executable, "-m", "streamlit", "run", str(script), f"--server.port={port}"]
    command += ["--server.address=127.0.0.1", "--server.headless=true"]
    command += ["--browser.gatherUsageStats=false", "--runner.postScriptGC=false"]
    with serving(command, port, folder) as server:
        page = browser.new_page()
        page.goto(server.url)
        settle(page)
        click = page.get_by_role("button", name="Count").click
        return [timed_click(page, click, f"Clicked {n + 1} times") for n in range(clicks)]


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--classes", type=int, nargs="+", default=[100, 1000])
    parser.add_argument("--cases", type=int, default=50_000)
    parser.add_argument("--clicks", type=int, default=9)
    arguments = parser.parse_args()
    results: dict[str, object] = {"cases": arguments.cases}
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        workspace = Workspace.open(Path(scratch) / "home")
        with app_server(workspace.root) as server:
            for classes in arguments.classes:
                predictions, tree = simulate(classes, arguments.cases)
                run = save_import(workspace, "simulated", PredictionFile(predictions), tree).id
                url = f"{server.url}/errors?run={run}"
                opening, seconds = matrix_seconds(browser, url, classes, arguments.clicks)
                results[f"open_seconds_{classes}"] = opening
                results[f"click_seconds_{classes}"] = statistics.median(seconds)
                results[f"slowest_click_seconds_{classes}"] = max(seconds)
        floor = empty_app_seconds(browser, Path(scratch), arguments.clicks)
        results["empty_app_click_seconds"] = statistics.median(floor)
    report(results, arguments.json)


if __name__ == "__main__":
    main()
