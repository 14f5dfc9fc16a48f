"""A click on the Train page when idle and while training, and what clicking costs the training.

The click changes the chosen methods, and lasts until the page shows the new choice. Training is
timed by its whole epochs: in a command with no server, then in the app while being clicked at,
at the same thread count.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import argument_parser, report
from playwright.sync_api import Page

from hierviz.networks.threads import app_threads
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.runs import Run, list_runs
from tests.support.server import app_server, chromium, settle

# Timed inside the page, so that Playwright's own polling is not counted.
_CLICK = """async () => {
    const named = (text) => [...document.querySelectorAll('button')].find(
        (button) => button.innerText.trim() === text);
    const start = () => document.querySelector('.st-key-train_chosen button')?.innerText;
    const idle = () => document.querySelector('[data-test-script-state="notRunning"]');
    const before = start(), began = performance.now();
    named('SCL').click();
    while (start() === before || !idle()) await new Promise((wake) => setTimeout(wake, 5));
    return (performance.now() - began) / 1000;
}"""


def click_seconds(page: Page, pause: float) -> float:
    time.sleep(pause)
    return float(page.evaluate(_CLICK))


def epoch_seconds(run: Run) -> float:
    """The first epoch is left out: it pays for loading torch's kernels."""
    if run.status != "done":
        raise RuntimeError(f"The run is {run.status}: {run.error}")
    return statistics.mean(epoch.seconds for epoch in run.history[1:])


def train_alone(home: Path, epochs: int) -> Run:
    command = [sys.executable, "-m", "hierviz", "train", "--data", "fashion", "--method", "e2e"]
    command += ["--budget", str(epochs), "--threads", str(app_threads())]
    environment = {**os.environ, "HIERVIZ_HOME": str(home)}
    subprocess.run(command, env=environment, check=True, capture_output=True)
    return list_runs(Workspace.open(home))[0]


def measure(home: Path, epochs: int, idle_clicks: int, pause: float) -> dict[str, object]:
    alone, workspace = train_alone(home, epochs), Workspace.open(home)
    with app_server(home) as server, chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(120_000)
        page.goto(f"{server.url}/train?custom=1")
        settle(page)
        page.get_by_test_id("stButtonGroup").get_by_text("NSCL", exact=True).click()
        page.locator("summary").filter(has_text="Settings").click()
        budget = page.get_by_label("Compute, in epochs of a flat model")
        budget.fill(str(epochs))
        budget.press("Enter")
        settle(page)
        # An odd number of clicks leaves E2E alone chosen; the first one warms up.
        idle = [click_seconds(page, pause) for _ in range(idle_clicks // 2 * 2 + 1)][1:]

        page.get_by_role("button", name="Train E2E").click()
        page.get_by_role("button", name="Stop").first.wait_for()
        busy = []
        while (run := list_runs(workspace)[0]).is_active:
            if run.history:
                busy.append(click_seconds(page, pause))
            else:
                time.sleep(0.1)
    return {
        "threads": run.state.threads,
        "clicks_while_training": len(busy),
        "idle_click_seconds": statistics.median(idle),
        "training_click_seconds": statistics.median(busy),
        "click_ratio": statistics.median(busy) / statistics.median(idle),
        "epoch_seconds_alone": epoch_seconds(alone),
        "epoch_seconds_while_clicking": epoch_seconds(run),
        "training_speed_kept": epoch_seconds(alone) / epoch_seconds(run),
    }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--epochs", type=int, default=12, help="2 or more")
    parser.add_argument("--idle-clicks", type=int, default=14)
    parser.add_argument("--pause", type=float, default=1.0, help="seconds between clicks")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        results = measure(Path(folder), arguments.epochs, arguments.idle_clicks, arguments.pause)
    report(results, arguments.json)


if __name__ == "__main__":
    main()
