"""What must be known of a model, besides its weights, to read inputs for it and to answer."""

from pydantic import BaseModel

from hierviz.data.encoding import TableEncoder
from hierviz.hierarchy.levelling import NamePath
from hierviz.networks.backbones.preprocessing import Preprocessing
from hierviz.runs.answering.rule import DecisionRule
from hierviz.workspace.home import FORMAT_VERSION


class Card(BaseModel, frozen=True):
    """It goes into exported files, so it names no case and no path."""

    format: int = FORMAT_VERSION
    run: str
    paths: tuple[NamePath, ...]
    """The tree that the model was trained on."""
    rule: DecisionRule
    input_shape: tuple[int, ...]
    """Of one input: height, width and channels, or the number of columns."""
    preprocessing: Preprocessing | None = None
    """With None, an image is stretched to `input_shape`."""
    dicom_release: int | None = 2
    """The `ReadingRules.version` of the DICOM files that it learned. Cards that omit it had 2."""
    encoder: TableEncoder | None = None
    """For a model of rows."""
    knows_familiar: bool

    @property
    def multi_label(self) -> bool:
        return self.rule.decision == "thresholds"
