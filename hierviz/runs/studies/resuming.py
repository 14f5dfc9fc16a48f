"""A stored study resumes on its own copies of its trees, whatever became of their sources."""

from hierviz.errors import InputError
from hierviz.hierarchy.tree import Hierarchy
from hierviz.runs.studies.results import finished_trials
from hierviz.runs.studies.spec import CLUSTERED, REFERENCE
from hierviz.wording import counted
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.studies import StudyRecord
from hierviz.workspace.tree_references import NamedTree, resolve_tree


def kept_trees(study: StudyRecord) -> dict[str, NamedTree]:
    """By what the study calls each among its `trees`."""
    return {key: NamedTree(Hierarchy(tree.paths), tree.name) for key, tree in study.trees.items()}


def changed_sources(workspace: Workspace, study: StudyRecord) -> list[str]:
    """A sentence for each tree whose file or saved original no longer equals the study's copy."""
    notes = []
    for key, kept in kept_trees(study).items():
        source = study.spec.get("tree", CLUSTERED) if key == REFERENCE else key
        if source != CLUSTERED and not _is_unchanged(workspace, source, kept.hierarchy):
            notes.append(
                f"The tree '{kept.name}' was changed or removed after this study began, so the"
                " study uses its own copy. To start afresh, give the study another name."
            )
    return list(dict.fromkeys(notes))


def dropped_runs(workspace: Workspace, earlier: StudyRecord, study: StudyRecord) -> str | None:
    """A sentence if finished runs of the earlier plan have no place in the new one."""
    keys = {trial.key for trial in study.trials}
    count = sum(trial.key not in keys for trial, _ in finished_trials(workspace, earlier))
    if not count:
        return None
    return (
        "The study's settings, data, trees or label vectors have changed, which leaves out"
        f" {counted(count, 'finished run')}."
    )


def _is_unchanged(workspace: Workspace, source: str, tree: Hierarchy) -> bool:
    try:
        return resolve_tree(workspace, source, tree.classes, prune=True).hierarchy.same_tree(tree)
    except InputError:
        return False
