import numpy as np
import pytest

ANIMALS = {
    "animal": {"cat": ["tabby", "siamese", "persian"], "dog": ["collie", "beagle"]},
    "plant": {"tree": ["oak", "pine"], "flower": ["rose", "tulip"]},
}


@pytest.fixture
def write_study(tmp_path):
    """Write a study on a small table of nine classes, beside its three-level tree."""
    paths = [
        (top, group, name)
        for top, groups in ANIMALS.items()
        for group, names in groups.items()
        for name in names
    ]
    random = np.random.default_rng(0)
    centres = {name: random.normal(size=4) for path in paths for name in path}
    rows = [
        ",".join([*map(str, sum(centres[name] for name in path) + random.normal(size=4)), path[-1]])
        for path in paths * 30
    ]
    (tmp_path / "table.csv").write_text("\n".join(["a,b,c,d,label", *rows]), encoding="utf-8")
    tree = "\n".join(["level1,level2,label", *map(",".join, paths)])
    (tmp_path / "tree.csv").write_text(tree, encoding="utf-8")

    def write(axes, tables="", name="study"):
        shared = 'data = "table.csv"\ntree = "tree.csv"\nthreads = 1\noptions = {budget = 4}'
        path = tmp_path / f"{name}.toml"
        path.write_text(f"{shared}\n{axes}\n{tables}", encoding="utf-8")
        return path

    return write


@pytest.fixture(autouse=True)
def _vectors_from_the_tree(monkeypatch):
    """Loading a text model would take longer than all these runs."""
    from hierviz.hierarchy.embeddings.vectors import vectors_from_tree
    from hierviz.runs.studies import planning

    monkeypatch.setattr(planning, "default_vectors", lambda tree, cache: vectors_from_tree(tree))
