"""Taxonomies as they are published, with ids, second names and attributes beside the levels."""

import re
import uuid

import pandas as pd
import pytest

from hierviz.errors import InputError
from hierviz.hierarchy.formats.reading import read_graph

BIRDS = pd.DataFrame(
    [
        ("Owls", "Barn owls", "Tyto alba", "Barn Owl"),
        ("Owls", "True owls", "Bubo bubo", "Eagle Owl"),
        ("Owls", "True owls", "Asio otus", "Long-eared Owl"),
        ("Waders", "Plovers", "Pluvialis fulva", "Golden Plover"),
        ("Waders", "Plovers", "Vanellus vanellus", "Lapwing"),
        ("Waders", "Auks", "Alca torda", "Razorbill"),
        ("Waders", "Auks", "Pinguinus impennis", "Great Auk"),
    ],
    columns=["order", "family", "scientific_name", "common_name"],
)
CHECKLIST = BIRDS.assign(
    species_code=[f"b{n}" for n in range(7)],
    familyKey=[4, 5, 5, 6, 6, 7, 7],
    category=["species"] * 4 + ["form", "species", "species"],
    extinct=[""] * 6 + ["TRUE"],
    mass=[0.3, 2.7, 0.3, 0.1, 0.2, 0.7, 5.0],
    habitat=["farm", "wood", "farm", "coast", "farm", "coast", "wood"],
)


def paths(last):
    return tuple(BIRDS[["order", "family", last]].itertuples(index=False, name=None))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("headings", [{}, {"order": "Ordnung", "family": "Familie"}])
def test_only_the_columns_that_nest_are_levels(tmp_path, seed, headings):
    table = CHECKLIST.sample(frac=1, axis=1, random_state=seed).rename(columns=headings)
    table.to_csv(tmp_path / "birds.csv", index=False)
    graph = read_graph(tmp_path / "birds.csv", classes=["Lapwing", "Barn Owl"])
    assert graph.paths() == paths("common_name")


def test_the_classes_in_use_or_the_user_say_which_column_names_them(tmp_path):
    CHECKLIST.to_csv(file := tmp_path / "birds.csv", index=False)
    assert read_graph(file).paths() == paths("scientific_name")
    assert read_graph(file, classes=["b1", "b2"]).paths()[0] == ("Owls", "Barn owls", "b0")
    CHECKLIST[["species_code", "order", "family"]].to_csv(tmp_path / "codes.csv", index=False)
    coded = read_graph(tmp_path / "codes.csv", classes=["b1", "b2"])
    assert coded.paths()[0] == ("Owls", "Barn owls", "b0")
    assert read_graph(file, ["truth=family"]).paths()[0] == ("Owls", "Barn owls")
    chosen = read_graph(file, ["level=common_name", "level=habitat"])
    assert chosen.paths()[0] == ("farm", "Barn Owl")


def test_ids_in_front_are_no_level_and_tell_namesakes_apart(tmp_path):
    rows = [*paths("common_name"), ("Owls", "", "Owl"), ("Waders", "Auks", "Auk")]
    rows += [("Waders", "Plovers", "Barn Owl"), ("Waders", "", "Wader")]
    lines = [";".join([str(uuid.UUID(int=n)), *row]) for n, row in enumerate(rows)]
    (tmp_path / "taxonomy.txt").write_text("\n".join(["# Exported: today", *lines]))
    found = read_graph(tmp_path / "taxonomy.txt").paths()
    assert found[0] == ("Owls", "Barn owls", f"Barn Owl ({uuid.UUID(int=0)})")
    assert found[1:7] == paths("common_name")[1:]


def test_groupings_that_cross_are_asked_about_and_each_answer_works(tmp_path):
    table = CHECKLIST[["order", "habitat", "common_name"]].rename(columns={"order": "kind"})
    table.to_csv(file := tmp_path / "birds.csv", index=False)
    with pytest.raises(InputError, match="do not nest") as refusal:
        read_graph(file)
    offered = re.findall(r"--column (level=\w+)", str(refusal.value))
    assert [read_graph(file, [each]).paths()[0][0] for each in offered] == ["farm", "Owls"]
    assert read_graph(file, offered).paths()[0] == ("Owls", "farm", "Barn Owl")


def test_darwin_core_links(tmp_path):
    rows = ["1\t\tAves", "2\t1\tOwls", "3\t1\tAuks", "4\t2\tTyto", "5\t2\tBubo", "6\t3\tAlca"]
    text = "\n".join(["taxonID\tparentNameUsageID\tscientificName", *rows])
    (tmp_path / "taxon.txt").write_text(text)
    assert read_graph(tmp_path / "taxon.txt").paths()[0] == ("Owls", "Tyto")


LINKS = ["1,{root},Aves", "2,1,Owls", "3,1,Auks", "4,2,Tyto", "5,2,Bubo", "6,{auks},Alca"]
LINKED = (("Owls", "Tyto"), ("Owls", "Bubo"), ("Auks", "Alca"))


@pytest.mark.parametrize(
    ("header", "root", "auks"),
    [
        ("category_id,parent_category_id,category_name", "0", "3"),
        ("code,broader,title", "", "3"),
        ("taxon_id,ancestry,name", "", "1/3"),
    ],
)
def test_a_parent_refers_to_the_column_that_holds_its_values(tmp_path, header, root, auks):
    text = "\n".join([header, *LINKS]).format(root=root, auks=auks)
    (tmp_path / "links.csv").write_text(text)
    assert read_graph(tmp_path / "links.csv").paths() == LINKED


def test_links_under_strange_headings_are_asked_about(tmp_path):
    (file := tmp_path / "links.csv").write_text(
        "\n".join(["nr,oben,name", *LINKS]).format(root="", auks=3)
    )
    with pytest.raises(InputError, match="--column parent=oben or --column level=oben"):
        read_graph(file)
    assert read_graph(file, ["parent=oben"]).paths() == LINKED
    assert read_graph(file, ["level=oben"]).paths()[-1] == ("3", "Alca")


def test_the_kind_of_a_link_is_no_name_of_its_node(tmp_path):
    rows = [f"{parent},{child},is_a" for parent, child in LINKED]
    (tmp_path / "links.csv").write_text("\n".join(["parent,child,label", *rows]))
    assert read_graph(tmp_path / "links.csv").paths() == LINKED


def test_a_column_called_parent_is_a_level_beside_others(tmp_path):
    table = BIRDS[["order", "family", "common_name"]]
    table.to_csv(file := tmp_path / "birds.csv", index=False, header=["top", "parent", "class"])
    assert read_graph(file).paths() == paths("common_name")


@pytest.mark.parametrize("above", ["My birds", "My birds,2024,", "Source,museum\nBy,Ann\n"])
def test_a_title_above_a_tree_with_no_header_is_never_a_class(tmp_path, above):
    rows = [",".join(row) for row in paths("common_name")]
    (file := tmp_path / "birds.csv").write_text("\n".join([above, *rows]))
    with pytest.raises(InputError, match=r"line 1 .* could be a heading or a class"):
        read_graph(file)


def test_a_first_row_is_a_class_if_it_is_in_use_or_moved_to_the_end(tmp_path):
    rows = [",".join(row) for row in paths("common_name")]
    (file := tmp_path / "birds.csv").write_text("\n".join(["Dodo,,", *rows]))
    assert read_graph(file, classes=["Dodo", "Lapwing"]).paths()[0][-1] == "Dodo"
    file.write_text("\n".join([*rows, "Dodo,,"]))
    assert read_graph(file).paths()[-1][-1] == "Dodo"


def test_of_two_rows_of_headings_the_lower_names_the_columns(tmp_path):
    rows = ["Exported,by Ann,today", "order,family,species", *map(",".join, paths("common_name"))]
    (tmp_path / "birds.csv").write_text("\n".join(rows))
    assert read_graph(tmp_path / "birds.csv").paths() == paths("common_name")
