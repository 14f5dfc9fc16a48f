"""Review settings as they are saved."""

from hierviz.hierarchy.tree import Hierarchy
from hierviz.workspace.reviews.settings import SavedSettings


def settings_of(workspace, classes, result_id="any"):
    return SavedSettings(workspace, result_id, Hierarchy.flat(classes), classes)
