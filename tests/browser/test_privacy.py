"""Nothing leaves this machine, names stay text, and a classroom keeps its browsers apart.

`open_page` records every request, and fails a test whose page asked another host for anything.
"""

import http.client
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus

from hierviz.data.spec import DataSpec
from hierviz.hierarchy.builtin import builtin_tree
from hierviz.hierarchy.tree import Hierarchy
from hierviz.runs.train.execute import execute_run
from hierviz.runs.train.prepare import create_run
from hierviz.ui.router import PAGES
from hierviz.workspace.data.listed import save_spec
from hierviz.workspace.home import Workspace
from hierviz.workspace.trees import save_tree
from tests.support.actions import go_to, rename, tree_node
from tests.support.protocol_client import new_browser
from tests.support.runs import tiny_run, tiny_settings
from tests.support.server import app_server, settle

# Another loopback address counts as another host, and a slip here would still harm nobody.
ELSEWHERE = "http://127.0.0.2:9"
HOSTILE = [
    f"![a]({ELSEWHERE}/a.png)",
    f'<img src="{ELSEWHERE}/b.png"><b>b</b>',
    f'<a href="{ELSEWHERE}">$x^2$</a> :red[c]',
    f"=1+1 {ELSEWHERE}/d </script>",
]
RENDERED = f'img[src*="{ELSEWHERE}"], a[href*="{ELSEWHERE}"], a[*|href*="{ELSEWHERE}"], .katex'


def test_hostile_names_stay_text_on_every_page_and_tab(server, open_page, screenshot, tmp_path):
    workspace, settings = Workspace.open(server.home), tiny_settings(tmp_path)
    np.savez(tmp_path / "named.npz", **np.load(settings.data.source), class_names=HOSTILE)
    data = DataSpec(source=str(tmp_path / "named.npz"))
    tree = Hierarchy.from_paths((HOSTILE[n // 2], name) for n, name in enumerate(HOSTILE))
    save_spec(workspace, HOSTILE[0], data)
    save_tree(workspace, HOSTILE[0], tree, revision=None)
    for name in HOSTILE[:2]:
        named = settings.model_copy(update={"data": data, "name": name})
        execute_run(workspace, create_run(workspace, named, tree=tree, tree_name=HOSTILE[0]))

    page = open_page(f"{server.url}/data?data={HOSTILE[0]}&tree={HOSTILE[0]}")
    for title in ("Data", "Hierarchy", "Train", "Errors", "Saliency", "Compare"):
        go_to(page, title)
        assert f"![a]({ELSEWHERE}/a.png)" in page.inner_text("body").replace("\u2060", "")
        for tab in [None, *page.get_by_role("tab").all()]:
            if tab:
                tab.click()
                settle(page)
            assert page.locator(RENDERED).count() == 0, title
            assert page.get_by_test_id("stException").count() == 0, title
        screenshot(page, f"hostile-{title.lower()}")
    sockets = psutil.Process(server.process.pid).net_connections()
    assert {place.ip for one in sockets for place in (one.laddr, one.raddr) if place} == {
        "127.0.0.1"
    }


@pytest.mark.parametrize(("host", "status"), [("localhost", 200), ("rebound.example", 400)])
def test_the_server_answers_only_to_its_own_names(server, host, status):
    connection = http.client.HTTPConnection(urlsplit(server.url).netloc)
    connection.request("GET", "/", headers={"Host": host})
    assert connection.getresponse().status == status


def test_a_page_from_another_site_cannot_connect(server):
    with pytest.raises(InvalidStatus, match="403"):
        new_browser(server.url, origin="http://other.example")


def test_a_classroom_shows_the_samples_and_each_browser_its_own_work(
    open_page, screenshot, workspace, tmp_path
):
    save_tree(workspace, "the teacher's", builtin_tree("fashion"), revision=None)
    private = tiny_run(workspace, tmp_path)
    before = sorted(workspace.root.rglob("*"))
    with app_server(workspace.root, "--classroom") as server:
        first = open_page(f"{server.url}/hierarchy")
        rename(first.locator(".editor .group").first, "mine")
        expect(tree_node(first, "mine")).to_be_visible()
        settle(first)
        first.reload()
        expect(tree_node(first, "mine")).to_be_visible()

        second = open_page(f"{first.url}&run={private.id}&view=add")
        expect(second.get_by_text("The chosen tree cannot be opened")).to_be_visible()
        second.get_by_role("button", name="Start a new tree").click()
        expect(second.locator(".editor .class")).to_have_count(10)
        expect(tree_node(second, "mine")).to_have_count(0)
        for name in PAGES:
            go_to(second, name.title())
            text = second.inner_text("body")
            assert "teacher's" not in text
            assert private.label not in text
            assert second.locator("input[type=file], input[placeholder*=path]").count() == 0
            assert second.get_by_test_id("stException").count() == 0
        second.goto(f"{server.url}/errors")
        expect(second.locator(".matrix canvas")).to_be_visible()
        screenshot(second, "classroom")
        first.close()
        second.close()
    assert sorted(workspace.root.rglob("*")) == before
