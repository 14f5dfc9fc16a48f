import re

import numpy as np
import pandas as pd

import hierviz
from hierviz.runs.answering.kept_rule import fit_rule, keep_rule
from hierviz.runs.data import run_dataset
from hierviz.workspace.models.bundles import import_run
from hierviz.workspace.models.examples import EXAMPLE_FOLDER
from tests.support.driving import labelled, open_app, ran
from tests.support.runs import write_table


def test_rows_in_another_unit_are_flagged_with_their_column(tmp_path, hierviz_command):
    run = hierviz_command("train", "--data", write_table(tmp_path), "--budget", 3, "--json").json
    rows = pd.DataFrame({"id": ["a", "b"], "size": [1.7, 170], "colour": "red"})
    rows.to_csv(tmp_path / "new.csv", index=False)
    app = open_app("predict", run=run["run"], show="unfamiliar")
    assert any("test rows" in each.value for each in app.markdown)
    app = ran(labelled(app.text_input, "A table").set_value(str(tmp_path / "new.csv")))
    shown = app.dataframe[0].value
    assert shown[["id", "unfamiliar_columns"]].to_numpy().tolist() == [["b", "size"]]


def test_the_page_opens_on_the_answers_that_the_model_gives_to_test_images(workspace):
    run = import_run(workspace, EXAMPLE_FOLDER / "nscl.zip")
    keep_rule(run, fit_rule(run, run.tree, correctness=0.99, calibrated=True))
    data = run_dataset(workspace, run)
    rows = data.split.test[np.linspace(0, len(data.split.test) - 1, 10, dtype=int)]
    expected = hierviz.load(run.id).predict(data.inputs[rows])["answer"].tolist()
    cards = [each.value for each in open_app("predict").markdown if ":small[" in each.value]
    assert [re.sub(r"[\\\u2060]", "", card.split("**")[1]) for card in cards] == expected
    assert set(expected) - set(run.tree.classes)
