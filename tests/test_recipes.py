from dataclasses import replace

import numpy as np
import pytest
import torch
from pydantic import TypeAdapter

from hierviz.errors import InputError
from hierviz.networks.geometry import head_geometry
from hierviz.networks.network import build_network
from hierviz.training.history import Watcher
from hierviz.training.loop import train
from hierviz.training.options import TrainingOptions
from hierviz.training.plans import build_plan
from hierviz.training.recipes import default_recipe, load_recipe, recipe_names
from hierviz.training.settings import Recipe
from tests.support.toys import TREE, plan_for, toy_data


@pytest.mark.parametrize("name", [n for n in recipe_names() if not load_recipe(n).network.backbone])
def test_every_recipe_builds_and_takes_a_step(name):
    recipe = load_recipe(name)
    assert recipe.description
    assert TypeAdapter(Recipe).validate_json(TypeAdapter(Recipe).dump_json(recipe)) == recipe
    data = toy_data((8, 8, 3) if recipe.for_pictures else (9,), count=5)
    plan = plan_for(data, recipe.method, recipe, epochs=1)
    try:
        before = build_network(plan.network, seed=0)
    except InputError as error:
        if "could not be fetched" not in str(error):
            raise
        pytest.skip("needs the pretrained weights")
    after = train(plan, data)
    assert plan.steps == len(plan.stages)
    assert not torch.equal(before.heads[-1].output.weight, after.heads[-1].output.weight)


def paper_plan(name, method, shape):
    return build_plan(load_recipe(name), TrainingOptions(method), TREE, shape, 12_800)


@pytest.mark.parametrize(
    ("name", "method", "epochs", "blocks"),
    [
        ("paper-cifar10", "nscl", [50] * 4, 4),
        ("paper-cifar10", "ncl", [50] * 9, 9),
        ("paper-cifar100", "scl", [50] * 9, 9),
        ("paper-cifar100", "he2e", [50], 9),
        ("paper-chexpert", "nscl", [35, 40, 45, 50], 4),
        ("paper-chexpert", "e2e", [50], 4),
        ("paper-living17", "conditional", [450], 4),
        ("paper-shift-custom", "bcnn", [120], 4),
    ],
)
def test_the_papers_recipes_keep_their_unequal_schedules(name, method, epochs, blocks):
    plan = paper_plan(name, method, (224, 224, 3))
    assert [stage.epochs for stage in plan.stages] == epochs
    assert plan.stages[-1].blocks == blocks


def test_the_chexpert_head_pools_five_by_five():
    assert head_geometry(paper_plan("paper-chexpert", "e2e", (224, 224, 1)).network)[0].window == (
        5,
        5,
    )


@pytest.mark.parametrize(
    ("shape", "count", "classes", "name", "flip"),
    [
        ((28, 28, 1), 9_000, 10, "small", "none"),
        ((32, 32, 3), 45_000, 100, "medium", "alternate"),
        ((224, 224, 1), 1_300, 6, "large-images", "none"),
        ((128, 96, 3), 1_300, 6, "large-images", "alternate"),
        ((31,), 1_500, 7, "mlp", "none"),
    ],
)
def test_the_default_suits_the_data(shape, count, classes, name, flip):
    recipe = default_recipe(shape, count, classes)
    assert (recipe.name, recipe.augmentation.flip) == (name, flip)


@pytest.mark.parametrize("shape", [(31,), (224, 224, 1)])
def test_the_default_takes_fewer_epochs_on_more_data(shape):
    few, many = (default_recipe(shape, count, 6).schedule for count in (200, 3_000_000))
    assert few.epochs > many.epochs >= 3
    assert few.batch_size < many.batch_size


def test_a_recipe_file_can_combine_a_cascade_with_soft_labels(tmp_path):
    path = tmp_path / "mine.toml"
    text = 'method = "scl"\r\n[network]\r\nkind = "mlp"\r\n[loss]\r\ncriterion = "soft"\r\n'
    path.write_bytes(text.encode("utf-8-sig"))
    recipe, data = load_recipe(path), toy_data((9,))
    assert (recipe.name, recipe.method) == ("mine", "scl")

    def first_loss(recipe, **options):
        history = []
        train(
            plan_for(data, "scl", recipe, epochs=0.1, **options),
            data,
            Watcher(on_epoch=history.append),
        )
        return history[0].loss

    plain = first_loss(replace(recipe, loss=Recipe().loss))
    assert not np.isclose(first_loss(recipe, soft_strength=0.1), plain)
    assert np.isclose(first_loss(recipe, soft_strength=1000), plain)


def test_a_recipe_keeps_what_it_does_not_set_of_the_one_it_is_based_on(tmp_path):
    (tmp_path / "mine.toml").write_text('based_on = "fast-narrow"\n[schedule]\nbatch_size = 7')
    mine, fast = load_recipe(tmp_path / "mine.toml"), load_recipe("fast")
    assert mine.name == "mine"
    assert mine.schedule == replace(fast.schedule, epochs=6, batch_size=7)
    assert mine.network == replace(fast.network, widths=(16, 32, 64, 128))
    assert mine.loss == fast.loss != Recipe().loss


def test_a_recipe_that_names_pretrained_weights_is_sent_to_backbones(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('[network]\nkind = "resnet18"\npretrained = "w.safetensors"')
    with pytest.raises(InputError, match="--backbone timm/resnet18"):
        load_recipe(path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[schedule]\nepoch = 3", "no setting 'schedule.epoch'"),
        ("", "sets nothing"),
        ("epochs = 3", "no setting 'epochs'"),
        ("[schedule]\nepochs = -3", "schedule: epochs must be a number above 0"),
        ("[schedule]\nlearning_rate = 0,01", "not valid TOML.*line 2"),
        ("[schedule]\nlearning_rate = nan", "schedule.learning_rate"),
        ("[schedule]\nstage_epochs = [1, 2]", "equal_compute = false"),
        ("[network]\nwidths = 64", "network.widths: Input should be a list"),
        ("[network]\nkind = 'vit'", "'resnet18'"),
        ("[network]\nkind = 'mlp'\n[augmentation]\nflip = 'random'", "cannot be flipped"),
        ("based_on = '../mine'", "based_on must be one of: fast"),
        ("based_on = ['fast']", "based_on must be one of: fast"),
        ("method = 'best'", "no method 'best'"),
    ],
)
def test_a_mistake_in_a_recipe_is_named(text, message, tmp_path):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=rf"mine\.toml.*{message}"):
        load_recipe(tmp_path / "mine.toml")


def test_an_unknown_recipe_lists_the_known_ones():
    with pytest.raises(InputError, match=r"fast, fast-narrow, .*large-images"):
        load_recipe("quick")
