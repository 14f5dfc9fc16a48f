import pytest

from hierviz.data.spec import DataSpec
from hierviz.errors import InputError
from hierviz.training.options import OPTIONS, TrainingOptions, option_value, recipe_value
from hierviz.training.recipes import load_recipe
from hierviz.training.settings import Recipe
from hierviz.workspace.models.runs import RunSettings


@pytest.mark.parametrize("name", [name for name, option in OPTIONS.items() if option.table])
def test_an_option_names_a_key_of_its_table(name):
    assert recipe_value(name, Recipe()) == vars(getattr(Recipe(), OPTIONS[name].table))[name]


def test_lists_are_read_from_text():
    assert option_value("epochs", "3", "It") == 3.0
    assert option_value("epochs", "1, 2.5", "It") == (1.0, 2.5)
    assert option_value("attach", "2", "It") == (2,)
    with pytest.raises(InputError, match="It takes numbers"):
        option_value("attach", "1.5", "It")


def test_settings_are_written_as_released_since_trials_are_known_by_their_digest():
    options = TrainingOptions(
        "scl", 2, budget=3.0, alpha=1.0, batch_size=8, device="cpu", criterion="soft", attach=(1,),
        cache_megabytes=5,
    )  # fmt: skip
    settings = RunSettings(data=DataSpec(source="x"), recipe=load_recipe("mlp"), options=options)
    assert settings.model_dump_json(exclude_defaults=True, exclude={"data": {"source"}}) == (
        '{"data":{},"recipe":{"name":"mlp","description":"Three dense blocks that learn which col'
        'umns to ignore. Trains in seconds.","network":{"kind":"mlp","widths":[128,128,128],"batc'
        'h_norm":false,"column_scales":true,"head_width":128},"schedule":{"epochs":20.0,"learning'
        '_rate":0.015,"weight_decay":0.05,"column_penalty":0.2,"warmup":0.05,"cache_frozen":false'
        '}},"options":{"method":"scl","seed":2,"budget":3.0,"alpha":1.0,"batch_size":8,"device":"'
        'cpu","criterion":"soft","attach":[1],"cache_megabytes":5}}'
    )
