"""Run a migration so that a kill at any moment leaves the old workspace or the new one.

New files are written to a side folder first. Only when all are whole is the plan written, and only
then is anything replaced. Whoever opens the workspace next finishes a plan that they find.
"""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from hierviz.files.atomic import move, write_bytes, write_json
from hierviz.files.checksums import sealed_json
from hierviz.files.text import read_json
from hierviz.workspace.migrations.steps import Step

MARKER_FILE = "workspace.json"
_SIDE_FOLDER, _PLAN_FILE = ".migration", "plan.json"


def migrate(root: Path, steps: Mapping[int, Step]) -> None:
    """Take every step from the workspace's own format on. Hold its migration lock meanwhile."""
    _finish(root)
    while (version := read_json(root / MARKER_FILE)["format"]) in steps:
        _prepare(root, steps[version], version + 1)
        _finish(root)


def _prepare(root: Path, step: Step, version: int) -> None:
    side, plan = root / _SIDE_FOLDER, {}

    def stage(path: Path, content: bytes | None) -> None:
        name = path.relative_to(root).as_posix()
        plan[name] = content is not None
        if content is not None:
            write_bytes(side / "new" / name, content)
            if path.exists():  # Trees and studies are listed by the times of their files.
                times = path.stat()
                os.utime(side / "new" / name, ns=(times.st_atime_ns, times.st_mtime_ns))

    for path, content in step(root):
        stage(path, content)
    # Last, so that the new format is stated only once all else is in place.
    stage(root / MARKER_FILE, sealed_json({"format": version}))
    write_json(side / _PLAN_FILE, plan)


def _finish(root: Path) -> None:
    side = root / _SIDE_FOLDER
    if (side / _PLAN_FILE).exists():
        for name, is_kept in read_json(side / _PLAN_FILE).items():
            if not is_kept:
                (root / name).unlink(missing_ok=True)
            elif (staged := side / "new" / name).exists():
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                move(staged, root / name)
        (side / _PLAN_FILE).unlink()
    shutil.rmtree(side, ignore_errors=True)
