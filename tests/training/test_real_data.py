"""The default recipes on the sample and on Obesity."""

from dataclasses import replace

import numpy as np
import pytest

from hierviz.data.load import load_dataset
from hierviz.data.spec import DataSpec
from hierviz.hierarchy.embeddings.vectors import vectors_from_tree
from hierviz.networks.inference import predict
from hierviz.training.data import TrainingData
from hierviz.training.loop import train
from hierviz.training.methods import NETWORK_METHODS
from hierviz.training.recipes import default_recipe
from tests.support.toys import plan_for


def load(cache, **spec):
    dataset = load_dataset(DataSpec(**spec), cache=cache)
    tree, split = dataset.tree.aligned_to(dataset.class_names), dataset.split
    vectors = vectors_from_tree(tree).vectors
    data = TrainingData(dataset.inputs, dataset.labels, split.train, split.train[:0], tree, vectors)
    return data, split


def accuracy(data, rows, method, **options):
    recipe = default_recipe(
        data.inputs.shape[1:], len(data.train_rows), len(data.hierarchy.classes)
    )
    network = train(plan_for(data, method, recipe, precision=None, **options), data)
    return np.mean(predict(network, data.inputs, rows).probabilities.argmax(1) == data.labels[rows])


@pytest.fixture(scope="module")
def fashion(tmp_path_factory):
    return load(tmp_path_factory.mktemp("cache"), source="fashion")


@pytest.fixture(scope="module")
def obesity_splits(shared_data, tmp_path_factory):
    source, cache = (
        str(next(shared_data.glob("tables/Obesity*.csv"))),
        tmp_path_factory.mktemp("cache"),
    )
    return [load(cache, source=source, target="NObeyesdad", split_seed=seed) for seed in range(5)]


@pytest.mark.parametrize("method", NETWORK_METHODS)
def test_every_method_learns_the_sample(method, fashion):
    data, split = fashion
    data = replace(data, train_rows=data.train_rows[::10])
    assert accuracy(data, split.validation[::4], method, budget=1.5, batch_size=32) > 0.4


@pytest.mark.parametrize("method", NETWORK_METHODS)
def test_every_method_learns_obesity(method, obesity_splits):
    data, split = obesity_splits[0]
    assert accuracy(data, split.validation, method, budget=10) > 0.6


def test_the_default_reaches_94_percent_on_obesity_over_five_splits(obesity_splits):
    assert np.mean([accuracy(data, split.test, "nscl") for data, split in obesity_splits]) >= 0.94
