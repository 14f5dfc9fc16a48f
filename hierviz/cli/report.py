"""`hierviz report`: a whole review as one HTML or PDF file."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from hierviz.cli.data_options import with_flags
from hierviz.cli.output import note
from hierviz.cli.result_options import RESULT_FLAGS, open_reviews
from hierviz.errors import InputError


@with_flags(RESULT_FLAGS)
def command(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="RUN|PREDICTIONS...",
            help="Runs or files. The first page is about the first; others are compared with it.",
        ),
    ],
    out: Annotated[
        Path, typer.Option(metavar="FILE.html|FILE.pdf", help="Where to write the report.")
    ],
    normal: Annotated[
        str | None,
        typer.Option(
            metavar="CLASS",
            help="The class that means nothing is wrong. Default: as saved in the app.",
        ),
    ] = None,
    include_cases: Annotated[
        bool,
        typer.Option(
            "--include-cases", help="Add case ids, images, texts and notes, which may name people."
        ),
    ] = False,
    names: Annotated[
        list[str] | None,
        typer.Option(
            "--name",
            metavar="NAME",
            help="What to call a model; once for each. A file's name is not used unasked.",
        ),
    ] = None,
    findings: Annotated[
        list[str] | None,
        typer.Option("--finding", metavar="NAME", help="Only this finding. Repeatable."),
    ] = None,
    **flags: Any,
) -> None:
    """Write a report that opens offline, with the texts, criteria and settings saved in the app."""
    from hierviz.predictions.normal import likely_normal_class
    from hierviz.review.classes import ClassReview
    from hierviz.review.report.build import build_report, check_ending, model_names, write_report
    from hierviz.runs.cases.images import case_images
    from hierviz.runs.cases.looks import case_looks
    from hierviz.workspace.home import Workspace
    from hierviz.workspace.outputs import check_output

    check_ending(out)
    if names and len(names) != len(sources):
        raise InputError(f"Give --name once for each model, in their order: {len(sources)} in all.")
    check_output("--out", out, *sources, flags["tree"], flags["truth"], flags["classes"])
    workspace = Workspace.open()
    first, *later = open_reviews(workspace, sources, saved=True, normal=normal, **flags)
    if findings:
        first, *later = (each.limited_to(findings) for each in (first, *later))
    if not names:
        names = model_names([first, *later], include_cases)
        for review, name in zip([first, *later], names, strict=True):
            if name != review.result.label:
                note(f"The report calls {review.result.label} '{name}'. --name gives another name.")
    report = build_report(
        workspace,
        [first, *later],
        [first, *later],
        include_cases=include_cases,
        images=partial(case_images, workspace),
        looks=partial(case_looks, workspace),
        names=names,
    )
    write_report(out, report)
    note(f"Wrote {out}.")
    likely = likely_normal_class(first.tree.classes)
    if likely and isinstance(first, ClassReview) and first.settings.normal is None:
        note(f'To lead with missed findings and false alarms, add --normal "{likely}".')
