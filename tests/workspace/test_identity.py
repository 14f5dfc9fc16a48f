"""Corrections and the split stay with their own samples, whatever becomes of the files."""

import os
import shutil

import numpy as np
import pandas as pd
import pytest

from hierviz.data.dataset import Correction
from hierviz.data.spec import DataSpec
from hierviz.runs.data import follow_data, know_data, open_dataset
from hierviz.workspace.data.corrections import (
    corrected_column,
    delete_corrections,
    load_corrections,
    save_corrections,
    undo_corrections,
)
from hierviz.workspace.data.label_marks import marked_wrong
from hierviz.workspace.data.listed import forget_spec, save_spec
from hierviz.workspace.data.samples import read_memory
from hierviz.workspace.data.uploads import delete_with_uploads, keep_upload
from hierviz.workspace.reviews.marks import update_review
from tests.support.chest_predictions import import_table

EXCLUDED = range(3, 180, 18)


@pytest.fixture
def table():
    """Its index says which case a row is, and is never written."""
    random, labels = np.random.default_rng(0), np.arange(180) % 3
    columns = {name: random.normal(labels, 1.5).round(3) for name in ("length", "width", "mass")}
    colours = random.choice(["red", "green"], 180)
    return pd.DataFrame({**columns, "colour": colours, "kind": np.array([*"abc"])[labels]})


def saved(table, path, **options):
    table.to_csv(path, index=False)
    return DataSpec(source=str(path), target="kind", **options)


def exclude(workspace, spec, rows=EXCLUDED):
    dataset = (known := know_data(workspace, spec)).dataset
    was = {str(dataset.ids[row]): dataset.class_names[dataset.labels[row]] for row in rows}
    save_corrections(known, {case: Correction(case, "exclude", "", was[case]) for case in was})


def state(workspace, spec, table):
    """The cases that are excluded, and each case's part."""
    dataset = (known := know_data(workspace, spec)).dataset
    cases = dict(zip(dataset.ids.tolist(), table.index, strict=True))
    parts = dict(zip(table.index, dataset.split.part_of_rows(len(table)).tolist(), strict=True))
    return sorted(cases[each.id] for each in load_corrections(known)), parts


CHANGES = {
    "a column added": lambda t: t.assign(height=t["mass"] ** 2),
    "a column removed": lambda t: t.drop(columns="width"),
    "a column renamed": lambda t: t.rename(columns={"width": "breadth"}),
    "a column in other units": lambda t: t.assign(mass=t["mass"] * 1000),
    "the columns reversed": lambda t: t[t.columns[::-1]],
    "one cell edited": lambda t: t.assign(width=t["width"].mask(t.index == EXCLUDED[1], 9.5)),
    "an id column added": lambda t: t.assign(id=[f"case-{n}" for n in range(len(t))]),
}


@pytest.mark.parametrize("is_counted", [False, True], ids=["no ids", "ids counted anew"])
@pytest.mark.parametrize("change", CHANGES)
def test_sorted_rows_keep_their_corrections_and_split(
    workspace, tmp_path, table, change, is_counted
):
    def written(rows):
        return saved(rows.assign(row_id=range(180)) if is_counted else rows, tmp_path / "t.csv")

    exclude(workspace, spec := written(table))
    before, later = state(workspace, spec, table), CHANGES[change](table.sort_values("length"))
    assert before[0] == list(EXCLUDED)
    assert state(workspace, written(later), later) == before
    assert state(workspace, written(table), table) == before


def test_a_row_that_takes_another_s_place_does_not_take_its_correction(workspace, tmp_path, table):
    exclude(workspace, spec := saved(table, tmp_path / "t.csv"), [179])
    later = table.copy()
    later.loc[179, ["length", "width", "mass"]] = 7.0, 8.0, 9.0
    dataset = open_dataset(workspace, saved(later, tmp_path / "t.csv"))
    assert (len(dataset), dataset.corrections) == (180, ())
    assert "Kept, but not applied: 1 correction" in " ".join(dataset.warnings)
    assert state(workspace, saved(table, tmp_path / "t.csv"), table)[0] == [179]
    assert len(open_dataset(workspace, spec)) == 179


def test_equal_rows_are_told_apart_by_their_class_and_dropped_columns(workspace, tmp_path, table):
    table[["length", "width"]] = table[["length", "width"]].round(0).clip(0, 1)
    exclude(workspace, saved(table, tmp_path / "t.csv", drop=("mass",)))
    later = table.sort_values("mass")
    assert state(workspace, saved(later, tmp_path / "t.csv", drop=("mass",)), later)[0] == [
        *EXCLUDED
    ]


def test_a_memory_of_format_2_finds_sorted_rows_with_a_new_column(workspace, tmp_path, table):
    known = know_data(workspace, spec := saved(table, tmp_path / "t.csv"))
    memory = read_memory(known.stem) | {"names": known.dataset.ids}
    for key in ("cells", "columns", "is_numbered", "source"):
        del memory[key]
    np.savez(known.stem.with_suffix(".npz"), **memory)
    stored = known.stem.with_suffix(".npz").read_bytes()
    exclude(workspace, spec)
    before = state(workspace, spec, table)
    known.stem.with_suffix(".npz").write_bytes(stored)
    later = CHANGES["a column added"](table.sort_values("length"))
    assert state(workspace, saved(later, tmp_path / "t.csv"), later) == before


def test_a_renamed_file_keeps_its_corrections_there_and_back(workspace, tmp_path, table):
    exclude(workspace, spec := saved(table, tmp_path / "t.csv"))
    before, later = state(workspace, spec, table), table.sort_values("length")
    (tmp_path / "t.csv").unlink()
    renamed = saved(later, tmp_path / "renamed.csv")
    assert "keep its 10 corrections" in " ".join(open_dataset(workspace, renamed).warnings)
    assert state(workspace, renamed, later) == before
    undo_corrections(know_data(workspace, renamed))
    exclude(workspace, renamed, [0])
    (tmp_path / "renamed.csv").unlink()
    assert state(workspace, saved(table, tmp_path / "t.csv"), table)[0] == [later.index[0]]


def test_a_copy_and_other_data_take_no_corrections(workspace, tmp_path, table):
    exclude(workspace, saved(table, tmp_path / "t.csv"))
    assert state(workspace, saved(table, tmp_path / "copy.csv"), table)[0] == []
    (tmp_path / "t.csv").unlink()
    numbers = ["length", "width", "mass"]
    other = table.assign(**{name: table[name] + 0.0005 for name in numbers})
    assert state(workspace, saved(other, tmp_path / "other.csv"), other)[0] == []


@pytest.mark.parametrize("is_named", [False, True], ids=["deleted", "pointed to"])
def test_corrections_join_those_of_a_copy_that_was_already_opened(
    workspace, tmp_path, table, is_named
):
    exclude(workspace, spec := saved(table, tmp_path / "t.csv"))
    later = table.sort_values("length")
    exclude(workspace, copy := saved(later, tmp_path / "copy.csv"), [0])
    if is_named:
        follow_data(workspace, spec.source, copy.source)
    else:
        (tmp_path / "t.csv").unlink()
    assert state(workspace, copy, later)[0] == sorted({*EXCLUDED, later.index[0]})


@pytest.mark.parametrize("is_asked", [False, True])
def test_deleting_an_upload_keeps_its_corrections_unless_asked(workspace, table, is_asked):
    def uploaded(rows):
        path = keep_upload(workspace, "t.csv", rows.to_csv(index=False).encode())
        return DataSpec(source=str(path), target="kind")

    save_spec(workspace, "mine", spec := uploaded(table))
    exclude(workspace, spec)
    if is_asked:
        delete_corrections(workspace, spec.source)
    notes = " ".join(delete_with_uploads(workspace, lambda: forget_spec(workspace, "mine")))
    assert (spec.path, "its 10 corrections" in notes) == (None, not is_asked)
    assert bool(list(workspace.folder("samples").iterdir())) != is_asked
    later = table.sort_values("length")
    assert state(workspace, uploaded(later), later)[0] == ([] if is_asked else [*EXCLUDED])


@pytest.fixture
def labels(hierviz_command, tmp_path):
    def run(*flags):
        return hierviz_command("labels", "--data", tmp_path / "t.csv", "--target", "kind", *flags)

    return run


def test_an_old_ranking_changes_only_the_lines_that_were_edited(workspace, tmp_path, table, labels):
    saved(table, tmp_path / "t.csv")
    labels("--out", out := tmp_path / "ranked.csv")
    later = pd.concat([pd.DataFrame([[1.0, 2.0, 3.0, "red", "a"]], [-1], table.columns), table])
    later.loc[30, "kind"] = "c"
    spec = saved(later, tmp_path / "t.csv")
    assert labels("--corrections", out, "--json").json["corrections"] == 0
    ranked = pd.read_csv(out)
    ranked.loc[ranked["id"] == 1, "label"] = "b"
    ranked.to_csv(out, index=False)
    labels("--corrections", out)
    assert open_dataset(workspace, spec).corrections == (Correction("2", "relabel", "b", "a"),)


def test_an_export_finds_its_rows_in_another_workspace(workspace, tmp_path, table, labels):
    exclude(workspace, saved(table, tmp_path / "t.csv"))
    labels("--export", tmp_path / "out.csv")
    shutil.rmtree(workspace.folder("samples"))
    spec = saved(later := table.sort_values("length"), tmp_path / "t.csv")
    labels("--corrections", tmp_path / "out.csv")
    assert state(workspace, spec, later)[0] == list(EXCLUDED)


def test_row_numbers_from_before_the_rows_shifted_are_refused(workspace, tmp_path, table, labels):
    know_data(workspace, saved(table, tmp_path / "t.csv"))
    (fixes := tmp_path / "fixes.csv").write_text("id,action\n4,exclude\n")
    os.utime(fixes, (0, 0))
    spec = saved(later := table.sort_values("length"), tmp_path / "t.csv")
    refused = labels("--corrections", fixes)
    assert (refused.status, "may be other rows now" in refused.stderr) == (2, True)
    fixes.touch()
    labels("--corrections", fixes)
    assert state(workspace, spec, later)[0] == [later.index[3]]


def test_a_ranking_without_was_is_refused_with_a_remedy_that_works(tmp_path, table, labels):
    saved(table, tmp_path / "t.csv")
    (old := tmp_path / "old.csv").write_text("id,label,suspicion\n1,b,0.9\n2,b,0.1\n")
    assert "delete the column 'suspicion'" in labels("--corrections", old).stderr
    old.write_text("id,label\n1,b\n")
    assert labels("--corrections", old, "--json").json["corrections"] == 1


def test_a_ranking_that_was_edited_is_replaced_only_once_imported(tmp_path, table, labels):
    saved(table, tmp_path / "t.csv")
    out = tmp_path / "ranked.csv"
    assert [labels("--out", out).status for _ in range(2)] == [0, 0]
    ranked = pd.read_csv(out)
    for edited in (ranked.assign(remark="seen"), ranked.assign(label=ranked["suggested"])):
        edited.to_csv(out, index=False)
        before = out.read_bytes()
        assert (labels("--out", out).status, out.read_bytes()) == (2, before)
    assert labels("--corrections", out).status == 0
    assert labels("--out", out).status == 0
    ranked = pd.read_csv(out).set_index("id")
    ranked["label"] = table["kind"].set_axis(range(1, 181))
    ranked.to_csv(out)
    labels("--corrections", out, "--export", tmp_path / "kept.csv")
    assert set(pd.read_csv(tmp_path / "kept.csv")["action"]) == {"keep"}


def test_marks_on_an_import_of_numbered_rows_do_not_pass_to_shifted_rows(
    workspace, tmp_path, table
):
    table = table.sort_values("kind")
    known = know_data(workspace, saved(table, tmp_path / "t.csv"))
    answers = pd.DataFrame({"id": range(1, 30), "true": "a", "predicted": "b"})
    result = import_table(workspace, answers)
    update_review(workspace, result, "5", mark="label wrong", right=("b",))
    assert list(marked_wrong(known)) == [4]
    spec = saved(table[1:], tmp_path / "t.csv")
    assert marked_wrong(know_data(workspace, spec)) == {}


def test_another_target_says_where_the_corrections_are(
    workspace, tmp_path, table, labels, hierviz_command
):
    exclude(workspace, spec := saved(table, tmp_path / "t.csv"))
    assert corrected_column(workspace, list(table)) == "kind"
    labels("--out", out := tmp_path / "ranked.csv")
    other = open_dataset(workspace, spec.model_copy(update={"target": "colour"}))
    assert "10 corrections made with another column as the target" in " ".join(other.warnings)
    pd.read_csv(out).assign(label="a").to_csv(out, index=False)
    flags = "--data", spec.source, "--target", "colour", "--corrections", out
    assert "not a class in the column 'colour'" in hierviz_command("labels", *flags).stderr


def test_a_line_whose_row_is_not_recognised_is_refused_with_a_remedy_that_works(
    workspace, tmp_path, table, labels
):
    saved(table, tmp_path / "t.csv")
    labels("--out", out := tmp_path / "ranked.csv")
    table.loc[0, ["length", "width", "mass"]] = 7.0, 8.0, 9.0
    spec, line = saved(table, tmp_path / "t.csv"), pd.read_csv(out).query("id == 1")
    line.assign(label="b").to_csv(out, index=False)
    assert "changed too much" in labels("--corrections", out).stderr
    line.assign(label="b", key="").to_csv(out, index=False)
    labels("--corrections", out)
    assert open_dataset(workspace, spec).corrections == (Correction("1", "relabel", "b", "a"),)
