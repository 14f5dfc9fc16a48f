"""A frozen cascade's stages with the frozen blocks' outputs cached, and recomputed."""

from dataclasses import replace

from harness import report
from training_baseline import load_images, training_parser

from hierviz.training.history import Watcher
from hierviz.training.loop import train
from hierviz.training.options import TrainingOptions
from hierviz.training.plans import build_plan
from hierviz.training.recipes import load_recipe


def main() -> None:
    parser = training_parser(__doc__)
    parser.add_argument("--recipe", default="medium")
    parser.add_argument("--widths", type=int, nargs="+", help="in place of the recipe's")
    parser.add_argument("--samples", type=int, default=4000)
    parser.add_argument("--epochs", type=int, default=6, help="of each stage after the first")
    arguments = parser.parse_args()

    data, _ = load_images(arguments.data, arguments.samples)
    data = replace(data, validation_rows=data.validation_rows[:0])
    recipe = load_recipe(arguments.recipe)
    if arguments.widths:
        recipe = replace(recipe, network=replace(recipe.network, widths=tuple(arguments.widths)))
    stages = range(1, len(recipe.network.widths))
    shape, count = data.inputs.shape[1:], len(data.train_rows)

    seconds = {}
    for cached in (False, True):
        options = TrainingOptions(
            "cl",
            epochs=(0.2, *[arguments.epochs] * len(stages)),
            device=arguments.device,
            cache_frozen=cached,
        )
        plan, history = build_plan(recipe, options, data.hierarchy, shape, count), []
        train(plan, data, Watcher(on_epoch=history.append))
        seconds[cached] = [[one.seconds for one in history if one.stage == at] for at in stages]

    pairs = list(zip(seconds[False], seconds[True], strict=True))
    # A stage's first epoch includes filling its cache.
    per_epoch = [min(plain[1:]) / min(cached[1:]) for plain, cached in pairs]
    results = {
        "last_stage_speedup": per_epoch[-1],
        "stages": [index + 1 for index in stages],
        "cached": [stage.cached for stage in plan.stages[1:]],
        "speedup_per_epoch": per_epoch,
        "speedup_with_filling": [sum(plain) / sum(cached) for plain, cached in pairs],
    }
    report(results, arguments.json)


if __name__ == "__main__":
    main()
