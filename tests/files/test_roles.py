import pytest

from hierviz.errors import InputError
from hierviz.files.tables.reading import read_table
from hierviz.files.tables.roles import ROLES, ColumnRoles, nests


@pytest.fixture
def table(tmp_path):
    def read(text, name="t.csv"):
        (tmp_path / name).write_text(text)
        return read_table(tmp_path / name)

    return read


def test_roles_are_proposed_from_contents_as_well_as_names(table):
    frame = table("a,Usage,actual,obs\nx.png,Training,0.31,cat\ny.png,test,0.72,dog\n")
    roles = ColumnRoles.chosen(frame, (), ROLES).proposed(frame, "truth", "path", "split", "id")
    assert roles.sentence == (
        "t.csv was read as: truth 'obs'; path 'a'; split 'Usage'; other 'actual'."
    )


def test_a_choice_beats_a_proposal(table):
    frame = table("id,true,My Label\n1,a,b\n2,b,a\n")
    roles = ColumnRoles.chosen(frame, ["truth=my label", "other=id"], ROLES)
    roles = roles.proposed(frame, "truth", "id")
    assert (roles.one("truth"), roles.one("id"), roles.others) == ("My Label", None, ["id", "true"])


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        (["true"], "ROLE=NAME"),
        (["id=nothing"], "no column 'nothing'"),
        (["id=id", "id=true"], "Only one column"),
        (["level=id"], "Choose among id, other"),
    ],
)
def test_a_wrong_choice_is_refused(table, choices, message):
    with pytest.raises(InputError, match=message):
        ColumnRoles.chosen(table("id,true\n1,a\n2,b\n"), choices, ["id"])


def test_levels_must_nest(table):
    frame = table("group,class\nfish,cod\nfish,hake\nbird,crow\n")
    assert nests(frame["group"], frame["class"])
    assert not nests(frame["class"], frame["group"])


@pytest.mark.parametrize("name", ["t.jsonl", "t.json"])
@pytest.mark.parametrize("shape", ["{}\n\n{}\n", "[\n{},\n{}]"])
def test_json_lines_are_a_table(table, name, shape):
    rows = (
        '{"id": 7, "p": [0.10, 9e-1], "tags": ["a", "b"], "m": {"k": true}}',
        '{"new": "é", "id": null, "p": [1, 0.0], "tags": []}',
    )
    frame = table(shape.format(*rows), name)
    assert frame.to_dict("list") == {
        "id": ["7", ""], "p.0": ["0.10", "1"], "p.1": ["9e-1", "0.0"], "tags": ["a|b", ""],
        "m.k": ["True", ""], "new": ["", "é"],
    }  # fmt: skip
    assert frame.index[-1] == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"a": 1}\n{"a": ', "line 2 is not valid"), ('{"a": {"0": 1}}', "orient"), ("", "empty")],
)
def test_other_json_is_refused(table, text, message):
    with pytest.raises(InputError, match=message):
        table(text, "t.jsonl")
