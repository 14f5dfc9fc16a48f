"""What must be known of a model, besides its weights, to read inputs for it and to answer."""

from typing import Any

from pydantic import BaseModel, SerializeAsAny, model_validator

from hierviz.data.encoding import Column, Encoder
from hierviz.data.images.preprocessing import PairedPreprocessing, Preprocessing
from hierviz.data.modality import Modality, ModalityName, ModelInput, known_kind, modality_named
from hierviz.hierarchy.levelling import NamePath
from hierviz.runs.answering.rule import DecisionRule
from hierviz.workspace.home import FORMAT_VERSION
from hierviz.workspace.migrations.readings import rules_of


class Card(BaseModel, frozen=True):
    """Describes a model in an exported file, and so names no case and no path."""

    format: int = FORMAT_VERSION
    run: str
    paths: tuple[NamePath, ...]
    """The tree that the model was trained on."""
    rule: DecisionRule
    kind: ModalityName
    input_shape: tuple[int, ...]
    """Of one input: height, width and channels, or the number of columns or features."""
    preprocessing: PairedPreprocessing | Preprocessing | None = None
    """A backbone's own steps. Without them, an image is stretched to `input_shape`."""
    dicom_release: int | None = 2
    """The `ReadingRules.version` of the DICOM files that it learned. Cards that omit it had 2."""
    encoder: SerializeAsAny[Encoder] | None = None
    knows_familiar: bool
    is_measured: bool = True
    """False for a model that was made from names alone, or had no case to spare for a test."""

    @model_validator(mode="before")
    @classmethod
    def _with_encoder(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Builds the modality's own encoder. A card that omits its kind shows it by having one."""
        stored = fields.get("encoder")
        kind = known_kind(fields.get("kind", "images" if stored is None else "table"))
        return fields | {"kind": kind, "encoder": modality_named(kind).encoder(stored)}

    @property
    def modality(self) -> Modality:
        return modality_named(self.kind)

    @property
    def input(self) -> ModelInput:
        rules = rules_of(self.dicom_release)
        return ModelInput(self.input_shape, self.encoder, self.preprocessing, rules)

    @property
    def columns(self) -> tuple[Column, ...]:
        """Those that the model takes as one number each, if any."""
        return self.encoder.columns if self.encoder else ()

    @property
    def multi_label(self) -> bool:
        return self.rule.decision == "thresholds"
