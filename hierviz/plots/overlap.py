"""Figures of overlap scores beside their baselines."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from hierviz.metrics.intervals import Estimate
from hierviz.plots.style import NEUTRAL, colour, plotly_text, styled
from hierviz.saliency.overlap.counts import METRICS
from hierviz.saliency.overlap.scores import BASELINES
from hierviz.saliency.overlap.summary import Summary

_SYMBOLS = {"model": "circle", "average": "diamond-open", "random": "x-thin-open"}
_MOST_FINDINGS = 30


@dataclass(frozen=True)
class ModelPoint:
    label: str
    method: str
    accuracy: float
    severity: float
    overlap: Summary


def findings_figure(summaries: Mapping[str, Sequence[Summary]]) -> go.Figure:
    """Each model's mean per finding with its interval, and its baselines on the same line."""
    names = (summary.finding for each in summaries.values() for summary in each)
    findings = list(dict.fromkeys(names))[:_MOST_FINDINGS]
    figure = go.Figure()
    for index, (label, each) in enumerate(summaries.items()):
        shown = [summary for summary in each if summary.finding in findings]
        shift = 0.7 * ((index + 0.5) / len(summaries) - 0.5)
        for contender, symbol in _SYMBOLS.items():
            means = [summary.means[contender] for summary in shown]
            is_model = contender == "model"
            figure.add_scatter(
                x=[mean.value for mean in means],
                y=[findings.index(summary.finding) + shift for summary in shown],
                error_x=_error_bars(means) if is_model else None,
                mode="markers",
                marker=_marker(symbol, colour(index) if is_model else NEUTRAL),
                name=plotly_text(label) if is_model else BASELINES[contender],
                legendgroup=f"model {index}" if is_model else contender,
                legendrank=1 if is_model else 2,
                showlegend=is_model or index == 0,
                hovertemplate="%{x:.3f}",
            )
    metric = next(iter(summaries.values()))[0].metric
    figure.update_xaxes(title=f"{METRICS[metric]}, with 95% intervals", range=[-0.02, 1.02])
    figure.update_yaxes(
        tickvals=list(range(len(findings))),
        ticktext=[plotly_text(finding) for finding in findings],
        range=[len(findings) - 0.5, -0.5],
        zeroline=False,
    )
    return styled(figure, height=140 + len(findings) * (16 + 14 * len(summaries)))


def models_figure(points: Sequence[ModelPoint], tree: str) -> go.Figure:
    """Overlap against accuracy and against severity: a point per model, a colour per method."""
    figure = make_subplots(cols=2, shared_yaxes=True, horizontal_spacing=0.04)
    methods = list(dict.fromkeys(point.method for point in points))
    series = [
        (plotly_text(method), "model", colour(index), [p for p in points if p.method == method])
        for index, method in enumerate(methods)
    ]
    series += [(name, key, NEUTRAL, list(points)) for key, name in BASELINES.items()]
    for panel, measure in enumerate(("accuracy", "severity"), 1):
        for name, contender, hue, shown in series:
            means = [point.overlap.means[contender] for point in shown]
            figure.add_scatter(
                x=[getattr(point, measure) for point in shown],
                y=[mean.value for mean in means],
                error_y=_error_bars(means) if contender == "model" else None,
                text=[plotly_text(point.label) for point in shown],
                mode="markers",
                marker=_marker(_SYMBOLS[contender], hue),
                name=name,
                legendgroup=name,
                showlegend=panel == 1,
                hovertemplate="%{text}<br>%{x:.3f}, %{y:.3f}",
                row=1,
                col=panel,
            )
    figure.update_xaxes(title="Accuracy", tickformat=".1%", col=1)
    figure.update_xaxes(title=f"Severity on the {plotly_text(tree)}", col=2)
    figure.update_yaxes(title=METRICS[points[0].overlap.metric], rangemode="tozero", col=1)
    return styled(figure, height=420)


def _marker(symbol: str, hue: str) -> dict[str, object]:
    return {"symbol": symbol, "size": 10, "color": hue, "line": {"width": 2, "color": hue}}


def _error_bars(means: Sequence[Estimate]) -> dict[str, object]:
    return {
        "array": [mean.high - mean.value for mean in means],
        "arrayminus": [mean.value - mean.low for mean in means],
        "thickness": 1.5,
        "width": 0,
    }
