"""Scoring a sample of maps against their regions, in the background, and keeping it as it grows."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from time import perf_counter
from timeit import repeat

import numpy as np
import pandas as pd

from hierviz.data.by_finding import image_ids
from hierviz.data.dataset import Indices
from hierviz.errors import InputError
from hierviz.progress import Progress, no_progress
from hierviz.runs.explaining.sources import HELD_OUT, MapPairs, MapSource
from hierviz.saliency.choices import MapChoice
from hierviz.saliency.overlap.counts import Overlap, measure
from hierviz.saliency.overlap.scores import (
    CONTENDERS,
    THRESHOLDS,
    OverlapScores,
    count_overlaps,
    describe_cases,
    draw_order,
    stacked,
    with_answers,
)
from hierviz.saliency.regions.cases import CaseRegions
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.overlaps import load_overlaps, overlaps_path, save_overlaps
from hierviz.workspace.queue import Job, JobControl, job_queue

USUAL_SAMPLE = 200
_FIRST_SHOWN, _SECONDS_BETWEEN_SAVES = 10, 3.0
_TRIALS = {1: 10.0, 2: 0.4, 8: 0.4, 32: 0.0}
"""For each number of maps to try, the seconds after which no larger trial follows."""


@dataclass(frozen=True, eq=False)
class SetScoring:
    """One source's maps of one held-out split. `regions` are placed on the source's data."""

    source: MapSource
    regions: CaseRegions
    choice: MapChoice
    split: str = "test"
    size: int | None = None
    """How many cases to draw at random. None means all."""
    full: bool = False
    """As CheXlocalize's full variant: every marked finding on every image, present or not."""

    def __post_init__(self) -> None:
        if self.split not in HELD_OUT:
            raise InputError("Only test and validation images are scored: the run saw the others.")

    @property
    def path(self) -> Path:
        inputs = [self.source.inputs(self.choice), self.regions.fingerprint]
        split = self.split if self.source.keeps_to_split else "test"
        return overlaps_path(self.source.folder, f"full-{split}" if self.full else split, inputs)

    def rows(self) -> Indices:
        """The images that have both a region and a map."""
        return self._mapped(self._with_region(self.source.rows(self.split)))

    @property
    def total(self) -> int:
        """How many cases could be scored."""
        return len(self._all[0])

    @property
    def count(self) -> int:
        """How many cases the sample has."""
        return min(self.size or self.total, self.total)

    def stored(self) -> OverlapScores | None:
        """The part of the sample that is scored. None if the cases have changed since."""
        if (scores := self._kept()) is None:
            return None
        if self.source.data.multi_label:  # Its answers follow thresholds, which may have moved.
            places = np.sort(self._order[: len(scores.cases)])
            scores = replace(scores, cases=self._described(*self._at(places)))
        return scores.sample(self.size)

    def score(self, progress: Progress = no_progress, device: str | None = None) -> OverlapScores:
        """Score what the sample still lacks. It is saved on the way, and if it is stopped."""
        self.require_cases()
        kept = self._kept()
        done = np.sort(self._order[: len(kept.cases) if kept else 0])
        if kept and len(done) >= self.count:
            return self.stored() or kept
        counted = {
            place: {name: counts.at(at) for name, counts in kept.counts.items()}
            for at, place in enumerate(done.tolist())
            if kept
        }
        due, cases = self._order[len(done) : self.count], self._described(*self._all)

        def save() -> OverlapScores:
            places = sorted(counted)
            counts = stacked([counted[place] for place in places])
            scores = self._scores(cases.iloc[places].reset_index(drop=True), counts)
            save_overlaps(self.path, scores)
            return scores

        each = count_overlaps(self.regions, *self._at(due), self._maps(due, device), progress)
        next_save = 0.0
        try:
            for place, counts in zip(due.tolist(), each, strict=True):
                counted[place] = counts
                if len(counted) >= _FIRST_SHOWN and perf_counter() > next_save:
                    save()
                    next_save = perf_counter() + _SECONDS_BETWEEN_SAVES
        except InputError:
            if len(counted) >= _FIRST_SHOWN:
                save()
            raise
        return save()

    def require_cases(self) -> None:
        if not self.total:
            raise InputError(
                f"None of the {self._images} of {self.source.label} has both a map and a region in "
                f"{self.regions.name}. Try the other held-out images, or other regions."
            )

    def pace(self) -> tuple[float, float]:
        """The seconds that scoring takes to start and then for each case, from a short trial."""
        # A first call also loads code, and small models are quicker in batches.
        for count, enough in _TRIALS.items():
            tried, began = self._order[:count], perf_counter()
            maps = self._maps(tried, None)
            loaded = perf_counter()
            (heatmap, _), *_ = maps
            if (spent := perf_counter() - loaded) > enough:
                break
        rows, labels = self._at(tried)
        region = self.regions.region(int(rows[0]), int(labels[0]))
        drawing, counting = (
            min(repeat(work, number=1, repeat=3))
            for work in (region.mask, partial(measure, heatmap, region.mask(), THRESHOLDS))
        )
        # The average regions are made first, of the training regions or else of all.
        averaged = len(self.regions.rows("train")) or len(self.regions.by_row)
        start = loaded - began + averaged * drawing
        return start, spent / len(tried) + drawing + len(CONTENDERS) * counting

    @cached_property
    def _all(self) -> tuple[Indices, Indices]:
        """The rows to score, and for each the class whose map and region are compared."""
        return self._with_map(*self._wanted())

    @cached_property
    def _order(self) -> Indices:
        return draw_order(describe_cases(self.source.dataset, *self._all))

    @property
    def _images(self) -> str:
        return f"{self.split} images" if self.source.keeps_to_split else "images"

    def _at(self, places: Indices) -> tuple[Indices, Indices]:
        return self._all[0][places], self._all[1][places]

    def _maps(self, places: Indices, device: str | None) -> MapPairs:
        rows, labels = self._at(places)
        return self.source.maps(rows, self.choice, device, labels if self.full else None)

    def _kept(self) -> OverlapScores | None:
        """All that is stored, if it is the start of today's draw."""
        if (scores := load_overlaps(self.path, self.source.label)) is None:
            return None
        places = np.sort(self._order[: len(scores.cases)])
        ids = describe_cases(self.source.dataset, *self._at(places))["id"]
        is_current = ids.tolist() == scores.cases["id"].tolist()
        return replace(scores, out_of=self.total) if is_current else None

    def _scores(self, cases: pd.DataFrame, counts: Mapping[str, Overlap]) -> OverlapScores:
        source, wanted, in_reach = self.source, len(self._wanted()[0]), self.source.rows(self.split)
        images = self._images if source.keeps_to_split else "all the images that they cover"
        others = np.setdiff1d(np.arange(len(source.dataset.ids)), in_reach)
        maps = source.description(self.choice, self.full)
        return OverlapScores(
            source.label,
            f"{maps}, against {self.regions.name}, on {images}",
            cases,
            counts,
            without_region=0 if self.full else len(in_reach) - wanted,
            without_map=wanted - self.total,
            other_split=0 if source.tree else len(self._mapped(self._with_region(others))),
            out_of=self.total,
        )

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
