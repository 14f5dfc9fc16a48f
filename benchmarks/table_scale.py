"""Loading a table: does ten times the rows cost ten times the time? And a wide probability table.

The peer for a feature table is what a user would write: pandas, then scikit-learn's encoders. It
checks for no ids, leaks or duplicates. The peer for the wide table is `pandas.read_csv` alone.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from harness import argument_parser, median_seconds, report
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder

from hierviz.data.load import load_dataset
from hierviz.data.spec import DataSpec
from hierviz.workspace.models.results import read_result_file

NUMBER_COLUMNS, CATEGORY_COLUMNS, CLASSES = 20, 4, 10


def write_features(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    columns = {f"x{n}": random.normal(size=rows).round(4) for n in range(NUMBER_COLUMNS)}
    for n in range(CATEGORY_COLUMNS):
        columns[f"kind{n}"] = random.choice(["north", "south", "east", "west"], rows)
    columns["target"] = random.choice([f"class {n}" for n in range(CLASSES)], rows)
    pyarrow.csv.write_csv(pa.table(columns), path)


def write_probabilities(path: Path, rows: int, classes: int) -> None:
    random = np.random.default_rng(0)
    names = np.array([f"class {n}" for n in range(classes)])
    scores = random.random((classes, rows), np.float32) ** 8
    scores = (scores / scores.sum(axis=0)).round(6)
    labels = {"true": random.choice(names, rows), "predicted": names[scores.argmax(axis=0)]}
    columns = {f"p:{name}": column for name, column in zip(names, scores, strict=True)}
    pyarrow.csv.write_csv(pa.table(labels | columns), path)


def by_hand(path: Path) -> None:
    frame = pd.read_csv(path)
    training, _ = train_test_split(frame, stratify=frame.pop("target"), random_state=0)
    make_column_transformer(
        (
            make_pipeline(SimpleImputer(strategy="median"), MinMaxScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(sparse_output=False, handle_unknown="ignore"),
    ).fit(training).transform(frame).astype(np.float32)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--rows", type=int, default=100_000, help="and ten times as many")
    parser.add_argument("--wide-rows", type=int, default=50_000)
    parser.add_argument("--wide-classes", type=int, default=1000)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    results: dict[str, float] = {"rows": arguments.rows}
    with tempfile.TemporaryDirectory() as folder:
        path, cache = Path(folder, "table.csv"), Path(folder, "cache")
        spec = DataSpec(source=str(path), target="target")
        for size, rows in (("small", arguments.rows), ("large", arguments.rows * 10)):
            write_features(path, rows)
            results[f"{size}_seconds"] = median_seconds(
                lambda: load_dataset(spec, cache=cache), arguments.repeats
            )
            results[f"{size}_peer_seconds"] = median_seconds(
                lambda: by_hand(path), arguments.repeats
            )
        results["growth"] = results["large_seconds"] / results["small_seconds"]
        results["peer_growth"] = results["large_peer_seconds"] / results["small_peer_seconds"]

        write_probabilities(path, arguments.wide_rows, arguments.wide_classes)
        results["wide_megabytes"] = path.stat().st_size / 1e6
        results["wide_seconds"] = median_seconds(lambda: read_result_file(path), arguments.repeats)
        results["wide_peer_seconds"] = median_seconds(lambda: pd.read_csv(path), arguments.repeats)
    report(results, arguments.json)


if __name__ == "__main__":
    main()
