import pytest

from hierviz.hierarchy import edits
from hierviz.hierarchy.builtin import builtin_tree
from hierviz.hierarchy.naming import Naming
from hierviz.hierarchy.tree import Hierarchy
from hierviz.workspace.trees import load_tree, save_tree

KINDS = {
    "fox": ["canine", "mammal", "animal"],
    "wolf": ["canine", "mammal", "animal"],
    "mouse": ["rodent", "mammal", "animal"],
    "rat": ["rodent", "mammal", "animal"],
    "owl": ["bird", "animal"],
    "lamp": ["furniture"],
    "bed": ["furniture"],
}


def tree_of(groups):
    return Hierarchy.from_paths((name, each) for name in groups for each in groups[name].split())


def group_of(tree, name):
    return tree.paths[tree.classes.index(name)][0]


def moved(tree, naming, name, beside):
    change = edits.move(tree, [(group_of(tree, name), name)], (group_of(tree, beside),))
    return naming.follow(tree, change)


@pytest.mark.parametrize(
    ("members", "name"),
    [
        ("fox wolf", "canine"),
        ("fox mouse", "mammal"),
        ("fox wolf mouse rat lamp", "mostly mammal"),
        ("fox lamp", "fox & lamp"),
        ("fox", "fox"),
    ],
)
def test_a_group_is_named_by_what_its_members_are(members, name):
    assert Naming(KINDS).names({0: members.split()}) == {0: name}


def test_groups_of_one_kind_are_told_apart_but_their_parent_is_not():
    groups = {1: ["fox", "rat"], 2: ["wolf", "mouse"], 3: ["fox", "rat", "wolf", "mouse"]}
    assert list(Naming(KINDS).names(groups).values()) == [
        "mammal: fox & rat", "mammal: wolf & mouse", "mammal",
    ]  # fmt: skip


def test_the_rest_of_a_kind_is_named_as_that():
    groups = {1: ["fox", "wolf"], 2: ["rat", "owl"], 3: ["fox", "wolf", "rat", "owl"]}
    assert list(Naming(KINDS).names(groups).values()) == ["canine", "other animal", "animal"]


def test_a_real_name_stays_as_classes_come_and_go_but_not_in_a_merge():
    tree = tree_of({"canine": "fox wolf", "rodent": "mouse rat", "lamp & owl +1": "lamp owl bed"})
    naming = Naming(KINDS).with_automatic(tree)
    after, later = moved(tree, naming, "owl", beside="fox")
    assert (group_of(after, "owl"), group_of(after, "bed")) == ("canine", "furniture")
    after, _ = moved(after, later, "fox", beside="rat")
    assert (group_of(after, "owl"), group_of(after, "fox")) == ("canine", "rodent")
    merged, _ = naming.follow(tree, edits.merge(tree, [("canine",), ("rodent",)]))
    assert group_of(merged, "rat") == "mammal"


def test_a_tree_saved_with_no_record_of_names_loses_the_lamp_from_its_name():
    tree = tree_of({"lamp & pepper +1": "lamp pepper pear", "bed & chair": "bed chair"})
    after, _ = moved(tree, Naming.recognised_in(tree), "lamp", beside="bed")
    assert after.group_names(0) == ("bed & chair +1", "pepper & pear")


def test_typed_names_stay_and_the_others_follow_after_a_save(workspace):
    tree = tree_of({"fox & owl +1": "fox owl wolf", "rodent": "mouse rat", "things": "lamp bed"})
    naming = Naming(KINDS).with_automatic(tree)
    tree, naming = naming.follow(tree, edits.rename(tree, ("rodent",), "mouse & rat"))
    save_tree(workspace, "mine", tree, revision=None, naming=naming)
    saved = load_tree(workspace, "mine")
    tree, _ = moved(saved.hierarchy, saved.naming, "owl", beside="rat")
    assert (group_of(tree, "fox"), group_of(tree, "owl")) == ("canine", "mouse & rat")


def test_a_new_group_is_named_unless_its_name_was_typed():
    tree = tree_of({"beasts": "fox wolf mouse owl", "things": "lamp bed"})
    members = [("beasts", "fox"), ("beasts", "wolf")]
    for typed, name in (("", "canine"), ("hunters", "hunters")):
        after, _ = Naming(KINDS).follow(tree, edits.add_group(tree, members, typed))
        assert (group_of(after, "fox"), group_of(after, "owl")) == (name, "beasts")


def test_a_name_keeps_the_order_of_the_members_that_stay():
    tree = tree_of({"wolf & fox": "fox wolf", "things": "lamp bed"})
    after, _ = moved(tree, Naming.recognised_in(tree), "bed", beside="fox")
    assert group_of(after, "bed") == "wolf & fox +1"


def test_a_published_trees_names_never_change():
    tree = builtin_tree("cifar100")
    after, _ = moved(tree, Naming.recognised_in(tree), "rose", beside="oak_tree")
    assert set(after.group_names(0)) == set(tree.group_names(0))
