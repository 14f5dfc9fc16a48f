"""How long `hierviz train` takes on a table of texts, and how many foreign texts its run flags.

FOLDER holds queries.csv and out_of_scope.csv, as CLINC150's does. The time is the whole command's
in an empty workspace, unless --cached lets it use the features in the present one.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import argument_parser, report
from sklearn.metrics import roc_auc_score

from hierviz.runs.answering.loading import run_predictor
from hierviz.runs.answering.predictor import answer
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.runs import open_run


def measure(folder: Path, home: Path, options: list[str]) -> dict[str, object]:
    command = [sys.executable, "-m", "hierviz", "train", "--data", str(folder / "queries.csv")]
    began = time.perf_counter()
    printed = subprocess.check_output(
        [*command, "--json", *options], env=os.environ | {"HIERVIZ_HOME": str(home)}
    )
    seconds, scores = time.perf_counter() - began, json.loads(printed)
    run = open_run(Workspace.open(home), scores["run"])
    model = run_predictor(run)
    own, foreign = (
        answer(model, texts, home)
        for texts in (run.predictions().texts, folder / "out_of_scope.csv")
    )
    is_foreign = [False] * len(own.ids) + [True] * len(foreign.ids)
    return {
        "seconds": seconds,
        "accuracy": scores["accuracy"],
        "own flagged": float(own.unfamiliar.mean()),
        "foreign flagged": float(foreign.unfamiliar.mean()),
        "foreign flagged or unsure": float((foreign.unfamiliar | foreign.decided.unsure).mean()),
        "auc": roc_auc_score(is_foreign, [*own.distances[:, 0], *foreign.distances[:, 0]]),
    }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cached", action="store_true")
    arguments, options = parser.parse_known_args()  # The rest are those of `hierviz train`.
    with tempfile.TemporaryDirectory() as empty:
        home = Workspace.open().root if arguments.cached else Path(empty)
        report(measure(arguments.folder, home, options), arguments.json)


if __name__ == "__main__":
    main()
