"""The Severity tab's script among 300 stored models. The peer is the same tab among 50."""

import os
import tempfile
import time

import streamlit as st
from harness import argument_parser, median_seconds, report

from hierviz.hierarchy.tree import Hierarchy
from hierviz.predictions.files.classes import PredictionFile
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.imports import save_import
from tests.support.driving import open_app, ran
from tests.support.predictions import simulated

TREE = Hierarchy.from_paths((f"a{n // 25}", f"b{n // 5}", f"c{n}") for n in range(100))


def measure(models: int, cases: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as home:
        os.environ["HIERVIZ_HOME"] = home
        answers = PredictionFile(simulated(cases, hierarchy=TREE))
        for number in range(models):
            save_import(Workspace.open(), f"model {number}", answers, TREE)
        st.cache_resource.clear()
        start = time.perf_counter()
        app = open_app("errors", view="severity")
        first = time.perf_counter() - start
        return {"first_seconds": first, "redraw_seconds": median_seconds(lambda: ran(app))}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--cases", type=int, default=2000)
    parser.add_argument("--models", type=int, nargs="+", default=[50, 300])
    arguments = parser.parse_args()
    measure(2, arguments.cases)  # Imports the page's libraries.
    results = {
        f"{name}_with_{models}": seconds
        for models in arguments.models
        for name, seconds in measure(models, arguments.cases).items()
    }
    report(results, arguments.json)


if __name__ == "__main__":
    main()
