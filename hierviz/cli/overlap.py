"""`hierviz overlap`: score any model's saliency maps against regions."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hierviz.cli.data_options import COLUMN_FLAG, with_flags
from hierviz.cli.output import JsonFlag, note, print_json, progress_bar
from hierviz.errors import listing

if TYPE_CHECKING:
    import pandas as pd


@with_flags({"columns": COLUMN_FLAG}, takes_texts=False)
def command(
    maps: Annotated[
        Path, typer.Option(metavar="FILE.npz", help="A 2-D array per 'IMAGE ID|FINDING'.")
    ],
    regions: Annotated[
        list[Path],
        typer.Option(
            metavar="FILE",
            help="CheXlocalize or COCO JSON, a box table, or a folder of masks. May be repeated.",
        ),
    ],
    threshold: Annotated[
        float | None,
        typer.Option(help="Keep what is above this, from 0 to 1, in place of Otsu's mask."),
    ] = None,
    *,
    as_json: JsonFlag = False,
    **flags: Any,
) -> None:
    """Score saliency maps against regions, as CheXlocalize does."""
    from hierviz.saliency.map_files import MapFile
    from hierviz.saliency.overlap.scores import score_map_file
    from hierviz.saliency.regions.files import read_regions
    from hierviz.workspace.columns import choices_for, header_of, remember
    from hierviz.workspace.home import Workspace

    workspace = Workspace.open()
    columns, notes = choices_for(workspace, "boxes", regions[0], flags["columns"] or ())
    note(*notes)
    region_set = read_regions(*regions, columns=columns)
    note(*(roles.sentence for roles in region_set.roles))
    if flags["columns"]:
        remember(workspace, "boxes", [header_of(regions[0])], [columns])
    with progress_bar("Scoring") as progress:
        cases = score_map_file(MapFile(maps), region_set, threshold, progress)
    if unlisted := cases["key"][cases["mask_area"].isna()].tolist():
        note(
            f"{region_set.name} does not list the image of {len(unlisted):,} of the maps, such as "
            f"{listing(unlisted[:2])}. They count as having no region."
        )
    if unused := region_set.findings_outside(cases["finding"]):
        note(f"No map is named for these findings of {region_set.name}: {listing(unused)}.")
    if as_json:
        typed = cases.drop(columns=["group", "finding"]).astype(
            {"hit": "boolean", "mask_area": "Int64"}
        )
        print_json({"cases": typed.astype(object).where(typed.notna(), None).to_dict("records")})
    else:
        _print_means(cases)


def _print_means(cases: "pd.DataFrame") -> None:
    import pandas as pd

    from hierviz.metrics.wording import number_text
    from hierviz.saliency.overlap.counts import METRICS
    from hierviz.saliency.overlap.summary import ALL_FINDINGS, mean_score

    means = pd.DataFrame(
        {
            "Finding": finding,
            "Scored": rows["iou"].notna().sum(),
            "Skipped": rows["iou"].isna().sum(),
            **{name: number_text(mean_score(rows, "model", key)) for key, name in METRICS.items()},
        }
        for finding, rows in [(ALL_FINDINGS, cases), *cases.groupby("finding")]
    )
    print(means.to_string(index=False))
    note(
        "Means with 95% intervals; IoU skips a case whose mask or region is empty. "
        "Import the maps on the Saliency page to set them against the baselines."
    )
