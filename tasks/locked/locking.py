"""Lock a pipeline that was fitted on a whole study into a model file."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panelforge.core.shards import Document
from panelforge.methods.arrays import Floats, Ints
from panelforge.methods.kernels import univariate
from panelforge.methods.kernels.moments import moments_of
from panelforge.methods.outcomes.calibration import Calibration, CallRule
from panelforge.methods.pipelines.fold import FittedPanel, Fold
from panelforge.methods.pipelines.pipeline import Pipeline
from panelforge.tasks.context import Context
from panelforge.tasks.locked import file, fingerprints, landmarks
from panelforge.tasks.locked.absences import LARGEST_PANEL, describe_absences
from panelforge.tasks.locked.model import LockedModel

_INFORMATIVE_PER_CLASS = 10


@dataclass(frozen=True, eq=False)
class Locksmith:
    """Makes the models of one study, which share what they remember of it."""

    context: Context
    fold: Fold
    """It trains on every sample."""
    rule: CallRule

    def lock(
        self,
        pipeline: Pipeline,
        model: FittedPanel,
        calibration: Calibration | None,
        provenance: Document,
        *,
        stand_ins: bool = True,
    ) -> LockedModel:
        study, outcome, recipe = self.context.study, self.fold.everyone.outcome, self.context.recipe
        scaling, reference = model.scaling, self.fold.profiles.reference
        absences: list[file.Absence] = []
        spare = scaling.features[:0]
        if stand_ins and len(scaling.features) <= LARGEST_PANEL and not study.spectra:
            absences, spare = describe_absences(self.fold, pipeline, model, study.features)
        anchored = np.unique(np.r_[scaling.features, spare, self._informative])
        mentioned = np.r_[
            anchored, self._landmarks, reference.features if reference else anchored[:0]
        ]
        unscaled = scaling.unstandardized().apply(self.fold.profiles.values)
        stored = file.ModelFile(
            name=pipeline.name,
            outcome=outcome.kind,
            classes=study.classes,
            positive=study.positive,
            label_type=study.label_type,
            horizon=getattr(outcome, "horizon", None),
            columns={key: title for key, title in study.titles.items() if key != "batch"},
            provenance=provenance,
            features=self._names(scaling.features),
            symbols={
                study.features[column]: study.symbols[column]
                for column in mentioned.tolist()
                if study.symbols and study.symbols[column]
            },
            covariates=self.context.covariates,
            kind=self.context.kind,
            preprocess=recipe,
            reference=None
            if reference is None
            else file.StoredReference(
                features=self._names(reference.features),
                profile=reference.profile.tolist(),
                library=reference.library,
                floor=_finite(reference.floor),
            ),
            scaling=file.StoredScaling(
                floor=_finite(scaling.floor),
                fill=scaling.fill.tolist(),
                centre=scaling.centre.tolist(),
                spread=scaling.spread.tolist(),
            ),
            classifier=_stored(pipeline, model),
            calibration=None if calibration is None else _calibration(calibration, self.rule),
            spectra=study.spectra,
            inputs=list(study.features) if recipe.needs_every_feature or study.spectra else None,
            rma=study.rma,
            training=self._cohort(unscaled),
            anchors=self._anchors(anchored, scaling.floor),
            absences=dict(zip(self._names(scaling.features), absences, strict=False)),
        )
        hashes = fingerprints.own_hashes(study.samples, unscaled)
        return LockedModel(stored, self._fingerprints.model_copy(update={"hashes": hashes}))

    def _names(self, columns: Ints) -> list[str]:
        return [self.context.study.features[column] for column in columns.tolist()]

    @cached_property
    def _landmarks(self) -> Ints:
        return landmarks.choose_landmarks(self.fold.profiles.values)

    @cached_property
    def _marks(self) -> Floats:
        return self.fold.profiles.floored(self._landmarks)

    @cached_property
    def _fingerprints(self) -> file.Fingerprints:
        return fingerprints.fingerprint(self.context.study.samples, self._marks)

    def _cohort(self, panel: Floats) -> file.TrainingCohort:
        study, marks = self.context.study, self._marks
        return file.TrainingCohort(
            samples=dict(sorted(Counter(study.labels or ["all"] * len(panel)).items())),
            panel_scale=landmarks.describe_scale(panel),
            landmarks=self._names(self._landmarks),
            medians=landmarks.cuts(marks).tolist(),
            spreads=marks.std(axis=0).tolist(),
            landmark_scale=landmarks.describe_scale(marks) if marks.size else None,
        )

    @cached_property
    def _classes(self) -> tuple[Ints, int]:
        """A time or a value counts as one class."""
        outputs = self.fold.everyone.outcome.outputs
        return self.fold.everyone.design.labels * (outputs > 1), outputs

    @cached_property
    def _informative(self) -> Ints:
        """Each class's clearest features, which show a cohort's mix of classes best."""
        profiles, (labels, count) = self.fold.profiles, self._classes
        if count == 1:
            return labels[:0]
        everyone = np.ones((1, len(labels)), dtype=bool)
        barred = None if profiles.eligible is None else ~profiles.eligible[None]
        splits = univariate.Splits(
            profiles.values,
            labels,
            count,
            everyone,
            profiles.floors(everyone),
            profiles.impute,
            barred,
        )
        size, contrast = (
            min(_INFORMATIVE_PER_CLASS, profiles.values.shape[1]),
            np.c_[:count, [univariate.REST] * count],
        )
        return univariate.best_features(splits, univariate.T, contrast, size, signed=True)[
            0
        ].ravel()

    def _anchors(self, columns: Ints, floor: float) -> file.StoredAnchors:
        values = np.maximum(self.fold.profiles.values.take(columns, axis=1), floor)
        means, scatters = moments_of(values, *self._classes)
        return file.StoredAnchors(
            features=self._names(columns),
            means=means.tolist(),
            spreads=np.sqrt(scatters.sum(axis=0) / len(values)).tolist(),
            informative=np.isin(columns, self._informative).tolist(),
        )


def _finite(number: float) -> float | None:
    return number if np.isfinite(number) else None


def _stored(pipeline: Pipeline, model: FittedPanel) -> file.StoredModel:
    keys = ("classifier", *pipeline.model.keys, "parameters")
    return file.StoredModel(
        options={key: getattr(pipeline.options, key) for key in keys},
        trained_on=model.fitted.present.tolist(),
        weights={name: array.tolist() for name, array in model.fitted.model.stored().items()},
    )


def _calibration(calibration: Calibration, rule: CallRule) -> file.StoredCalibration:
    return file.StoredCalibration(
        rule=rule,
        slope=calibration.slopes[0],
        intercepts=calibration.intercepts[0].tolist(),
        means=calibration.means[0].tolist(),
        weights=calibration.weights[0].tolist(),
        cuts=calibration.cuts[0].tolist(),
    )
