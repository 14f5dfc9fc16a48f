"""Driving the real app's pages without a browser."""

import json
from secrets import token_hex

from streamlit.components.v2.bidi_component.main import _make_trigger_id
from streamlit.testing.v1 import AppTest

from hierviz.app_files import APP_ROOT


def open_app(page, **query):
    """A page by its URL name, in the test's own workspace, with these URL parameters."""
    app = AppTest.from_file(APP_ROOT / "app.py", default_timeout=120)
    app.switch_page(f"pages/{page}.py")
    app.query_params.update(query)
    return ran(app)


def ran(app_or_widget):
    app = app_or_widget.run()
    assert not app.exception
    return app


def viewer_of(app):
    """What the page's last viewer is given to draw."""
    drawn = [each.proto for each in app.get("bidi_component")]
    return json.loads([each for each in drawn if "viewer" in each.component_name][-1].json)


def tile_ids(app):
    return [tile["id"] for tile in viewer_of(app)["tiles"]]


def labelled(widgets, label):
    """The widget with this label, or else the first whose label starts with it."""
    starting = [widget for widget in widgets if widget.label.startswith(label)]
    return min(starting, key=lambda widget: widget.label != label)


def edit_tree(app, action, **details):
    """Send what the tree editor sends for an edit. AppTest has no way of its own to do that."""
    [editor] = (one.proto for one in app.get("bidi_component") if "editor" in one.proto.id)
    event = {"action": action, "id": token_hex(), "retries": 0, **details}
    states = app._tree.get_widget_states()
    trigger = states.widgets.add(id=_make_trigger_id(editor.id, "events"))
    trigger.json_trigger_value = json.dumps([{"event": "edit", "value": event}])
    assert not app._run(states).exception
    return app
