import numpy as np

from hierviz.metrics.costs import screening_costs
from hierviz.workspace.reviews.settings import SavedSettings
from tests.support.chest_predictions import FINDINGS, chest_table, import_table
from tests.support.driving import labelled, open_app, ran
from tests.support.predictions import CHEST, EDEMA


def test_derived_costs_follow_the_normal_class_and_typed_ones_stay(workspace):
    run = import_table(workspace, chest_table(), tree=CHEST)
    saved = SavedSettings(workspace, run, CHEST, FINDINGS)
    saved.save(normal="No Finding")
    app = open_app("errors", run=run, view="remedies")

    def fill_in(missed):
        labelled(app.number_input, "A missed").set_value(missed)
        ran(labelled(app.button, "Fill in").click())

    def assert_costs(normal, missed):
        expected = screening_costs(CHEST, normal, missed=missed)
        expected[EDEMA, 0] = 15
        np.testing.assert_array_equal(saved.load().costs, expected)

    fill_in(5)
    ran(labelled(app.selectbox, "Level").set_value(2))
    classes = labelled(app.selectbox, "but is called").options
    labelled(app.selectbox, "When it is truly").set_value(classes.index("Edema"))
    labelled(app.selectbox, "but is called").set_value(classes.index("No Finding"))
    labelled(app.number_input, "it costs").set_value(15)  # What it would cost anyway, for now.
    ran(labelled(app.button, "Set").click())

    ran(labelled(app.selectbox, "Normal class").set_value("Cardiomegaly"))
    assert_costs("Cardiomegaly", 5)
    assert labelled(app.number_input, "A missed").value == 5
    fill_in(2)
    ran(labelled(app.selectbox, "Normal class").set_value("No Finding"))
    assert_costs("No Finding", 2)
    ran(labelled(app.button, "Undo").click())
    assert_costs("No Finding", 5)
