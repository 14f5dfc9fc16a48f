"""Figures for a model that scores each finding on its own.

Its modules load on first use, so that code which only may draw does not pay for Plotly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from hierviz.plots.findings import curves as curves
    from hierviz.plots.findings import forests as forests
    from hierviz.plots.findings import misses as misses
else:

    def __getattr__(name):
        if name.startswith("_"):
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")
