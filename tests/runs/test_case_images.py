from functools import partial

import numpy as np
import pytest
from PIL import Image

from hierviz.errors import InputError
from hierviz.runs.cases.images import CaseImages, case_images
from hierviz.runs.data import run_dataset
from hierviz.workspace.models.results import stored_result
from tests.support.chest_predictions import chest_table, import_table
from tests.support.runs import tiny_run, write_images


def test_a_runs_images_come_from_its_data_until_that_changes(workspace, tmp_path):
    result = stored_result(workspace, tiny_run(workspace, tmp_path).id)
    cases = result.predictions().subset([7, 2])
    expected = np.load(tmp_path / "tiny.npz")["x_test"][[7, 2]]
    np.testing.assert_array_equal(np.squeeze(case_images(workspace, result, cases)), expected)

    write_images(tmp_path, seed=1)
    assert case_images(workspace, result, cases) == [None, None]
    with pytest.raises(InputError, match="is not what run"):
        CaseImages(result, partial(run_dataset, workspace)).read(cases, 0)


def test_an_imports_images_shrink_in_proportion_and_may_be_missing(workspace, tmp_path):
    Image.new("L", (2048, 1024), 90).save(tmp_path / "film-0.png")
    table = chest_table()
    table["path"] = [str(tmp_path / f"{case}.png") for case in table["id"]]
    result = stored_result(workspace, import_table(workspace, table))
    image, missing = case_images(workspace, result, result.predictions().subset([0, 1]))
    assert (image.shape[:2], image.max(), missing) == ((256, 512), 90, None)
