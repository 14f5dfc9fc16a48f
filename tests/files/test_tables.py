import codecs
import gzip
import io
import pickle
import re
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hierviz import limits
from hierviz.errors import InputError
from hierviz.files.tables import text as table_text
from hierviz.files.tables.numbers import numbers
from hierviz.files.tables.reading import csv_bytes, first_rows, read_table
from hierviz.limits import Limit

CLEAN = "name,size,label\n01,1.5,NA\nb,2.25,None\nc,-3,1.0\nd,0.5,NA\n"
VARIANTS = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "double spaced": CLEAN.replace("\n", "\r\r\n"),
    "bom": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "aligned with spaces": CLEAN.replace(",", "   "),
    "decimal commas": "name;size;label\n01;1,5;NA\nb;2,25;None\nc;-3;1.0\nd;0,5;NA\n",
    "quoted decimal commas": 'name,size,label\n01,"1,5",NA\nb,"2,25",None\nc,-3,1.0\nd,"0,5",NA',
    "stray spaces": CLEAN.replace(",", " ,\xa0"),
    "space before quotes": CLEAN.replace(",NA", ', "NA"'),
    "space after quotes": CLEAN.replace("b,", '"b" ,'),
    "title": "Results, March\n\n" + CLEAN,
    "padded title": "Results,,\n,,\n" + CLEAN,
    "title with no gap": "Results\n" + CLEAN,
    "export details": "# Exported: today\nSource:,lab\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\nb", "\n\n,,\n  \nb") + ",,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "totals": CLEAN + "Total,1.25,\n",
    "joined files": CLEAN.replace("\nc,", "\nname,size,label\nc,"),
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.fixture(params=["csv module", "arrow"])
def read(request, tmp_path, monkeypatch):
    """Read text by each of the two routes."""
    if request.param == "arrow":
        monkeypatch.setattr(table_text, "LARGE_BYTES", 0)

    def read_content(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, **options)

    return read_content


def assert_clean(frame):
    assert list(frame.columns) == ["name", "size", "label"]
    assert frame["name"].tolist() == ["01", "b", "c", "d"]
    assert frame["label"].tolist() == ["NA", "None", "1.0", "NA"]
    assert numbers(frame["size"]).tolist() == [1.5, 2.25, -3, 0.5]


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_variant_gives_the_clean_table(read, variant):
    assert_clean(read(VARIANTS[variant]))
    assert_clean(read(VARIANTS[variant], numeric=lambda name: name == "size"))


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (gzip.compress(CLEAN.encode()), "table.csv.gz"),
        (CLEAN.encode(), "unpacked by the browser.csv.gz"),
        (CLEAN.encode("utf-16"), "table.TXT"),
        (codecs.BOM_UTF16_BE + CLEAN.encode("utf-16-be"), "table.csv"),
    ],
    ids=["gzip", "not gzip", "utf-16", "utf-16-be"],
)
def test_packing_and_marked_encodings(read, content, name):
    assert_clean(read(content, name))


def test_the_index_is_the_line_number_and_what_was_skipped_is_noted(read):
    frame = read("Results\n\nname,size\na,1\n\nb,2\nc,3\nTotal,6\n")
    assert frame.index.tolist() == [4, 6, 7]
    assert [note.split()[-2:] for note in frame.attrs["notes"]] == [
        ["a", "title."],
        ["left", "out."],
    ]
    assert read('a,b\n"two\nlines",1\nx,2\ny,3\n').index.tolist() == [2, 4, 5]


def test_a_class_called_total_is_kept(read):
    assert len(read("label,size\nTotal,1\nPart,2\nTotal,3\n")) == 3


@pytest.mark.parametrize(
    ("content", "columns", "rows"),
    [
        ("a 0.1 x\nb 0.2 y\nc 0.3 x\n", ["1", "2", "3"], 3),
        ("1,5;2,5;a\n3,5;4,5;b\n3,5;4,5;b\n", ["1", "2", "3"], 3),
        ("?,0.1,x\n2,0.2,y\n3,0.3,y\n", ["1", "2", "3"], 3),
        ("Title\n1,2,a\n3,4,b\n5,6,a\n", ["1", "2", "3"], 3),
        ("pet,cat\npet,dog\ntree,oak\n", ["1", "2"], 3),
        ("normal,,\nsick,heart,big\nsick,lung,wet\n", ["1", "2", "3"], 3),
        ("0,1,2,kind\n.5,.1,.2,a\n.3,.2,.1,b\n", ["0", "1", "2", "kind"], 2),
        ("400,410,kind\n" + ".5,.1,a\n.3,.2,b\n" * 20, ["400", "410", "kind"], 40),
        (",label\n0,a\n1,b\n", ["column 1", "label"], 2),
        (",x,label\n\n0,1.5,a\n\n1,2.5,b\n", ["column 1", "x", "label"], 2),
        ("label\nNo Finding\nEdema\nPleural Effusion\n", ["label"], 3),
        ("id,labels\n1,a|b\n2,b|c\n3,a|c\n", ["id", "labels"], 3),
    ],
)
def test_headers_are_told_from_data(read, content, columns, rows):
    frame = read(content)
    assert (list(frame.columns), len(frame)) == (columns, rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "line 3 has 3 cells"),
        ('a,b\n1,2\n"3,4\n5,6\n7,8\n', "line 3 has a quote"),
        ("a,b,a\n1,2,3\n4,5,6\n", "more than one column named 'a'"),
        ("a b c\n" + "1 2 x\n" * 20 + "1 y\n", "line 22 has another number of cells"),
        (gzip.compress(CLEAN.encode())[:-9], "damaged gzip"),
    ],
)
def test_an_unreadable_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("encoding", ["utf-8", "windows-1252", "utf-16"])
@pytest.mark.parametrize("plain_rows", [1, 400])
def test_accents_are_read_and_any_encoding_but_utf_8_is_named(read, encoding, plain_rows):
    frame = read(("a,b\n" + "x,1\n" * plain_rows + "Œdème,2\n").encode(encoding))
    assert frame["a"].iloc[-1] == "Œdème"
    assert (f"read as {encoding}" in str(frame.attrs["notes"])) == (encoding != "utf-8")


def test_arff_comments_end_a_line_unless_they_are_quoted(tmp_path):
    (tmp_path / "t.arff").write_text(
        "@relation r\n@attribute a {p,q} % it's first\n@attribute b string\n@data % rows\n"
        "p,x % it's one, of four\nq,'50% off' %two\n{1 y}% three\nq,5%\n"
    )
    rows = read_table(tmp_path / "t.arff").to_numpy().tolist()
    assert rows == [["p", "x"], ["q", "50% off"], ["p", "y"], ["q", "5%"]]


@pytest.mark.parametrize(
    ("stored", "value"),
    [
        ("><f>A2+1</f><v></v>", None),
        ("><f>A2+1</f><v>0</v>", None),
        ("><f>A2+1</f><v>2</v>", "2"),
        (' t="str"><f>""</f><v></v>', ""),
    ],
)
def test_a_formula_needs_a_saved_result(tmp_path, stored, value):
    book = openpyxl.Workbook()
    for row in (["a", "b"], [1, "=A2+1"], [3, 4]):
        book.active.append(row)
    book.save(made := io.BytesIO())
    with zipfile.ZipFile(made) as old, zipfile.ZipFile(tmp_path / "t.xlsx", "w") as new:
        for name in old.namelist():
            text = old.read(name).decode()
            new.writestr(name, re.sub(r'(<c r="B2").*?</c>', rf"\1{stored}</c>", text))
    if value is None:
        with pytest.raises(InputError, match="cell B2 has a formula"):
            read_table(tmp_path / "t.xlsx")
    else:
        assert read_table(tmp_path / "t.xlsx")["b"].tolist() == [value, "4"]


def test_a_short_row_is_filled_and_noted(read):
    frame = read("a,b,c\n1,2,3\n4,5\n6,7,8\n")
    assert frame["c"].tolist() == ["3", "", "8"]
    assert "Line 3" in frame.attrs["notes"][0]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "2,000", "3"], [1234.5, 2000, 3]),
        (["1.234,5", "2.000", "3"], [1234.5, 2000, 3]),
        (["1\xa0234,5", "1,250", "0,5"], [1234.5, 1.25, 0.5]),
        (["\N{MINUS SIGN}2", "(3)", "4-", "75%", "$5", "1E-2"], [-2, -3, -4, 0.75, 5, 0.01]),
        (["n/a", "?", "NaN", "#DIV/0!", "1.234"], [np.nan] * 4 + [1.234]),
    ],
)
def test_numbers_as_people_write_them(read, cells, expected):
    frame = read("id\tx\n" + "".join(f"a\t{cell}\n" for cell in cells))
    np.testing.assert_allclose(numbers(frame["x"]), expected)


def test_a_doubtful_number_follows_the_rest_of_its_table(read):
    assert numbers(read("x;y\n1.500;0,5\n950;0,25\n3;1\n")["x"]).tolist() == [1500, 950, 3]
    assert numbers(read("x;y\n1.500;0.5\n950;0.25\n3;1\n")["x"]).tolist() == [1.5, 950, 3]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('x,y\n950,1\n"1,234",2\n3,1\n', r"line 3: '1,234' in column 'x' could mean 1.234 or 1234"),
        ("x;y\n950;1\n1.500;2\n3;1\n", r"line 3: '1.500' in column 'x' could mean 1500 or 1.5"),
        ("x,y\n1,1\n2,2\nabout 3,2\n", r"line 4: 'about 3' in column 'x' is not a number"),
    ],
)
def test_an_ambiguous_number_is_refused(read, content, message):
    frame = read(content, header=True, numeric=lambda name: True)
    with pytest.raises(InputError, match=message):
        numbers(frame["x"])


def test_a_large_file_keeps_numbers_out_of_strings_and_codes_as_text(tmp_path):
    path = tmp_path / "large.csv"
    path.write_text("Title\ncode;p\n" + "007;0,25\n" * 70_000, encoding="utf-8")
    frame = read_table(path, numeric=lambda name: True)
    assert frame["p"].dtype == np.float64
    assert frame.iloc[-1].tolist() == ["007", 0.25]
    assert frame.index[-1] == 70_002
    assert first_rows(path).shape == (298, 2)


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = "A cover page"
    sheet = book.create_sheet("Data")
    for row in (["Title"], [], ["group", "code", "size"], ["pet", 1, 2.0], [None, 2, 0.5, "note"]):
        sheet.append(row)
    sheet["B4"].number_format = "00"
    sheet.merge_cells("A4:A5")
    book.save(tmp_path / "book.xlsx")
    frame = read_table(tmp_path / "book.xlsx")
    assert frame.to_dict("list") == {
        "group": ["pet", "pet"],
        "code": ["01", "2"],
        "size": ["2", "0.5"],
        "column 4": ["", "note"],
    }
    assert "'Data' was read" in frame.attrs["notes"][-1]


def test_parquet(tmp_path):
    stored = {"label": pd.Categorical(["NA", "b", None]), "size": [1.0, np.nan, 2.5]}
    pd.DataFrame(stored).to_parquet(tmp_path / "table.parquet")
    expected = {"label": ["NA", "b", ""], "size": ["1", "", "2.5"]}
    assert read_table(tmp_path / "table.parquet").to_dict("list") == expected
    assert first_rows(tmp_path / "table.parquet").to_dict("list") == expected


def test_arff_with_quotes_gaps_and_sparse_rows(tmp_path):
    (tmp_path / "table.arff").write_text(
        "% a comment\n@relation r\n@ATTRIBUTE 'leaf size' numeric\n@attribute note string\n"
        "@attribute class {oak, 'red, maple'}\n@data\n1.5, 'it\\'s', 'red, maple'\n?,x,oak\n"
        "{1 'a, b'}\n",
        encoding="utf-8",
    )
    assert read_table(tmp_path / "table.arff").to_dict("list") == {
        "leaf size": ["1.5", "", "0"],
        "note": ["it's", "x", "a, b"],
        "class": ["red, maple", "oak", "oak"],
    }


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.arff", "t.xls", "t.pkl", "t.csv"])
def test_another_kind_of_file_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(pickle.dumps(pd.DataFrame({"a": [1]})))
    with pytest.raises(InputError, match=name):
        read_table(tmp_path / name)


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="Check the path"):
        read_table(tmp_path / "absent.csv")


def test_gzip_is_refused_past_the_limit_before_it_is_parsed(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_BYTES", Limit(100_000, "bytes", ""))
    monkeypatch.setattr(table_text, "decode", None)
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"a,b\n" * 100_000))
    with pytest.raises(InputError, match="the limit is 100,000"):
        read_table(tmp_path / "t.csv.gz")


def test_two_gigabytes_of_gzip_are_refused_in_little_memory(tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"0" * 10**7) * 200)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="the limit is 100"):
            read_table(tmp_path / "t.csv.gz")
        assert tracemalloc.get_traced_memory()[1] < 100_000_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("limit", ["WORKBOOK_BYTES", "WORKBOOK_CELLS"])
def test_a_workbook_is_refused_past_its_limits(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, Limit(100, "units", ""))
    pd.DataFrame({"a": range(100), "b": range(100)}).to_excel(tmp_path / "t.xlsx", index=False)
    with pytest.raises(InputError, match="the limit is 100"):
        read_table(tmp_path / "t.xlsx")


def test_exported_text_is_never_a_formula():
    hostile = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "'=kept"]
    content = csv_bytes(pd.DataFrame({"=name": hostile, "number": -1.5, "text": "-4"}))
    plain = pd.read_csv(io.BytesIO(content), dtype=str)
    assert plain.columns[0] == "'=name"
    assert plain.iloc[:, 0].tolist() == ["'" + cell for cell in hostile]
    assert plain.iloc[0, 1:].tolist() == ["-1.5", "-4"]


CELLS = st.text("ab01.,;|\"' =+-@#:`\t\né字", min_size=1, max_size=6).filter(
    lambda cell: cell == cell.strip()
)


@settings(max_examples=80)
@given(st.integers(1, 3).flatmap(lambda n: st.lists(st.tuples(*[CELLS] * n), min_size=1)))
def test_an_export_reads_back_exactly(tmp_path_factory, rows):
    frame = pd.DataFrame(rows, columns=["label", "=x", "p:y"][: len(rows[0])])
    path = tmp_path_factory.getbasetemp() / "export.csv"
    path.write_bytes(csv_bytes(frame))
    assert read_table(path, header=True).to_dict("list") == frame.to_dict("list")


@settings(max_examples=80)
@given(st.text("ab1.,;\"' \t\r\n\x00#", max_size=40))
def test_both_routes_give_the_same_table_or_a_clear_error(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_bytes(("x,y\n1,a\n2,b\n" + text).encode())

    def outcome(large_bytes):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(table_text, "LARGE_BYTES", large_bytes)
            try:
                return read_table(path).to_dict("split")
            except InputError as error:
                return str(error)

    assert outcome(0) == outcome(10**6)
