import json

import numpy as np
import pytest
from PIL import Image

from hierviz.data.catalog.breeds import TASKS, breeds_classes, breeds_tree
from hierviz.data.load import load_dataset
from hierviz.data.shift import ShiftChoice, apply_shift, draw_shift
from hierviz.data.spec import DataSpec
from hierviz.errors import InputError
from hierviz.hierarchy.builtin import builtin_tree
from hierviz.hierarchy.tree import Hierarchy
from hierviz.runs.studies.planning import plan_study
from hierviz.runs.studies.spec import study_from


@pytest.mark.parametrize(
    ("task", "groups"),
    [
        ("living17", (5, 11, 17)),
        ("nonliving26", (6, 9, 17, 26)),
        ("entity13", (2, 7, 13)),
        ("entity30", (2, 6, 15, 30)),
    ],
)
def test_breeds_tasks_equal_the_authors(task, groups, shared_data):
    folder = shared_data / "breeds"
    expected = json.loads((folder / "expected_splits.json").read_text("utf-8"))[task]
    classes = breeds_classes(task, folder)
    assert {one.id: (list(one.seen), list(one.unseen)) for one in classes} == {
        id_: (one["source"], one["target"]) for id_, one in expected.items()
    }
    assert breeds_tree(classes).group_counts[:-1] == groups
    assert TASKS[task].levels == len(groups)


def test_an_imagenet_folder_becomes_living17(shared_data, workspace, tmp_path):
    classes = breeds_classes("living17", shared_data / "breeds")
    random = np.random.default_rng(0)
    for id_ in breeds_tree(classes).classes:
        for split, count in (("train", 5), ("val", 1)):
            (folder := tmp_path / split / id_).mkdir(parents=True)
            for number in range(count):
                pixels = random.integers(256, size=(16, 16, 3), dtype=np.uint8)
                Image.fromarray(pixels).save(folder / f"{number}.JPEG")
    shift = {"task": "living17", "breeds": str(shared_data / "breeds")}
    spec = study_from({"name": "l", "data": str(tmp_path), "methods": "bcnn", "shift": shift})
    study = plan_study(workspace, spec)
    [planned] = study.trials
    data = apply_shift(study.dataset(planned.settings.data), planned.settings.shift)
    assert planned.tree.group_counts == (5, 11, 17)
    subpopulations = data.columns["subpopulation"].to_numpy()
    learned = np.concatenate([data.split.train, data.split.validation])
    assert set(subpopulations[learned]) == {id_ for one in classes for id_ in one.seen}
    assert len(set(subpopulations[data.split.test])) == len(data.split.test) == 68


def test_cifar100_by_default_hides_two_of_each_five():
    tree = builtin_tree("cifar100")
    shift, other = (draw_shift(tree, ShiftChoice(), draw, swap=False) for draw in (0, 1))
    hidden = [path[-2] for path in shift.paths if path[-1] in shift.unseen]
    assert sorted(hidden) == sorted(shift.task_tree.classes * 2)
    assert len(shift.task_tree.classes) == 20
    assert shift.unseen != other.unseen
    swapped = draw_shift(tree, ShiftChoice(), 0, swap=True)
    assert set(swapped.unseen) == set(tree.classes) - set(shift.unseen)


def test_the_deep_cifar100_tree_gives_the_same_task_with_groups_above_it():
    own, deep = builtin_tree("cifar100"), builtin_tree("cifar100-deep")
    assert deep.keep_levels([2]).same_tree(own)
    assert draw_shift(deep, ShiftChoice(), 0, False).task_tree.group_counts == (2, 6, 20)


def test_groups_that_share_a_name_stay_distinct_classes():
    tree = Hierarchy.from_paths((top, "other", f"{top}{n}") for top in "ab" for n in range(2))
    assert draw_shift(tree, ShiftChoice(), 0, False).task_tree.classes == ("a / other", "b / other")


def test_a_flat_tree_has_nothing_to_hide():
    with pytest.raises(InputError, match="deeper tree"):
        draw_shift(Hierarchy.flat("abc"), ShiftChoice(), 0, False)


def test_a_table_is_scaled_on_seen_rows_alone(tmp_path):
    sizes = {"a1": 0, "a2": 1000, "b1": 10, "b2": -1000}
    rows = [f"{size + n / 10},{name}" for name, size in sizes.items() for n in range(20)]
    (tmp_path / "t.csv").write_text("\n".join(["size,label", *rows]), encoding="utf-8")
    data = load_dataset(DataSpec(source=str(tmp_path / "t.csv"), keep=["size"]), cache=tmp_path)
    tree = Hierarchy.from_paths((name[0], name) for name in sizes)
    shifted = apply_shift(data, draw_shift(tree, ShiftChoice(unseen=("a2", "b2")), 0, False))
    learned = shifted.inputs[shifted.split.train]
    assert (learned.min(), learned.max()) == (0, 1)
