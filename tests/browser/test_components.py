"""Components alone on a blank page, with no server behind them."""

import pytest

from hierviz.app_files import APP_ROOT

UI = APP_ROOT / "hierviz" / "ui"
STOPS = [[0, 0.5, 0.9], [0.5, 1, 0.5], [1, 1, 0.1]]
CURVE = {
    "result": "run",
    "finding": "Edema",
    "stops": STOPS,
    "others": [],
    "saved": STOPS[0],
    "handled": None,
    "colours": ["blue", "red"],
}


@pytest.fixture
def component(browser, tmp_path):
    page = browser.new_page(has_touch=True)
    (blank := tmp_path / "blank.html").touch()
    page.goto(blank.as_uri())  # `about:blank` has no session storage.

    def load(html, *scripts):
        page.set_content(html)
        code = "".join((UI / name).read_text(encoding="utf-8") for name in scripts)
        page.add_script_tag(content=code.replace("export default function", "function mount"))
        return page

    yield load
    page.close()


@pytest.fixture
def curve(component):
    html = (UI / "errors/curve.html").read_text(encoding="utf-8")
    page = component(html, "outbox.js", "errors/curve.js")
    page.evaluate("window.sent = {}")
    send(page)
    return page


def send(page, **changes):
    page.evaluate(
        """data => mount({
            data, parentElement: document, setTriggerValue: (_, move) => sent[move.id] = move,
        })""",
        CURVE | changes,
    )


def test_the_curve_is_drawn_again_when_the_labels_change(curve):
    before = curve.locator(".own").get_attribute("d")
    send(curve, stops=[[0, 1, 0.9], [1, 1, 0.1]], saved=[0, 1, 0.9])
    assert curve.locator(".own").get_attribute("d") != before


def test_the_latest_threshold_is_sent_once_the_one_before_is_acknowledged(curve):
    for key in ("ArrowRight", "ArrowLeft", "PageUp"):
        curve.get_by_role("slider").press(key)
    [first] = curve.evaluate("Object.keys(sent)")
    send(curve, handled=first, saved=STOPS[1])
    assert curve.evaluate("Object.values(sent).map(move => move.threshold)") == [0.5, 0.1]
    assert curve.locator(".readout").inner_text().startswith("At 0.1:")


def test_each_drag_of_a_finger_pans_from_where_it_touched(component):
    html = """<canvas style="width: 400px; height: 400px; touch-action: none"></canvas>
        <p class="readout"></p><input class="level"><input class="width">"""
    page = component(html, "viewer/film.js", "viewer/stage.js")
    page.evaluate(
        """() => {
            const film = new Film(new ArrayBuffer(16), {
                shape: [4, 4, 1], bytes: 1, slope: 1, intercept: 0, window: { centre: 1, width: 2 },
            });
            (window.stage = new Stage(document)).show("case", film, [], null);
        }"""
    )
    finger = page.context.new_cdp_session(page)
    for start in (50, 250):
        for kind, by in (("touchStart", 0), ("touchMove", 30), ("touchMove", 60), ("touchEnd", 60)):
            points = [] if kind == "touchEnd" else [{"x": start + by, "y": 100}]
            finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
    assert page.evaluate("stage.placed.left") == 120
