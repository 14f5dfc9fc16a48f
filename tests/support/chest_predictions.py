"""An invented predictions file for six chest findings, as a clinician might bring."""

import pandas as pd

from hierviz.workspace.models.imports import save_import
from hierviz.workspace.models.results import read_result_file

FINDINGS = (
    "No Finding", "Cardiomegaly", "Edema", "Pleural Effusion", "Atelectasis", "Consolidation",
)  # fmt: skip
MISTAKES = {
    "film-1": "No Finding",  # Cardiomegaly
    "film-2": "No Finding",  # Edema
    "film-6": "Edema",  # No Finding
    "film-8": "Consolidation",  # Edema
    "film-9": "Edema",  # Pleural Effusion
}


def chest_table(mistakes=MISTAKES) -> pd.DataFrame:
    """Ten cases a class. A wrong answer has probability 0.6, with 0.3 on the true class."""
    rows = []
    for number in range(60):
        case, true = f"film-{number}", FINDINGS[number % 6]
        predicted = mistakes.get(case, true)
        odds = {true: 0.875} if predicted == true else {true: 0.3, predicted: 0.6}
        rows.append(
            {"id": case, "true": true, "predicted": predicted, "sex": "FM"[number // 30]}
            | {f"p:{name}": odds.get(name, 0.025) for name in FINDINGS}
        )
    return pd.DataFrame(rows)


def import_table(workspace, table: pd.DataFrame, name="chest", tree=None) -> str:
    path = workspace.folder("uploads") / "predictions.csv"
    table.to_csv(path, index=False)
    return save_import(workspace, name, read_result_file(path), tree).id
