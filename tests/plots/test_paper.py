import pytest

from hierviz.errors import InputError
from hierviz.hierarchy.builtin import builtin_tree
from hierviz.review.plotting import plot_confusion, plot_severity
from tests.support.chest_predictions import chest_table, import_table

CHEST = builtin_tree("chexpert")
NAMES = ["Edema", "Edema", "Edema", "No Finding"], ["Edema", "Atelectasis", "No Finding", "Edema"]


def cells(figure):
    """The numbers written in the matrix, by row and column."""
    written = [trace for trace in figure.data if getattr(trace, "mode", None) == "text"]
    return {
        (int(y), int(x)): text
        for trace in written
        for x, y, text in zip(trace.x, trace.y, trace.text, strict=True)
    }


def test_the_matrix_from_names_at_a_level():
    assert cells(plot_confusion(NAMES, CHEST, level=0)) == {(0, 1): "1", (1, 0): "1", (1, 1): "2"}


def test_names_a_file_and_an_import_draw_the_same(workspace, tmp_path):
    table = chest_table()
    table.to_csv(tmp_path / "model.csv", index=False)
    models = {
        "import": import_table(workspace, table, tree=CHEST),
        "file": tmp_path / "model.csv",
        "names": (table["true"], table["predicted"]),
    }
    bars = plot_severity(models).data
    assert [list(bar.y) for bar in bars] == [pytest.approx([3 / 60, 4 / 60, 5 / 60])] * 3
    assert bars[0].error_y.array[0] > 0
    first, *others = (cells(plot_confusion(answers, CHEST)) for answers in models.values())
    assert others == [first, first]


def test_a_files_warnings_reach_the_caller(tmp_path):
    chest_table().drop(columns="predicted").to_csv(tmp_path / "model.csv", index=False)
    with pytest.warns(UserWarning, match="most probable one was taken"):
        plot_confusion(tmp_path / "model.csv", CHEST)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hierarchy": None}, "Give a Hierarchy"),
        ({"level": 3}, "Choose 0 to 2"),
        ({"scale": "percent"}, "'shares'"),
        ({"zoom": "lungs"}, "no group 'lungs'"),
    ],
)
def test_mistakes_name_the_remedy(options, message):
    with pytest.raises(InputError, match=message):
        plot_confusion(NAMES, **{"hierarchy": CHEST, **options})
