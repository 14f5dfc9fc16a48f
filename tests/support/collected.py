"""A run trained here and a model collected from elsewhere, on the same photos."""

from hierviz.workspace.models.runs import open_run
from tests.support.backbones import tiny_timm, with_config
from tests.support.runs import TREE, write_photos, write_recipe


def trained_and_collected(workspace, hierviz_command, folder):
    TREE.write(folder / "tree.csv")
    given = ["--data", write_photos(folder / "photos"), "--tree", folder / "tree.csv", "--json"]
    model = with_config(tiny_timm(folder / "model"), label_names=[*TREE.classes, "yak"])
    matches = [f"--match={name}={at}" for at, name in enumerate(TREE.classes)]
    printed = (
        hierviz_command("train", *given, "--model", write_recipe(folder), "--method", "e2e"),
        hierviz_command("collect", model, *given, *matches),
    )
    return [open_run(workspace, each.json["run"]) for each in printed]
