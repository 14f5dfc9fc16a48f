"""Dragging in the tree editor by mouse or by finger, and reading the tree from its picture."""

# Each class's path, by following the drawn branches to the root and reading the names on them.
_READ = r"""(editor) => {
    const edges = [...editor.querySelectorAll(".branches path")]
        .flatMap((path) => path.getAttribute("d").split("M").slice(1))
        .map((edge) => edge.split(/[ VQH]/).map(Number))
        .map((n) => ({ from: `${n[0]} ${n[1]}`, to: `${n[7]} ${n[6]}`, x: n[7], y: n[6] }));
    const parents = new Map(edges.map(({ from, to }) => [to, from]));
    const endAt = ({ style }) => edges.find(({ x, y }) =>
        Math.hypot(x - parseFloat(style.left), y - parseFloat(style.top)) < 0.5).to;
    const labels = [...editor.querySelectorAll(".node")].map((label) => [endAt(label), label]);
    const names = new Map(labels.map(([end, label]) => [end, label.lastChild.textContent]));
    const pathTo = (end) => (end ? [...pathTo(parents.get(end)), names.get(end) ?? []].flat() : []);
    return labels.filter(([, label]) => label.matches(".class")).map(([end]) => pathTo(end));
}"""


def drawn_paths(page) -> set[tuple[str, ...]]:
    return set(map(tuple, page.locator(".editor").evaluate(_READ)))


def leaf(page, name):
    return page.locator(".editor .class").filter(has=page.get_by_text(name, exact=True))


def centre(locator) -> complex:
    box = locator.bounding_box()
    return complex(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def drag(page, start: complex, end: complex, *, touch=False, steps=4, on_step=lambda: None) -> None:
    """Touch needs a page that was opened with `has_touch`."""
    points = [start + (end - start) * step / steps for step in range(steps + 1)]
    finger = page.context.new_cdp_session(page) if touch else None
    for step, point in enumerate(points):
        if finger:
            kind, at = "touchMove" if step else "touchStart", {"x": point.real, "y": point.imag}
            finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [at]})
        else:
            page.mouse.move(point.real, point.imag)
            if step == 0:
                page.mouse.down()
        on_step()
    if finger:
        finger.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    else:
        page.mouse.up()
