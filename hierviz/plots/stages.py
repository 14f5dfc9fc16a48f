"""A method's stages as a small diagram: HTML, which costs a page far less than a Plotly figure."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hierviz.plots.style import NEUTRAL, PALETTE

if TYPE_CHECKING:
    from hierviz.training.plans import Plan, Stage

_LOOKS = {
    "training": f"background:{PALETTE[0]};border:1px solid {PALETTE[0]}",
    "frozen": f"background:{NEUTRAL}55;border:1px solid {NEUTRAL}",
    "not in use": f"border:1px dotted {NEUTRAL}",
}
_BLOCK = "display:inline-block;width:.95em;height:.95em;margin-right:2px;border-radius:2px"


def stage_diagram(plan: Plan) -> str:
    """A row for each stage, or each head of one stage: its blocks, its target and its length."""
    rows = "".join(_row(plan, stage, head) for stage in plan.stages for head in stage.heads)
    return (
        '<div style="display:grid;grid-template-columns:repeat(3,max-content);gap:0 .6em;'
        f'font-size:.8rem;line-height:1.45">{rows}</div>'
    )


def stage_legend() -> str:
    keys = " &nbsp; ".join(f"{_block(look)} {look}" for look in _LOOKS)
    return f'<div style="font-size:.8rem">A row is a stage, a square a block: &nbsp; {keys}</div>'


def target_text(groups: int, *, are_classes: bool) -> str:
    return f"{groups:,} {'classes' if are_classes else 'groups'}"


def _row(plan: Plan, stage: Stage, head_index: int) -> str:
    head = plan.network.heads[head_index]
    looks = ["frozen"] * stage.frozen + ["training"] * (head.block + 1 - stage.frozen)
    looks += ["not in use"] * (plan.network.architecture.block_count - len(looks))
    are_classes = head.level == plan.hierarchy.depth - 1
    target = target_text(head.groups, are_classes=are_classes)
    if plan.method.random_tree and not are_classes:
        target += " (random)"
    epochs = f"{stage.epochs:,.1f}" if stage.epochs >= 0.1 else f"{stage.epochs:.1g}"
    length = f"{epochs} epochs" if head_index == stage.heads[0] else "at the same time"
    return (
        f"<span>{''.join(map(_block, looks))}</span><span>&rarr; {target}</span>"
        f'<span style="opacity:.7">{length}</span>'
    )


def _block(look: str) -> str:
    return f'<span title="{look}" style="{_BLOCK};vertical-align:-.15em;{_LOOKS[look]}"></span>'
