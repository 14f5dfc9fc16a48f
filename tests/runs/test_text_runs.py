"""Training on texts, and all that follows from it."""

import numpy as np
import pandas as pd
import pytest

import hierviz
from hierviz.errors import InputError
from hierviz.hierarchy.embeddings import sentences, vectors
from hierviz.networks.backbones import hub
from hierviz.runs.data import run_dataset
from hierviz.runs.explaining.words import WordExplainer
from hierviz.wording import shortened
from hierviz.workspace.home import Workspace
from tests.support.backbones import tiny_vit
from tests.support.runs import write_images
from tests.support.sentences import WRONG_LABEL, text_run

BARK, PURR = "the old red far bark wet", "a purr near the slow small"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("texts")


@pytest.fixture(scope="module")
def trained(folder):
    return text_run(Workspace.open(folder / "home"), folder)


@pytest.fixture
def run(trained, monkeypatch):
    monkeypatch.setenv("HIERVIZ_HOME", str(trained.workspace.root))
    return trained


def test_its_cases_keep_their_texts_and_those_that_were_cut_are_counted(run):
    cases = run.predictions()
    assert np.mean(cases.true == cases.predicted) > 0.9
    assert (cases.texts[3], cases.columns) == (WRONG_LABEL, None)
    assert run.warnings[0].startswith("Too long, and so cut: 1 of 400 texts.")


def test_new_texts_get_the_answers_that_training_stored(run):
    cases = run.predictions()
    answers = hierviz.load(run.id).predict(cases.texts)
    np.testing.assert_allclose(answers.filter(like="p:"), cases.probabilities, atol=1e-3)


def test_every_way_to_give_texts_gives_the_same_answers(run, tmp_path):
    model, both = hierviz.load(run.id), [BARK, PURR]
    (tmp_path / "new.txt").write_text("\r\n".join(both), "utf-8-sig")
    pd.DataFrame({"id": ["b", "p"], "Message": both}).to_csv(tmp_path / "new.csv", index=False)
    files = [tmp_path / "new.txt", str(tmp_path / "new.csv")]
    for given in (both, pd.Series(both), {"message": both}, [{"message": t} for t in both], *files):
        answers = model.predict(given)
        assert answers[["text", "answer"]].to_numpy().tolist() == [[BARK, "bark"], [PURR, "purr"]]
    assert answers["id"].tolist() == ["b", "p"]
    assert model.predict(BARK)["answer"].tolist() == ["bark"]
    with pytest.raises(InputError, match=r"absent\.csv"):
        model.predict("absent.csv")
    with pytest.raises(InputError, match="has no column 'message'"):
        model.predict({"a": both, "b": both})


def test_empty_and_long_texts_are_counted_and_strange_ones_flagged(run):
    with pytest.warns(UserWarning, match="of [34] texts") as told:
        answers = hierviz.load(run.id).predict([" ", BARK, "qq qq", "bark " * 20])
    assert [str(each.message).partition(" texts")[0] for each in told] == [
        "Left out, as empty: 1 of 4", "Too long, and so cut: 1 of 3",
    ]  # fmt: skip
    assert answers["id"].tolist() == [2, 3, 4]
    assert answers["unfamiliar"].tolist() == [False, True, True]


def test_a_zip_answers_and_onnx_is_refused_for_its_tokenizer(run, hierviz_command, tmp_path):
    refused = hierviz_command("export", run.id, "--out", tmp_path / "model.onnx")
    assert (refused.status, "cannot hold the tokenizer" in refused.stderr) == (2, True)
    assert hierviz_command("export", run.id, "--out", tmp_path / "model.zip").status == 0
    promised = hierviz.load(tmp_path / "model.zip", correctness=0.8)
    assert (promised.card.rule.decision, promised.predict(BARK)["answer"][0]) == ("promise", "bark")


@pytest.mark.parametrize("method", ["integrated-gradients", "occlusion"])
def test_the_word_that_decides_gets_the_attribution(run, method):
    explainer, members = WordExplainer.of(run), np.array(run.tree.classes) == "bark"
    words = explainer.words(BARK, members, method)
    assert (words.index.tolist(), words.idxmax()) == (BARK.split(), "bark")
    assert not np.allclose(words, explainer.randomised(0).words(BARK, members, method))


def test_a_report_holds_texts_only_when_cases_are_asked_for(run, hierviz_command, tmp_path):
    def report(*flags):
        assert hierviz_command("report", run.id, "--out", tmp_path / "r.html", *flags).status == 0
        return (tmp_path / "r.html").read_text("utf-8")

    assert "purr the loud" not in report()
    assert "purr the loud purr &lt;b&gt;" in report("--include-cases")


@pytest.mark.parametrize("by_model", [True, False])
def test_a_wrong_label_is_found(run, folder, hierviz_command, tmp_path, by_model):
    backbone, out = folder / "model" if by_model else "pixels", tmp_path / "ranked.csv"
    data = ("--data", folder / "messages.csv", "--text", "message")
    assert hierviz_command("labels", *data, "--backbone", backbone, "--out", out).status == 0
    assert set(pd.read_csv(out)["id"][:2]) == {4, 6}


def test_a_network_trains_on_the_features_too(run, folder, hierviz_command):
    data = ("--data", folder / "messages.csv", "--tree", f"run:{run.id}", "--vectors", "tree")
    options = ("--backbone", folder / "model", "--method", "nscl", "--json")
    assert hierviz_command("train", *data, *options).json["accuracy"] > 0.8


def test_the_first_run_fetches_its_model_before_it_clusters_the_names(
    run, folder, hierviz_command, monkeypatch
):
    asked = []
    monkeypatch.setattr(hub, "download", lambda name, *_: asked.append(name))
    monkeypatch.setattr(hub, "cached_snapshot", lambda *_: folder / "model" if asked else None)
    monkeypatch.setattr(sentences, "model_folder", lambda _: folder / "model" if asked else None)
    monkeypatch.setattr(vectors, "SHIPPED", folder / "none.npz")  # They are of another width.
    train = ("train", "--data", folder / "messages.csv")
    assert "add --download" in hierviz_command(*train).stderr
    assert "on tree 'clustered names'" in hierviz_command(*train, "--download").stderr
    assert asked == ["sentence-transformers/all-MiniLM-L6-v2"]


def test_a_backbone_of_the_other_kind_is_refused(run, folder, hierviz_command, tmp_path):
    def refusal(data, backbone, *more):
        flags = ("--data", data, "--tree", "flat", "--backbone", backbone, *more)
        return hierviz_command("train", *flags).stderr

    messages, model = folder / "messages.csv", folder / "model"
    assert "is a model of images" in refusal(messages, tiny_vit(tmp_path / "vit"))
    assert "is a model of texts" in refusal(write_images(tmp_path), model)
    assert "stays frozen" in refusal(messages, model, "--fine-tune", 1)


def test_a_run_finds_its_texts_after_a_column_is_added(tmp_path, workspace):
    run = text_run(workspace, tmp_path)
    table = pd.read_csv(tmp_path / "messages.csv")
    table.assign(price=np.arange(400) % 7).to_csv(tmp_path / "messages.csv", index=False)
    assert run_dataset(workspace, run).texts.tolist() == table["message"].tolist()


def test_a_long_text_is_shortened_with_a_count():
    assert shortened("one\ntwo") == "one two"
    assert shortened("one two three four", 9) == "one two… (and 2 more words)"
    assert shortened("一二三四五六", 4) == "一二三四… (and 2 more characters)"
