"""The main route, from a fresh workspace and at the usual budget."""

from playwright.sync_api import expect

from hierviz.saliency.overlap.scores import Scoring
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.overlaps import latest_overlaps
from hierviz.workspace.models.runs import list_runs
from tests.support.route import BESIDE, MOVED, NEW_NAME, WINDOW, Route
from tests.support.server import app_server


def test_it_takes_at_most_eight_clicks_and_no_scrolling(open_page, screenshot, tmp_path):
    moments = []

    def show(moment):
        moments.append(moment)
        if moment == "rest":
            screenshot(page, f"route-{moments.count('rest')}")

    with app_server(tmp_path) as server:
        page = open_page(server.url, **WINDOW)
        route = Route(page, show)
        drawn = route.follow()
        assert route.clicks <= 8
        assert moments.count("training") > 4  # The matrices changed before the runs had ended.

        runs = [run for run in list_runs(Workspace.open(tmp_path)) if not run.is_example]
        assert sorted(run.method for run in runs) == ["e2e", "nscl", "scl"]
        for run in runs:
            assert set(run.tree.paths) == drawn
            expect(page.locator(".st-key-figure_severity-per-level")).to_contain_text(run.label)
        overlaps = [latest_overlaps(run.workspace, run.id, "validation") for run in runs]
        assert len({tuple(each.cases["id"]) for each in overlaps}) == 1
        scores = page.locator(".st-key-figure_scores-over-seeds")
        for each in overlaps:
            expect(scores).to_contain_text(f"{each.table(Scoring())['iou'].mean():.3f}")
        groups = {path[-1]: path[-2] for path in drawn}
        assert groups[MOVED] == groups[BESIDE]
        assert NEW_NAME in groups.values()
        page.close()
