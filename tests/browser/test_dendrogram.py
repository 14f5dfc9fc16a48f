"""The dendrogram is the tree: whatever is done to it, what is drawn is what is saved."""

import pytest
from playwright.sync_api import expect

from hierviz.hierarchy.builtin import builtin_tree
from hierviz.hierarchy.embeddings.vectors import vectors_from_tree
from hierviz.hierarchy.tree import Hierarchy
from hierviz.workspace.home import Workspace
from hierviz.workspace.trees import load_tree, save_tree
from tests.support.actions import rename
from tests.support.actions import tree_node as node
from tests.support.dragging import centre, drag, drawn_paths, leaf
from tests.support.legibility import legibility_faults
from tests.support.server import settle

FASHION = builtin_tree("fashion")
TOPS, BAGS = ("clothing", "tops"), ("shoes and bags", "bags")


@pytest.fixture
def opened(server, open_page, request):
    """Saves a tree and opens it. `saved()` is the stored tree, which must be the one drawn."""
    workspace, name = Workspace.open(server.home), request.node.name

    def open_tree(tree=FASHION, vectors=None, width=1440, **options):
        save_tree(workspace, name, tree, revision=None, vectors=vectors)
        page = open_page(f"{server.url}/hierarchy?tree=saved:{name}", width=width, **options)

        def saved():
            expect(page.locator(".editor")).to_have_attribute("aria-busy", "false")
            settle(page)
            stored = load_tree(workspace, name).hierarchy
            assert drawn_paths(page) == set(stored.paths)
            return stored

        return page, saved

    return open_tree


@pytest.mark.parametrize("touch", [False, True])
def test_leaves_branches_and_cuts_are_dragged(opened, screenshot, touch):
    page, saved = opened(touch=touch, dark=touch)
    assert saved() == FASHION
    expect(page.locator(".stage")).to_have_text(["stage 1", "stage 2", "stages 3 and 4"])

    drag(page, centre(leaf(page, "Coat")), centre(leaf(page, "Bag")), touch=touch)
    assert (*BAGS, "Coat") in saved().paths
    drag(page, centre(node(page, *BAGS)), centre(node(page, "clothing")), touch=touch)
    assert ("clothing", "bags", "Coat") in saved().paths

    forks = page.locator(".editor .fork")
    held = forks.evaluate_all("forks => forks.map(f => f.members.map(member => member.name))")
    shirts = next(at for at, names in enumerate(held) if set(names) == {"Shirt", "T-shirt/top"})
    drag(page, centre(forks.nth(shirts)), centre(leaf(page, "Dress")), touch=touch)
    dresses = ("clothing", "trousers and dresses")
    assert {(*dresses, "Shirt"), (*dresses, "T-shirt/top")} < set(saved().paths)

    cut, before = page.get_by_role("slider", name="Groups at level 2"), saved()
    drag(page, centre(cut), centre(cut) + 260, touch=touch)
    finer = saved()
    assert before.group_counts[1] < finer.group_counts[1] < 10
    assert finer.group_names(0) == before.group_names(0)
    screenshot(page, f"dendrogram-{'dark' if touch else 'light'}")
    assert legibility_faults(page) == []

    drag(page, centre(cut), complex(1400, centre(cut).imag), touch=touch)
    assert saved().depth == 2
    expect(page.locator(".stage")).to_have_text(["stage 1", "stages 2, 3 and 4"])
    for _ in range(2):
        page.get_by_role("button", name="Undo").click()
        settle(page)
    assert saved() == before


def test_every_edit_is_made_by_the_keyboard_alone(opened):
    page, saved = opened()

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return saved()

    def walk_to(name):
        page.locator(".board").focus()
        for key in ["ArrowRight"] * 3 + ["ArrowUp"] * 9 + ["ArrowDown"] * 9:
            page.keyboard.press(key)
            if page.locator(".editor .selected").inner_text() == name:
                return
        pytest.fail(f"The arrow keys do not reach {name}.")

    walk_to("Coat")
    press("Control+x")
    walk_to("Bag")
    assert (*BAGS, "Coat") in press("Enter").paths
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("F2")
    page.keyboard.type("outdoors\n")
    assert ("shoes and bags", "outdoors", "Coat") in saved().paths
    assert ("shoes and bags", "Coat", "Coat") in press("Delete").paths
    assert press("Control+z", "Control+z", "Control+z") == FASHION

    walk_to("Dress")
    assert ("clothing", "trousers and dresses", "Dress") not in press("Alt+ArrowDown").paths
    assert press("Control+z") == FASHION

    page.get_by_role("slider", name="Groups at level 2").focus()
    assert press("ArrowLeft").group_counts == (2, 3, 10)
    assert press("ArrowRight") == FASHION  # With the names that its groups had.
    assert press("Delete").group_counts == (2, 10)


def test_the_map_has_the_groups_colours_and_follows_the_selection(opened):
    page, saved = opened()
    spots = page.locator(".map .spot")

    def colour(name):
        return page.locator(f".spot[data-key$='\"{name}\"]']").get_attribute("fill")

    expect(spots).to_have_count(10)
    assert colour("Coat") == colour("Shirt") != colour("Bag")
    node(page, *TOPS).locator(".name").click()
    expect(page.locator(".map .chosen")).to_have_count(4)
    page.locator(".spot[data-key*=Coat]").click()
    expect(page.locator(".editor .selected")).to_have_text("Coat")
    page.get_by_role("button", name="Move", exact=True).click()
    leaf(page, "Bag").click()
    assert (*BAGS, "Coat") in saved().paths
    assert colour("Coat") == colour("Bag")

    gap = page.locator(".fork").last
    page.mouse.dblclick(centre(gap).real + 12, page.locator(".branches").bounding_box()["y"] + 4)
    assert saved().depth == 4


def test_a_class_shows_its_pictures_under_the_pointer(opened):
    page, _ = opened()
    page.wait_for_function("e => e.editor.data.examples.length", arg=page.query_selector(".editor"))
    for name in ("Bag", "Coat"):
        leaf(page, name).hover()
        expect(page.locator(".editor .tip b")).to_have_text(name)
        expect(page.locator(".editor .tip img")).not_to_have_js_property("naturalWidth", 0)
    page.mouse.move(0, 0)
    expect(page.locator(".editor .tip")).to_be_hidden()


@pytest.mark.parametrize("depth", [4, 14])
def test_a_large_tree_opens_as_boxes_with_its_classes_in_sight(opened, screenshot, depth):
    tree = Hierarchy.from_paths(
        (*(f"group {n * (level + 2) ** 2 // 300}" for level in range(depth - 1)), f"class {n}")
        for n in range(300)
    )
    page, saved = opened(tree, vectors_from_tree(tree), width=1280)
    expect(leaf(page, "class 0")).to_be_in_viewport(ratio=1)
    assert page.locator(".board").evaluate("board => board.scrollWidth <= board.clientWidth")
    screenshot(page, f"boxes-{depth}")
    rename(node(page, "group 0"), "first")
    expect(node(page, "first")).to_be_attached()

    page.get_by_role("button", name="Dendrogram").click()
    page.reload()
    assert "first" in saved().group_names(0)
    expect(page.locator(".editor .group").first).to_be_in_viewport()  # Its middle is far below.
    screenshot(page, f"dendrogram-{depth}")
