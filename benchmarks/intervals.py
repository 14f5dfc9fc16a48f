"""How often 95% intervals hold the true value, in simulated studies.

Means are drawn for every mix of cluster sizes, likeness within a patient, and rate. The peers are
Student's interval by patient, and a Bayesian bootstrap of patients padded at the limits. Overlaps
are drawn from real boxes, in results/radiograph-boxes.csv.
"""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from harness import argument_parser, report
from scipy.special import ndtr, stdtrit

from hierviz.metrics.intervals import Patients, mean
from hierviz.saliency.overlap.summary import overlap_mean
from tests.support.finding_simulations import coverage, false_gap_rate

SCORES = {
    "share": ((0, 1), [(0.5, 0.5), (0.2, 0.8), (0.05, 0.95), (0.99, 0.01)]),
    "severity": (
        (0, 1 / 3, 2 / 3, 1),
        [(0.6, 0.2, 0.1, 0.1), (0.9, 0.05, 0.03, 0.02), (0.98, 0.01, 0.005, 0.005)],
    ),
    "cost": ((0, 0.05, 1), [(0.7, 0.28, 0.02), (0.8, 0.1, 0.1)]),
    "difference": ((-1, 0, 1), [(0.1, 0.8, 0.1), (0.05, 0.75, 0.2), (0.002, 0.968, 0.03)]),
}
"""The values that a case can have, and several sets of their chances."""
DESIGNS = [("one", 0.3), *product(["five"], (0.02, 0.3)), *product(["unequal"], (0.02, 0.3, 0.7))]
"""The cases of a patient, and the correlation between them."""


def draw(random, shape, design, chances):
    """Studies x patients x values: how many cases of each patient have each value."""
    sizes = {
        "one": np.ones(shape, int),
        "five": np.full(shape, 5),
        "unequal": np.minimum(np.ceil(random.lognormal(0.5, 1, shape)), 30).astype(int),
    }[design[0]]
    return random.multinomial(
        sizes, random.dirichlet(np.multiply(chances, 1 / design[1] - 1), shape)
    )


def ours(counts, values):
    found = []
    for study in counts:
        patient, value = np.divmod(np.repeat(np.arange(study.size), study.ravel()), len(values))
        cases, patients = values[value], Patients(patient, len(study))
        if values[0] < 0:
            found.append((mean(cases > 0, patients) - mean(cases < 0, patients)).estimate)
        else:
            found.append(mean(cases, patients).estimate)
    return np.transpose([(each.low, each.high) for each in found])


def student(counts, values):
    sums, sizes, patients = counts @ values, counts.sum(axis=2), counts.shape[1]
    centre = sums.sum(axis=1) / sizes.sum(axis=1)
    spread = np.std(sums - centre[:, None] * sizes, axis=1, ddof=1) / sizes.mean(axis=1)
    half = stdtrit(patients - 1, 0.975) * spread / np.sqrt(patients)
    return np.clip([centre - half, centre + half], values[0], values[-1])


def bootstrap(counts, values):
    sums, sizes, patients = counts @ values, counts.sum(axis=2), counts.shape[1]
    weights = np.random.default_rng(0).gamma([*[1] * patients, 0.5, 0.5], size=(1000, patients + 2))
    usual = sizes.mean(axis=1, keepdims=True)
    totals = np.hstack([sums, usual * values[[0, -1]]]) @ weights.T
    means = totals / (np.hstack([sizes, usual, usual]) @ weights.T)
    tail = ndtr(np.sqrt((patients + 1) / (patients - 1)) * stdtrit(patients - 1, 0.025))
    return np.quantile(means, (tail, 1 - tail), axis=1)


def of_means(random, studies):
    for (score, (values, rates)), patients in product(SCORES.items(), (8, 30, 150)):
        for design, chances in product(DESIGNS, rates):
            counts = draw(random, (studies, patients), design, chances)
            for method in (ours, bootstrap, student):
                low, high = method(counts, np.array(values, float))
                holds = (low <= np.dot(values, chances)) & (np.dot(values, chances) <= high)
                yield f"{score}, {patients} patients", method.__name__, holds, high - low


def of_overlaps(random, studies):
    boxes = pd.read_csv(Path(__file__).with_name("results") / "radiograph-boxes.csv")
    for _, rows in boxes[boxes["method"] == "nscl"].groupby("finding"):
        iou = rows["iou"].fillna(0)
        gains = [(iou - rows[f"{baseline}_iou"]).dropna() for baseline in ("average", "random")]
        for values, size in product([iou, *gains], (6, 30, 100)):
            score, limits = ("IoU", (0, 1)) if values is iou else ("gain in IoU", (-1, 1))
            patients, found = [one.to_numpy() for _, one in values.groupby(rows["group"])], []
            for chosen in random.integers(len(patients), size=(studies, size)):
                drawn = [patients[index] for index in chosen]
                owners = np.repeat(np.arange(size), list(map(len, drawn)))
                found.append(overlap_mean(np.concatenate(drawn), owners, limits=limits))
            low, high = np.transpose([(each.low, each.high) for each in found])
            holds = (low <= values.mean()) & (values.mean() <= high)
            yield f"{score}, {size} patients", "ours", holds, high - low


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--studies", type=int, default=500, help="for each setting")
    arguments, random = parser.parse_args(), np.random.default_rng(0)
    studies = arguments.studies
    table = pd.DataFrame(
        {"score": f"{score}, {method}", "holds": holds.mean(), "width": widths.mean()}
        for score, method, holds, widths in (
            *of_means(random, studies),
            *of_overlaps(random, studies),
        )
    )
    summary = table.groupby("score", sort=False).agg(
        holds=("holds", "mean"), at_worst=("holds", "min"), width=("width", "mean")
    )
    results = summary.round(3).to_dict("index")
    for patients, prevalence in ((50, 0.2), (200, 0.2), (2000, 0.03)):
        shares = coverage(studies, patients, prevalence)
        results[f"findings, {patients} patients, prevalence {prevalence}"] = shares
    results["any false gap, 300 patients, 3 findings"] = false_gap_rate(studies, 300, 3)
    report(results, arguments.json)


if __name__ == "__main__":
    main()
