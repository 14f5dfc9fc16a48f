from pathlib import Path

import pytest

from hierviz.hierarchy.tree import Hierarchy
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.imports import save_import
from hierviz.workspace.models.results import list_results, read_result_file
from tests.support.driving import labelled, open_app, ran, tile_ids
from tests.support.images import write_image


@pytest.fixture
def form(tmp_path):
    def filled(scores, truth):
        app = open_app("data", view="predictions")
        for label, text in {"Predictions file": scores, "Truth table": truth}.items():
            (tmp_path / f"{label}.csv").write_text(text)
            app = ran(labelled(app.text_input, label).set_value(str(tmp_path / f"{label}.csv")))
        return app

    return filled


def test_the_user_pairs_a_finding_and_picks_the_patient_from_the_truth(form):
    app = form(
        "film,Wet lung,Mass\nc,0.1,0.8\nb,0.7,0.2\na,0.9,0.1\n",
        "exam,who,Edema,Mass\na,x,1,0\nb,x,1,0\nc,y,0,1\n",
    )
    assert "3 of 3 rows of scores matched" in app.success[0].value
    assert "Wet lung" in app.warning[0].value
    app = ran(labelled(app.selectbox, "Wet lung").set_value("Edema"))
    app = ran(labelled(app.selectbox, "Role of who").set_value("group"))
    assert not app.warning
    ran(labelled(app.button, "Import and review").click())
    scores = list_results(Workspace.open())[0].findings()
    assert (scores.findings, scores.groups.tolist()) == (("Wet lung", "Mass"), list("yxx"))
    assert scores.truth.tolist() == [[0, 1], [1, 0], [1, 0]]


def test_tables_that_cannot_be_joined_unaided_wait_for_the_users_columns(form):
    app = form(
        "study,Edema,Mass\ns1,0.1,0.8\ns1,0.2,0.7\ns2,0.9,0.1\ns3,0.5,0.5\n",
        "exam,Edema,Mass\ns2,1,0\ns1,0,1\n",
    )
    assert "is there twice" in app.error[0].value
    app = ran(labelled(app.selectbox, "Role of study").set_value("id"))
    assert not app.error
    assert "3 of 4 rows of scores matched" in app.warning[0].value


def test_a_folder_gives_the_cases_their_images_whatever_the_ending(form, tmp_path):
    app = form(
        "film,Edema,Mass\na.png,0.1,0.8\nb.png,0.7,0.2\nc.png,0.2,0.9\n",
        "film,Edema,Mass\na.png,1,0\nb.png,0,1\nc.png,1,1\n",
    )
    films = tmp_path / "archive" / "films"
    for name in ("2019/a.jpg", "2020/c.png", "2020/other.png"):
        write_image(films / name)
    (empty := tmp_path / "archive" / "empty").mkdir()
    for folder, cause in ((films / "none", "There is no folder"), (empty, "named like a case")):
        app = ran(labelled(app.text_input, "Folder of the images").set_value(str(folder)))
        assert cause in app.error[0].value
    app = ran(labelled(app.text_input, "Folder of the images").set_value(f'"{films}"'))
    assert "It has the images of 2 of the 3 cases." in [each.value for each in app.caption]
    ran(labelled(app.button, "Import and review").click())
    result = list_results(Workspace.open())[0]
    expected = [(films / "2019/a.jpg").resolve(), "", (films / "2020/c.png").resolve()]
    assert result.findings().paths.tolist() == list(map(str, expected))
    filtered = {"view": "worst", "list": "worst-cases", "list_where": "With an image"}
    shown = tile_ids(open_app("errors", run=result.id, **filtered))
    assert "a.png" in shown
    assert "b.png" not in shown


def test_every_view_takes_answers_that_are_groups(workspace, tmp_path):
    tree = Hierarchy.from_paths([("pet", "cat"), ("pet", "dog"), ("tree", "oak")])
    (tmp_path / "vendor.csv").write_text("true,predicted\ncat,cat\ndog,pet\noak,\noak,dog\n")
    content = read_result_file(tmp_path / "vendor.csv", tree)
    run, _ = (save_import(workspace, name, content, tree).id for name in "ab")
    shown = {}
    for view in ("overview", "tree", "severity", "worst", "remedies", "pair", "report"):
        app = open_app("errors", run=run, view=view, remedy="back-off")
        assert not app.error
        shown[view] = " ".join(text.value for text in [*app.markdown, *app.caption])
    assert "wrong in 1 of 4 cases, and in 2 more" in shown["overview"].replace("\\", "")
    assert "its reach is 62.5%" in shown["remedies"].replace("\\", "")


@pytest.mark.parametrize(
    ("files", "shown"),
    [
        (["answer-confidence.csv"], "80 cases in 2 classes, 96.2%"),
        (["class-list/predictions.csv", None, "class-list/labels.txt"], "75.0% of them right"),
        (["two-tables/submission.csv", "two-tables/solution.csv"], "40 cases in 3 classes, 80.0%"),
        (["one-hot/submission.csv", "one-hot/truth.csv"], "with class probabilities"),
        (["numbered-labels/predictions.csv"], "75.0% of them right"),
        (
            ["score-named-as-truth/submission.csv", "score-named-as-truth/truth.csv"],
            "60 cases scored",
        ),
        (["row-a-box/scores.csv", "row-a-box/truth.csv"], "40 cases scored for 1 finding"),
    ],
)
def test_predictions_as_published_are_imported(shared_data, files, shown):
    app = open_app("data", view="predictions")
    for label, name in zip(["Predictions file", "Truth table", "Class list"], files, strict=False):
        if name is not None:
            path = shared_data.parent / "cases/published" / name
            app = ran(labelled(app.text_input, label).set_value(str(path)))
    assert shown in " ".join(text.value for text in app.markdown).replace("*", "")
    ran(labelled(app.button, "Import and review").click())
    assert list_results(Workspace.open())[0].name == Path(files[0]).stem
