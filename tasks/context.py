"""What all the analyses of a job start from, worked out once in each process."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from panelforge.core.errors import InputError
from panelforge.formats.study import Study
from panelforge.methods.covariates import Covariate, encode_covariates
from panelforge.methods.outcomes.base import Outcome, Samples
from panelforge.methods.outcomes.classes import Classes
from panelforge.methods.outcomes.survival import Survival, usual_horizon
from panelforge.methods.outcomes.values import Values
from panelforge.methods.preprocess.kinds import TRANSFORMS, choose_impute, infer_kind
from panelforge.methods.preprocess.profiles import Profiles, transform_samples
from panelforge.methods.preprocess.recipe import Recipe
from panelforge.methods.resampling.design import Design, encode
from panelforge.tasks.spec import PreprocessSpec


@dataclass(frozen=True, eq=False)
class Context:
    seed: int
    study: Study
    recipe: Recipe

    @cached_property
    def outcome(self) -> Outcome:
        study = self.study
        if study.times is not None:
            times, events = np.array(study.times, dtype=float), np.array(study.events, dtype=bool)
            return Survival(times, events, usual_horizon(times, events))
        if study.responses is not None:
            return Values(np.array(study.responses, dtype=float))
        return Classes(study.classes, encode(study.labels), self.positive)

    @cached_property
    def covariates(self) -> list[Covariate]:
        return [Covariate.of(name, cells) for name, cells in self.study.covariates.items()]

    @cached_property
    def samples(self) -> Samples:
        study = self.study
        terms = encode_covariates(self.covariates, study.covariates, len(study.samples))
        return Samples.of(self.outcome, study.groups, study.batches, terms)

    @property
    def design(self) -> Design:
        """Class codes are positions in `study.classes`."""
        return self.samples.design

    @cached_property
    def positive(self) -> int | None:
        """The positive class's code, when there are two classes."""
        name = self.study.positive
        return None if name is None else self.study.classes.index(name)

    @cached_property
    def kind(self) -> str:
        return kind_of(self.study)

    @cached_property
    def raw(self) -> Profiles:
        """After the steps that learn nothing: where every fold starts."""
        return transform_samples(self.study.values, self.recipe)

    @cached_property
    def profiles(self) -> Profiles:
        """For analyses that hold nothing out: with any reference learnt from all samples."""
        return self.raw.normalised(np.arange(len(self.study.samples)))


def kind_of(study: Study) -> str:
    """What its values measure."""
    return study.kind or ("logged" if study.spectra else infer_kind(study.values))


def resolve_preprocess(spec: PreprocessSpec, study: Study) -> PreprocessSpec:
    """Settle the defaults that depend on what kind of values the study holds."""
    if not study.spectra and (spec.baseline or spec.normalize or spec.peaks):
        raise InputError(
            "preprocess.baseline, normalize and peaks are for spectra: a folder of them, "
            "or a matrix whose features are named by ascending m/z."
        )
    kind = kind_of(study)
    transform = TRANSFORMS[kind] if spec.transform == "auto" else spec.transform
    if spec.references and transform == "logcpm":
        raise InputError(
            'preprocess.references on counts goes with transform = "tmm", the default.'
        )
    impute = spec.impute or choose_impute(study.values, kind)
    if spec.impute is None and impute != "mean" and transform == "rank":
        impute = "mean"  # a unit beyond the range means nothing among ranks
    return spec.replace(
        transform=transform,
        impute=impute,
        baseline=study.spectra if spec.baseline is None else spec.baseline,
        normalize=study.spectra if spec.normalize is None else spec.normalize,
    )
