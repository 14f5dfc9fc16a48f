import pytest

from hierviz.errors import InputError
from hierviz.hierarchy.embeddings.texts import read_descriptions


def read(folder, text):
    (folder / "words.csv").write_text(text, encoding="utf-8")
    return read_descriptions(folder / "words.csv", ["cat", "glass", "maple_tree"])


@pytest.mark.parametrize(
    "text",
    [
        "Maple tree,a tree\ncat,a pet",
        "class,description\nmaple_tree,a tree\ncat,a pet",
        "description,class\na tree,maple_tree\na pet,cat",
        "Our classes,\n,\nclass,description\nmaple_tree,a tree\ncat,a pet",
        "id,class,Description,note\n1,maple_tree,a tree,\n2,cat,a pet,ask",
    ],
)
def test_tables_as_people_keep_them_give_the_same_descriptions(text, tmp_path):
    assert read(tmp_path, text) == {"maple_tree": "a tree", "cat": "a pet"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mapel_tree,a tree\ncat,a pet", "nearest: 'maple_tree'"),
        ("class,description", "names none of the classes"),
        ("class,description\ncat,\nglass,", "no description"),
        ("cat,a pet,small\nglass,a cup,clear", "head that column 'description'"),
    ],
)
def test_no_description_is_dropped_in_silence(text, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, text)
