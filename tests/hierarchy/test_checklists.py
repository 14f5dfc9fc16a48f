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
