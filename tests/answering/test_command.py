import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hierviz.files.tables.reading import read_table
from hierviz.hierarchy.tree import Hierarchy
from hierviz.runs.answering.predictor import level_table
from hierviz.workspace.models.runs import open_run
from tests.support.runs import TREE, stopped_run, tiny_run, write_table

CLASS_COLUMNS = [f"p:{name}" for name in TREE.classes]


def test_levels_follow_the_predicted_class_even_where_group_names_repeat():
    tree = Hierarchy.from_paths(
        [("a", "rest", "p"), ("b", "rest", "q"), ("b", "rest", "r"), ("a", "own", "s")]
    )
    table = level_table(np.array([[0.4, 0.3, 0.25, 0.05], [0.1, 0.2, 0.6, 0.1]]), tree)
    assert table.iloc[:, :6].to_dict("list") == {
        "predicted": ["p", "r"],
        "probability": [0.4, 0.6],
        "level_1": ["a", "b"],
        "level_1_probability": [0.45, 0.8],
        "level_2": ["rest", "rest"],
        "level_2_probability": [0.4, 0.8],
    }


def test_new_images_get_the_answers_of_the_test_split(workspace, tmp_path, hierviz_command):
    run, folder, out = tiny_run(workspace, tmp_path), tmp_path / "new", tmp_path / "out.csv"
    folder.mkdir()
    with np.load(tmp_path / "tiny.npz") as arrays:
        for number, image in enumerate(arrays["x_test"][:4]):
            Image.fromarray(image).convert("RGB").save(folder / f"{number}.png")
    (folder / "broken.png").write_bytes(b"no image")
    (tmp_path / "tiny.npz").unlink()

    result = hierviz_command("predict", run.id, folder, "--out", out)
    assert result.status == 0, result.stderr
    assert "broken.png was left out" in result.stderr
    table = read_table(out)
    assert table["id"].tolist() == ["0.png", "1.png", "2.png", "3.png"]
    expected = run.predictions().probabilities[:4]
    np.testing.assert_allclose(table[CLASS_COLUMNS].astype(float), expected, atol=1e-4)


@pytest.fixture
def table_run(workspace, tmp_path, hierviz_command):
    TREE.write(tmp_path / "tree.csv")
    arguments = ["--data", write_table(tmp_path), "--tree", tmp_path / "tree.csv", "--budget", 3]
    return open_run(workspace, hierviz_command("train", *arguments, "--json").json["run"])


@pytest.mark.parametrize("rows", [1, 5])
@pytest.mark.parametrize("saving", [{}, {"sep": ";", "decimal": ",", "encoding": "utf-8-sig"}])
def test_new_rows_are_encoded_as_in_training(table_run, tmp_path, hierviz_command, saving, rows):
    tested = table_run.predictions()
    new = pd.read_csv(tmp_path / "tiny.csv", index_col="id").loc[tested.ids[:rows]]
    new[["colour", "size"]].to_csv(tmp_path / "new.csv", **saving)
    out = tmp_path / "out.csv"
    assert hierviz_command("predict", table_run.id, tmp_path / "new.csv", "--out", out).status == 0
    table = read_table(out)
    assert table["id"].tolist() == tested.ids[:rows].tolist()
    np.testing.assert_allclose(
        table[CLASS_COLUMNS].astype(float), tested.probabilities[:rows], atol=1e-4
    )


def test_mistakes_name_their_cause(table_run, workspace, tmp_path, hierviz_command):
    stopped, images = stopped_run(workspace, tmp_path, 0), tiny_run(workspace, tmp_path)
    new, out = tmp_path / "new.csv", tmp_path / "out.csv"
    new.write_text("id,weight\na,1\nb,2\n", encoding="utf-8")
    for arguments, cause in [
        ((table_run.id, new, "--out", out), "lacks the columns 'size', 'colour'"),
        ((table_run.id, tmp_path, "--out", out), "trained on a table"),
        ((table_run.id, tmp_path / "absent.csv", "--out", out), "Check the path"),
        ((table_run.id, new, "--out", new), "would overwrite"),
        ((table_run.id, new, "--out", tmp_path / "out.xlsx"), ".csv"),
        ((images.id, new, "--out", out), "trained on images"),
        ((stopped.id, new, "--out", out), "is not done"),
        (("nscl-000000", new, "--out", out), "There is no run"),
    ]:
        result = hierviz_command("predict", *arguments)
        assert result.status == 2
        assert cause in result.stderr
    assert not out.exists()
