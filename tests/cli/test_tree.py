import pytest

from hierviz.hierarchy.builtin import builtin_tree
from hierviz.hierarchy.tree import Hierarchy
from hierviz.workspace.trees import save_tree


@pytest.fixture
def tree_command(hierviz_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cifar.txt").write_text("\n".join(sorted(builtin_tree("cifar10").classes)))
    (tmp_path / "digits.txt").write_text("0\n1\n2\n3\n")
    return lambda line: hierviz_command("tree", *line.split())


def members(tree, name):
    top = tree.paths[tree.classes.index(name)][0]
    return {path[-1] for path in tree.paths if path[0] == top}


@pytest.mark.parametrize("levels", ["", "--levels 2,3,8,10"])
def test_cifar10_splits_into_vehicles_and_animals(tree_command, levels):
    assert tree_command(f"--labels cifar.txt {levels} --out t.csv").status == 0
    assert members(Hierarchy.read("t.csv"), "ship") == {"airplane", "automobile", "ship", "truck"}


def test_the_samples_names_make_a_path_table(tree_command, tmp_path):
    result = tree_command("--data fashion --levels 2,4 --out t.csv --json")
    assert result.figures == {"out": "t.csv", "classes": 10, "levels": [2, 4, 10]}
    header, first, *_ = (tmp_path / "t.csv").read_text().splitlines()
    assert header == "level1,level2,class"
    assert first.endswith(",T-shirt/top")


def test_descriptions_name_numeric_labels(tree_command, tmp_path, shared_data):
    (tmp_path / "words.csv").write_text("class,description\n0,cat\n1,truck\n2,dog\n3,car\n")
    (tmp_path / "glove.bin").write_bytes((shared_data / "vectors/glove-100d-15k.bin").read_bytes())
    tree_command(
        "--labels digits.txt --descriptions words.csv --vectors glove.bin --levels 2 --out t.json"
    )
    assert members(Hierarchy.read("t.json"), "0") == {"0", "2"}


def test_converting_prunes_and_shows_each_choice_of_parent(tree_command, tmp_path):
    (tmp_path / "g.csv").write_text("parent,child\na,0\na,1\nb,1\nb,2\nb,3\nb,4\n")
    result = tree_command("--from g.csv --labels digits.txt --out t.nwk")
    assert (tmp_path / "t.nwk").read_text() == "(('0','1')a,('2','3')b)all;\n"
    assert "'1' is under 'a', not 'b'" in result.stderr
    assert "Pruned from the tree: '4'" in result.stderr


def test_a_saved_tree_is_written_by_name(tree_command, workspace):
    saved = save_tree(workspace, "mine", builtin_tree("obesity"), revision=None)
    tree_command("--from mine --out t.txt")
    assert Hierarchy.read("t.txt") == saved.hierarchy


def test_a_built_in_tree_keeps_the_levels_asked_for(tree_command):
    assert tree_command("--from chexpert --levels 4 --out t.xlsx --json").json["levels"] == [4, 6]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--out t.csv", "--labels, --data or --from"),
        ("--labels digits.txt --out t.csv", "are codes, not words"),
        ("--labels cifar.txt --levels two --out t.csv", "whole numbers"),
        ("--labels cifar.txt --levels 20 --out t.csv", "cannot be cut into 20"),
        ("--labels cifar.txt --vectors absent.bin --out t.csv", "no vector file at 'absent.bin'"),
        ("--labels cifar.txt --out t.png", "names no tree format"),
        ("--labels absent.txt --out t.csv", "no file at absent.txt"),
        ("--from fashion --labels cifar.txt --out t.csv", "no class 'airplane'"),
        ("--from fashion --levels 3 --out t.csv", "among 2,4,10"),
        ("--from fashion --prefix --out t.csv", "exclude each other"),
    ],
)
def test_a_mistake_exits_2_and_writes_nothing(tree_command, tmp_path, line, message):
    result = tree_command(line)
    assert (result.status, result.stdout) == (2, "")
    assert message in result.stderr
    assert not list(tmp_path.glob("t.*"))


def test_a_built_in_tree_may_be_named_as_for_train(hierviz_command, tmp_path):
    out = tmp_path / "t.csv"
    result = hierviz_command("tree", "--from", "builtin:cifar100-deep", "--out", out, "--json")
    assert result.json["levels"] == [2, 6, 20, 100]
