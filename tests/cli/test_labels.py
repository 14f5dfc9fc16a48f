import pandas as pd
import pytest

from hierviz.networks.backbones import extraction
from tests.support.backbones import tiny_resnet
from tests.support.pictures import write_pictures
from tests.support.runs import TREE, write_table


def test_rank_edit_import_export_and_undo(hierviz_command, tmp_path):
    table = pd.read_csv(path := write_table(tmp_path))
    table.loc[4, "target"] = 3
    table.to_csv(path, index=False)
    TREE.write(tmp_path / "tree.csv")
    original, out, kept = path.read_bytes(), tmp_path / "ranked.csv", tmp_path / "kept.csv"

    def labels(*flags):
        return hierviz_command("labels", "--data", path, "--tree", tmp_path / "tree.csv", *flags)

    shown = labels("--out", out)
    assert "1 label more likely wrong than right" in shown.stdout
    assert "Judged from the columns. Tree: tree.csv." in shown.stderr
    ranked = pd.read_csv(out)
    assert list(ranked)[:5] == ["id", "label", "suggested", "suspicion", "distance"]
    assert ranked.iloc[0, [0, 1, 2, 4]].tolist() == ["case-4", 3, 0, 2]
    assert sorted(ranked["id"]) == sorted(table["id"])
    assert ranked["suspicion"].is_monotonic_decreasing
    ranked.loc[0, "label"] = 0
    ranked.to_csv(out, index=False)
    assert labels("--corrections", out, "--export", kept, "--json").figures == {"corrections": 1}
    assert kept.read_text() == "id,action,label,was\ncase-4,relabel,0,3\n"
    assert labels("--json").json["likely_wrong"] == 0
    assert labels("--undo", "--json").figures == {"corrections": 0}
    assert "Nothing to undo" in labels("--undo").stderr
    for flags in (["--out", path], ["--export", path], ["--out", tmp_path / "ranked.xlsx"]):
        assert labels(*flags).status == 2
    assert path.read_bytes() == original


def test_a_backbone_s_features_are_computed_once(hierviz_command, tmp_path, monkeypatch):
    folder, backbone = write_pictures(tmp_path / "pictures"), tiny_resnet(tmp_path / "tiny")
    (folder / "0/0-0.png").rename(folder / "2/0-0.png")
    arguments = ["labels", "--data", folder, "--backbone", backbone, "--out", tmp_path / "o.csv"]
    assert "the features of tiny" in hierviz_command(*arguments).stderr
    assert pd.read_csv(tmp_path / "o.csv")["id"][0] == "2/0-0.png"
    monkeypatch.setattr(extraction, "Extractor", lambda *_: pytest.fail("computed again"))
    (folder / "2/0-0.png").rename(folder / "0/0-0.png")
    assert hierviz_command(*arguments, "--json").json["likely_wrong"] == 0


def test_without_a_backbone_at_hand_it_says_that_it_uses_pixels(
    hierviz_command, tmp_path, monkeypatch
):
    monkeypatch.setattr("hierviz.networks.backbones.hub.cached_snapshot", lambda *_: None)
    done = hierviz_command("labels", "--data", write_pictures(tmp_path / "pictures"), "--json")
    assert done.json["notes"][0].startswith("Judged from the pixels")
    assert "--download" in done.stderr
    table = hierviz_command("labels", "--data", write_table(tmp_path), "--backbone", "resnet18")
    assert (table.status, "is a table" in table.stderr) == (2, True)


def test_a_table_among_the_data_is_not_overwritten(hierviz_command, tmp_path):
    (table := tmp_path / "labels.csv").write_text(text := "path,label\na.png,cat\n")
    refused = hierviz_command("labels", "--data", tmp_path, "--out", table)
    assert (refused.status, table.read_text()) == (2, text)
    assert "would overwrite labels.csv" in refused.stderr
