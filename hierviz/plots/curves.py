"""How a run's training went, epoch by epoch."""

from collections.abc import Sequence
from itertools import groupby

import plotly.graph_objects as go

from hierviz.hierarchy.tree import Hierarchy
from hierviz.plots.stages import target_text
from hierviz.plots.style import NEUTRAL, colour, styled
from hierviz.training.history import EpochRecord

_MOST_MARKED_EPOCHS = 40


def curves_figure(history: Sequence[EpochRecord], hierarchy: Hierarchy) -> go.Figure:
    """Loss and accuracy side by side. Each stage has its own lines, since its target differs."""
    traces = []
    for stage, grouped in groupby(history, lambda record: record.stage):
        records = list(grouped)
        name = f"Stage {stage + 1}: {_target(hierarchy, records[0].level)}"
        for axis, measure in (("", "loss"), ("2", "accuracy")):
            for split, key in (("training", measure), ("validation", f"validation_{measure}")):
                style = ".1%" if measure == "accuracy" else ".3f"
                traces.append(
                    {
                        "x": [record.epochs_done for record in records],
                        "y": [getattr(record, key) for record in records],
                        "xaxis": f"x{axis}",
                        "yaxis": f"y{axis}",
                        "name": name,
                        "hoverlabel": {"namelength": -1},
                        "legendgroup": name,
                        "showlegend": key == "validation_loss",
                        "hovertemplate": f"{split} {measure} %{{y:{style}}}",
                        **_look(colour(stage), split, len(records)),
                    }
                )
    for split in ("training", "validation"):
        traces.append({"x": [None], "y": [None], "name": split, **_look(NEUTRAL, split, 1)})
    epochs = {"title": {"text": "Epochs"}, "rangemode": "tozero"}
    layout = {
        "xaxis": {"domain": [0, 0.41], **epochs},
        "xaxis2": {"domain": [0.59, 1], "anchor": "y2", **epochs},
        "yaxis": {"title": {"text": "Loss"}},
        "yaxis2": {
            "title": {"text": "Accuracy on the stage's level"},
            "anchor": "x2",
            "tickformat": ".1~%",
        },
    }
    return styled(go.Figure(traces, layout), height=340)


def reach_figure(history: Sequence[EpochRecord], hierarchy: Hierarchy) -> go.Figure:
    """`conditional`: the share of training samples that every coarser head got right."""
    epochs = [record.epochs_done for record in history]
    traces = [
        {
            "x": epochs,
            "y": shares,
            "name": f"Head {level + 1}: {_target(hierarchy, level)}",
            **_look(colour(level), "validation", len(history)),
        }
        for level, shares in enumerate(zip(*(record.reach for record in history), strict=True))
    ]
    layout = {
        "xaxis": {"title": {"text": "Epochs"}, "rangemode": "tozero"},
        "yaxis": {
            "title": {"text": "Samples that reach the head"},
            "tickformat": ".0%",
            "range": [0, 1.05],
        },
    }
    return styled(go.Figure(traces, layout), height=280)


def _target(hierarchy: Hierarchy, level: int) -> str:
    return target_text(hierarchy.group_counts[level], are_classes=level == hierarchy.depth - 1)


def _look(shade: str, split: str, points: int) -> dict[str, object]:
    solid = split == "validation"
    return {
        "type": "scatter",
        "mode": "lines+markers" if points <= _MOST_MARKED_EPOCHS else "lines",
        "line": {"color": shade, "dash": "solid" if solid else "dot", "width": 2 if solid else 1.5},
        "marker": {"symbol": "circle" if solid else "circle-open", "size": 6},
    }
