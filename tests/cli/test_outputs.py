"""No command writes over what it reads, over data that is in use, or over the workspace."""

import pytest

from hierviz.data.spec import DataSpec
from hierviz.errors import InputError
from hierviz.workspace.data.listed import save_spec
from hierviz.workspace.outputs import check_output
from tests.support.runs import TREE, write_photos, write_table


def test_no_command_replaces_a_run_s_data_but_each_replaces_its_own_output(
    hierviz_command, tmp_path
):
    table, tree, new = write_table(tmp_path), tmp_path / "tree.csv", tmp_path / "new.csv"
    TREE.write(tree)
    run = hierviz_command("train", "--data", table, "--budget", 1, "--json").json["run"]
    new.write_text("size,colour\n1,red\n", encoding="utf-8")
    (study := tmp_path / "s.toml").write_text('data="tiny.csv"\ntree="tree.csv"\nmethods="e2e"')
    (link := tmp_path / "link.csv").symlink_to(table)
    before = table.read_bytes(), tree.read_bytes()
    for arguments, cause in [
        (("predict", run, new, "--out", table), f"the data that run {run} uses"),
        (("predict", run, new, "--out", link), f"the data that run {run} uses"),
        (("tree", "--from", tree, "--out", table), f"the data that run {run} uses"),
        (("tree", "--from", tree, "--out", tree), "an input of this command"),
        (("study", study, "--out", tree), "an input of this command"),
    ]:
        refused = hierviz_command(*arguments)
        assert (refused.status, cause in refused.stderr) == (2, True), refused.stderr
    assert (table.read_bytes(), tree.read_bytes()) == before

    for _ in range(2):
        assert hierviz_command("predict", run, new, "--out", tmp_path / "out.csv").status == 0
        assert hierviz_command("export", run, "--out", tmp_path / "run.zip").status == 0
    again = hierviz_command("export", tmp_path / "run.zip", "--out", tmp_path / "run.zip")
    assert "an input of this command" in again.stderr


def test_a_tree_reference_names_its_file(tmp_path):
    TREE.write(tree := tmp_path / "tree.csv")
    with pytest.raises(InputError, match="an input of this command"):
        check_output("--out", tree, f"pruned:completed:{tree}")


def test_only_earlier_outputs_are_replaced_in_the_workspace(workspace):
    with pytest.raises(InputError, match="in the workspace"):
        check_output("--out", workspace.root / "workspace.json")
    for _ in range(2):
        check_output("--out", out := workspace.root / "answers.csv")
        out.write_text("id\n")


def test_outputs_may_lie_in_a_folder_of_data_whose_tables_stay(workspace, tmp_path):
    photos = write_photos(tmp_path / "photos", each=1)
    save_spec(workspace, "photos", DataSpec(source=str(photos)))
    (earlier := photos / "answers.csv").write_text("id,answer\n0/0.png,0\n")
    check_output("--out", earlier, photos)

    (folder := tmp_path / "rows").mkdir()
    table = write_table(folder)
    save_spec(workspace, "rows", DataSpec(source=str(folder)))
    for _ in range(2):
        with pytest.raises(InputError, match="a file of the data"):
            check_output("--out", table)
        check_output("--out", out := folder / "answers.csv")
        out.write_text("id,answer\na,0\n")
