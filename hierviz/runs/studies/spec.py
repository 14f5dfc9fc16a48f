"""A study as its TOML file states it."""

from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import tomli_w
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
    model_validator,
)

from hierviz.data.scarcity import PerClass
from hierviz.data.shift import ShiftChoice
from hierviz.data.spec import DataSpec
from hierviz.errors import InputError
from hierviz.files.paths import existing_path, user_path
from hierviz.files.text import read_toml
from hierviz.training.options import TrainingOptions
from hierviz.training.recipes import validation_problem

REFERENCE, CLUSTERED, RANDOM = "reference", "clustered", "random"
Decision = Literal["top1", "min-risk", "calibrated-min-risk"]
_PATH_KEYS = {"data", "source", "tree", "trees", "model", "vectors", "breeds", "variants", "shift"}
_PATH_KEYS |= {"options", "backbone"}


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _source_table(value: object) -> object:
    return {"source": value} if isinstance(value, str) else value


def _level_lists(value: object) -> object:
    if isinstance(value, list) and any(isinstance(item, int) for item in value):
        raise InputError("Give a list of levels to keep for each set-up, such as [[1, 2], [2]].")
    return value


_Axis = (Field(min_length=1), BeforeValidator(_listed))


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Variant(_Strict):
    """One way of training, to be repeated over the study's seeds and folds."""

    name: str
    method: str | None = None
    """By default the recipe's own."""
    model: str | None = None
    tree: str = REFERENCE
    levels: tuple[PositiveInt, ...] | None = None
    options: dict[str, Any] = {}


class Shift(ShiftChoice):
    task: Literal["living17", "nonliving26", "entity13", "entity30"] | None = None
    breeds: str | None = None
    """The folder with the files of the BREEDS tree."""


class StudySpec(_Strict):
    name: str = Field(min_length=1, max_length=80)
    data: Annotated[DataSpec, BeforeValidator(_source_table)]
    tree: str | None = None
    """The reference tree, on which every run is scored."""
    vectors: str | None = None
    model: str | None = None
    backbone: str | None = None
    fine_tune: int | None = None
    methods: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    trees: Annotated[tuple[str, ...], *_Axis] = (REFERENCE,)
    levels: Annotated[tuple[tuple[PositiveInt, ...], ...], BeforeValidator(_level_lists)] = ()
    alpha: Annotated[tuple[float, ...], BeforeValidator(_listed)] = ()
    beta: Annotated[tuple[float, ...], BeforeValidator(_listed)] = ()
    alpha_beta: tuple[tuple[float, float], ...] = ()
    per_class: Annotated[tuple[PerClass, ...], BeforeValidator(_listed)] = ()
    seeds: Annotated[tuple[int, ...], *_Axis] = (0,)
    folds: int | None = Field(default=None, ge=2)
    decisions: Annotated[tuple[Decision, ...], *_Axis] = ("top1",)
    threads: PositiveInt | None = None
    options: dict[str, Any] = {}
    variants: tuple[Variant, ...] = ()
    shift: Shift | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.methods and not self.variants:
            raise InputError('Nothing to train. Add a line such as methods = ["e2e", "nscl"].')
        for options in (self.options, *(variant.options for variant in self.variants)):
            if options.keys() & {"method", "seed"}:
                raise InputError("Give methods and seeds at the top of the file, not as options.")
        if self.shift and bool(self.shift.task) != bool(self.shift.breeds):
            raise InputError("A BREEDS shift needs both its task and its breeds folder.")
        return self

    @property
    def shared_options(self) -> dict[str, Any]:
        """For every run that does not set its own."""
        return self.model_dump(include={"backbone", "fine_tune"}, exclude_none=True) | self.options

    def as_table(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True, exclude_none=True)

    def as_toml(self) -> str:
        return tomli_w.dumps(self.as_table())


class _Options(BaseModel):
    options: TrainingOptions


def training_options(**fields: object) -> TrainingOptions:
    try:
        return _Options.model_validate({"options": fields}).options
    except ValidationError as error:
        raise InputError(f"In the study, {validation_problem(error)}") from error


def study_from(table: dict[str, Any], subject: str = "The study") -> StudySpec:
    try:
        return StudySpec.model_validate(table)
    except ValidationError as error:
        raise InputError(f"{subject}: {validation_problem(error)}") from error


def read_study(path: Path, known: Collection[str] = ()) -> StudySpec:
    """Paths in the file are read from its own folder first, then from the working folder.

    `known` are absolute paths that count as present, because a stored study has a copy of them.
    """
    table = read_toml(path)
    return study_from({"name": path.stem, **_located(table, path.parent, known)}, path.name)


def _located(value: Any, folder: Path, known: Collection[str]) -> Any:
    """Make paths absolute, so that the stored study can be resumed from anywhere."""
    if isinstance(value, dict):
        return {k: _located(v, folder, known) if k in _PATH_KEYS else v for k, v in value.items()}
    if isinstance(value, list):
        return [_located(item, folder, known) for item in value]
    if isinstance(value, str) and value and value not in (REFERENCE, CLUSTERED, RANDOM):
        for candidate in (folder / user_path(value), Path(value)):
            if existing_path(candidate) or str(candidate.resolve()) in known:
                return str(candidate.resolve())
    return value
