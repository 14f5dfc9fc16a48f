"""The main route, from the start page to three models' saliency overlap, as a visitor goes it."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from playwright.sync_api import Locator, Page, expect

from tests.support.actions import tree_node
from tests.support.dragging import centre, drag, drawn_paths, leaf
from tests.support.server import settle

WINDOW = {"width": 1440, "height": 900}
MOVED, BESIDE = "Coat", "Pullover"
RENAMED, NEW_NAME = "Sneaker", "things to walk in"
_MOST_TRAINING_MS = 900_000
_COMPARED = (
    ".st-key-verdict h3",
    ".matrix canvas",
    ".st-key-figure_severity-per-level",
    ".st-key-figure_scores-over-seeds",
)
# What the three matrices hold, or true once the runs can be compared. It waits for a change.
_TRAINING = """(before) => {
    if (document.querySelector(".st-key-compare_watched button:enabled")) return true;
    const plots = [...document.querySelectorAll("[class*=st-key-watched_] .js-plotly-plot")];
    const now = plots.map((plot) => plot.querySelector(".heatmaplayer")?.textContent).join();
    return plots.length === 3 && now !== before && now;
}"""


@dataclass
class Route:
    """Nothing is scrolled to: whatever is pressed or looked at must be wholly on the screen.

    `show` is called whenever there is something new to see: "move", "rest" or "training".
    """

    page: Page
    show: Callable[[str], None] = lambda moment: None
    clicks: int = 0
    """Every press of the mouse's button, so a drag is one and a double click two."""

    def follow(self) -> set[tuple[str, ...]]:
        """Returns the tree as it was drawn when training began."""
        self._rest()
        self._click(self.page.get_by_role("link", name="Shape a tree and train"))
        self._edit_the_tree()
        drawn = drawn_paths(self.page)
        self._click(self.page.get_by_role("button", name="Train all three"))
        self._watch()
        self._click(self.page.get_by_role("button", name="Compare them"))
        expect(self.page.locator(".matrix canvas")).to_have_count(3)
        self._rest(*_COMPARED)
        self._click(self.page.get_by_role("button", name="Score saliency overlap"))
        self.page.get_by_role("link", name="Their maps").wait_for(timeout=_MOST_TRAINING_MS)
        expect(self.page.get_by_role("button", name="Stop")).to_have_count(0)
        self._rest(*_COMPARED)
        return drawn

    def _edit_the_tree(self) -> None:
        page = self.page
        expect(leaf(page, MOVED)).to_be_visible()
        self._rest(".editor .board", ".editor .map")
        cut = page.get_by_role("slider").last
        next_fork = page.locator(".editor").evaluate(
            """({ editor: { dendrogram: { forkXs, cuts }, counts } }) =>
                (forkXs[counts.at(-2) - 1] + forkXs[counts.at(-2)]) / 2 - cuts.at(-2)"""
        )
        self._drag(cut, centre(cut) + next_fork)
        self._drag(leaf(page, MOVED), centre(leaf(page, BESIDE)))

        [path] = (path for path in drawn_paths(page) if path[-1] == RENAMED)
        self._click(tree_node(page, *path[:-1]).locator(".name"), 2)
        for word in re.findall(r"\w+ ?", NEW_NAME):
            page.keyboard.type(word)
            self.show("move")
        page.keyboard.press("Enter")
        self._rest()

    def _watch(self) -> None:
        matrices = ""
        while matrices is not True:
            changed = self.page.wait_for_function(
                _TRAINING, arg=matrices, polling=200, timeout=_MOST_TRAINING_MS
            )
            matrices = changed.json_value()
            self.show("training")
        self._rest("[class*=st-key-watched_]")

    def _click(self, target: Locator, count: int = 1) -> None:
        self._see(target)
        at = centre(target)
        self.page.mouse.move(at.real, at.imag)
        self.show("move")
        self.page.mouse.click(at.real, at.imag, click_count=count)
        self.clicks += count

    def _drag(self, source: Locator, end: complex) -> None:
        self._see(source)
        drag(self.page, centre(source), end, steps=7, on_step=lambda: self.show("move"))
        self.clicks += 1
        self._rest()

    def _rest(self, *selectors: str) -> None:
        expect(self.page.locator(".editor[aria-busy=true]")).to_have_count(0)
        settle(self.page)
        for selector in selectors:
            expect(self.page.locator(selector).first).to_be_attached()
            for each in self.page.locator(selector).all():
                self._see(each)
        self.show("rest")

    def _see(self, target: Locator) -> None:
        expect(target).to_be_in_viewport(ratio=0.99)
        assert self.page.get_by_test_id("stMain").evaluate("main => main.scrollTop") == 0
