import tracemalloc
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given

from hierviz.errors import InputError
from hierviz.hierarchy.builtin import BUILTINS, builtin_tree, builtin_tree_for
from hierviz.hierarchy.clustering import group_by_prefix
from hierviz.hierarchy.names import name_key, name_words
from hierviz.hierarchy.tree import Hierarchy
from tests.support.strategies import hierarchies, ragged_paths

PETS = Hierarchy.from_paths(
    [
        ("animal", "other", "Sea_Lion"),
        ("vehicle", "other", "ship"),
        ("animal", "pet", "cat"),
        ("animal", "pet", "dog"),
    ]
)


def ancestor_height(paths, a, b):
    """The height of the lowest common ancestor, straight from its definition."""
    if a == b:
        return 0
    common = max(n for n in range(min(len(a), len(b))) if a[:n] == b[:n])
    return max(len(p) - common for p in paths if len(p) > common and p[:common] == a[:common])


@given(ragged_paths())
def test_distance_is_the_height_of_the_lowest_common_ancestor(paths):
    expected = [[ancestor_height(paths, a, b) for b in paths] for a in paths]
    assert Hierarchy.from_paths(paths).distance_matrix().tolist() == expected


@given(hierarchies())
def test_levels_are_nested_and_contiguous_in_leaf_order(tree):
    assert tree.group_counts[0] > 1
    assert tree.group_index[-1].tolist() == list(range(len(tree.classes)))
    for level, groups in enumerate(tree.group_index):
        assert [tree.groups(level)[g] for g in groups] == [p[: level + 1] for p in tree.paths]
        changes = sum(a != b for a, b in pairwise(groups[tree.leaf_order]))
        assert changes == tree.group_counts[level] - 1


@given(hierarchies())
def test_a_shuffled_tree_keeps_the_classes_and_group_sizes(tree):
    shuffled = tree.shuffled(3)
    assert shuffled.classes == tree.classes
    assert shuffled == tree.shuffled(3)
    for ours, theirs in zip(tree.group_index, shuffled.group_index, strict=True):
        assert sorted(np.bincount(ours)) == sorted(np.bincount(theirs))


def test_shuffling_changes_who_is_close():
    tree = builtin_tree("cifar100")
    assert (tree.shuffled(0).distance_matrix() != tree.distance_matrix()).sum() > 600


def test_a_class_may_share_its_name_with_a_group():
    tree = Hierarchy.from_paths([("dog",), ("dog", "puppy"), ("dog", "hound")])
    assert tree.distance_matrix().tolist() == [[0, 2, 2], [2, 0, 1], [2, 1, 0]]


def test_dropping_a_level_does_not_merge_namesakes():
    assert PETS.keep_levels([1]).group_counts == (3, 4)


def test_aligning_prunes_and_takes_the_given_spelling():
    aligned = PETS.aligned_to(["DOG", "sea lion", "cat"])
    assert aligned.paths == (("pet", "DOG"), ("other", "sea lion"), ("pet", "cat"))


def test_class_indices_match_loosely_but_prefer_the_exact_name():
    assert PETS.class_indices(np.array(["Dog", "sealion", "Dog"])).tolist() == [3, 0, 3]
    assert Hierarchy.flat(["a", "A", "7"]).class_indices(["A", "a", 7.0]).tolist() == [1, 0, 2]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: PETS.class_indices(["dogg"]), "'dogg' .nearest: 'dog'"),
        (lambda: PETS.aligned_to(["cat", "Cat", "dog"]), "same class"),
        (lambda: PETS.keep_levels([3]), "only 3 levels"),
        (lambda: Hierarchy.flat(["one"]), "at least two"),
        (lambda: Hierarchy.flat(["a", "b", "a"]), "repeat: 'a'"),
        (lambda: Hierarchy.from_paths([("g", "a"), (" ", "b")]), "empty name"),
        (lambda: Hierarchy((("g", "a"), ("b",))), "not levelled"),
        (lambda: Hierarchy.from_paths([("a",) * 65, ("b",)]), "65 levels; the limit is 64"),
        (lambda: Hierarchy.flat(map(str, range(100_001))), "the limit is 100,000"),
        (lambda: builtin_tree("imagenet"), "Choose from 'fashion'"),
        (lambda: group_by_prefix(["cat", "dog", "ship"]), "do not sort them"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_imagenet_21k_sized_tree_needs_no_square_matrix():
    size = 21_841
    tree = Hierarchy.from_paths([f"g{n % 3**k}" for k in (1, 3, 5, 7)] + [n] for n in range(size))
    tracemalloc.start()
    labels = tree.class_indices(tree.classes)
    distances = tree.distance(labels, np.roll(labels, 3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert set(distances[3:].tolist()) == {4}
    assert peak < size * size / 20


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("maple_tree", "maple tree"),
        ("Overweight_Level_II", "Overweight Level II"),
        ("T-shirt/top", "T-shirt top"),
        ("AnnualCrop", "Annual Crop"),
        ("MRIScan", "MRI Scan"),
        ("iPod", "iPod"),
        ("001.Sooty_Albatross", "Sooty Albatross"),
        ("n02085620-Chihuahua", "Chihuahua"),
        ("Apple___Black_rot", "Apple Black rot"),
        ("बिल्ली", "बिल्ली"),
    ],
)
def test_names_split_into_words(name, words):
    assert name_words(name) == words.split()


def test_name_key_ignores_only_spelling():
    assert name_key("Café_Noir") == name_key("cafe\u0301 noir")
    assert name_key("01") == name_key("1.0") != name_key("1.5")
    assert name_key("B-cell") != name_key("B+cell")


def test_built_in_trees_have_their_levels():
    counts = {name: builtin_tree(name).group_counts for name in BUILTINS}
    assert counts["chexpert"] == (2, 4, 6)
    assert counts["cifar100"] == (20, 100)
    assert counts["chexpert14"][-1] == 14


def test_cifar100_superclasses_are_the_official_ones(shared_data):
    official = Hierarchy.read(shared_data / "hierarchies" / "cifar100_5level.csv")
    assert builtin_tree("cifar100").same_tree(official.keep_levels([3]))


def test_a_built_in_tree_is_found_for_some_of_its_classes():
    names = ["escherichia coli", "Klebsiella_pneumoniae", "Streptococcus_pyogenes"]
    name, tree = builtin_tree_for(names)
    assert (name, tree.classes, tree.group_counts) == ("bacteria", tuple(names), (2, 3))
    assert builtin_tree_for([*names, "kettle"]) is None


def test_prefixes_group_species_by_genus():
    tree = group_by_prefix(
        ["Canis_lupus", "canis_lupus_dingo", "Felis_catus", "Canis_aureus", "Bos"]
    )
    assert tree.group_names(0) == ("Canis", "Felis", "Bos")
    assert tree.distance(0, [1, 3, 2]).tolist() == [1, 2, 3]
    by_crop = group_by_prefix(["Bell pepper___spot", "Bell pepper___healthy", "Corn___rust"], "___")
    assert by_crop.group_names(0) == ("Bell pepper", "Corn")
