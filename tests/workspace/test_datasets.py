import pytest

from hierviz.data.spec import DataSpec
from hierviz.errors import InputError
from hierviz.workspace.data.listed import dataset_names, forget_spec, load_spec, save_spec


def test_a_spec_is_kept_with_its_absolute_path(workspace, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.csv").touch()
    save_spec(workspace, "../mine?", DataSpec(source="a.csv", drop=("id",)))
    assert dataset_names(workspace) == ["fashion", "../mine?"]
    assert load_spec(workspace, "../mine?") == DataSpec(
        source=str(tmp_path / "a.csv"), drop=("id",)
    )
    forget_spec(workspace, "../mine?")
    with pytest.raises(InputError, match="no data named"):
        load_spec(workspace, "../mine?")


def test_the_sample_is_always_there_and_cannot_be_replaced(workspace):
    assert load_spec(workspace, "fashion") == DataSpec(source="fashion")
    with pytest.raises(InputError, match="other than 'fashion'"):
        save_spec(workspace, "fashion", DataSpec(source="cifar10"))


@pytest.mark.parametrize(
    "damage", ["{", "[]", '{"format": 1}', '{"format": 1, "name": "a", "spec": {}}']
)
def test_a_damaged_record_hides_no_other(workspace, damage):
    save_spec(workspace, "good", DataSpec(source="cifar10"))
    (workspace.folder("datasets") / "bad.json").write_text(damage)
    assert dataset_names(workspace) == ["fashion", "good"]
