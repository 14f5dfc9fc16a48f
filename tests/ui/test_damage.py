import numpy as np

from hierviz.hierarchy.tree import Hierarchy
from hierviz.workspace.models.examples import OFFERED_MARKER
from hierviz.workspace.models.imports import list_imports
from hierviz.workspace.reviews.settings import SavedSettings
from hierviz.workspace.trees import save_tree
from tests.support.chest_predictions import FINDINGS, chest_table, import_table
from tests.support.driving import labelled, open_app, ran

TREE = Hierarchy.from_paths([("ab"[place % 2], name) for place, name in enumerate(FINDINGS)])


def said(elements):
    return " ".join(each.value for each in elements).replace("\\", "")


def test_pages_and_commands_name_what_is_damaged_and_go_on(workspace, hierviz_command):
    (workspace.root / OFFERED_MARKER).touch()
    other, run = (import_table(workspace, chest_table(), name, TREE) for name in ("other", "one"))
    save_tree(workspace, "nih14", TREE, revision=None)
    SavedSettings(workspace, run, TREE, FINDINGS).save(costs=1 - np.eye(6))
    patterns = ("trees/*", "reviews/costs-*", f"imports/{other}/test.npz")
    tree, costs, answers = (next(workspace.root.glob(each)) for each in patterns)
    for path in (tree, costs, answers):
        path.write_bytes(path.read_bytes()[:40])

    scored = hierviz_command("score", run, "--saved")
    assert (scored.status, f"{costs} is damaged" in scored.stderr) == (0, True)
    refused = hierviz_command("score", run, "--tree", "nih14")  # Not the built-in of that name.
    assert (refused.status, f"{tree} is damaged" in refused.stderr) == (2, True)
    assert f"{tree} is damaged" in said(open_app("errors", run=run, tree="saved:nih14").error)

    compared = open_app("compare", run=run)
    assert (len(compared.error), str(answers) in said(compared.warning)) == (0, True)
    app = open_app("errors", run=run, view="report")
    assert not app.error
    assert all(str(path) in said(app.warning) for path in (tree, costs, answers))
    assert "costs is damaged, so it is not used" in said(app.info)
    ran(labelled(app.button, "Move it away").click())
    assert str(costs) not in said(app.warning) + said(app.info)
    assert [kept.stat().st_size for kept in costs.parent.glob(f"{costs.name}*")] == [40]
    assert len(list_imports(workspace)) == 2
