"""The roles of a table of boxes, shown and changed on the Saliency page."""

from hierviz.workspace.data.regions import box_choices
from tests.support.driving import labelled, open_app, ran
from tests.support.planted import train
from tests.support.runs import write_photos


def test_a_role_that_is_chosen_makes_the_boxes_usable_and_is_recalled(workspace, tmp_path):
    write_photos(tmp_path / "photos")
    run = train(workspace, tmp_path / "photos", "e2e", budget=0.02)
    cases = run.predictions()
    rows = [f"{case},0.1,0.1,0.5,0.5" for case in cases.ids]
    for name in ("may.csv", "june.csv"):
        (tmp_path / name).write_text("\n".join(["Bild,x,y,width,height", *rows]))
    app = open_app("saliency", run=run.id)
    ran(labelled(app.text_input, "Region file").set_value(str(tmp_path / "may.csv")))
    ran(labelled(app.selectbox, "Role of Bild").set_value("id"))
    ran(labelled(app.button, "Use these regions").click())
    assert not app.error
    assert any(f"the true class of {len(cases)} images" in each.value for each in app.caption)
    assert box_choices(workspace, [tmp_path / "june.csv"]) == ("id=Bild",)
