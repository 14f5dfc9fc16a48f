from tests.support.chexpert_folder import write_chexpert_folder
from tests.support.images import write_class_folders


def test_json(hierviz_command, tmp_path):
    assert hierviz_command("data", write_class_folders(tmp_path, count=25), "--json").json == {
        "kind": "images",
        "samples": 50,
        "classes": {"cat": 25, "dog": 25},
        "warnings": [],
        "notes": [],
        "split": {"train": 36, "validation": 4, "test": 10},
        "tree": None,
        "left_out": {},
        "columns_left_out": [],
        "leaked": 0,
        "unreadable": {},
    }


def test_a_table(hierviz_command, tmp_path):
    rows = [f"{'ab'[row % 2]},{row * 7 % 31}.5,{row % 5}" for row in range(30)]
    (tmp_path / "table.csv").write_text("\n".join(["kind,size,count", *rows]))
    result = hierviz_command("data", tmp_path / "table.csv", "--target", "kind", "--json").json
    assert (result["kind"], result["classes"]) == ("table", {"a": 15, "b": 15})


def test_the_summary_for_people(hierviz_command, tmp_path):
    write_chexpert_folder(tmp_path)
    options = [
        "--frontal-only",
        "--finding",
        "Edema",
        "--finding",
        "No Finding",
        "--image-size",
        16,
    ]
    printed = hierviz_command("data", tmp_path, *options).stdout
    assert "16 grey images in 2 classes, at 16 x 16 pixels" in printed
    assert "Left out, lateral view: 36" in printed


def test_a_mistake_exits_2_with_the_remedy(hierviz_command):
    for arguments, remedy in (
        (["fashon"], "built-in name: fashion"),
        (["cifar10"], "hierviz data cifar10 --download"),
        (["fashion", "--image-size", 1], "8 to 2048"),
    ):
        result = hierviz_command("data", *arguments, "--json")
        assert (result.status, result.stdout) == (2, "")
        assert remedy in result.stderr
