import json
from contextlib import suppress

import networkx
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hierviz.errors import InputError
from hierviz.hierarchy.formats.reading import read_graph, read_labels
from hierviz.hierarchy.formats.writing import FORMATS
from hierviz.hierarchy.tree import Hierarchy
from tests.support.strategies import hierarchies

PATHS = [
    ("animal", "pet", "cat"),
    ("animal", "pet", "dog"),
    ("animal", "wild", "sea lion"),
    ("vehicle", "road", "car"),
]
EDGES = [
    ("animal", "pet"), ("pet", "cat"), ("pet", "dog"), ("animal", "wild"), ("wild", "sea lion"),
    ("vehicle", "road"), ("road", "car"),
]  # fmt: skip
NODES = sorted({node for edge in EDGES for node in edge})
OUTLINE = "animal\n~pet\n~~cat\n~~dog\n~wild\n~~sea lion\nvehicle\n~road\n~~car\n"


def rows(pattern, header="", items=PATHS):
    return header + "".join(pattern.format(*item, n=n) + "\n" for n, item in enumerate(items))


SAME_TREE = {
    "plain.csv": rows("{0},{1},{2}", "level1,level2,label\n"),
    "headerless.csv": rows("{0},{1},{2}"),
    "other-words.csv": rows("{0},{1},{2}", "Reich,Familie,Art\n"),
    "reversed.tsv": rows("{2}\t{1}\t{0}", "species\tfamily\torder\n"),
    "class-first.csv": rows("{2},{0},{1}", "label,level1,level2\n"),
    "excel.csv": rows("{0}; {1} ;{2};\r", "\ufeffMy tree;;;\r\n;;;\r\ntop;middle;class;\r\n"),
    "indexed.csv": rows("{n},{0},{1},{2},about {n}", ",top,middle,class,description\n"),
    "coded.csv": rows("k{n},{0},{1},{2}", "code,top,middle,class\n"),
    "remarks.csv": rows("{0},{1},{2},checked,n{n}", "level1,level2,label,status,wnid\n"),
    "coded-reversed.csv": rows("k{n},{2},{1},{0}", "code,species,family,order\n"),
    "samples.csv": rows("{0},{1},{2}", "a,b,label\n", PATHS * 2),
    "cases.csv": rows("{0},{1},{2}", "a,b,label\n").replace("animal", "Animal.", 1),
    "arrows.txt": rows("{0} > {1} > {2}", "# version 1\n"),
    "thin-arrows.txt": rows("{0} -> {1} -> {2}"),
    "arrows.csv": rows("{0} > {1} > {2}", "path\n"),
    "quoted-arrows.csv": rows('"{0}>{1}>{2}"'),
    "taxonomy.txt": rows(
        "{0} > {1} > {2}", "animal\nanimal > pet\nanimal > wild\nvehicle\nvehicle > road\n"
    ),
    "edges.csv": rows("{0},{1}", "parent,child\n", EDGES),
    "edges-reversed.csv": rows("{1},{0}", "Child,Parent\n", EDGES),
    "edges-bare.txt": rows("{0}\t{1}", "", EDGES),
    "edges-bare-reversed.csv": rows("{1},{0}", "", EDGES),
    "edges-cases.csv": rows("{0},{1}", "parent,child\n", EDGES).replace("pet,dog", "Pet,dog"),
    "edges-numbered.csv": rows("{n},{1},{0}", "id,name,parent\n", EDGES),
    "spaces.txt": OUTLINE.replace("~", "  "),
    "tabs.txt": OUTLINE.replace("~", "\t"),
    "bullets.md": OUTLINE.replace("~~", "    * ").replace("~", "  - "),
    "columns.csv": "".join(
        line.replace("~", ",") + "," * (2 - line.count("~")) + "\n" for line in OUTLINE.splitlines()
    ),
    "mapping.yaml": "animal:\n  pet:\n    - cat\n    - dog\n  wild:\n    - sea lion\n"
    "vehicle:\n  road:\n    - car\n",
    "drawn.txt": ".\n├── animal\n│   ├── pet\n│   │   ├── cat\n│   │   └── dog\n│   └── wild\n"
    "│       └── sea lion\n└── vehicle\n    └── road\n        └── car\n",
    "mapping.json": json.dumps(
        {
            "animal": {"pet": ["cat", "dog"], "wild": {"sea lion": {}}},
            "vehicle": {"road": {"car": None}},
        }
    ),
    "parents.json": json.dumps({child: parent for parent, child in EDGES}),
    "paths.json": json.dumps(PATHS),
    "node-link.json": json.dumps(networkx.node_link_data(networkx.DiGraph(EDGES), edges="edges")),
    "d3-links.json": json.dumps(
        {
            "nodes": [{"name": node} for node in NODES],
            "links": [{"source": NODES.index(a), "target": NODES.index(b)} for a, b in EDGES],
        }
    ),
    "child-ids.json": json.dumps(
        [
            {"id": f"/{node}", "name": node, "child_ids": [f"/{b}" for a, b in EDGES if a == node]}
            for node in NODES
        ]
    ),
    "lengths.nwk": "(((cat:1,d\nog:2e-1)pet,('sea lion')wild)animal[a note]:3,((car)road)vehicle);",
    "terms.obo": rows(
        "[Term]\nid: {1}x\nname: {1}\nis_a: {0}x ! {0}\n", "ontology: t\n\n", EDGES
    ).replace("sea lionx", "X:1")
    + "[Term]\nid: old\nis_obsolete: true\n\n[Typedef]\nid: part_of\n",
}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trees")

    def save(name, text):
        (folder / name).write_bytes(text.encode())
        return folder / name

    return save


@pytest.mark.parametrize("name", SAME_TREE)
def test_every_spelling_of_one_tree(saved, name):
    assert sorted(Hierarchy.read(saved(name, SAME_TREE[name])).paths) == PATHS


@pytest.mark.parametrize("name", FORMATS)
@given(tree=hierarchies(awkward=True))
def test_round_trip(saved, name, tree):
    path = saved(f"tree{FORMATS[name].endings[0]}", "")
    tree.write(path)
    back = Hierarchy.read(path)
    assert back == tree if name in ("csv", "xlsx", "paths") else back.same_tree(tree)


def test_excel_gets_no_formula(tmp_path):
    Hierarchy.flat(["=1+1", "b"]).write(tmp_path / "tree.xlsx")
    cell = openpyxl.load_workbook(tmp_path / "tree.xlsx").active["A2"]
    assert (cell.value, cell.data_type) == ("=1+1", "s")


@pytest.mark.parametrize(
    "text",
    [
        "a,b,c\nanimal,pet,cat\nanimal,pet,dog\nanimal,owl,\nrock,,\n",
        "a,b,class\nanimal,pet,cat\nanimal,pet,dog\nanimal,,owl\n,,rock\n",
    ],
)
def test_gaps_in_a_path_table_make_a_ragged_tree(saved, text):
    assert Hierarchy.read(saved("ragged.csv", text)).distance(0, [1, 2, 3]).tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("audioset_ontology.json", (7, 474)),
        ("cifar100_5level.csv", (2, 100)),
        ("cifar100_indented.txt", (4, 100)),
        ("cub200_species_family_order.xlsx", (13, 200)),
        ("goslim_generic.obo", (3, 130)),
        ("gymnosperms.nwk", (2, 28)),
        ("living17.csv", (5, 17)),
        ("nbdt_cifar10_graph-wordnet.json", (2, 10)),
    ],
)
def test_real_files(shared_data, name, counts):
    tree = Hierarchy.read(shared_data / "hierarchies" / name)
    assert (tree.group_counts[0], len(tree.classes)) == counts


def test_one_real_ragged_tree_in_two_formats(shared_data):
    folder = shared_data / "hierarchies"
    edges = Hierarchy.read(folder / "cifar100_wordnet_ragged_edges.csv")
    assert edges.depth == 8
    assert edges.same_tree(Hierarchy.read(folder / "cifar100_indented.txt"))


def test_a_slip_in_a_real_table_is_pointed_out(shared_data):
    graph = read_graph(shared_data / "hierarchies" / "cub200_species_family_order.xlsx")
    assert "kept apart: 'Laridae'" in graph.notes[-1]


def test_groups_without_a_name_are_named_from_their_members(saved):
    pets = {"name": None, "children": [{"name": "cat"}, {"name": "dog"}]}
    for path in (saved("a.json", json.dumps([pets, "car"])), saved("a.nwk", "((cat,dog)95,car);")):
        assert Hierarchy.read(path).group_names(0) == ("cat & dog", "car")


def test_a_real_ontology_is_pruned_by_name_or_id(shared_data):
    graph = read_graph(shared_data / "hierarchies" / "audioset_ontology.json")
    assert len(graph.several_parents()) == 38
    tree = Hierarchy(graph.paths(["speech", "Whispering", "/m/0k4j"]))
    assert tree.distance(0, [1, 2]).tolist() == [1, tree.depth]


CHEST = "parent,child\nopacity,Pneumonia\nopacity,Consolidation\nConsolidation,Pneumonia\n" \
    "opacity,Edema\nheart,Cardiomegaly\n"  # fmt: skip


def test_several_parents_follow_the_rule_or_the_users_choice(saved):
    graph = read_graph(saved("chest.csv", CHEST))
    assert graph.several_parents() == {"Pneumonia": ["Consolidation", "opacity"]}
    assert graph.paths()[0] == ("opacity", "Consolidation", "Pneumonia")
    assert graph.paths(choices={"Pneumonia": "opacity"})[0] == ("opacity", "Pneumonia")


def test_an_inner_node_can_be_a_class(saved):
    tree = Hierarchy.read(saved("chest.csv", CHEST), ["consolidation", "Pneumonia", "Edema"])
    assert tree.distance(0, [1, 2]).tolist() == [1, 2]


DEEP = 5_000
REFUSED = {
    "cycle.csv": ("parent,child\nr,a\na,b\nb,c\nc,a\nr,d\n", "cycle: a > b > c > a"),
    "twice.csv": (
        "g,class\nx,a\nx,b\ny,a\ny,c\n",
        r"'a' twice: under 'x' \(line 2\) and under 'y'",
    ),
    "ditto.csv": ("g,class\nx,a\n,b\ny,c\n,d\n", "line 3 .* 'as above' or 'no group'"),
    "no-classes.csv": ("a,b,class\nx,y,\nx,z,\n", "nothing under 'class'"),
    "two-ends.csv": ("p,q,r\na,x,d\nb,x,e\nc,y,f\n", "both 'p' and 'r'"),
    "childless.csv": ("parent,child\nr,a\nr,b\nq,\n", "line 4 has a parent but no child"),
    "gap.txt": ("a > b\na >  > c\n", "line 2 has an empty name"),
    "dedent.txt": ("a\n    b\n  c\nd\n", "line 3: 'c' lines up with none"),
    "open.nwk": ("((a,b),c", "ends inside a bracket"),
    "two.nwk": ("(a,b);\n(c,d);", "closing ';' at line 2"),
    "nameless.nwk": ("(a,(b,)x);", "no name under '… > x'"),
    "keys.json": ('{"x": ["a"], "x": ["b"], "y": ["c"]}', "'x' twice"),
    "dangling.json": ('[{"id": "a", "child_ids": ["b"]}]', "child 'b', which has no record"),
    "kids.json": ('{"name": "r", "kids": [{"name": "a"}]}', "Rename that to 'children'"),
    "flags.json": ('{"a": true, "b": []}', "True where a name"),
    "empty.txt": ("", "empty"),
    "no-id.obo": ("[Term]\nname: a\n", "term number 1 has no id"),
    "deep.nwk": ("(" * DEEP + "a" + ")" * (DEEP - 1) + ",b);", "the limit is 64"),
    "deep.json": ('{"a":' * DEEP + "[]" + "}" * DEEP, "nested too deeply|fewer than two"),
    "deep.csv": (
        "parent,child\nn0,b\n" + "".join(f"n{n},n{n + 1}\n" for n in range(DEEP)),
        "is 64",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_file_gets_a_message_that_names_the_place(saved, name):
    text, message = REFUSED[name]
    with pytest.raises(InputError, match=message):
        Hierarchy.read(saved(name, text))


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(10**8 + 1)
    with pytest.raises(InputError, match="bytes; the limit"):
        Hierarchy.read(tmp_path / "huge.json")


def test_labels_come_from_lines_or_a_column(saved):
    assert read_labels(saved("a.txt", "\ufeff cat \r\n\r\nNA\r\na, b\r\n")) == ["cat", "NA", "a, b"]
    assert read_labels(saved("a.csv", "id,label\n0,cat\n1,sea lion\n")) == ["cat", "sea lion"]
    assert read_labels(saved("b.csv", "Ankle boot\nsea lion\n")) == ["Ankle boot", "sea lion"]


PIECES = st.sampled_from([*"()[]{},;:'\"\\>-#! \t\n\r\0a1é", "null", "[Term]\n", "name", "class"])


@settings(max_examples=300)
@given(st.sampled_from(sorted(SAME_TREE)), st.data())
def test_a_damaged_file_gives_a_tree_or_a_clear_error(saved, name, data):
    text = SAME_TREE[name]
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(text)))
        end = start + data.draw(st.sampled_from([0, 1, 3, 10, 1000]))
        text = text[:start] + "".join(data.draw(st.lists(PIECES, max_size=3))) + text[end:]
    with suppress(InputError):
        assert len(Hierarchy.read(saved(name, text)).classes) > 1


KEYS = st.sampled_from(
    ["name", "id", "children", "child_ids", "parent", "nodes", "links", "source", "target", "a", ""]
)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(0, 2) | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


@settings(max_examples=200)
@given(JSON_VALUES)
def test_any_json_gives_a_tree_or_a_clear_error(saved, value):
    with suppress(InputError):
        assert len(Hierarchy.read(saved("any.json", json.dumps(value))).classes) > 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("tree.csv", "group,class\nanimal,cat\nplant,oak\nAnimal,dog\nanimal.,owl\nanimal,fox"),
        ("tree.txt", "animal:\n  cat\n  fox\nplant\n  oak\nAnimal\n  dog\nanimal\n  owl"),
        (
            "tree.json",
            '{"cat":"animal","oak":"plant","dog":"Animal","owl":"animal.","fox":"animal"}',
        ),
    ],
)
def test_a_group_typed_again_is_the_same_group_and_that_is_said(name, text, tmp_path):
    (tmp_path / name).write_text(text, encoding="utf-8")
    graph = read_graph(tmp_path / name)
    animals = {("animal", animal) for animal in ("cat", "dog", "owl", "fox")}
    assert set(graph.paths()) == {*animals, ("plant", "oak")}
    assert "joined" in graph.notes[-1]


def test_a_class_may_be_its_own_group_in_a_json_object(tmp_path):
    (tmp_path / "tree.json").write_text('{"cat": "pet", "dog": "pet", "other": "other"}')
    assert Hierarchy.read(tmp_path / "tree.json").paths[1:] == (("pet", "dog"), ("other", "other"))


def test_a_yaml_list_on_one_line_is_not_taken_for_a_class(tmp_path):
    (tmp_path / "tree.yaml").write_text("animal:\n  wild: [owl, fox]\nplant:\n  - oak")
    with pytest.raises(InputError, match="line 2 holds a list"):
        Hierarchy.read(tmp_path / "tree.yaml")


def test_obo_modifiers_and_escapes_are_no_part_of_a_name(tmp_path):
    names = ['cat {source="a ! b", n=1} ! remark', r"sea\Wlion\!", r"set \{a=1\}", "N-{x}"]
    terms = [f"[Term]\nid: T:{n}\nname: {name}\nis_a: T:{{a=1}}\n" for n, name in enumerate(names)]
    terms.append('[Term]\nid: T:9\nname: gone\nis_obsolete: true {by="x"}\n')
    (tmp_path / "terms.obo").write_text("\n".join(terms))
    assert Hierarchy.read(tmp_path / "terms.obo").classes == (
        "cat",
        "sea lion!",
        "set {a=1}",
        "N-{x}",
    )


def test_written_newick_quotes_underscores(tmp_path):
    Hierarchy.flat(["sea_lion", "cat"]).write(tmp_path / "tree.nwk")
    assert "('sea_lion',cat)" in (tmp_path / "tree.nwk").read_text()
