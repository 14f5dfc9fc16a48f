"""`collect`: a user's own PyTorch model, run over a loader."""

from hierviz.runs.collecting.own_model import collect

__all__ = ["collect"]
