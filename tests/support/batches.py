"""Tables of one model's answers, quarter after quarter."""

import numpy as np
import pandas as pd

from hierviz.hierarchy.tree import Hierarchy

TREE = Hierarchy.from_paths([["pet", "cat"], ["pet", "dog"], ["wild", "fox"]])


def films(seed, count=2000, ap=0.4, halved=False):
    """Scores for Edema, which may be halved, and for Mass, which are higher on AP films."""
    random = np.random.default_rng(seed)
    is_ap, numbers = random.random(count) < ap, np.arange(count)
    table = pd.DataFrame({"id": [f"q{seed}film{n}" for n in numbers]})
    table = table.assign(patient=[f"q{seed}p{n // 2}" for n in numbers])
    table["view"] = np.where(is_ap, "AP", "PA")
    for name, lift in (("Edema", 0), ("Mass", 1.5 * is_ap)):
        table[f"true:{name}"] = present = (random.random(count) < 0.2).astype(int)
        logits = 1.8 * present + lift + random.normal(size=count) - 1.5
        table[f"score:{name}"] = (1 / (1 + np.exp(-logits))).round(4)
    table["score:Edema"] /= 1 + halved
    return table


def without_truth(table):
    return table.filter(regex="^(?!true)")


def answers(seed, count=900, worse=False):
    """One class a case. A `worse` model has gone off cats."""
    random, names = np.random.default_rng(seed), np.array(TREE.classes)
    true = random.integers(0, 3, count)
    logits = 2.5 * np.eye(3)[true] + random.normal(size=(count, 3)) - 2 * worse * (names == "cat")
    shares = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    table = pd.DataFrame({"id": [f"q{seed}photo{n}" for n in range(count)], "true": names[true]})
    table["predicted"] = names[shares.argmax(axis=1)]
    return table.join(pd.DataFrame(shares, columns=names).add_prefix("p:"))
