"""Scoring every image's map against its region, in the background, and keeping it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from hierviz.data.by_finding import image_ids
from hierviz.data.dataset import Indices
from hierviz.errors import InputError
from hierviz.progress import Progress, no_progress
from hierviz.runs.explaining.sources import HELD_OUT, MapSource
from hierviz.saliency.choices import MapChoice, map_method
from hierviz.saliency.overlap.scores import (
    OverlapScores,
    count_overlaps,
    describe_cases,
    with_answers,
)
from hierviz.saliency.regions.cases import CaseRegions
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.overlaps import load_overlaps, overlaps_path, save_overlaps
from hierviz.workspace.queue import Job, JobControl, job_queue


@dataclass(frozen=True, eq=False)
class SetScoring:
    """One source's maps of one held-out split. `regions` are placed on the source's data."""

    source: MapSource
    regions: CaseRegions
    choice: MapChoice
    split: str = "test"
    most_passes: int | None = None
    """A cap on the passes through the network, met by scoring a random part of the images."""
    full: bool = False
    """As CheXlocalize's full variant: every marked finding on every image, present or not."""

    def __post_init__(self) -> None:
        if self.split not in HELD_OUT:
            raise InputError("Only test and validation images are scored: the run saw the others.")

    @property
    def path(self) -> Path:
        inputs = [self.source.inputs(self.choice), self.regions.fingerprint]
        inputs += [self.most_passes] if self.most_passes else []
        split = self.split if self.source.keeps_to_split else "test"
        return overlaps_path(self.source.folder, f"full-{split}" if self.full else split, inputs)

    def rows(self) -> Indices:
        """The images that have both a region and a map."""
        return self._mapped(self._with_region(self.source.rows(self.split)))

    def cases(self) -> tuple[Indices, Indices]:
        """The rows to score, and for each the class whose map and region are compared."""
        rows, labels = self._with_map(*self._wanted())
        if self.most_passes is None:
            return rows, labels
        most = self.most_passes // map_method(self.choice.method).passes
        some = np.sort(np.random.default_rng(0).permutation(len(rows))[:most])
        return rows[some], labels[some]

    def stored(self) -> OverlapScores | None:
        """None unless they are of the cases that would be scored now."""
        if (scores := load_overlaps(self.path, self.source.label)) is None:
            return None
        rows, labels = self.cases()
        ids = describe_cases(self.source.dataset, rows, labels)["id"]
        if ids.tolist() != scores.cases["id"].tolist():
            return None
        # Which findings are reported follows the thresholds, which may have moved since.
        is_settled = not self.source.data.multi_label
        return scores if is_settled else replace(scores, cases=self._described(rows, labels))

    def score(self, progress: Progress = no_progress, device: str | None = None) -> OverlapScores:
        source, regions, (rows, labels) = self.source, self.regions, self.cases()
        images = f"{self.split} images" if source.keeps_to_split else "images"
        if len(rows) == 0:
            raise InputError(
                f"None of the {images} of {source.label} has both a map and a region in "
                f"{regions.name}. Try the other held-out images, or other regions."
            )
        wanted = self._wanted()
        in_reach, with_both = source.rows(self.split), len(self._with_map(*wanted)[0])
        if len(rows) < with_both:
            images = f"{len(rows):,} of {with_both:,} {images}, drawn at random"
        elif not source.keeps_to_split:
            images = "all the images that they cover"
        maps = source.maps(rows, self.choice, device, labels if self.full else None)
        others = np.setdiff1d(np.arange(len(source.dataset.ids)), in_reach)
        scores = OverlapScores(
            source.label,
            f"{source.description(self.choice, self.full)}, against {regions.name}, on {images}",
            self._described(rows, labels),
            count_overlaps(regions, rows, labels, maps, progress),
            without_region=0 if self.full else len(in_reach) - len(wanted[0]),
            without_map=len(wanted[0]) - with_both,
            other_split=0 if source.tree else len(self._mapped(self._with_region(others))),
        )
        save_overlaps(self.path, scores)
        return scores

    def _described(self, rows: Indices, labels: Indices) -> pd.DataFrame:
        cases = describe_cases(self.source.dataset, rows, labels)
        if answers := self.source.answers(rows):
            cases = with_answers(cases, *answers)
        return cases.drop(columns="correct", errors="ignore") if self.full else cases

    def _wanted(self) -> tuple[Indices, Indices]:
        dataset, rows = self.source.dataset, self.source.rows(self.split)
        if not self.full:
            rows = self._with_region(rows)
            return rows, dataset.labels[rows]
        images = np.sort(rows[np.unique(image_ids(dataset, rows), return_index=True)[1]])
        labels = np.array(self.regions.labels, dtype=np.int64)
        return np.repeat(images, len(labels)), np.tile(labels, len(images))

    def _with_map(self, rows: Indices, labels: Indices) -> tuple[Indices, Indices]:
        kept = np.fromiter(map(self.source.has_map, rows.tolist(), labels.tolist()), bool)
        return rows[kept], labels[kept]

    def _mapped(self, rows: Indices) -> Indices:
        return self._with_map(rows, self.source.dataset.labels[rows])[0]

    def _with_region(self, rows: Indices) -> Indices:
        return rows[np.isin(rows, list(self.regions.by_row))]

    def job(self) -> Job | None:
        return job_queue().job(str(self.path))

    def submit(self, workspace: Workspace) -> Job:
        def work(control: JobControl) -> None:
            self.score(control.progress_or_stop)

        label = f"Saliency overlap of {self.source.label}"
        return job_queue().submit(str(self.path), work, owner=str(workspace.root), label=label)
