"""Models with a score per finding in one table, on the cases and findings that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from hierviz.errors import InputError, listing
from hierviz.hierarchy.names import match_names
from hierviz.metrics.findings.comparison import Pair, compare_findings
from hierviz.predictions.findings import UNCERTAIN, FindingScores
from hierviz.runs.studies.shared_cases import share
from hierviz.runs.studies.summary import change_text
from hierviz.workspace.models.results import Result

MEAN_AUC = "Mean AUC"


@dataclass(frozen=True, eq=False)
class FindingTable:
    verdict: str
    table: pd.DataFrame
    """Text, with a row per model. The first is the baseline."""
    findings: tuple[str, ...]
    cases: int
    notes: list[str]


def findings_side_by_side(results: Sequence[Result], split: str) -> FindingTable:
    labels = {result.id: result.label for result in results}
    given = {result.id: scores for result in results if (scores := result.findings(split))}
    shared = share(given, labels)
    notes = [
        f"Left out {labels[key]}: it has no {split} cases." for key in labels if key not in given
    ]
    notes += shared.notes
    if not shared.answers:
        raise InputError(" ".join(notes))
    models, spare = _on_shared_findings(list(shared.answers.values()))
    notes += [f"Left out, as not every model scores them: {listing(spare, 20)}."] * bool(spare)
    rows: list[dict[str, object]] = []
    names, means = [labels[key] for key in shared.answers], []
    for name, model in zip(names, models, strict=True):
        compared = compare_findings(models[0], model)
        means.append(compared.mean_auc)
        rows.append(
            {
                "Model": name,
                MEAN_AUC: _area_text(compared.mean_auc.second.value),
                "Difference": change_text(compared.mean_auc.difference.estimate, 3) if rows else "",
            }
            | {finding: _area_text(pair.second.value) for finding, pair in compared.auc.items()}
        )
    verdict = _verdict(names, means)
    return FindingTable(verdict, pd.DataFrame(rows), models[0].findings, shared.cases, notes)


def _on_shared_findings(models: list[FindingScores]) -> tuple[list[FindingScores], list[str]]:
    """A case counts for a finding only if every model can be judged on it."""
    matches = [match_names(models[0].findings, model.findings).positions for model in models]
    findings = tuple(name for name in models[0].findings if all(name in one for one in matches))
    if not findings:
        raise InputError("No finding is scored by all of these models. Choose fewer.")
    columns = [[match[name] for name in findings] for match in matches]
    pairs = list(zip(models, columns, strict=True))
    unknown = [(one.truth[:, at] == UNCERTAIN) | np.isnan(one.scores[:, at]) for one, at in pairs]
    truth = np.where(np.any(unknown, axis=0), UNCERTAIN, models[0].truth[:, columns[0]])
    spare = [name for one, at in pairs for n, name in enumerate(one.findings) if n not in at]
    marks = truth.astype(np.int8)
    cut = [
        replace(one, findings=findings, truth=marks, scores=one.scores[:, at]) for one, at in pairs
    ]
    return cut, list(dict.fromkeys(spare))


def _verdict(names: list[str], means: list[Pair]) -> str:
    """Of the two highest."""
    order = np.argsort([-mean.second.value for mean in means], kind="stable")
    best = means[order[0]].second
    if np.isnan(best.value):
        return "No finding has both positive and negative cases here, so there is no AUC."
    if len(names) == 1:
        return f"{names[0]} has a mean AUC of {best.value:.3f}. Add a model to compare it with."
    lead, second = f"{names[order[0]]} has the highest mean AUC, {best.value:.3f}", names[order[1]]
    if Pair(means[order[1]].second, best).verdict(("", "best")) == "best is better":
        return f"{lead}, clearly above {second} on these cases."
    return f"{lead}, but its lead over {second} could be luck."


def _area_text(area: float) -> str:
    return "" if np.isnan(area) else f"{area:.3f}"
