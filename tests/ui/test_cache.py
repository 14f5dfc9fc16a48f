"""What is kept between clicks is kept apart for everything that it was made from."""

import ast
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hierviz.app_files import APP_ROOT
from hierviz.data.dataset import Split
from hierviz.data.load import load_dataset
from hierviz.data.spec import DataSpec
from hierviz.ui import cache
from hierviz.ui.cache import Shelf, identity
from hierviz.ui.errors.cache import answers_of
from hierviz.ui.state import dataset_for
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.runs import open_run, rename_run
from tests.support.runs import tiny_run, write_images, write_photos


@pytest.fixture(autouse=True)
def _session(workspace, monkeypatch):
    for module in ("cache", "state"):
        monkeypatch.setattr(f"hierviz.ui.{module}.workspace", lambda: workspace)


@Shelf(8)
def made(*given, **named):
    return object()


def test_every_argument_and_the_workspace_are_in_the_key(tmp_path, monkeypatch):
    first = made(-1, [2], split="test")
    assert made(-1, [2], split="test") is first
    assert made(-2, [2], split="test") is not first  # Python hashes -1 and -2 alike.
    assert made(-1, [3], split="test") is not first
    assert made(-1, [2], split="validation") is not first
    monkeypatch.setattr(cache, "workspace", lambda: Workspace.open(tmp_path))
    assert made(-1, [2], split="test") is not first


def test_a_function_cannot_take_an_input_past_the_key():
    split = "test"
    with pytest.raises(TypeError, match="split"):
        Shelf(1)(lambda: split)


def test_no_page_writes_a_key_of_its_own():
    """Streamlit leaves a parameter with an underscore out of the key, and `hash_funcs` a part."""
    sources = [*(APP_ROOT / "hierviz" / "ui").rglob("*.py"), *(APP_ROOT / "pages").glob("*.py")]
    partly_keyed = [
        f"{path.name}: {node.name}"
        for path in sources
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.FunctionDef)
        for decorator in map(ast.unparse, node.decorator_list)
        if "st.cache_" in decorator
        and ("hash_funcs" in decorator or any(each.arg[0] == "_" for each in node.args.args))
    ]
    assert {"ui", "errors", "pages"} <= {path.parent.name for path in sources}
    assert partly_keyed == []


def test_data_is_told_apart_by_its_split_and_labels(workspace, tmp_path):
    data = load_dataset(DataSpec(source=str(write_images(tmp_path))), cache=workspace.cache)
    train, validation, test = data.split.parts.values()
    assert identity(replace(data)) == identity(data)
    assert identity(replace(data, split=Split(train, test, validation))) != identity(data)
    assert identity(replace(data, labels=data.labels[::-1])) != identity(data)


def test_a_run_that_comes_back_under_its_id_has_its_own_answers(workspace, tmp_path):
    run, other = (tiny_run(workspace, tmp_path, budget=1, seed=seed) for seed in (0, 1))
    assert answers_of(open_run(workspace, run.id)) is answers_of(run)
    assert identity(rename_run(run, "Mine")) != identity(run)
    wanted = other.predictions().probabilities
    assert not np.array_equal(answers_of(run).probabilities, wanted)
    shutil.rmtree(run.folder)
    other.folder.rename(run.folder)
    assert np.array_equal(answers_of(open_run(workspace, run.id)).probabilities, wanted)


def test_an_edited_fact_about_the_images_reaches_the_pages(tmp_path):
    paths = sorted(write_photos(tmp_path / "photos").rglob("*.png"))
    table = pd.DataFrame({"path": paths, "label": [path.parent.name for path in paths]})
    for sites in (["north", "south"], ["eastern", "western"]):
        table.assign(sex=sites * 40).to_csv(tmp_path / "photos.csv", index=False)
        data = dataset_for(DataSpec(source=str(tmp_path / "photos.csv"), target="label"))
        assert set(data.columns["sex"]) == set(sites)
