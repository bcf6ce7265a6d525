"""The model file's schema, and the upgrade from each released version."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from panelforge.core.errors import InputError
from panelforge.core.shards import Document
from panelforge.methods.covariates import Covariate
from panelforge.methods.outcomes.calibration import CallRule
from panelforge.methods.preprocess.recipe import Recipe

FORMAT, VERSION = "panelforge-model", 2
TRAINING_SUFFIX = ".training"
"""`NAME.json` has its fingerprints beside it in `NAME.training.json`."""


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class StoredScaling(_Part):
    floor: float | None
    fill: list[float]
    centre: list[float]
    spread: list[float]


class StoredModel(_Part):
    options: dict[str, Any]
    trained_on: list[int]
    weights: dict[str, Any]


class StoredReference(_Part):
    features: list[str]
    profile: list[float]
    library: float
    floor: float | None


class StoredCalibration(_Part):
    """The linear predictor is slope × score + intercepts + (terms − means) @ weights."""

    rule: CallRule
    slope: float
    intercepts: list[float]
    means: list[float]
    weights: list[list[float]]
    cuts: list[float]


class StoredAnchors(_Part):
    """What a new cohort is aligned to."""

    features: list[str]
    means: list[list[float]]
    """Classes × features; a time or a value has one row."""
    spreads: list[float]
    informative: list[bool]
    """The features from which the new cohort's mix of classes is estimated."""


class StandIn(_Part):
    """On the transformed scale, the panel's feature is about intercept + slope × this one."""

    feature: str
    correlation: float
    slope: float
    intercept: float


class Absence(_Part):
    """What it means to lack one feature of the panel."""

    weight: float
    """Its share of the model's weight."""
    cost: float | None
    """The main measure lost in cross-validation when it is filled with its mean."""
    cost_with_stand_in: float | None
    stand_ins: list[StandIn]


class Scale(_Part):
    level: tuple[float, float]
    spread: tuple[float, float]
    slack: float


class TrainingCohort(_Part):
    """Only summaries of the whole cohort."""

    samples: dict[str, int]
    panel_scale: Scale
    landmarks: list[str]
    medians: list[float]
    spreads: list[float] | None = None
    landmark_scale: Scale | None


class ModelFile(_Part):
    format: str = FORMAT
    version: int = VERSION
    name: str
    outcome: Literal["classes", "survival", "value"] = "classes"
    classes: list[str]
    positive: str | None
    label_type: Literal["int", "bool", "float"] | None = None
    horizon: float | None = None
    columns: dict[str, str] = {}
    """The sheet's columns that held the outcome."""
    provenance: Document
    features: list[str]
    symbols: dict[str, str] = {}
    covariates: list[Covariate] = []
    kind: str | None = None
    preprocess: Recipe
    reference: StoredReference | None = None
    scaling: StoredScaling
    classifier: StoredModel
    calibration: StoredCalibration | None = None
    spectra: bool
    inputs: list[str] | None
    rma: Document | None = None
    training: TrainingCohort
    anchors: StoredAnchors | None = None
    absences: dict[str, Absence] = {}


class Fingerprints(_Part):
    format: str = f"{FORMAT}-training"
    hashes: list[str]
    landmark_hashes: list[str]
    sketches: list[str]
    radii: list[int]


def parse_model(document: object, beside: object = None) -> tuple[ModelFile, Fingerprints | None]:
    """A model file of any released version, and the fingerprints file if there is one."""
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError("This is not a panelforge model, such as validate/model.json.")
    if document.get("version") not in range(1, VERSION + 1):
        raise InputError(
            f"This model's format is version {document.get('version')!r}, and this release "
            f"reads up to version {VERSION}. Upgrade panelforge."
        )
    if document["version"] == 1:  # it held the fingerprints itself; all that 2 adds is optional
        document, beside = document | {"version": VERSION}, document.get("training")
    try:
        prints = None if beside is None else Fingerprints.model_validate(beside)
        return ModelFile.model_validate(document), prints
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        reason = "it has none" if fault["type"] == "missing" else "that is not what it should hold"
        raise InputError(f"The model is damaged at {place!r}: {reason}.") from None
